"""Every router measured on one experiment, and a working point chosen by nested validation."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from routerlab.evaluation.bootstrap import Interval
from routerlab.evaluation.figures import Figures, measure
from routerlab.evaluation.folds import Candidate, Fold, HeldOut, Setting, assign_folds
from routerlab.evaluation.lift import Results, lift_draws
from routerlab.evaluation.selection import Point, choose_point
from routerlab.evaluation.trial import Trial, weight_grid
from routerlab.experiment import Experiment
from routerlab.progress import progress
from routerlab.routers.base import Router
from routerlab.routers.policy import Estimates, Floats, Positions


class Comparison:
    """The first of `routers` is the default one. They are fitted in place."""

    def __init__(self, experiment: Experiment, routers: Mapping[str, Router[Any]]) -> None:
        self.experiment, self.trial = experiment, Trial(experiment)
        self.fold = assign_folds(experiment)
        self.candidates = {
            name: Candidate(name, router, experiment, self.fold) for name, router in routers.items()
        }
        # What each router as fitted does, where leave-one-out can tell.
        self._left_out = {
            setting: held
            for candidate in self.candidates.values()
            for setting, held in candidate.left_out(candidate.router).items()
        }
        jobs = [(name, int(fold)) for name in routers for fold in np.unique(self.fold)]
        folds = {
            (name, fold): self.candidates[name].without(fold)
            for name, fold in progress(jobs, "Validating", len(jobs))
        }
        self.held_out = self._held_out(folds)
        self.weights = self._useful_weights()
        default = next(iter(routers))
        self._usual = Setting(default, routers[default].k)
        self.point = choose_point(self.trial, self.held_out, self._usual, self.weights)
        self.nested_curve, self._nested_point = self._nested(folds)

    def _held_out(self, folds: Mapping[tuple[str, int], Fold]) -> dict[Setting, HeldOut]:
        """Leave-one-out for routers with a K, for which it is exact, and folds for the rest."""
        measured = {}
        for name, candidate in self.candidates.items():
            if candidate.router.k is None:
                parts = [f.outside[Setting(name)] for (of, _), f in folds.items() if of == name]
                measured[Setting(name)] = HeldOut(parts)
            else:
                measured |= {s: held for s, held in self._left_out.items() if s.name == name}
        return measured

    def _useful_weights(self) -> Floats:
        """The grid, less the heaviest weights, at which no router changes its mind any more."""
        grid, last = weight_grid(self.experiment), 0
        for held in self.held_out.values():
            final = held.choose(grid[-1:])
            differing = (
                position
                for position in range(len(grid) - 2, last - 1, -1)
                if (held.choose([grid[position]]) != final).any()
            )
            last = next(differing, last - 1) + 1
        return grid[: last + 1]

    def _nested(self, folds: Mapping[tuple[str, int], Fold]) -> tuple[Positions, Positions]:
        """Make the whole choice again without each fold, and route that fold by the outcome."""
        curve = np.empty((len(self.weights), len(self.experiment)), np.intp)
        point = np.empty(len(self.experiment), np.intp)
        for fold in np.unique(self.fold).tolist():
            inside: dict[Setting, HeldOut] = {}
            for name in self.candidates:
                inside |= folds[name, fold].inside or self._reused(Setting(name), fold)
            rest = Trial(self.experiment.take(np.flatnonzero(self.fold != fold)))
            setting, weight = choose_point(rest, inside, self._usual, self.weights)
            rows, forecast = folds[setting.name, fold].outside[setting]
            curve[:, rows] = [forecast.choose(each) for each in self.weights]
            point[rows] = forecast.choose(weight)
        return curve, point

    def _reused(self, setting: Setting, fold: int) -> dict[Setting, HeldOut]:
        """The other folds' results, for a router too costly to fit again without each of them."""
        parts = self.held_out[setting].parts
        return {setting: HeldOut([part for part in parts if self.fold[part[0][0]] != fold])}

    def router(self, point: Point) -> Router[Any]:
        name, k = point.setting
        router = self.candidates[name].router.at(k=k, cost_weight=point.cost_weight)
        router.measured = self.curve[self.curve["router"] == name].to_dict("list")
        return router

    def choices(self, setting: Setting, weights: Floats) -> list[Positions]:
        """The held-out choices; then, if they come from folds, those of the router as fitted.

        A router fitted on four fifths of the inputs can spend differently from the one exported,
        so an interval spans both measurements.
        """
        held = self.held_out[setting]
        own = self._left_out.get(setting, held)
        return [each.choose(weights) for each in ([held] if own is held else [held, own])]

    def figures(self, point: Point) -> Figures:
        choices = np.concatenate(self.choices(point.setting, np.array([point.cost_weight])))
        if point == self.point:
            choices = np.vstack([self._nested_point, choices[-1]])
        return measure(self.trial, choices)

    @cached_property
    def nested_lift(self) -> Interval:
        return self._lift(self.nested_curve, self.reach)

    @cached_property
    def reach(self) -> float:
        """What the chosen point costs. Lift is averaged at least that far."""
        return float(self.trial.means(self._nested_point).cost)

    def lift(self, held_out: HeldOut) -> Interval:
        return self._lift(held_out.choose(self.weights), self.reach)

    def _lift(self, choices: Positions, reach: float) -> Interval:
        curve = self.trial.draws(self.trial.results(choices))
        return self.trial.bootstrap.interval(
            lift_draws(curve, self.trial.fixed_draws, reach), -1, 1
        )

    @cached_property
    def oracle(self) -> Results:
        """The curve of a router that knew every result."""
        policy = self.candidates[self._usual.name].router.policy
        truth = Estimates(self.experiment.score, self.experiment.cost)
        return self.trial.means(np.array([policy.choose(truth, w) for w in self.weights]))

    @cached_property
    def curve(self) -> pd.DataFrame:
        frames = []
        for setting in self.held_out:
            weighted = self.candidates[setting.name].router.weighted
            weights = self.weights if weighted else self.weights[:1]
            columns = {"router": setting.name, "k": setting.k, "cost_weight": weights}
            bounds = np.array([self.trial.bounds(c) for c in self.choices(setting, weights)])
            for what, (value, low, high) in zip(
                Results._fields, bounds.transpose(1, 2, 0, 3), strict=True
            ):
                columns |= {what: value[0], f"{what}_low": low.min(0), f"{what}_high": high.max(0)}
            frames.append(pd.DataFrame(columns).astype({"k": "Int64"}))
        return pd.concat(frames, ignore_index=True)
