"""A test of the router contract, for users' routers and ours alike."""

from dataclasses import replace
from typing import Any

import numpy as np

from routerlab.errors import RouterlabError
from routerlab.experiment import Experiment, load_example
from routerlab.routers.base import Router
from routerlab.routers.own import SAME_ANSWER, as_router, comparable_answers
from routerlab.routers.policy import Floats

AWKWARD_TEXTS = ["", " ", "?", "数学の質問です 🙂", "<b>{x}</b>\n%s\0", "word " * 20_000]
TRAINING_INPUTS = 120


def check_router(router: object, experiment: Experiment | None = None) -> None:
    """Raise `RouterlabError` at the first way in which a router breaks the contract.

    It is fitted on a part of `experiment`, by default the bundled example.
    """
    whole = load_example() if experiment is None else experiment
    order = np.random.default_rng(0).permutation(len(whole))
    unseen, seen = np.split(order[: TRAINING_INPUTS + 8], [min(8, len(whole) // 4)])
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


def _answers(router: Router[Any], texts: list[str]) -> Floats:
    return comparable_answers(router, router.read(texts))


def _same(ours: Floats, theirs: Floats) -> bool:
    return np.allclose(ours, theirs, atol=SAME_ANSWER)
