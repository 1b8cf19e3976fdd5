"""Every router measured on one experiment, and the leading one chosen by nested validation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from routerlab.arrays import Floats, Indices
from routerlab.evaluation.bootstrap import Interval
from routerlab.evaluation.candidate import Candidate, RouterSetting
from routerlab.evaluation.evaluator import Evaluator, weight_grid
from routerlab.evaluation.figures import Figures, measure_figures
from routerlab.evaluation.folds import HeldOutForecast, assign_folds
from routerlab.evaluation.lift import Outcomes
from routerlab.evaluation.nested import NestedValidation, validate_nested
from routerlab.evaluation.selection import Point, choose_point
from routerlab.experiment import Experiment
from routerlab.experiment.near_duplicates import group_near_duplicates
from routerlab.routers.base import Router, fitted_state, make_learner, with_state
from routerlab.routers.forecast import Forecast
from routerlab.routers.policy import Estimates, Policy


class Comparison:
    """All that was measured for some routers on one experiment. The first router is the default.

    Attributes:
        experiment: The one given, with near-duplicates joined into groups.
        notes: What loading did, and how many near-duplicates there are.
        held_out: For each router and K, a forecast for every input that was made without it.
        weights: The cost weights of every curve, from 0 up.
        leader: The leading router and K, at the cheapest weight that is within a point of its best.
        nested: How a leader that is chosen this way does on inputs that it has not seen.
    """

    def __init__(self, experiment: Experiment, routers: Mapping[str, Router]) -> None:
        encoders = [make_learner(router).encoder_name for router in routers.values()]
        experiment, duplicate_notes = group_near_duplicates(experiment, encoders)
        folds = assign_folds(experiment)
        candidates = [Candidate.fit(*named, experiment, folds) for named in routers.items()]
        nested = validate_nested(candidates, weight_grid(experiment))
        self._sum_up(candidates, nested, experiment.notes + duplicate_notes)

    @classmethod
    def of_measured(
        cls, candidates: Sequence[Candidate], nested: NestedValidation, notes: tuple[str, ...]
    ) -> Self:
        """Return the comparison of routers that were measured before. Nothing is fitted."""
        comparison = cls.__new__(cls)
        comparison._sum_up(candidates, nested, notes)
        return comparison

    def _sum_up(
        self, candidates: Sequence[Candidate], nested: NestedValidation, notes: tuple[str, ...]
    ) -> None:
        self.experiment, self.nested, self.notes = candidates[0].experiment, nested, notes
        self.evaluator = Evaluator(self.experiment)
        self.candidates = {candidate.name: candidate for candidate in candidates}
        # Leave-one-out for routers with a K, for which it is exact, and folds for the rest.
        self.held_out: dict[RouterSetting, HeldOutForecast] = {}
        for name, candidate in self.candidates.items():
            by_folds = self.nested.by_router.get(name)
            self.held_out |= {RouterSetting(name): by_folds} if by_folds else candidate.left_out
        self.weights = self._drop_idle_weights(weight_grid(self.experiment))
        self.leader = choose_point(self.evaluator, self.held_out, candidates[0], self.weights)

    @cached_property
    def default_points(self) -> dict[str, Point]:
        """For each router, the point that would be chosen if it were the only one."""
        points = {}
        for name, candidate in self.candidates.items():
            if name == self.leader.setting.name:
                points[name] = self.leader
                continue
            own = {setting: each for setting, each in self.held_out.items() if setting.name == name}
            points[name] = choose_point(self.evaluator, own, candidate, self.weights)
        return points

    @cached_property
    def point_cost(self) -> float:
        """What the leader's point costs per input. Lift is averaged at least that far."""
        choices = self.nested.choose(split.point for split in self.nested.splits)
        return float(self.evaluator.means(choices).cost)

    @cached_property
    def oracle(self) -> HeldOutForecast:
        """The forecast of a router that knew every result."""
        truth = Estimates(self.experiment.score, self.experiment.cost)
        forecast = Forecast(policy=Policy.learn(self.experiment), estimates=truth)
        return HeldOutForecast.whole(forecast)

    @cached_property
    def oracle_curve(self) -> Outcomes:
        """The oracle's mean score and cost at each weight."""
        return self.evaluator.means(self.oracle.choose(self.weights))

    @cached_property
    def curve(self) -> pd.DataFrame:
        """Score and cost with their intervals: a row for each router, K and weight."""
        return pd.concat([self.curve_of(setting) for setting in self.held_out], ignore_index=True)

    def router(self, point: Point) -> Router:
        """Return the fitted router at a point, with its rows of the curve."""
        name, k = point.setting
        router = self.candidates[name].router.at(
            k=k, cost_weight=point.cost_weight, models=point.models
        )
        rows = self.curve[self.curve["router"] == name].to_dict("list")
        columns = {str(column): values for column, values in rows.items()}
        return with_state(router, replace(fitted_state(router), curve=columns))

    def measurements(self, setting: RouterSetting) -> list[HeldOutForecast]:
        """Return each way in which a curve was measured. Values come from the first.

        Intervals span them all. For the leader that includes its having been chosen as the best.
        """
        forecasts = [self.held_out[setting], self._as_exported(setting)]
        if setting == self.leader.setting:
            forecasts.append(self.nested.forecast)
        return list(dict.fromkeys(forecasts))

    def choices(self, point: Point) -> Indices:
        """Return each input's model at a point, in shape (measurements, inputs)."""
        if point.only_model:
            return np.full(
                (1, len(self.experiment)), self.experiment.models.index(point.only_model)
            )
        forecasts = self.measurements(point.setting)
        return np.vstack(
            [each.among(point.models).choose([point.cost_weight]) for each in forecasts]
        )

    def figures(self, point: Point, current: int) -> Figures:
        """Return a point's figures, against the model with this index."""
        return measure_figures(self.evaluator, self.choices(point), current)

    def lift(self, forecast: HeldOutForecast, max_budget: float = np.inf) -> Interval:
        """Return a forecast's score above the random mix, averaged over budgets."""
        choices = forecast.choose(self.weights)
        draws = self.evaluator.lift_draws(choices, self.point_cost, max_budget)
        return self.evaluator.bootstrap.score_difference(draws)

    def _drop_idle_weights(self, weights: Floats) -> Floats:
        """Return the weights without the heaviest, at which no router's choices change any more."""
        last_needed = 0
        for forecast in self.held_out.values():
            final_choices = forecast.choose(weights[-1:])
            for index in reversed(range(last_needed, len(weights) - 1)):
                if (forecast.choose([weights[index]]) != final_choices).any():
                    last_needed = index + 1
                    break
        return weights[: last_needed + 1]

    def _as_exported(self, setting: RouterSetting) -> HeldOutForecast:
        """Return what the router fitted on all inputs does, as nearly as can be told.

        One fitted on four fifths of the inputs can spend differently, so intervals span both.
        """
        return self.candidates[setting.name].left_out.get(setting, self.held_out[setting])

    def curve_of(
        self, setting: RouterSetting, models: tuple[str, ...] | None = None
    ) -> pd.DataFrame:
        """Return one setting's rows of `curve`, for choosing among these models or among all."""
        has_curve = self.candidates[setting.name].learner.has_curve
        weights = self.weights if has_curve else self.weights[:1]
        forecasts = [each.among(models) for each in self.measurements(setting)]
        bounds = [self.evaluator.bounds(forecast.choose(weights)) for forecast in forecasts]
        columns = {"router": setting.name, "k": setting.k, "cost_weight": weights}
        for name in Outcomes._fields:
            # Each of these has shape (forecasts, weights).
            values, lows, highs = np.stack([getattr(each, name) for each in bounds], axis=1)
            columns[name] = values[0]
            columns[f"{name}_low"], columns[f"{name}_high"] = lows.min(axis=0), highs.max(axis=0)
        return pd.DataFrame(columns).astype({"k": "Int64"})
