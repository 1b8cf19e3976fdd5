"""The advice: one choice with one set of figures, and all that a user should know beside it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from routerlab.evaluation.advice.alternatives import Role
from routerlab.evaluation.advice.doubts import Doubt
from routerlab.evaluation.advice.risks import (
    DominantInput,
    LosingSegment,
)
from routerlab.evaluation.advice.situation import Situation
from routerlab.evaluation.bootstrap import Interval
from routerlab.evaluation.columns import Latency
from routerlab.evaluation.figures import Figures
from routerlab.evaluation.routing_gain import RoutingGain
from routerlab.evaluation.selection import Point

Action: TypeAlias = Literal["keep", "switch", "route", "unsure"]


class Alternative(NamedTuple):
    """An option that was not advised."""

    role: Role
    point: Point
    figures: Figures
    more_inputs: int  # that would show whether it keeps the tolerance


class LimitCost(NamedTuple):
    """What would change without a limit or, for the tolerance, at `wider_tolerance`."""

    saving: float  # per request
    score: float


@dataclass(frozen=True, kw_only=True)
class Advice:
    """What to run, in numbers. `lab.verdict` puts it in words."""

    situation: Situation
    current: str  # the model in use, or else the best
    point: Point  # with a doubt, the best guess
    figures: Figures
    latency_today: Latency | None
    doubt: Doubt | None
    more_inputs: int  # with FEW_INPUTS: about how many more would settle it
    model: str  # the single model most worth using or trying
    alternatives: tuple[Alternative, ...]
    limit_costs: Mapping[str, LimitCost]  # by the name of each limit that was set
    losing_segment: LosingSegment | None
    dominant_input: DominantInput | None
    gain: RoutingGain
    nested: Figures  # of making the whole choice without each fold, and applying it there

    @property
    def action(self) -> Action:
        """What to do, in one word."""
        if self.doubt:
            return "unsure"
        if not self.point.only_model:
            return "route"
        return "keep" if self.point.only_model == self.current else "switch"

    def monthly_saving(self, figures: Figures) -> Interval | None:
        """Return what a point saves in a month against the model in use, if the volume is known."""
        if (requests := self.situation.monthly_requests) is None:
            return None
        value, high, low = (0.0 - extra * requests for extra in figures.current.cost)
        return Interval(value, low, high)
