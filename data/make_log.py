"""Write the example log, and the replies that replaying it needs. See README.md."""

import csv
import gzip
import json
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

from make_example import QUESTIONS, REPLIES, REQUEST

import routerlab as rl
from routerlab.collecting.judge import USUAL_RUBRIC
from routerlab.collecting.models import NamedModel
from routerlab.collecting.panel import PairwisePanel
from routerlab.collecting.replay import prepare_replay
from routerlab.collecting.replies_file import StoredCall
from routerlab.wire.reply import Reply

LOG = Path(__file__).with_name("log.jsonl.gz")
LOG_REPLIES = Path(__file__).with_name("log-replies.jsonl")
PREFERENCES = Path(__file__).with_name("preferences.csv")
MODEL = "SmolLM2-1.7B"
# Made up, so that the amounts are of a familiar size: a hosted model's price, and a steady load.
USD_PER_MILLION_IN, USD_PER_MILLION_OUT = 3, 15
START, BETWEEN_REQUESTS = datetime(2027, 1, 4, 9, tzinfo=UTC), timedelta(seconds=1.2)


def log_line(reply: dict, time: datetime) -> dict:
    question = {"role": "user", "content": QUESTIONS[reply["id"]].text}
    sent, written = reply["input_tokens"], reply["output_tokens"]
    choice = {
        "message": {"role": "assistant", "content": reply["reply"]},
        "finish_reason": "length" if written == REQUEST["max_tokens"] else "stop",
    }
    return {
        "timestamp": time.isoformat(),
        "request": {"model": MODEL, "messages": [question], **REQUEST},
        "response": {
            "choices": [choice],
            "usage": {"prompt_tokens": sent, "completion_tokens": written},
        },
        "cost": round((sent * USD_PER_MILLION_IN + written * USD_PER_MILLION_OUT) / 1e6, 9),
    }


def write_log(replies: list[dict]) -> None:
    shuffled = random.Random(0).sample(replies, len(replies))
    lines = (log_line(reply, START + n * BETWEEN_REQUESTS) for n, reply in enumerate(shuffled))
    text = "".join(json.dumps(line) + "\n" for line in lines)
    LOG.write_bytes(gzip.compress(text.encode(), mtime=0))


def judge_lines(replies: list[dict]) -> list[dict]:
    """Return the judge's preferences as `collect` would have kept them."""
    judge = NamedModel.from_argument("judge", {"target": "http://localhost", "price": 0}, {})
    panel = PairwisePanel(USUAL_RUBRIC, [judge])
    items = {item.row["input"]: item for item in prepare_replay(rl.load_traffic(LOG), {}).items}
    texts = {(reply["id"], reply["model"]): reply["reply"] for reply in replies}
    lines = {}
    for row in csv.DictReader(PREFERENCES.read_text().splitlines()):
        item = items[QUESTIONS[row["id"]].text]
        calls = panel.calls(item, Reply([texts[row["id"], row["model"]]]))
        for call, better in zip(calls, (row["shown_as_A"], row["shown_as_B"]), strict=True):
            answer = Reply([f"Better: {better}"])
            lines[call.key] = StoredCall(call.key, row["id"], judge.name, answer, 0).to_line()
    return list(lines.values())


if __name__ == "__main__":
    header, *stored = map(json.loads, REPLIES.read_text().splitlines())
    write_log([reply for reply in stored if reply["model"] == MODEL])
    others = [reply for reply in stored if reply["model"] != MODEL]
    kept = [header, *others, *judge_lines(others)]
    LOG_REPLIES.write_text("".join(json.dumps(line) + "\n" for line in kept))
