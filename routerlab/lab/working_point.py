"""The point that a study stands at, and the ways to ask for another."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.evaluation.advice.advise import advise, make_search
from routerlab.evaluation.advice.rated import JudgeStanding, with_ratings
from routerlab.evaluation.advice.result import Advice
from routerlab.evaluation.advice.situation import Situation, check_situation
from routerlab.evaluation.candidate import RouterSetting
from routerlab.evaluation.comparison import Comparison
from routerlab.evaluation.figures import Figures
from routerlab.evaluation.folds import HeldOutForecast
from routerlab.evaluation.selection import Point, best_within, cheapest_keeping
from routerlab.experiment.ratings import read_ratings
from routerlab.lab.sentences import Sentences
from routerlab.lab.verdict import Verdict, with_own_point, write_verdict
from routerlab.routers.arguments import check_amount
from routerlab.routers.base import Router, fitted_state, with_state


class WorkingPoint:
    """The situation and the point that a study and its explorer share.

    The point is the recommended one until it is moved. `listeners` are called after any change.
    """

    def __init__(self, comparison: Comparison, situation: Situation) -> None:
        self.comparison, self.situation = comparison, situation
        self.listeners: list[Callable[[], None]] = []
        self.saved_ratings: Mapping[str, float] = {}  # those that came with a saved study
        self._own_point: Point | None = None
        self._search = make_search(comparison, situation)
        self._curve_of = functools.cache(comparison.curve_of)
        self._figures_at = functools.lru_cache(1)(comparison.figures)  # every view asks for them
        self._unrated: Advice | None = None  # worked out when it is first needed
        self._rated: tuple[Mapping[str, float], Advice, JudgeStanding | None] | None = None

    @property
    def advice(self) -> Advice:
        """The advice for this situation, by the ratings that the user has given so far."""
        return self._with_ratings()[0]

    @property
    def unrated_advice(self) -> Advice:
        """The advice by the scores alone, which decides what the user is asked to rate."""
        self._unrated = self._unrated or advise(self.comparison, self._search)
        return self._unrated

    @property
    def ratings(self) -> dict[str, float]:
        """The score that the user has given each pair of replies, the latest last."""
        return read_ratings(self.comparison.experiment.ratings_file, self.saved_ratings)

    @property
    def point(self) -> Point:
        """The point that is shown and exported."""
        return self._own_point or self.advice.point

    @property
    def moved(self) -> bool:
        """Whether the user has left the recommended point."""
        return self.point != self.advice.point

    @property
    def current(self) -> int:
        """The index of the model in use, or of the best if none is named."""
        return self._search.limits.current

    @property
    def curve_models(self) -> tuple[str, ...] | None:
        """The models that the situation leaves to a router, or None if that is all of them."""
        models = self._search.routed_models
        return None if models == self.comparison.experiment.models else models

    @property
    def figures(self) -> Figures:
        """The figures at the point. At the recommended one, they are the verdict's."""
        return self._figures_at(self.point, self.current) if self.moved else self.advice.figures

    @property
    def recommended_verdict(self) -> Verdict:
        """The verdict on the recommended point."""
        return write_verdict(self.comparison, *self._with_ratings())

    @property
    def verdict(self) -> Verdict:
        """That verdict, with a sentence on the present point if it is another."""
        if not self.moved:
            return self.recommended_verdict
        words = Sentences(self.comparison.experiment, *self._with_ratings())
        return with_own_point(self.recommended_verdict, words, self.point, self.figures)

    @property
    def router_with_k(self) -> str:
        """The router that a K refers to: the current one, or else the first that has a K."""
        settings = (self._start.setting, *self.comparison.held_out)
        return next((setting for setting in settings if setting.k), settings[0]).name

    def curve(self, setting: RouterSetting) -> pd.DataFrame:
        """Return a router's points among `curve_models`: one for each cost, the cheapest first.

        Of several weights that cost the same, the one nearest to the recommended weight is kept.
        """
        rows = self._curve_of(setting, self.curve_models)
        distance = (rows["cost_weight"] - self.advice.point.cost_weight).abs()
        nearest_first = rows.loc[distance.sort_values().index]
        is_repeat = nearest_first["cost"].map("{:.6g}".format).duplicated()
        return nearest_first[~is_repeat].sort_values("cost", ignore_index=True)

    def find(
        self,
        name: str | None = None,
        k: int | None = None,
        cost_weight: float | None = None,
        budget: float | None = None,
        score: float | None = None,
        model: str | None = None,
    ) -> Point:
        """Return the present point, changed in whatever is given, without moving to it."""
        asked = {"cost_weight": cost_weight, "budget": budget, "score": score}
        given = {key: check_amount(key, v) for key, v in asked.items() if v is not None}
        if len(given) > 1:
            raise RouterlabError(f"{' and '.join(given)} each set the cost weight. Give only one.")
        k = _as_int(k)
        is_on_a_curve = bool(given) or name is not None or k is not None
        if model is not None:
            return self._one_model(model, is_on_a_curve)
        if not is_on_a_curve:
            return self.point
        present = self._start if given else self.point
        if name is None:
            name = present.setting.name if k is None else self.router_with_k
        is_same_router = name == present.setting.name and (given or not present.only_model)
        start = present if is_same_router else self._default_point_of(name)
        setting = start.setting if k is None else start.setting._replace(k=k)
        if budget is None and score is None:
            weight = start.cost_weight if cost_weight is None else float(cost_weight)
            return Point(setting, weight, self.curve_models)
        weights, forecast = self.comparison.weights, self._forecast_of(setting)
        curve = self.comparison.evaluator.means(forecast.among(self.curve_models).choose(weights))
        position = (
            cheapest_keeping(curve, score or 0) if budget is None else best_within(curve, budget)
        )
        return Point(setting, float(weights[position]), self.curve_models)

    def move(self, point: Point) -> None:
        """Move to a point, or raise if its router was not measured at its K."""
        self._forecast_of(point.setting)
        self._own_point = None if self._is_recommended(point) else point
        self.notify()

    def change_situation(self, situation: Situation) -> None:
        """Advise afresh for another situation, and move to the point that is recommended there."""
        self.situation = check_situation(situation, self.comparison.experiment)
        self._search = make_search(self.comparison, self.situation)
        self._own_point = self._unrated = self._rated = None
        self.notify()

    def router(self, point: Point) -> Router:
        """Return the fitted router at a point, which knows the model in use for its export."""
        router = self.comparison.router(point)
        return with_state(router, replace(fitted_state(router), current=self.situation.current))

    def notify(self) -> None:
        """Call the listeners."""
        for listener in list(self.listeners):
            listener()

    @property
    def _start(self) -> Point:
        """The present router and K, found without working out the advice."""
        return self._own_point or self.comparison.leader

    def _is_recommended(self, point: Point) -> bool:
        advised = self.advice.point
        if point.only_model or advised.only_model:
            return point.only_model == advised.only_model
        # The recommended point leaves out the models that it never chooses.
        return point in (advised, advised._replace(models=self.curve_models))

    def _with_ratings(self) -> tuple[Advice, JudgeStanding | None]:
        ratings = self.ratings
        if self._rated is None or self._rated[0] != ratings:
            self._rated = ratings, *with_ratings(self.comparison, self.unrated_advice, ratings)
        return self._rated[1:]

    def _one_model(self, model: str, is_on_a_curve: bool) -> Point:
        models = self.comparison.experiment.models
        if is_on_a_curve:
            raise RouterlabError("model= sends everything to one model. Give nothing beside it.")
        if model not in models:
            raise RouterlabError(f"model is {model!r}. Name one of {list(models)}.")
        return self.comparison.leader._replace(models=(model,))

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
