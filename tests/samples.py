"""Small made-up experiments whose right answers are known."""

import numpy as np
import pandas as pd

FOODS = ["soup", "bread", "curry", "salad", "pasta", "cake", "stew", "rice", "pie", "noodles"]
COOKING = "Suggest a recipe for {food} that serves {number} people."
ALGEBRA = "Prove that the polynomial x^{number} + {other}x + 1 has a real root."
EASY = "Suggest a recipe for bread that serves a dozen people."
HARD = "Prove that the polynomial x^7 + 12x + 1 has a real root."
HOSTILE = "<img src=x>\"'$a$ {{7}}"


def texts(count):
    """Cooking questions at even positions and algebra at odd ones."""
    return [
        (ALGEBRA if i % 2 else COOKING).format(food=FOODS[i // 2 % 10], number=i + 2, other=i % 7)
        for i in range(count)
    ]


def table(inputs, score, cost, models=None):
    """Results from arrays of inputs x models; `cost` may be one price per model."""
    score = np.asarray(score, float)
    cost = np.broadcast_to(cost, score.shape)
    models = models or [f"model-{j:02}" for j in range(score.shape[1])]
    rows = [
        {"id": f"q{i}", "input": text, "model": model, "score": score[i, j], "cost": cost[i, j]}
        for i, text in enumerate(inputs)
        for j, model in enumerate(models)
    ]
    return pd.DataFrame(rows)


def two_topics(count=60):
    """`small` can cook and cannot prove. `large` does both at ten times the price."""
    score = [[1 - i % 2, 1] for i in range(count)]
    return table(texts(count), score, [0.001, 0.01], ["small", "large"])


def with_ab_split(results, seed=0):
    """One model's result for each input, picked at random."""
    return results.groupby("id").sample(1, random_state=seed)


def hostile():
    """`two_topics` with markup in every prompt, model name and label."""
    results = two_topics()
    results["task"] = HOSTILE + results["input"].str[:5]
    return results.assign(input=results["input"] + HOSTILE, model=HOSTILE + results["model"])


class ByKeyword:
    """A user's own router: each model's mean score on inputs with, and without, one word."""

    def fit(self, experiment):
        hard = np.array(["Prove" in text for text in experiment.texts])
        self.score = [
            experiment.score[rows].sum(axis=0) / max(rows.sum(), 1) for rows in (~hard, hard)
        ]
        self.cost = experiment.cost.mean(axis=0)
        return self

    def estimate(self, texts):
        score = np.array([self.score["Prove" in text] for text in texts])
        return score, np.tile(self.cost, (len(texts), 1))
