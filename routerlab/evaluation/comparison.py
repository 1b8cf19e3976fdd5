"""Every router measured on one experiment, and a working point chosen by nested validation."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from routerlab.evaluation.bootstrap import Interval
from routerlab.evaluation.figures import Figures, measure
from routerlab.evaluation.folds import Candidate, HeldOut, Setting, assign_folds
from routerlab.evaluation.lift import Results
from routerlab.evaluation.nested import validate
from routerlab.evaluation.selection import Point, choose_point
from routerlab.evaluation.trial import Trial, weight_grid
from routerlab.experiment import Experiment
from routerlab.experiment.near_duplicates import group_near_duplicates
from routerlab.routers.base import Router
from routerlab.routers.forecast import Forecast
from routerlab.routers.policy import Estimates, Floats


class Comparison:
    """The first of `routers` is the default one. They are fitted in place."""

    def __init__(self, experiment: Experiment, routers: Mapping[str, Router[Any]]) -> None:
        encoders = [router.needed_encoder for router in routers.values()]
        experiment, duplicate_notes = group_near_duplicates(experiment, encoders)
        self.notes = experiment.notes + duplicate_notes
        self.experiment, self.trial = experiment, Trial(experiment)
        fold = assign_folds(experiment)
        self.candidates = {
            name: Candidate(name, router, experiment, fold) for name, router in routers.items()
        }
        default = next(iter(routers))
        usual, grid = Setting(default, routers[default].k), weight_grid(experiment)
        self.nested = validate(list(self.candidates.values()), usual, grid)
        # Leave-one-out for routers with a K, for which it is exact, and folds for the rest.
        self.held_out: dict[Setting, HeldOut] = {}
        for name, candidate in self.candidates.items():
            by_folds = self.nested.by_folds.get(name)
            self.held_out |= {Setting(name): by_folds} if by_folds else candidate.left_out
        self.weights = self._useful(grid)
        self.point = choose_point(self.trial, self.held_out, usual, self.weights)

    def _useful(self, grid: Floats) -> Floats:
        """The grid, less the heaviest weights, at which no router changes its mind any more."""
        last = 0
        for held in self.held_out.values():
            final = held.choose(grid[-1:])
            differing = (
                position
                for position in range(len(grid) - 2, last - 1, -1)
                if (held.choose([grid[position]]) != final).any()
            )
            last = next(differing, last - 1) + 1
        return grid[: last + 1]

    @cached_property
    def default_points(self) -> dict[str, Point]:
        """For each router, the point that would be chosen if it were the only one."""
        points = {}
        for name, candidate in self.candidates.items():
            if name == self.point.setting.name:
                points[name] = self.point
                continue
            own = {s: held for s, held in self.held_out.items() if s.name == name}
            usual = Setting(name, candidate.router.k)
            points[name] = choose_point(self.trial, own, usual, self.weights)
        return points

    def router(self, point: Point) -> Router[Any]:
        name, k = point.setting
        router = self.candidates[name].router.at(k=k, cost_weight=point.cost_weight)
        rows = self.curve[self.curve["router"] == name].to_dict("list")
        router.measured = {str(column): values for column, values in rows.items()}
        return router

    def _as_fitted(self, setting: Setting) -> HeldOut:
        """What the router that would be exported does, as nearly as can be told.

        One fitted on four fifths of the inputs can spend differently, so intervals span both.
        """
        return self.candidates[setting.name].left_out.get(setting, self.held_out[setting])

    def figures(self, point: Point) -> Figures:
        setting, weights = point.setting, [point.cost_weight]
        held_out = (
            self.nested.point if point == self.point else self.held_out[setting].choose(weights)
        )
        return measure(self.trial, np.vstack([held_out, self._as_fitted(setting).choose(weights)]))

    @cached_property
    def reach(self) -> float:
        """What the chosen point costs. Lift is averaged at least that far."""
        return float(self.trial.means(self.nested.point).cost)

    def lift(self, held_out: HeldOut, ceiling: float = np.inf) -> Interval:
        draws = self.trial.lift_draws(held_out.choose(self.weights), self.reach, ceiling)
        return self.trial.bootstrap.interval(draws, -1, 1)

    @cached_property
    def oracle(self) -> HeldOut:
        """A router that knew every result."""
        policy = self.candidates[self.point.setting.name].router.policy
        truth = Estimates(self.experiment.score, self.experiment.cost)
        return HeldOut.whole(Forecast(policy=policy, estimates=truth))

    @cached_property
    def oracle_curve(self) -> Results:
        return self.trial.means(self.oracle.choose(self.weights))

    @cached_property
    def curve(self) -> pd.DataFrame:
        frames = []
        for setting in self.held_out:
            weighted = self.candidates[setting.name].router.weighted
            weights = self.weights if weighted else self.weights[:1]
            columns = {"router": setting.name, "k": setting.k, "cost_weight": weights}
            distinct = dict.fromkeys([self.held_out[setting], self._as_fitted(setting)])
            bounds = np.array([self.trial.bounds(held.choose(weights)) for held in distinct])
            for what, (value, low, high) in zip(
                Results._fields, bounds.transpose(1, 2, 0, 3), strict=True
            ):
                columns |= {what: value[0], f"{what}_low": low.min(0), f"{what}_high": high.max(0)}
            frames.append(pd.DataFrame(columns).astype({"k": "Int64"}))
        return pd.concat(frames, ignore_index=True)
