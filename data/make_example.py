"""Ask three SmolLM2 models every question, and write the example experiment.

    transformers serve --port 8000 --device cpu --dtype bfloat16 --continuous-batching &
    python data/make_example.py http://localhost:8000/v1

Replies are appended to `replies.jsonl` as they come, so a second run asks only what is missing.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import openai
import pandas as pd
from questions import all_questions, is_correct
from tqdm import tqdm

REPLIES = Path(__file__).with_name("replies.jsonl")
RESULTS = Path(__file__).parents[1] / "routerlab" / "experiment" / "example.csv"
MAX_TOKENS = 40
# An assumption, in USD per million tokens in or out: $0.10 for each billion parameters.
PRICES = {"SmolLM2-135M": 0.0135, "SmolLM2-360M": 0.036, "SmolLM2-1.7B": 0.17}
QUESTIONS = all_questions()


def ask(client: openai.OpenAI, model: str, id_: str) -> dict[str, object]:
    completion = client.chat.completions.create(
        model=f"HuggingFaceTB/{model}-Instruct",
        messages=[{"role": "user", "content": QUESTIONS[id_].text}],
        max_tokens=MAX_TOKENS,
        temperature=0,
    )
    assert completion.usage
    return {
        "id": id_,
        "model": model,
        "reply": completion.choices[0].message.content,
        "input_tokens": completion.usage.prompt_tokens,
        "output_tokens": completion.usage.completion_tokens,
    }


def ask_missing(client: openai.OpenAI) -> None:
    with REPLIES.open("a+", buffering=1) as replies, ThreadPoolExecutor(32) as threads:
        replies.seek(0)
        done = {(row["model"], row["id"]) for row in map(json.loads, replies)}
        for model in PRICES:
            missing = [id_ for id_ in QUESTIONS if (model, id_) not in done]
            rows = threads.map(partial(ask, client, model), missing)
            for row in tqdm(rows, model, len(missing)):
                print(json.dumps(row), file=replies)


def write_results() -> None:
    table = pd.read_json(REPLIES, lines=True)
    asked = [QUESTIONS[id_] for id_ in table["id"]]
    table.insert(1, "input", [question.text for question in asked])
    table["score"] = list(map(int, map(is_correct, asked, table.pop("reply"))))
    tokens = table["input_tokens"] + table["output_tokens"]
    table["cost"] = (tokens * table["model"].map(PRICES) / 1e6).round(12)
    table["task"] = table["id"].str.partition("-")[0].str.replace("_", " ")
    table.to_csv(RESULTS, index=False)


if __name__ == "__main__":
    ask_missing(openai.OpenAI(base_url=sys.argv[1], api_key="unused"))
    write_results()
