"""The training inputs nearest to a text, and whether any is near enough to go by."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from routerlab.routers.policy import Floats, Positions

UNFAMILIAR_SHARE = 0.01
SIMILARITIES_AT_ONCE = 2**22


class Neighbours(NamedTuple):
    """Positions in the training experiment and cosine similarities: texts x K, nearest first."""

    rows: Positions
    similarity: Floats

    def first(self, k: int) -> "Neighbours":
        return Neighbours(self.rows[:, :k], self.similarity[:, :k])

    def mean(self, values: Floats) -> Floats:
        """For each text, the mean of its neighbours' rows of `values`."""
        count, k = self.rows.shape
        layout = (np.ones(count * k), self.rows.ravel(), np.arange(count + 1) * k)
        return np.asarray(csr_array(layout, shape=(count, len(values))) @ values) / k


def exact(vectors: NDArray[np.floating]) -> Floats:
    """Unit vectors on a grid of 2**-24, where float64 computes every dot product exactly.

    A similarity is then the same alone or in a batch, and whatever order BLAS adds in.
    """
    return np.round(vectors.astype(float) * 2**24) / 2**24


def nearest(
    queries: Floats, vectors: Floats, k: int, groups: Positions | None = None
) -> Neighbours:
    """With `groups`, the queries are the vectors themselves, and none sees its own group."""
    count, step = len(vectors), max(1, SIMILARITIES_AT_ONCE // len(vectors))
    found = Neighbours(np.empty((len(queries), k), np.intp), np.empty((len(queries), k)))
    for start in range(0, len(queries), step):
        block = slice(start, start + step)
        similarity = queries[block] @ vectors.T
        if groups is not None:
            similarity[groups[block, None] == groups] = -2.0
        # The row in the low bits makes every key distinct, so equals rank by row at any K.
        keys = (similarity * -(2.0**36)).astype(np.int64) * count + np.arange(count)
        keys.partition(k - 1)
        found.rows[block] = np.sort(keys[:, :k]) % count
        found.similarity[block] = np.take_along_axis(similarity, found.rows[block], axis=1)
    return found


def most_neighbours(groups: Positions) -> int:
    """How many neighbours every input has outside its own group."""
    return len(groups) - int(np.bincount(groups).max())


@dataclass(frozen=True, eq=False)
class Memory:
    """The training inputs' vectors and results."""

    vectors: Floats
    score: Floats
    cost: Floats
    familiar_from: Floats  # a text whose nearest input is less similar than this is unfamiliar

    @classmethod
    def learn(cls, vectors: Floats, score: Floats, cost: Floats, left_out: Neighbours) -> Self:
        floor = np.quantile(left_out.similarity[:, 0], UNFAMILIAR_SHARE, method="lower")
        return cls(vectors, score, cost, np.array([floor]))

    def unfamiliar(self, neighbours: Neighbours) -> NDArray[np.bool_]:
        return neighbours.similarity[:, 0] < self.familiar_from

    def arrays(self) -> dict[str, NDArray[Any]]:
        return vars(self) | {"vectors": self.vectors.astype(np.float32)}  # the grid fits exactly

    @classmethod
    def restore(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        return cls(**{field.name: arrays[field.name].astype(float) for field in fields(cls)})
