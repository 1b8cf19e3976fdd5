import numpy as np
import pandas as pd
import pytest

import routerlab as rl
from tests.samples import ByKeyword, table, two_topics


def verdict(rows, routers=None):
    return rl.compare(rl.load_experiment(rows), routers).verdict


def test_noise_is_not_called_a_gain_and_the_nested_figures_are_not_flattered():
    inputs, helps, nested, chosen = rl.load_example().texts[::10], [], [], []
    for seed in range(40):
        score = np.random.default_rng(seed).random((60, 4)) < 0.6
        study = rl.compare(
            rl.load_experiment(table(inputs, score, [1, 2, 4, 8])), {"knn": rl.KNNRouter()}
        )
        helps.append(study.verdict.routing_helps)
        nested.append(study.verdict.nested.score.value)
        chosen.append(study.verdict.figures.score.value)
    assert np.mean(helps) <= 0.05
    assert np.mean(nested) == pytest.approx(0.6, abs=0.025)
    assert np.mean(chosen) > np.mean(nested) + 0.02


def test_another_router_is_chosen_only_when_clearly_better():
    class Blind(ByKeyword):
        def estimate(self, texts):
            return super().estimate([""] * len(texts))

    experiment = rl.load_experiment(two_topics())
    assert "ByKeyword" in repr(rl.compare(experiment, {"a": Blind(), "b": ByKeyword()}).router())
    assert "KNN" in repr(rl.compare(experiment, {"a": rl.KNNRouter(), "b": ByKeyword()}).router())


def test_the_vote_starts_at_its_best_k_and_the_cheapest_weight_within_a_point():
    study = rl.compare(rl.load_example(), {"vote": rl.KNNRouter(rule="vote")})
    curve, router = study.curve, study.choose(model="SmolLM2-135M").router("vote")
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
    assert (found.action, found.model) == ("unsure", "small")
    assert found.advice.endswith("keep large.") and "Too many results are missing" in found.reasons


def test_routing_helps_on_public_mmlu_results(shared):
    rows = pd.read_parquet(shared / "data/routellm-mmlu.parquet")
    some = rows["id"].drop_duplicates().sample(2000, random_state=0)
    assert verdict(rows[rows["id"].isin(some)]).routing_helps
