"""Routing by what kev, a decision model, makes of a text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from routerlab.errors import RouterlabError
from routerlab.kev import Kev
from routerlab.kev.questions import COMPLEXITY, route_question
from routerlab.kev.readings import readings
from routerlab.kev.request import choice_confidence
from routerlab.routers.base import Router
from routerlab.routers.estimator import Estimator
from routerlab.routers.features import Block, Features, surface_blocks
from routerlab.routers.forecast import Decision, Forecast, PlainChoice
from routerlab.routers.kev_tuning import Tuning, fine_tune
from routerlab.routers.policy import Estimates, Policy, Positions
from routerlab.text import Prompt, RoutingText

if TYPE_CHECKING:
    from routerlab.experiment import Experiment

METHODS = ("calibrated", "criteria", "fine-tuned")
ANSWERS_SHARE = 0.25  # beside the hidden state


@dataclass(frozen=True, eq=False)
class Read:
    """Texts, with kev's readings of them unless kev is to be fine-tuned first."""

    texts: NDArray[np.object_]
    rows: NDArray[np.float32]
    cache: bool

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, rows: Positions) -> "Read":
        return Read(self.texts[rows], self.rows[rows], self.cache)


class KevRouter(Router[Read]):
    """Route with kev. Given `routes`, it works unfitted, and predicts kev's plain choice.

    Args:
        routes: For each model, what it is for.
        method: What fitting does. "calibrated" predicts scores and costs from kev's answers and
            hidden state; without `routes`, kev is asked only about difficulty. "criteria" keeps
            the plain choice, which is one point on the chart. "fine-tuned" trains a copy of kev
            to predict each model's score, for `epochs` at `learning_rate`.
        cost_weight: The score to give up for the priciest model's mean cost; 0 is quality alone.
    """

    kind = "kev"

    def __init__(
        self,
        kev: Kev,
        routes: Mapping[str, str] | None = None,
        *,
        method: str = "calibrated",
        cost_weight: float = 0.0,
        epochs: int = 2,
        learning_rate: float = 2e-4,
    ) -> None:
        super().__init__(cost_weight=cost_weight)
        _check(kev, routes, method)
        self.kev = kev
        self._untuned: Kev | None = kev  # an export keeps only the tuned one
        self.routes, self.method = dict(routes) if routes else None, method
        self.epochs, self.learning_rate = epochs, learning_rate
        self.weighted, self.costly = method != "criteria", method == "fine-tuned"
        self._estimator: Estimator | None = None
        self._left_out: Mapping[int | None, Forecast] = {}
        if routes:
            self._policy = Policy(tuple(routes), *np.zeros((2, len(routes))))

    def estimate(self, texts: Iterable[Prompt]) -> Estimates:
        if self._unmeasured:
            raise RouterlabError("kev's plain choice has no estimates. Call .fit(experiment).")
        return super().estimate(texts)

    def route(self, text: Prompt) -> Decision:
        decision = super().route(text)
        return replace(decision, score={}, cost={}) if self._unmeasured else decision

    @property
    def _unmeasured(self) -> bool:
        return self._estimator is None and not (self.policy.score.any() or self.policy.cost.any())

    def learn_text(self, experiment: "Experiment") -> Read:
        # Before kev reads anything, as that can take minutes.
        unknown = [name for name in self.routes or () if name not in experiment.models]
        if unknown and self.method == "criteria":
            raise RouterlabError(
                f"routes names {unknown[0]!r}, which the experiment has no results for. "
                f"Name its models: {', '.join(experiment.models)}."
            )
        return super().learn_text(experiment)

    def describe(self, texts: Sequence[str], *, cache: bool) -> Read:
        if self.costly:
            return Read(np.array(texts, object), np.empty((len(texts), 0), np.float32), cache)
        asked = {"model_route": route_question(self.routes)} if self.routes else {}
        rows = readings(self.kev, texts, asked | {"complexity": COMPLEXITY}, cache=cache)
        return Read(np.array(texts, object), rows, cache)

    def learn(self, features: Read, experiment: "Experiment") -> Self:
        if self.costly:
            if self._untuned is None:
                raise RouterlabError(
                    "This router's kev is fine-tuned already, and would be tested on inputs that "
                    "it has seen. Make a new KevRouter from the original checkpoint."
                )
            self.kev, self._tuning = fine_tune(
                self._untuned, features.texts, experiment, self.epochs, self.learning_rate
            )
        super().learn(features, experiment)
        self._left_out = {}
        if not self.weighted:
            self._left_out = {None: self._plain_choice(features)}  # it has learned nothing
            return self
        self._estimator, estimates = Estimator.learn(self._features(features), experiment)
        if estimates and not self.costly:
            self._left_out = {None: Forecast(policy=self.policy, estimates=estimates)}
        return self

    def forecast(self, features: Read) -> Forecast:
        policy = self.policy
        if self._estimator is None:
            return self._plain_choice(features)
        estimates = self._estimator.estimate(self._features(features))
        if self.costly:
            score = self._tuning.scores(self.kev, features.texts, policy, cache=features.cache)
            estimates = estimates._replace(score=score)
        return Forecast(policy=policy, estimates=estimates)

    def left_out(self) -> Mapping[int | None, Forecast]:
        return self._left_out

    def _plain_choice(self, features: Read) -> Forecast:
        positions = np.array([self.models.index(name) for name in self.routes or ()])
        shares = features.rows[:, : len(positions)]
        confidences = [choice_confidence(row) for row in shares.tolist()]
        return PlainChoice.of(self.policy, positions[shares.argmax(axis=1)], confidences)

    def _features(self, features: Read) -> Features:
        lengths = np.array([len(text) for text in features.texts], float)
        if self.costly:  # only costs are estimated from these
            return Features(surface_blocks(features.texts.tolist()), lengths)
        options = len(self.routes or ()) + len(COMPLEXITY["criteria"])
        answers, hidden = np.hsplit(features.rows.astype(float), [options])
        blocks = [Block(answers, ANSWERS_SHARE, standardise=True), Block(hidden, standardise=True)]
        return Features(blocks if hidden.size else blocks[:1], lengths)

    def __repr__(self) -> str:
        return f"KevRouter({self.kev!r}, method={self.method!r}, cost_weight={self.cost_weight!r})"

    def options(self) -> dict[str, Any]:
        own = ("routes", "method", "epochs", "learning_rate")
        return super().options() | {name: getattr(self, name) for name in own}

    def arrays(self) -> dict[str, NDArray[Any]]:
        if self._estimator is None:
            return {}
        return self._estimator.arrays() | (self._tuning._asdict() if self.costly else {})

    def restore(
        self, text: RoutingText, policy: Policy, arrays: Mapping[str, NDArray[Any]]
    ) -> None:
        super().restore(text, policy, arrays)
        self._estimator = Estimator.restore(arrays) if arrays else None
        if self.costly:
            self._untuned = None
            self._tuning = Tuning(*(arrays[name] for name in Tuning._fields))


def _check(kev: object, routes: object, method: str) -> None:
    if not isinstance(kev, Kev):
        raise RouterlabError(
            f"KevRouter takes a Kev, not a {type(kev).__name__}. Get one with rl.Kev.load(name)."
        )
    if method not in METHODS:
        raise RouterlabError(f"method is {method!r}. Give one of {', '.join(METHODS)}.")
    if (routes is not None or method == "criteria") and not (
        isinstance(routes, Mapping)
        and routes
        and all(isinstance(text, str) for pair in routes.items() for text in pair)
    ):
        raise RouterlabError('Give routes as text by name: routes={"small": "Short lookups", ...}.')
    if method == "fine-tuned" and kev.url:
        raise RouterlabError(f"kev at {kev.url} cannot be fine-tuned. Load its checkpoint instead.")
    if method == "fine-tuned" and routes:
        raise RouterlabError('method="fine-tuned" learns from scores alone. Leave routes out.')
