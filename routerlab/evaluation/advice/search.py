"""Finding the cheapest single model, and the cheapest point of a router, that keep the limits."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.special import ndtri

from routerlab.arrays import Floats
from routerlab.evaluation.advice.options import LIKELY, SHOWN, Limits, Option
from routerlab.evaluation.folds import HeldOutForecast
from routerlab.evaluation.routing_gain import RoutingGain
from routerlab.evaluation.selection import Point

MIN_SWITCH_SAVING = 0.02  # of today's bill
# A router is one more thing to run, so it must save this much more than the best single model: a
# share of today's bill, and an amount a month. From the larger amount on, a share of that model's
# bill will do.
MIN_ROUTER_SAVING, MIN_MONTHLY_SAVING, LARGE_MONTHLY_SAVING = 0.05, 100, 1000
WRONG_SWITCH_CHANCE = {SHOWN: 0.04, LIKELY: 0.2}
SHORTLIST = 6  # under `max_models`, pairs are tried among this many models

Models = tuple[str, ...]


class Search:
    """The options on one experiment, or on the part of it that nested validation chooses on.

    Args:
        leader: The leading router's default point.
        forecasts: Its curve's measurements.
    """

    def __init__(
        self, limits: Limits, leader: Point, forecasts: Sequence[HeldOutForecast], weights: Floats
    ) -> None:
        self.limits, self._leader = limits, leader
        self._forecasts, self._weights = forecasts, weights
        self._names = limits.evaluator.experiment.models
        self._allowed = limits.situation.models or self._names
        self._curves: dict[Models, list[Option]] = {}

    def pick(self, certainty: float, gain: RoutingGain) -> Option | None:
        """Return the option to advise at this certainty, or None if none keeps the limits."""
        single = self.best_single(certainty)
        router = self.best_router(certainty, gain)
        return (
            router if router and (not single or self.is_worth_routing(router, single)) else single
        )

    def best_single(self, certainty: float) -> Option | None:
        """Return the best model that keeps the limits. The one in use stays, for a small saving."""
        # Among many near-equal models one would pass by luck, so they share the chance of an error.
        chance = WRONG_SWITCH_CHANCE[certainty] / max(len(self.contenders), 1)
        certainty = max(certainty, ndtri(chance) / ndtri(0.025))
        options = self.singles
        if self.today.point.only_model in self._allowed and self.limits.are_kept(
            self.today, certainty
        ):
            options = [self.today, *filter(self._is_worth_switching_to, options)]
        return self._best(options, certainty)

    def best_router(self, certainty: float, gain: RoutingGain) -> Option | None:
        """Return the leading router's best point that keeps the limits and beats the random mix."""
        return self._best(self.curve_up_to(gain.holds_up_to(certainty)), certainty)

    def is_worth_routing(self, router: Option, single: Option) -> bool:
        """Tell whether a router saves enough more than a single model."""
        saving, monthly = single.cost - router.cost, self.limits.situation.monthly_requests
        if monthly is not None and saving * monthly < MIN_MONTHLY_SAVING:
            return False
        is_large = monthly is not None and saving * monthly >= LARGE_MONTHLY_SAVING
        return saving >= MIN_ROUTER_SAVING * (single.cost if is_large else self.limits.bill)

    @property
    def today(self) -> Option:
        """The model in use."""
        return self._all_singles[self.limits.current]

    @cached_property
    def singles(self) -> list[Option]:
        """Each model that the user would keep, taking every request."""
        return [each for each in self._all_singles if each.point.only_model in self._allowed]

    @cached_property
    def contenders(self) -> list[Option]:
        """The cheaper models that are not shown to break a limit."""
        return [
            each
            for each in filter(self._is_worth_switching_to, self.singles)
            if each.score.high + each.could_rise >= -self.limits.situation.tolerance
            and self.limits.is_quick_enough(each)
            and not self.limits.breaks_a_segment(each)
        ]

    @cached_property
    def routed_models(self) -> Models:
        """The models that the router may use. Under `max_models`, they are the best that many."""
        count = self.limits.situation.max_models or len(self._allowed)
        if count >= len(self._allowed):
            return self._allowed
        if count == 1:
            return ((self.best_single(SHOWN) or self.singles[-1]).point.only_model or "",)
        shortlist = self._shortlist(max(SHORTLIST, count + 2))
        chosen: Models = min(combinations(shortlist, 2), key=self._rank_subset)
        while len(chosen) < count:
            larger = (
                tuple(name for name in shortlist if name in (*chosen, added))
                for added in shortlist
                if added not in chosen
            )
            chosen = min(larger, key=self._rank_subset)
        return chosen

    def curve_up_to(self, budget: float) -> list[Option]:
        """Return the router's points within a budget at which it uses more than one model."""
        curve = self._curve_among(self.routed_models) if budget >= 0 else []
        return [each for each in curve if each.cost <= budget and np.ptp(each.choices[0])]

    @cached_property
    def _all_singles(self) -> list[Option]:
        points = [self._leader._replace(models=(name,)) for name in self._names]
        shape = (1, len(self._names), len(self.limits.evaluator.experiment))
        return self.limits.measure(points, np.indices(shape)[1])

    def _curve_among(self, models: Models) -> list[Option]:
        if models not in self._curves:
            among = None if models == self._names else models
            points = [Point(self._leader.setting, float(w), among) for w in self._weights]
            choices = [each.among(among).choose(self._weights) for each in self._forecasts]
            self._curves[models] = self.limits.measure(points, np.array(choices, np.int16))
        return self._curves[models]

    def _shortlist(self, length: int) -> Models:
        """Return the best model, and those that the router uses most while it keeps the score."""
        curve, tolerance = self._curve_among(self._allowed), self.limits.situation.tolerance
        top = max(each.score.value for each in curve)
        near = [
            each.choices[0] for each in curve if each.score.value >= min(top, 0) - 2 * tolerance
        ]
        uses = np.bincount(np.concatenate(near), minlength=len(self._names)).astype(float)
        uses[max(self.singles, key=lambda each: each.score.value).choices[0, 0]] = np.inf
        uses[self.limits.current] = np.inf
        ranked = sorted(self._allowed, key=lambda name: -uses[self._names.index(name)])
        return tuple(name for name in self._allowed if name in ranked[:length])

    def _rank_subset(self, models: Models) -> tuple[int, float]:
        """Return a key that is lowest for the models among which routing does best."""
        curve = self._curve_among(models)
        del self._curves[models]  # there are many, and each holds every choice at every weight
        for rank, certainty in enumerate((SHOWN, LIKELY)):
            if best := self._best(curve, certainty):
                return rank, self.limits.demerit(best)
        return 2, -max(each.score.value for each in curve)

    def _is_worth_switching_to(self, single: Option) -> bool:
        return self.today.cost - single.cost >= MIN_SWITCH_SAVING * self.limits.bill

    def _best(self, options: Iterable[Option], certainty: float) -> Option | None:
        ranked = sorted(options, key=self.limits.demerit)
        kept = next((each for each in ranked if self.limits.are_kept(each, certainty)), None)
        if kept is None:
            return None
        # Of several weights that choose alike, the middle one is farthest from a step.
        alike = [each for each in ranked if np.array_equal(each.choices, kept.choices)]
        return alike[(len(alike) - 1) // 2]
