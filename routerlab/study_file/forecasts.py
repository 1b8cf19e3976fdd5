"""Held-out forecasts in a study's file: just what it takes to choose again at any cost weight."""

from typing import Any

import numpy as np

from routerlab.errors import RouterlabError
from routerlab.evaluation.candidate import RouterSetting
from routerlab.evaluation.folds import FoldForecast, HeldOutForecast
from routerlab.evaluation.nested import FoldSplit, NestedValidation
from routerlab.evaluation.selection import Point
from routerlab.routers.forecast import DirectChoice, Forecast
from routerlab.routers.knn import VoteForecast
from routerlab.routers.policy import Estimates, Policy
from routerlab.routers.shared.neighbours import NeighbourIndex, Neighbours
from routerlab.study_file.archive import Archive
from routerlab.wire.values import Json


def store_point(point: Point) -> Json:
    """Return a point as JSON values."""
    name, k = point.setting
    return {"router": name, "k": k, "cost_weight": point.cost_weight, "models": point.models}


def restore_point(stored: Json) -> Point:
    """Return the point that `store_point` described."""
    models = stored["models"] and tuple(stored["models"])
    return Point(RouterSetting(stored["router"], stored["k"]), stored["cost_weight"], models)


class StoredForecasts:
    """Puts the forecasts for one experiment's models in an archive, and takes them out."""

    def __init__(self, archive: Archive, models: tuple[str, ...]) -> None:
        self._add, self._get, self._models = archive.add, archive.get, models

    def store_nested(self, nested: NestedValidation) -> Json:
        """Store what was chosen without each fold, and the forecasts inside and outside it."""
        folds = [
            {
                "point": store_point(split.point),
                "training": self._add(split.training),
                "inner": self.store(split.inner),
                "outer": self._store_part(split.outer),
            }
            for split in nested.splits
        ]
        by_router = {name: self.store(each) for name, each in nested.by_router.items()}
        return {"folds": folds, "by_router": by_router}

    def restore_nested(self, stored: Json) -> NestedValidation:
        """Return what `store_nested` stored."""
        splits = [
            FoldSplit(
                point=restore_point(fold["point"]),
                training=self._get(fold["training"]),
                inner=self.restore(fold["inner"]),
                outer=self._restore_part(fold["outer"]),
            )
            for fold in stored["folds"]
        ]
        forecast = HeldOutForecast([split.outer for split in splits])
        by_router = {name: self.restore(each) for name, each in stored["by_router"].items()}
        return NestedValidation(splits, forecast, by_router)

    def store(self, held_out: HeldOutForecast) -> Json:
        """Store the arrays of a held-out forecast, and return their names."""
        return {"parts": [*map(self._store_part, held_out.parts)], "only": self._add(held_out.only)}

    def restore(self, stored: Json) -> HeldOutForecast:
        """Return what `store` stored."""
        parts = [*map(self._restore_part, stored["parts"])]
        return HeldOutForecast(parts, self._get(stored["only"]))

    def _store_part(self, part: FoldForecast) -> Json:
        forecast = part.forecast
        rule, own_arrays = _rule_of(forecast)
        arrays = {
            "inputs": part.rows,
            "mean_score": forecast.policy.score,
            "mean_cost": forecast.policy.cost,
            "score": forecast.estimates.score,
            "cost": forecast.estimates.cost,
            "unfamiliar": forecast.unfamiliar,
            **own_arrays,
        }
        names = {name: self._add(each) for name, each in arrays.items()}
        return {"rule": rule, "dropped": forecast.policy.dropped, "arrays": names}

    def _restore_part(self, stored: Json) -> FoldForecast:
        arrays = {name: self._get(each) for name, each in stored["arrays"].items()}
        dropped = tuple(stored["dropped"])
        policy = Policy(self._models, arrays["mean_score"], arrays["mean_cost"], dropped)
        estimates = Estimates(arrays["score"], arrays["cost"])
        match stored["rule"]:
            case "utility":
                unfamiliar = arrays["unfamiliar"]
                forecast = Forecast(policy=policy, estimates=estimates, unfamiliar=unfamiliar)
            case "direct":
                forecast = DirectChoice.of(policy, arrays["choices"])
            case "vote":
                # Voting needs the neighbours' results, and not what they were found by.
                unused: Any = np.empty(0)
                voters = NeighbourIndex(
                    unused, arrays["voter_score"], arrays["voter_cost"], unused, unused
                )
                neighbours = Neighbours(arrays["voters"], unused)
                forecast = VoteForecast(
                    policy=policy, estimates=estimates, index=voters, neighbours=neighbours
                )
            case other:
                raise ValueError(f"no forecast chooses by {other!r}")
        return FoldForecast(arrays["inputs"], forecast)


def _rule_of(forecast: Forecast) -> tuple[str, dict[str, Any]]:
    """Return the rule by which a forecast chooses, and the arrays that only that rule needs."""
    if isinstance(forecast, DirectChoice):
        return "direct", {"choices": forecast.choices}
    if isinstance(forecast, VoteForecast):
        results = {"voter_score": forecast.index.score, "voter_cost": forecast.index.cost}
        return "vote", {"voters": forecast.neighbours.rows, **results}
    if type(forecast).choose is not Forecast.choose:
        raise RouterlabError(
            f"A {type(forecast).__name__} chooses by code of its own, and a saved study holds no "
            "code. Compare again without that router to save the study."
        )
    return "utility", {}
