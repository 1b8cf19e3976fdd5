import pickle

import numpy as np
import pandas as pd
import pytest

import routerlab as rl
from tests.samples import EASY, HARD, ByKeyword, two_topics

BUILT_IN = [rl.BlendRouter, rl.KNNRouter, lambda **options: rl.KNNRouter(rule="vote", **options)]
BY_MEANING = BUILT_IN[:3]  # those that tell topics apart, and name their nearest neighbours
STRANGE = "🦓 シマウマが走る, and the trombones play"


@pytest.fixture(scope="module")
def experiment():
    return rl.load_experiment(two_topics())


@pytest.mark.parametrize("make", [*BUILT_IN, ByKeyword])
def test_routers_pass_the_check(make):
    rl.check_router(make())


@pytest.mark.parametrize("make", BY_MEANING)
def test_a_router_learns_which_model_is_enough(make, experiment):
    router = make(cost_weight=0.2)
    assert router.fit(experiment) is router
    assert router.predict([EASY, HARD]) == ["small", "large"]
    assert router.at(cost_weight=1000).predict([EASY, HARD]) == ["small", "small"]
    assert router.predict([]) == []
    decision = router.route([{"role": "user", "content": HARD}])
    assert (decision.model, decision.source) == ("large", "router")
    assert decision.score["large"] > 0.9 > 0.1 > decision.score["small"]
    assert decision.cost == pytest.approx({"small": 0.001, "large": 0.01})
    assert "polynomial" in experiment.texts[decision.neighbours[0][0]]


@pytest.mark.parametrize("make", BUILT_IN)
def test_saving_and_pickling_change_no_decision(make, tmp_path):
    example = rl.load_example()
    router = make(cost_weight=0.2).fit(example.take(np.arange(0, 600, 2)))
    rl.save_router(router, tmp_path)
    unseen = [*example.texts[1::20], STRANGE]
    for twin in (rl.load_router(tmp_path), pickle.loads(pickle.dumps(router))):
        assert [twin.route(text) for text in unseen] == [router.route(text) for text in unseen]
    assert [router.route(text).model for text in unseen] == router.predict(unseen)


@pytest.mark.parametrize("make", BUILT_IN[:2])
def test_an_unfamiliar_text_goes_to_the_best_fixed_model_at_that_weight(make, experiment):
    router = make().fit(experiment)
    for weight, model in [(0.5, "large"), (0.6, "small")]:
        decision = router.at(cost_weight=weight).route(STRANGE)
        assert (decision.model, decision.source, decision.unfamiliar) == (model, "unfamiliar", True)


def test_the_vote_knows_nothing_of_unfamiliar_texts(experiment):
    assert not rl.KNNRouter(rule="vote").fit(experiment).route(STRANGE).unfamiliar


def test_about_one_ordinary_input_in_a_hundred_is_unfamiliar(shared):
    questions = rl.load_experiment(shared / "data/routellm-gsm8k.parquet")
    order = np.random.default_rng(0).permutation(len(questions))
    router = rl.KNNRouter().fit(questions.take(order[:500]))
    tripped = [router.route(text).unfamiliar for text in questions.texts[order[500:1100]]]
    assert 0.001 < np.mean(tripped) < 0.03


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda e: rl.KNNRouter().route("hi"), "not fitted"),
        (lambda e: rl.BlendRouter().predict(["hi"]), "not fitted"),
        (lambda e: rl.KNNRouter(k=61).fit(e), "K=61 is more than the 60"),
        (lambda e: rl.KNNRouter(k=0), "whole number"),
        (lambda e: rl.KNNRouter(rule="median"), "'mean' or 'vote'"),
        (lambda e: rl.KNNRouter(cost_weight=-1), "0 or more"),
        (lambda e: rl.KNNRouter(cost_weight=float("nan")), "finite"),
        (lambda e: rl.KNNRouter().fit(e).predict("one text"), r"\.route\(text\)"),
        (lambda e: rl.KNNRouter().fit(e).predict([None]), "text or a list of chat messages"),
        (lambda e: rl.KNNRouter().fit(e).predict(two_topics()), "one column"),
        (lambda e: rl.KNNRouter().fit(e).predict(None), "list of texts"),
        (lambda e: rl.KNNRouter().fit(e).route([EASY, HARD]), r"\.predict\(texts\)"),
        (lambda e: rl.KNNRouter().fit(two_topics()), "load_experiment"),
        (lambda e: rl.BlendRouter().fit(e).at(k=3), "has no K"),
    ],
)
def test_mistakes_name_their_remedy(mistake, message, experiment):
    with pytest.raises(rl.RouterlabError, match=message):
        mistake(experiment)


def test_a_fit_that_is_refused_leaves_the_router_as_it_was():
    prefix, rows = "Answer with care. " * 100, two_topics()
    router = rl.KNNRouter(k=20, cost_weight=0.2)
    router.fit(rl.load_experiment(rows.assign(input=prefix + rows["input"])))
    with pytest.raises(rl.RouterlabError):
        router.fit(rl.load_experiment(two_topics(10)))
    assert router.predict([prefix + EASY, prefix + HARD]) == ["small", "large"]


class Forgetful(ByKeyword):
    def fit(self, experiment):
        super().fit(experiment)


class Transposed(ByKeyword):
    def estimate(self, texts):
        return [table.T for table in super().estimate(texts)]


class Unseeded(ByKeyword):
    def fit(self, experiment):
        super().fit(experiment)
        self.cost *= np.random.default_rng().uniform(1, 100, 3)
        return self


class SwayedByCompany(ByKeyword):
    def estimate(self, texts):
        score, cost = super().estimate(texts)
        return score / len(texts), cost


class Vandal(ByKeyword):
    def fit(self, experiment):
        experiment.score[:] = 0
        return super().fit(experiment)


class SharedState(ByKeyword):
    def fit(self, experiment):
        SharedState.level = experiment.score.mean()
        return super().fit(experiment)

    def estimate(self, texts):
        score, cost = super().estimate(texts)
        return score * self.level, cost


@pytest.mark.parametrize(
    ("router", "message"),
    [
        (object(), "is not a router"),
        (ByKeyword, "is a class"),
        (Forgetful(), "return self"),
        (Transposed(), "a row per text"),
        (Unseeded(), "seed any randomness"),
        (SwayedByCompany(), "other texts in the call"),
        (Vandal(), "must not change the experiment"),
        (SharedState(), "must not affect another"),
    ],
)
def test_the_check_names_the_broken_promise(router, message):
    with pytest.raises(rl.RouterlabError, match=message):
        rl.check_router(router)


def test_estimates_given_as_tables_are_matched_by_model_name(experiment):
    class Reversed(ByKeyword):
        def estimate(self, texts):
            tables = super().estimate(texts)
            return [pd.DataFrame(t, columns=["small", "large"]).iloc[:, ::-1] for t in tables]

    router = rl.compare(experiment, {"mine": Reversed()}).router(cost_weight=0.2)
    assert router.predict([EASY, HARD]) == ["small", "large"]
