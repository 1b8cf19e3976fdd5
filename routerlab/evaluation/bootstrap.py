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

    @classmethod
    def around(cls, value: float, standard_error: float) -> "Interval":
        """Return the interval of a value whose error is normally distributed."""
        reach = 1.96 * float(standard_error)
        return cls(float(value), float(value) - reach, float(value) + reach)

    @property
    def half_width(self) -> float:
        return (self.high - self.low) / 2


class Bootstrap:
    """Resamples whole groups of inputs.

    Its arrays end in an axis of draws: first the experiment as it is, then each resample.

    Args:
        usual_weight: How many inputs one result stands for in `score_difference`. It is above 1
            where the results have holes.
    """

    def __init__(self, groups: Indices, usual_weight: float = 1.0) -> None:
        self._usual_weight = usual_weight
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
        self._unseen = rng.permuted([shares, shares], axis=1)

    def means(self, values: Floats) -> Floats:
        """Return the mean in each draw: from shape (..., inputs) to (..., draws)."""
        return np.asarray((self._members @ values.T).T @ self._counts / self._sizes)

    def bounds(
        self, draws: Floats, worst: ArrayLike, best: ArrayLike, weight: ArrayLike = 1.0
    ) -> Floats:
        """Return value, low and high, stacked on a first axis.

        Each resample gets a little of the worst and the best that an unseen input could bring.
        Without that, eight right answers out of eight would read as certainty.

        Args:
            weight: How many inputs that unseen result would stand for, in shape (...).
        """
        value, resamples = draws[..., 0], draws[..., 1:]
        at_worst, at_best = (np.multiply.outer(weight, shares) for shares in self._unseen)
        at_worst, at_best = np.array([at_worst, at_best]) / np.maximum(at_worst + at_best, 1)
        widened = (
            resamples * (1 - at_worst - at_best)
            + np.expand_dims(worst, -1) * at_worst
            + np.expand_dims(best, -1) * at_best
        )
        low, high = np.quantile(widened, [0.025, 0.975], axis=-1)
        return np.array([value, np.minimum(low, value), np.maximum(high, value)])

    def interval(self, draws: Floats, worst: float, best: float) -> Interval:
        """Return the interval of one figure. `worst` and `best` are as for `bounds`."""
        return Interval(*self.bounds(draws, worst, best).tolist())

    def score_difference(self, draws: Floats) -> Interval:
        """Return the interval of a difference between two scores."""
        return Interval(*self.bounds(draws, -1, 1, self._usual_weight).tolist())
