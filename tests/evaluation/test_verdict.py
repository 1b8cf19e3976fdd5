import re

import numpy as np
import pandas as pd
import pytest

import routerlab as rl
from tests.samples import ByKeyword, table, texts, two_topics


def verdict(rows, routers=None):
    return rl.compare(rl.load_experiment(rows), routers).verdict


def test_a_real_gain_is_stated_in_money_and_points():
    found = verdict(two_topics(200), {"mine": ByKeyword()})
    assert found.routing_helps is True
    assert re.match(
        r"Route\. .* matches large's score, within 2 points, at 4\d% less cost", str(found)
    )
    assert "random mix" in str(found)
    assert found.figures.best.saving.low < 0.45 < found.figures.best.saving.high


def test_the_cheapest_model_that_matches_the_best_is_advised():
    right = np.random.default_rng(0).random(400) < 0.8
    score = np.column_stack([right * 0.5, right * 0.995, right])
    found = verdict(table(texts(400), score, [1, 1.5, 30], ["poor", "good", "best"]))
    assert found.routing_helps is False
    assert str(found).startswith("Do not route: use good alone.")


HARD = np.arange(300) % 2


@pytest.mark.parametrize(
    ("scores", "prices", "advice"),
    [
        ([0.9 - 0.4 * HARD, 0.9, 0.905], [1, 10, 1000], "Route."),
        ([0.9 - 0.4 * HARD, 0.5 + 0.4 * HARD, 0.885, 0.9], [1, 2, 10, 1000], "Route."),
        ([0.8 - 0.4 * HARD, 0.8, 0.95], [1, 10, 1000], "Route only on a budget under $10 "),
        ([0.8 - 0.7 * HARD, 0.95], [1, 10], "Route only on a budget, such as $5.5"),
        ([1, 0], [1, 10], "Do not route: use model-00 alone."),
        ([HARD, HARD], [1, 10], "Do not route: use model-00 alone."),
        ([0.5, 0.9], [1, 10], "Do not route: use model-01 alone."),
        ([np.where(HARD, 0, np.nan), 0.9], [1, 10], "Too many results are missing"),
    ],
)
def test_the_advice_fits_the_case(scores, prices, advice):
    score = np.column_stack(np.broadcast_arrays(HARD, *scores)[1:])
    assert str(verdict(table(texts(300), score, prices))).startswith(advice)


@pytest.mark.parametrize(
    ("inputs", "advice"), [(300, "Too few inputs to tell: about 700 more."), (1000, "Do not route")]
)
def test_a_gain_that_an_oracle_could_make_is_ruled_out_only_on_many_inputs(inputs, advice):
    right = np.arange(inputs) // 2 % 2  # unrelated to the topic
    rows = table(texts(inputs), np.column_stack([right, np.ones(inputs)]), [1, 10])
    assert verdict(rows, {"mine": ByKeyword()}).advice.startswith(advice)


def test_where_inputs_are_grouped_more_groups_are_asked_for():
    rows = two_topics(100).assign(group=lambda t: t.index // 70)
    assert "in a new group" in verdict(rows).advice


def test_specialists_beat_the_best_model_even_when_it_is_the_cheapest():
    score = [[1 - i % 2, 0.9 * (i % 2)] for i in range(80)]
    found = verdict(table(texts(80), score, [1, 10]))
    assert found.routing_helps
    assert "points (95%" in str(found) and "more cost" in str(found)


def test_noise_is_not_called_a_gain_and_the_headline_is_not_flattered():
    inputs, helps, headline, chosen = rl.load_example().texts[::10], [], [], []
    for seed in range(40):
        score = np.random.default_rng(seed).random((60, 4)) < 0.6
        study = rl.compare(
            rl.load_experiment(table(inputs, score, [1, 2, 4, 8])), {"knn": rl.KNNRouter()}
        )
        point = study.router()
        row = study.curve.set_index(["k", "cost_weight"]).loc[point.k, point.cost_weight]
        helps.append(study.verdict.routing_helps)
        headline.append(study.verdict.figures.score.value)
        chosen.append(row["score"])
    assert np.mean(helps) <= 0.05
    assert np.mean(headline) == pytest.approx(0.6, abs=0.025)
    assert np.mean(chosen) > np.mean(headline) + 0.02


def test_another_router_is_chosen_only_when_clearly_better():
    class Blind(ByKeyword):
        def estimate(self, texts):
            return super().estimate([""] * len(texts))

    experiment = rl.load_experiment(two_topics())
    assert "ByKeyword" in repr(rl.compare(experiment, {"a": Blind(), "b": ByKeyword()}).router())
    assert "KNN" in repr(rl.compare(experiment, {"a": rl.KNNRouter(), "b": ByKeyword()}).router())


def test_the_vote_starts_at_its_best_k_and_the_cheapest_weight_within_a_point():
    study = rl.compare(rl.load_example(), {"vote": rl.KNNRouter(rule="vote")})
    curve, router = study.curve, study.router()
    assert router.k == curve.query("cost_weight == 0").set_index("k")["score"].idxmax()
    own = curve[curve["k"] == router.k].set_index("cost_weight")
    near_best = own[own["score"] >= own["score"].max() - 0.01 - 1e-9]
    assert near_best.loc[router.cost_weight, "cost"] == near_best["cost"].min()


def test_a_few_missing_results_are_counted():
    found = verdict(two_topics(100).drop(index=[0, 2]))
    assert found.routing_helps
    assert "small lacks 2" in str(found)


def test_missing_results_that_could_reverse_the_verdict_replace_it():
    """The small model looks as good as the large one, but answered no hard input."""
    rows = two_topics(600)
    found = verdict(rows[rows["score"] == 1])
    assert not found.routing_helps
    assert str(found).startswith("Too many results are missing")


def test_routing_helps_on_public_mmlu_results(shared):
    rows = pd.read_parquet(shared / "data/routellm-mmlu.parquet")
    some = rows["id"].drop_duplicates().sample(2000, random_state=0)
    assert verdict(rows[rows["id"].isin(some)]).routing_helps
