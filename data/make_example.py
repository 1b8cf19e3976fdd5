"""Ask three SmolLM2 models every question, and write the example experiment. See README.md."""

import sys
from pathlib import Path

import pandas as pd
from questions import all_questions, is_correct

import routerlab as rl

REPLIES = Path(__file__).with_name("replies.jsonl")
RESULTS = Path(__file__).parents[1] / "routerlab" / "experiment" / "example.csv"
REQUEST = {"max_tokens": 40, "temperature": 0}
# An assumption, in USD per million tokens in or out: $0.10 for each billion parameters.
PRICES = {"SmolLM2-135M": 0.0135, "SmolLM2-360M": 0.036, "SmolLM2-1.7B": 0.17}
QUESTIONS = all_questions()


def collect(url: str) -> rl.Experiment:
    inputs = [
        {"id": id_, "input": question.text, "task": id_.partition("-")[0].replace("_", " ")}
        for id_, question in QUESTIONS.items()
    ]
    models = {
        name: {"target": url, "model": f"HuggingFaceTB/{name}-Instruct", "price": (price, price)}
        for name, price in PRICES.items()
    }
    return rl.collect(
        inputs,
        models,
        score=lambda reply, row: is_correct(QUESTIONS[row["id"]], reply),
        file=REPLIES,
        concurrency=32,
        request=REQUEST,
    )


def as_table(experiment: rl.Experiment) -> pd.DataFrame:
    order = pd.MultiIndex.from_product([PRICES, QUESTIONS], names=["model", "id"])
    table = experiment.to_frame().set_index(["model", "id"]).loc[order].reset_index()
    whole = ["input_tokens", "output_tokens", "score"]
    table = table.astype(dict.fromkeys(whole, int)).round({"cost": 12})
    return table[["id", "input", "model", *whole, "cost", "task"]]


if __name__ == "__main__":
    experiment = collect(sys.argv[1] if sys.argv[1:] else "http://127.0.0.1:8000/v1")
    print(experiment)
    as_table(experiment).to_csv(RESULTS, index=False)
