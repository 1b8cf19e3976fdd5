"""95% intervals, from one set of resamples so that any two figures are paired."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.special import betaincinv

from routerlab.routers.policy import Floats, Positions

RESAMPLES = 1000
DRAWS = 1 + RESAMPLES
MOST_UNITS = 2000  # beyond this, groups are resampled in random bundles, which is just as valid


class Interval(NamedTuple):
    value: float
    low: float
    high: float

    @property
    def half_width(self) -> float:
        return (self.high - self.low) / 2


class Bootstrap:
    """Resamples whole groups of inputs.

    Its arrays end in an axis of draws: first the experiment as it is, then each resample.
    """

    def __init__(self, groups: Positions) -> None:
        rng = np.random.default_rng(0)
        names, group = np.unique(groups, return_inverse=True)
        units = min(len(names), MOST_UNITS)
        unit = rng.permutation(len(names))[group] % units
        self._members = csr_array((np.ones(len(unit)), (unit, np.arange(len(unit)))))
        counts = rng.multinomial(units, np.full(units, 1 / units), RESAMPLES)
        self._counts = np.vstack([np.ones(units), counts]).T
        self._sizes = np.bincount(unit) @ self._counts
        # Jeffreys' prior: half an unseen group at each extreme.
        shares = betaincinv(0.5, len(names) + 0.5, (np.arange(RESAMPLES) + 0.5) / RESAMPLES)
        unseen = rng.permuted([shares, shares], axis=1)
        self._at_worst, self._at_best = unseen / np.maximum(unseen.sum(axis=0), 1)

    def means(self, values: Floats) -> Floats:
        """From (..., inputs) to the mean in each draw, (..., draws)."""
        return np.asarray((self._members @ values.T).T @ self._counts / self._sizes)

    def bounds(self, draws: Floats, worst: ArrayLike, best: ArrayLike) -> Floats:
        """Value, low and high, stacked on a first axis.

        Each resample gets a little of the worst and the best that an unseen input could bring.
        Without that, eight right answers out of eight would read as certainty.
        """
        value, resamples = draws[..., 0], draws[..., 1:]
        widened = (
            resamples * (1 - self._at_worst - self._at_best)
            + np.multiply.outer(worst, self._at_worst)
            + np.multiply.outer(best, self._at_best)
        )
        low, high = np.quantile(widened, [0.025, 0.975], axis=-1)
        return np.array([value, np.minimum(low, value), np.maximum(high, value)])

    def interval(self, draws: Floats, worst: float, best: float) -> Interval:
        return Interval(*self.bounds(draws, worst, best).tolist())
