"""The point that a study stands at, and the ways to ask for another."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.evaluation.candidate import RouterSetting
from routerlab.evaluation.comparison import Comparison
from routerlab.evaluation.folds import HeldOutForecast
from routerlab.evaluation.selection import (
    Point,
    best_within,
    cheapest_keeping,
)
from routerlab.lab.verdict import Verdict, with_own_point, write_verdict
from routerlab.routers.arguments import check_amount


class WorkingPoint:
    """The point that a study and its explorer share. `listeners` are called when it moves."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison, self.point = comparison, comparison.point
        self.listeners: list[Callable[[], None]] = []

    @property
    def moved(self) -> bool:
        """Whether the user has left the recommended point."""
        return self.point != self.comparison.point

    @cached_property
    def automatic_verdict(self) -> Verdict:
        """The verdict on the recommended point."""
        return write_verdict(self.comparison)

    @property
    def verdict(self) -> Verdict:
        """That verdict, with a note on the present point if it is another."""
        if not self.moved:
            return self.automatic_verdict
        return with_own_point(
            self.automatic_verdict, self.point, self.comparison.figures(self.point)
        )

    @property
    def router_with_k(self) -> str:
        """The router that a K refers to: the current one, or else the first that has a K."""
        settings = (self.point.setting, *self.comparison.held_out)
        return next((setting for setting in settings if setting.k), settings[0]).name

    def find(
        self,
        name: str | None = None,
        k: int | None = None,
        cost_weight: float | None = None,
        budget: float | None = None,
        score: float | None = None,
    ) -> Point:
        """Return the present point, changed in whatever is given, without moving to it."""
        asked = {"cost_weight": cost_weight, "budget": budget, "score": score}
        given = {key: check_amount(key, v) for key, v in asked.items() if v is not None}
        if len(given) > 1:
            raise RouterlabError(f"{' and '.join(given)} each set the cost weight. Give only one.")
        k = _as_int(k)
        if name is None:
            name = self.point.setting.name if k is None else self.router_with_k
        start = self.point if name == self.point.setting.name else self._default_point_of(name)
        setting = start.setting if k is None else start.setting._replace(k=k)
        if budget is None and score is None:
            weight = start.cost_weight if cost_weight is None else float(cost_weight)
            return Point(setting, weight)
        weights = self.comparison.weights
        curve = self.comparison.evaluator.means(self._forecast_of(setting).choose(weights))
        position = (
            cheapest_keeping(curve, score or 0) if budget is None else best_within(curve, budget)
        )
        return Point(setting, float(weights[position]))

    def move(self, point: Point) -> None:
        """Move to a point, or raise if its router was not measured at its K."""
        self._forecast_of(point.setting)
        self.point = point
        for listener in self.listeners:
            listener()

    def _forecast_of(self, setting: RouterSetting) -> HeldOutForecast:
        held_out = self.comparison.held_out
        if setting not in held_out:
            ks = ", ".join(str(s.k) for s in held_out if s.name == setting.name and s.k)
            offer = f"Choose among K = {ks}." if ks else "It has no K, so leave k out."
            raise RouterlabError(f"{setting.name} was not measured at K={setting.k}. {offer}")
        return held_out[setting]

    def _default_point_of(self, name: str) -> Point:
        comparison = self.comparison
        if name not in comparison.candidates:
            known = ", ".join(comparison.candidates)
            raise RouterlabError(f"This study has no router named {name!r}. It has {known}.")
        return comparison.default_points[name]


def _as_int(k: Any) -> Any:
    """Return K as an int or None, where a row of `study.curve` gave a float or a missing value."""
    if pd.isna(k) is True:
        return None
    return int(k) if isinstance(k, float) and k.is_integer() else k
