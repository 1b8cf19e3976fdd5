"""Small logs to replay, and judges of the replies."""

import json
from pathlib import Path

import routerlab as rl
from tests.collecting.scripted import completion


def logged(n, reply=None, **fields):
    """A call in the plain form, which asks for a sum."""
    messages = [{"role": "user", "content": f"What is {n} plus 10?"}]
    return {
        "timestamp": 1_800_000_000 + 3600 * n,
        "request": {"model": "large", "messages": messages, **fields},
        "response": completion(reply or str(n + 10)),
        "cost": 0.01,
    }


def traffic_of(records):
    Path("log.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return rl.load_traffic("log.jsonl")


def material(request):
    """What a judge is shown: the JSON before the question."""
    return json.JSONDecoder().raw_decode(request["messages"][-1]["content"])[0]


def fair_judge(request):
    shown = material(request)
    wrong = [shown[name].endswith("999") for name in ("reply_A", "reply_B")]
    return f"Better: {'tie' if wrong[0] == wrong[1] else 'B' if wrong[0] else 'A'}"


def judge_at(server, price=(1, 2)):
    return rl.Judge(models={"judge": {"target": server.url, "price": price}})
