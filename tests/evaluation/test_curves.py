from collections import Counter

import numpy as np
import pandas as pd
import pytest

import routerlab as rl
from routerlab.encoders import DEFAULT_ENCODER, embed
from tests.samples import HARD, ByKeyword, table, texts, two_topics

COLUMNS = "router k cost_weight score score_low score_high cost cost_low cost_high"


@pytest.fixture(scope="module")
def results():
    """Real results on 43 inputs, three of which repeat another's text under a new id."""
    rows = rl.load_example().to_frame()[["id", "input", "model", "score", "cost"]]
    rows = rows[rows["id"].isin(rows["id"].unique()[::15])]
    return pd.concat([rows, rows.head(9).assign(id=lambda t: t["id"] + " again", score=1.0)])


@pytest.mark.parametrize("rule", ["vote", "mean"])
def test_the_curve_equals_a_brute_force_leave_one_out(results, rule):
    score, cost = (results.pivot(index="id", columns="model", values=v) for v in ("score", "cost"))
    text = results.groupby("id")["input"].first().to_dict()
    vector = dict(zip(text, embed(DEFAULT_ENCODER, list(text.values()), cache=False), strict=True))
    cheapest_first, priciest = list(cost.mean().sort_values().index), cost.mean().max()
    score, cost = score.to_dict("index"), cost.to_dict("index")
    study = rl.compare(rl.load_experiment(results), {"knn": rl.KNNRouter(rule=rule)})
    group = dict(zip(study.experiment.ids, study.experiment.groups, strict=True))
    assert all(group[one] == group[one.removesuffix(" again")] for one in text)
    ranked = {
        one: sorted(
            (other for other in sorted(text) if group[other] != group[one]),
            key=lambda other: -vector[one].astype(float) @ vector[other],
        )
        for one in text
    }

    def best_on(inputs, weight):
        def utility(model):
            total = sum(score[i][model] - weight * cost[i][model] / priciest for i in inputs)
            return round(total, 9)

        return max(cheapest_first, key=utility)

    def route(one, k, weight):
        if rule == "mean":
            return best_on(ranked[one][:k], weight)
        votes = Counter(best_on([other], weight) for other in ranked[one][:k])
        return max(cheapest_first, key=lambda model: votes[model])

    curve = study.curve
    assert set(curve["k"]) == {"vote": {1, 3, 5, 7, 9}, "mean": {1, 3, 5, 10, 25}}[rule]
    for row in curve.itertuples():
        chosen = {one: route(one, row.k, row.cost_weight) for one in text}
        assert row.score == pytest.approx(np.mean([score[i][m] for i, m in chosen.items()]))
        assert row.cost == pytest.approx(np.mean([cost[i][m] for i, m in chosen.items()]))


@pytest.mark.parametrize("columns", [["id"], []])
def test_shuffling_rows_changes_no_result(results, columns):
    rows = results[[*columns, "input", "model", "score", "cost"]]
    first, second = (
        rl.compare(rl.load_experiment(rows.sample(frac=1, random_state=s))) for s in (0, 1)
    )
    assert list(first.curve) == COLUMNS.split()
    pd.testing.assert_frame_equal(first.curve, second.curve, check_exact=True)
    assert str(first.verdict) == str(second.verdict)
    assert first.router().route("What is 2 + 2?") == second.router().route("What is 2 + 2?")


@pytest.mark.parametrize(
    "prices", [(1, 2, 3), (1e-9, 2e-9, 5), (1, 1.00001, 1.00002), (0, 1e-7, 100), (1e6, 1e7, 1e8)]
)
def test_the_weights_reach_from_quality_alone_to_the_cheapest_model(prices):
    score = np.tile([0, 0.5, 1], (20, 1))
    curve = rl.compare(rl.load_experiment(table(texts(20), score, prices))).curve
    for _, rows in curve.groupby(["router", "k"], dropna=False):
        assert rows["cost_weight"].iloc[0] == 0
        assert rows["score"].iloc[[0, -1]].tolist() == [1, 0]


def test_free_models_are_routed_on_score_alone():
    score = [[i % 2, 1 - i % 2] for i in range(40)]
    study = rl.compare(rl.load_experiment(table(texts(40), score, 0)))
    assert set(study.curve["cost_weight"]) == {0}
    assert study.verdict.routing_helps
    assert "Every model is free" in str(study.verdict)


def test_eight_equal_scores_do_not_read_as_certainty_and_k_stays_within_them():
    study = rl.compare(rl.load_experiment(table(texts(8), np.ones((8, 2)), [1, 2])))
    assert (study.curve["score_low"] < 0.8).all()
    assert study.curve["k"].max() == 7
    assert rl.compare(study.experiment, current="model-01").verdict.action == "unsure"


@pytest.mark.parametrize("linked_by", ["input", "group"])
def test_linked_inputs_are_held_out_and_resampled_together(linked_by):
    """Copies of 30 coin flips. Seen apart, each copy would give away the others."""
    flips = np.repeat(np.random.default_rng(1).random(30) < 0.5, 8)
    inputs = np.repeat(rl.load_example().texts[::20], 8)
    if linked_by == "group":
        inputs = [f"{text} ({i % 8})" for i, text in enumerate(inputs)]
    rows = table(inputs, np.column_stack([flips, ~flips]), [1, 2])
    if linked_by == "group":
        rows["group"] = rows.index // 16
    study = rl.compare(rl.load_experiment(rows))
    assert study.curve["score"].max() < 0.8
    assert (study.curve["score_high"] - study.curve["score_low"]).min() > 0.25
    assert not study.verdict.routing_helps


def test_a_large_experiment_is_sampled_for_folds_and_neighbours(monkeypatch):
    monkeypatch.setattr("routerlab.evaluation.candidate.MAX_TRAINING_INPUTS", 40)
    monkeypatch.setattr("routerlab.routers.shared.neighbours.MAX_INDEXED", 30)
    monkeypatch.setattr("routerlab.routers.shared.ridge.MAX_EXACT_INPUTS", 50)
    experiment = rl.load_experiment(two_topics(120))
    routers = {"blend": rl.BlendRouter(), "knn": rl.KNNRouter(), "mine": ByKeyword()}
    study = rl.compare(experiment, routers)
    assert study.verdict.routing_helps
    assert (study.standings["lift"] > 0.1).all()
    neighbours = study.router("knn", k=5).route(HARD).neighbours
    assert all("polynomial" in experiment.texts[row] for row, _ in neighbours)


def test_too_few_groups_are_refused():
    rows = two_topics().assign(group=lambda t: t["input"].str[:5])
    with pytest.raises(rl.RouterlabError, match="only 2 groups"):
        rl.compare(rl.load_experiment(rows))


def test_no_router_is_asked_about_an_input_that_it_was_fitted_on():
    class Honest(ByKeyword):
        def fit(self, experiment):
            self.seen = set(experiment.texts)
            return super().fit(experiment)

        def estimate(self, texts):
            assert self.seen.isdisjoint(texts)
            return super().estimate(texts)

    mine = Honest()
    study = rl.compare(rl.load_experiment(two_topics()), {"mine": mine})
    assert study.verdict.routing_helps
    assert not hasattr(mine, "seen")


def test_a_router_that_only_chooses_is_one_point():
    class Rule:
        def fit(self, experiment):
            return self

        def predict(self, texts):
            return ["large" if "Prove" in text else "small" for text in texts]

    curve = rl.compare(rl.load_experiment(two_topics()), {"rule": Rule()}).curve
    assert curve[["score", "cost"]].to_numpy() == pytest.approx(np.array([[1, 0.0055]]))
