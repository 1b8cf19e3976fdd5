"""Fitted routers in a study's file. Ours are kept as in an export. A user's own is left out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

from routerlab.errors import RouterlabError
from routerlab.experiment import Experiment
from routerlab.export.router_files import KINDS, kind_of, router_as_data, router_from_data
from routerlab.routers.base import FittedState, Router, fitted_state, with_state
from routerlab.routers.contract import Learner, Predictor
from routerlab.routers.policy import Policy
from routerlab.study_file.archive import Archive
from routerlab.wire.values import Json

OWN = "own"  # the kind of a router that is not one of routerlab's


def store_router(router: Router, archive: Archive) -> Json:
    """Put a fitted router's arrays in the archive, and return the rest as JSON values."""
    predictor = fitted_state(router).predictor
    if not kind_of(router):
        return {
            "kind": OWN,
            "class_name": getattr(router, "class_name", type(router).__name__),
            "has_curve": predictor.learner.has_curve,
            "picks_k_by_score": predictor.learner.picks_k_by_score,
            "k": predictor.k,
        }
    values, arrays = router_as_data(router)
    if (encoder := predictor.learner.encoder_name) and Path(encoder).is_dir():
        values["options"]["encoder"] = str(Path(encoder).absolute())
    return values | {"arrays": {name: archive.add(array) for name, array in arrays.items()}}


def restore_router(stored: Json, archive: Archive, experiment: Experiment) -> Router:
    """Return the router that `store_router` stored, or a stand-in for a user's own."""
    if stored["kind"] == OWN:
        learner = AbsentLearner(
            stored["class_name"], stored["has_curve"], stored["picks_k_by_score"]
        )
        absent = AbsentPredictor(learner=learner, policy=Policy.learn(experiment), k=stored["k"])
        router: Router = with_state(AbsentRouter(learner), FittedState(absent))
    elif stored["kind"] in KINDS:
        arrays = {name: archive.get(each) for name, each in stored["arrays"].items()}
        router = router_from_data(stored, arrays)
    else:
        raise RouterlabError(
            f"The study has a router of kind {stored['kind']!r}, which this routerlab does not "
            "know. Upgrade routerlab."
        )
    state = replace(
        fitted_state(router), endpoints=experiment.endpoints, current=experiment.current
    )
    return with_state(router, state)


@dataclass(frozen=True)
class AbsentLearner(Learner[Any]):
    """What is known of a user's own router once its code is gone."""

    class_name: str
    has_curve: bool = True
    picks_k_by_score: bool = False
    is_slow: bool = True  # so that a report does not ask it to learn from fewer inputs

    def extract_features(self, texts: Sequence[str], *, cache: bool) -> NoReturn:
        self.refuse()

    def learn(self, features: Any, experiment: Experiment) -> NoReturn:
        self.refuse()

    def refuse(self) -> NoReturn:
        """Raise the error for anything that would take the router's code."""
        raise RouterlabError(
            f"A saved study keeps the measurements of your {self.class_name}, but not its code. "
            "To use it, give it to rl.compare again, with study.experiment."
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class AbsentPredictor(Predictor[Any]):
    learner: AbsentLearner

    def forecast(self, features: Any) -> NoReturn:
        self.learner.refuse()


class AbsentRouter(Router):
    """Stands for a user's own router in a saved study. It raises when it is asked to route."""

    def __init__(self, learner: AbsentLearner) -> None:
        super().__init__()
        self._learner, self.class_name = learner, learner.class_name

    def _make_learner(self) -> AbsentLearner:
        return self._learner

    def _set_k(self, k: int) -> None:
        """Accept any K at which the router was measured, as nothing is routed by it."""

    def __repr__(self) -> str:
        return f"{self.class_name} at cost_weight={self.cost_weight}, without its code"
