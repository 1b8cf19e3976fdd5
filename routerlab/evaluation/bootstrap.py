"""95% intervals, from one set of resamples so that any two figures are paired."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.special import betaincinv

from routerlab.arrays import Floats, Indices

RESAMPLES = 1000
DRAWS = 1 + RESAMPLES
MAX_BUNDLES = 2000  # more groups than this are resampled in random bundles, which is as valid


class Interval(NamedTuple):
    """A measured value with its 95% interval."""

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

    def __init__(self, groups: Indices) -> None:
        rng = np.random.default_rng(0)
        names, group = np.unique(groups, return_inverse=True)
        bundles = min(len(names), MAX_BUNDLES)
        bundle = rng.permutation(len(names))[group] % bundles  # of each input
        # Bundles x inputs, with a 1 for each member.
        self._members = csr_array((np.ones(len(bundle)), (bundle, np.arange(len(bundle)))))
        counts = rng.multinomial(bundles, np.full(bundles, 1 / bundles), RESAMPLES)
        self._counts = np.vstack([np.ones(bundles), counts]).T  # of each bundle in each draw
        self._sizes = np.bincount(bundle) @ self._counts  # the inputs in each draw
        # Jeffreys' prior: half an unseen group at each extreme.
        shares = betaincinv(0.5, len(names) + 0.5, (np.arange(RESAMPLES) + 0.5) / RESAMPLES)
        unseen = rng.permuted([shares, shares], axis=1)
        self._at_worst, self._at_best = unseen / np.maximum(unseen.sum(axis=0), 1)

    def means(self, values: Floats) -> Floats:
        """Return the mean in each draw: from shape (..., inputs) to (..., draws)."""
        return np.asarray((self._members @ values.T).T @ self._counts / self._sizes)

    def bounds(self, draws: Floats, worst: ArrayLike, best: ArrayLike) -> Floats:
        """Return value, low and high, stacked on a first axis.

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
        """Return the interval of one figure. `worst` and `best` are as for `bounds`."""
        return Interval(*self.bounds(draws, worst, best).tolist())

    def score_difference(self, draws: Floats) -> Interval:
        """Return the interval of a difference between two scores."""
        return self.interval(draws, worst=-1, best=1)
