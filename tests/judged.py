"""A small experiment in which a scripted judge compared replies with logged ones, over sockets."""

import json
import re

import routerlab as rl
from tests.collecting.scripted import completion, scripted

LOGGED, CHEAP = "vendor-large", "vendor-small"


def question(n):
    return [{"role": "user", "content": f"Question {n}: what is {n} plus 10?"}]


def always_tie(request):
    return "Better: tie"


def judged_experiment(
    folder,
    judge=always_tie,
    count=60,
    messages=question,
    logged=lambda n: f"Logged answer {n}.",
    new=lambda n: f"<think>Let me see.</think>\n\nNew answer {n}.",
):
    """`messages`, `logged` and `new` give the request and the two replies for each number."""
    calls = [
        {
            "timestamp": 1_800_000_000 + 3600 * n,
            "request": {"model": LOGGED, "messages": messages(n)},
            "response": completion(logged(n), model=LOGGED),
            "cost": 0.01,
        }
        for n in range(count)
    ]
    (log := folder / "log.jsonl").write_text("".join(json.dumps(call) + "\n" for call in calls))
    with scripted(lambda sent: new(number_in(sent))) as cheap, scripted(judge) as judging:
        return rl.collect(
            rl.load_traffic(log),
            {CHEAP: {"target": cheap.url, "price": (1, 2)}},
            score=rl.Judge(models={"judge": {"target": judging.url, "price": 0}}),
            file=folder / "replies.jsonl",
        )


def number_in(value):
    return int(re.search(r"Question (\d+)", json.dumps(value))[1])
