"""Splitting inputs into folds, and forecasts for inputs that a router has not seen."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from routerlab.arrays import Indices
from routerlab.errors import RouterlabError
from routerlab.experiment import Experiment
from routerlab.routers.forecast import Forecast

FOLDS = 5
MIN_GROUPS = 3  # one to learn from, one to choose on, one to report on


class FoldForecast(NamedTuple):
    """A forecast for some inputs, by a predictor that was fitted without them."""

    rows: Indices  # those inputs' positions in the experiment
    forecast: Forecast


@dataclass(frozen=True, eq=False)
class HeldOutForecast:
    """Forecasts that together cover many inputs, each by a predictor that has not seen it."""

    parts: Sequence[FoldForecast]
    only: Indices | None = None  # the inputs to report, if not all that are covered

    @classmethod
    def whole(cls, forecast: Forecast) -> "HeldOutForecast":
        """Wrap one forecast that has a row for every input, such as leave-one-out gives."""
        return cls([FoldForecast(np.arange(len(forecast.estimates.score)), forecast)])

    def choose(self, weights: Iterable[float]) -> Indices:
        """Return the chosen models, in shape (weights, inputs) and in the experiment's order."""
        covered = np.concatenate([part.rows for part in self.parts])
        order = np.argsort(covered)
        if self.only is not None:
            order = order[np.isin(covered[order], self.only)]
        chosen = [
            np.concatenate([part.forecast.choose(weight) for part in self.parts])
            for weight in weights
        ]
        return np.array(chosen)[:, order]

    def among(self, models: Collection[str] | None) -> "HeldOutForecast":
        """Return the same forecasts for choosing among these models, or with None among all."""
        if models is None:
            return self
        parts = [
            FoldForecast(rows, replace(forecast, policy=forecast.policy.among(models)))
            for rows, forecast in self.parts
        ]
        return replace(self, parts=parts)

    @property
    def unfamiliar_share(self) -> float:
        """The share of inputs that were unlike any that their predictor had seen."""
        flags = [part.forecast.unfamiliar for part in self.parts]
        unfamiliar = sum(flag.sum() for flag in flags if flag is not None)
        return float(unfamiliar / sum(len(part.rows) for part in self.parts))


def assign_folds(experiment: Experiment) -> Indices:
    """Return each input's fold. A group is never split."""
    groups = experiment.shuffled_groups()
    if (count := groups.max() + 1) < MIN_GROUPS:
        raise RouterlabError(
            f"The {len(experiment):,} inputs fall into only {count} groups, counting near-"
            f"duplicates as one, and a router needs {MIN_GROUPS} to be tested on groups it has not "
            "seen. Add different inputs, or rename the `group` column if it is only a label."
        )
    return groups % FOLDS
