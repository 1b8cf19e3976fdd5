"""From any features of a text to each model's score and cost."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from routerlab.arrays import Floats
from routerlab.routers.policy import Estimates
from routerlab.routers.shared.features import FeatureBlocks

if TYPE_CHECKING:
    from routerlab.experiment import Experiment

SCORE_PENALTIES = np.geomspace(0.3, 100, 12)
COST_PENALTIES = np.geomspace(0.01, 3000, 19)  # costs can be nearly exact, or pure noise
PRIOR_ODDS = 3  # that the texts say something about the scores
LOG_OFFSET = 0.1  # of the mean, added before a logarithm so that zeros do not dominate


@dataclass(frozen=True, eq=False)
class LinearModel:
    """A linear model of each score's departure from its mean, and of each log cost.

    An export stores the fields under these names.
    """

    weights: Floats  # feature columns x (scores, then log costs)
    intercept: Floats
    centre: Floats  # of the standardised columns
    spread: Floats
    mean_length: Floats
    length_slope: Floats  # per model, of log cost on log length
    mean_score: Floats
    mean_cost: Floats
    trust: Floats  # the probability that the texts say anything about the scores

    @classmethod
    def learn(
        cls, features: FeatureBlocks, experiment: "Experiment"
    ) -> tuple[Self, Estimates | None]:
        """Return the fitted model, and each input's estimates without its own group.

        The second is None where groups are so large that it would be slow.
        """
        from routerlab.routers.shared.ridge import (
            Ridge,  # the endpoint needs no linear algebra library
        )

        raw = _columns_to_standardise(features)
        centre, spread = raw.mean(axis=0), raw.std(axis=0) + 1e-6
        shares = [block.share for block in features.blocks]
        matrices = _block_matrices(features, centre, spread)
        ridge = Ridge(matrices, shares, experiment.groups, experiment.near_duplicates)

        mean_score, mean_cost = experiment.score.mean(axis=0), experiment.cost.mean(axis=0)
        score = ridge.fit(experiment.score - mean_score, SCORE_PENALTIES)
        # What the models share, the first component, is the likeliest place for a signal.
        likelihood_ratios = np.exp(np.minimum(score.evidence, 30))
        odds = PRIOR_ODDS * (likelihood_ratios[0] + likelihood_ratios.mean()) / 2

        # Costs follow the input's length first, and the ridge explains what is left.
        mean_length = np.array([features.lengths.mean() + 1])
        log_length = np.log(features.lengths / mean_length + LOG_OFFSET)
        log_cost = np.log(experiment.cost / np.where(mean_cost, mean_cost, 1) + LOG_OFFSET)
        slope = shrunk_slope(log_length, log_cost)
        by_length = np.outer(log_length, slope)
        rest = log_cost - by_length
        cost = ridge.fit(rest - rest.mean(axis=0), COST_PENALTIES)
        # Whatever is predicted for single inputs, each model keeps its mean cost.
        predicted_factor = np.exp(by_length + np.nan_to_num(cost.left_out))
        level = np.log((1 + LOG_OFFSET) / predicted_factor.mean(axis=0))

        model = cls(
            # As an export stores them, so that both decide alike.
            weights=np.hstack([score.weights, cost.weights]).astype(np.float32).astype(float),
            intercept=np.concatenate([score.intercept, cost.intercept + level]),
            centre=centre,
            spread=spread,
            mean_length=mean_length,
            length_slope=slope,
            mean_score=mean_score,
            mean_cost=mean_cost,
            trust=np.array([odds / (1 + odds)]),
        )
        if np.isnan(score.left_out).any():
            return model, None
        return model, model._to_estimates(score.left_out, cost.left_out + level, features)

    def estimate(self, features: FeatureBlocks) -> Estimates:
        """Return each model's predicted score and cost for each text."""
        linear, start = self.intercept, 0
        for matrix in _block_matrices(features, self.centre, self.spread):
            linear = linear + matrix @ self.weights[start : start + matrix.shape[1]]
            start += matrix.shape[1]
        models = len(self.mean_score)
        return self._to_estimates(linear[:, :models], linear[:, models:], features)

    def _to_estimates(
        self, departure: Floats, log_cost: Floats, features: FeatureBlocks
    ) -> Estimates:
        # A logistic curve through the mean: a model that is nearly always right has little to gain.
        mean = self.mean_score
        log_odds_ratio = self.trust * departure / (mean * (1 - mean) + 1e-9)
        odds_ratio = np.exp(np.clip(log_odds_ratio, -30, 30))
        score = mean * odds_ratio / (1 - mean + mean * odds_ratio)
        log_length = np.log(features.lengths / self.mean_length + LOG_OFFSET)
        factor = np.exp(log_cost + log_length[:, None] * self.length_slope) - LOG_OFFSET
        return Estimates(score, self.mean_cost * np.maximum(factor, 0.01))

    def arrays(self) -> dict[str, NDArray[Any]]:
        return vars(self) | {"weights": self.weights.astype(np.float32)}

    @classmethod
    def load(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        return cls(**{field.name: arrays[field.name].astype(float) for field in fields(cls)})


def _columns_to_standardise(features: FeatureBlocks) -> Floats:
    columns = [block.values for block in features.blocks if block.standardise]
    return np.hstack([np.empty((len(features), 0)), *columns])


def _block_matrices(features: FeatureBlocks, centre: Floats, spread: Floats) -> list[Any]:
    """Return each block's values, standardised where the block asks for that."""
    standardised = np.clip((_columns_to_standardise(features) - centre) / spread, -3, 3)
    matrices = []
    for values, _, standardise in features.blocks:
        if standardise:
            values, standardised = np.hsplit(standardised, [values.shape[1]])
        matrices.append(values)
    return matrices


def shrunk_slope(x: Floats, y: Floats) -> Floats:
    """Return each column's least-squares slope on x, shrunk to 0 where noise could explain it."""
    x, y = x - x.mean(), y - y.mean(axis=0)
    slope = x @ y / (x @ x + 1e-9)
    variance = ((y - np.outer(x, slope)) ** 2).mean(axis=0) / (x @ x + 1e-9)
    return np.asarray(slope * np.maximum(0, 1 - variance / (slope**2 + 1e-12)))
