"""Deciding, as results come in, which models have lost and need no more calls.

A model is of use if, on some kind of request, it beats all else that its cost would buy: a model
that costs no more, or a random mix of a cheaper and a dearer one. It has lost when on every kind it
is not ahead of that rival, and could at best be ahead by too little to matter.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from routerlab.arrays import Flags, Floats, Indices
from routerlab.experiment.rows.checks import MIN_INPUTS

FIRST_CHECKPOINT, CHECKPOINT_GROWTH = 50, math.sqrt(2)
STANDARD_ERRORS = 2  # from a model's measured lead to the most that it could be
NEGLIGIBLE_GAIN = 0.01  # of the mean score over all inputs
# These columns of an input say nothing of its kind, or nothing that is known before the reply.
NOT_LABELS = ["id", "input", "group", "reference"]


class Race:
    """The results so far, and the models that have dropped out.

    Args:
        inputs: The columns of each input, in the random order in which they are run. Each value of
            a label column, such as `kind` or `task`, is a kind of request.
        protected: Models that stay in, whatever their results.

    Attributes:
        score: Shaped (inputs, models), with NaN for no result. `cost` is like it.
        dropped: For each model that has lost, after how many inputs.
    """

    def __init__(
        self, inputs: pd.DataFrame, models: Sequence[str], protected: Collection[str | None] = ()
    ) -> None:
        self._ids, self._models, self._protected = pd.Index(inputs["id"]), list(models), protected
        self._kinds = _kinds(inputs)
        groups = inputs.get("group", inputs["id"]).fillna(inputs["id"])
        self._groups = pd.factorize(groups)[0]
        self.score, self.cost = np.full((2, len(inputs), len(models)), np.nan)
        self.dropped: dict[str, int] = {}

    @property
    def checkpoints(self) -> list[int]:
        """The numbers of inputs after which models may be dropped."""
        steps = math.ceil(math.log(len(self._ids) / FIRST_CHECKPOINT, CHECKPOINT_GROWTH))
        sizes = (round(FIRST_CHECKPOINT * CHECKPOINT_GROWTH**step) for step in range(steps))
        return [size for size in sizes if size < len(self._ids)]

    def record(self, rows: Iterable[Mapping[str, Any]]) -> None:
        """Take in results. One without a score or a cost is left out."""
        for row in rows:
            if not (pd.isna(row["score"]) or pd.isna(row["cost"])):
                cell = self._ids.get_loc(row["id"]), self._models.index(row["model"])
                self.score[cell], self.cost[cell] = row["score"], row["cost"]

    def drop_losers(self, done: int) -> None:
        """Drop the models that have lost on the first `done` inputs, the dearest first."""
        for model in np.argsort(-_means(self.cost[:done]), kind="stable"):
            name = self._models[model]
            if name in self.dropped or name in self._protected:
                continue
            rivals = np.array([each != name and each not in self.dropped for each in self._models])
            if all(self._has_lost(model, rivals, kind, done) for kind in self._kinds):
                self.dropped[name] = done

    def notes(self) -> list[str]:
        """Return a sentence that says who was dropped, and when."""
        if not self.dropped:
            return [
                "adaptive=True dropped no model, as none had lost on every kind of request to one "
                "that costs no more."
            ]
        names_by_size = defaultdict(list)
        for name, size in self.dropped.items():
            names_by_size[size].append(name)
        when = "; ".join(f"{', '.join(own)} after {n:,}" for n, own in names_by_size.items())
        return [
            "adaptive=True stopped calling the models that had lost on every kind of request: "
            f"{when} of the {len(self._ids):,} inputs."
        ]

    def _has_lost(self, model: int, rivals: Flags, kind: Flags, done: int) -> bool:
        """Tell whether a model has lost on one kind of request."""
        seen = np.flatnonzero(kind[:done])
        score = self.score[seen]
        mix = _best_mix(_means(score), _means(self.cost[seen]), rivals, model)
        if mix is None:
            return False
        lead = score[:, model] - score[:, mix > 0] @ mix[mix > 0]
        is_known = np.isfinite(lead)
        if not is_known.any():
            return False
        mean, error = _mean_and_error(lead[is_known], self._groups[seen][is_known])
        possible_gain = float(kind.mean()) * (mean + STANDARD_ERRORS * error)
        return mean <= 0 and possible_gain < NEGLIGIBLE_GAIN


def _kinds(inputs: pd.DataFrame) -> list[Flags]:
    """Return which inputs are of each kind. The first kind is all of them, and kinds may overlap.

    A kind is left out if it is so rare that even winning all of it would be a negligible gain.
    """
    kinds = [np.ones(len(inputs), bool)]
    for name in inputs.columns.difference(NOT_LABELS):
        codes, _ = pd.factorize(inputs[name].astype("str"), use_na_sentinel=False)
        is_common = np.bincount(codes) >= max(MIN_INPUTS, NEGLIGIBLE_GAIN * len(inputs))
        kinds += [codes == code for code in np.flatnonzero(is_common)]
    return kinds


def _best_mix(score: Floats, cost: Floats, rivals: Flags, model: int) -> Floats | None:
    """Return each model's share in the best mix of two rivals that costs no more than `model`.

    None means that every rival costs more.
    """
    best_score, best_mix = -math.inf, None
    dearer = np.flatnonzero(rivals & (cost > cost[model]))
    for cheap in np.flatnonzero(rivals & (cost <= cost[model])):
        shares = (cost[model] - cost[cheap]) / (cost[dearer] - cost[cheap])
        for dear, share in [(cheap, 0.0), *zip(dearer, shares, strict=True)]:
            mixed_score = (1 - share) * score[cheap] + share * score[dear]
            if mixed_score > best_score:
                best_score = mixed_score
                best_mix = np.bincount([cheap, dear], [1 - share, share], len(score)).astype(float)
    return best_mix


def _mean_and_error(lead: Floats, groups: Indices) -> tuple[float, float]:
    """Return the mean lead and its standard error, where the inputs of a group count as one.

    One win and one loss of a whole group are added to the spread, as a few ties prove nothing.
    """
    mean, group_size = float(lead.mean()), len(lead) / len(np.unique(groups))
    squares = np.square(np.bincount(groups, lead - mean)).sum() + 2 * group_size**2
    return mean, math.sqrt(squares) / len(lead)


def _means(results: Floats) -> Floats:
    """Return the mean of each model's results, or NaN where it has none."""
    return pd.DataFrame(results).mean().to_numpy()
