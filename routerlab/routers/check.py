"""A test of the router contract, for users' routers and ours alike."""

from dataclasses import replace

import numpy as np

from routerlab.arrays import Floats
from routerlab.errors import RouterlabError
from routerlab.experiment import Experiment, load_example
from routerlab.routers.base import Router, fitted_state
from routerlab.routers.own import SAME_ANSWER, as_router, comparable_answers

AWKWARD_TEXTS = ["", " ", "?", "数学の質問です 🙂", "<b>{x}</b>\n%s\0", "word " * 20_000]
TRAINING_INPUTS, TEST_INPUTS = 120, 8


def check_router(router: object, experiment: Experiment | None = None) -> None:
    """Raise `RouterlabError` at the first way in which a router breaks the contract.

    Args:
        router: Any object with `fit(experiment)` and `estimate(texts)` or `predict(texts)`.
        experiment: Results to fit it on a part of; by default the bundled example.

    >>> rl.check_router(rl.KNNRouter())
    >>> rl.check_router("small")
    Traceback (most recent call last):
    routerlab.errors.RouterlabError: str is not a router: it needs fit(experiment) and ...
    """
    whole = load_example() if experiment is None else experiment
    order = np.random.default_rng(0).permutation(len(whole))
    test_count = min(TEST_INPUTS, len(whole) // 4)
    unseen, seen = np.split(order[: TRAINING_INPUTS + TEST_INPUTS], [test_count])
    training, texts = whole.take(np.sort(seen)), [*whole.texts[unseen], *AWKWARD_TEXTS]
    before = training.take(np.arange(len(training)))

    def require(holds: bool | np.bool_, promise: str) -> None:
        if not holds:
            raise RouterlabError(f"{type(router).__name__} breaks the router contract: {promise}.")

    fitted = as_router(router).fit(training)
    for field in ("texts", "score", "cost"):
        unchanged = np.array_equal(getattr(training, field), getattr(before, field))
        require(unchanged, "fit must not change the experiment")
    answers = _answers(fitted, texts)
    require((fitted.estimate(texts).cost >= 0).all(), "estimated costs must not be negative")
    require(_same(answers, _answers(fitted, texts)), "asking twice must give the same answers")
    alone = np.concatenate([_answers(fitted, [text]) for text in texts])
    require(_same(answers, alone), "a text's answer must not depend on the other texts in the call")

    # Another fit comes between, so that state shared by all instances shows.
    as_router(router).fit(replace(training, score=1 - training.score))
    require(_same(answers, _answers(fitted, texts)), "fitting one router must not affect another")
    again = _answers(as_router(router).fit(training), texts)
    require(
        _same(answers, again), "fitting twice must give the same router, so seed any randomness"
    )


def _answers(router: Router, texts: list[str]) -> Floats:
    state = fitted_state(router)
    return comparable_answers(state.predictor, state.extract_features(texts))


def _same(ours: Floats, theirs: Floats) -> bool:
    return np.allclose(ours, theirs, atol=SAME_ANSWER)
