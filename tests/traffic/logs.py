"""Made-up logs."""

import json
import random
import string

START = 1_767_225_600  # 2026-01-01
_LETTERS = random.Random(0)
WORDS = ["".join(_LETTERS.choices(string.ascii_lowercase, k=5)) for _ in range(3000)]


def prose(rng, words):
    return " ".join(rng.choices(WORDS, k=words))


def completion(text="Hello.", model=None, tokens=(100, 10)):
    usage = (
        {"usage": {"prompt_tokens": tokens[0], "completion_tokens": tokens[1]}} if tokens else {}
    )
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    return {"model": model, "choices": [choice], **usage}


def line(prompt="Hi", *, model="large", system=None, tokens=(100, 10), **fields):
    """Return a record in the plain form."""
    opening = [{"role": "system", "content": system}] if system else []
    request = {"model": model, "messages": [*opening, {"role": "user", "content": prompt}]}
    return {"request": request, "response": completion(model=model, tokens=tokens)} | fields


def hourly(count, **fields):
    """Return calls that are an hour apart and cost a cent each."""
    return [
        line(f"Question {n}", **{"timestamp": START + 3600 * n, "cost": 0.01, "n": n} | fields)
        for n in range(count)
    ]


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()
