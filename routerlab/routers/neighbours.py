"""The training inputs nearest to a text, and whether any is near enough to go by."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from routerlab.routers.policy import Floats, Positions

if TYPE_CHECKING:
    from routerlab.experiment import Experiment

UNFAMILIAR_SHARE = 0.01
MOST_REMEMBERED = 10_000
QUERIES_AT_ONCE = 256

Vectors: TypeAlias = NDArray[np.float32]


class Neighbours(NamedTuple):
    """Rows of a memory and cosine similarities: texts x K, nearest first."""

    rows: NDArray[np.int32]
    similarity: NDArray[np.float32]

    def first(self, k: int) -> "Neighbours":
        return Neighbours(self.rows[:, :k], self.similarity[:, :k])

    def mean(self, values: Floats) -> Floats:
        """For each text, the mean of its neighbours' rows of `values`."""
        count, k = self.rows.shape
        if count == 1:  # the same sum in the same order, without the sparse matrix's overhead
            return np.asarray(values[self.rows].sum(axis=1) / k)
        layout = (np.ones(count * k), self.rows.ravel(), np.arange(count + 1) * k)
        return np.asarray(csr_array(layout, shape=(count, len(values))) @ values / k)


def exact(vectors: NDArray[np.floating]) -> Vectors:
    """Unit vectors on a grid of 2**-24, where float64 computes every dot product exactly.

    A similarity is then the same alone or in a batch, and whatever order BLAS adds in.
    """
    return np.asarray(np.round(vectors * 2**24) / 2**24, np.float32)


def nearest(
    queries: Vectors, vectors: Floats, k: int, groups: tuple[Positions, Positions] | None = None
) -> Neighbours:
    """With the `groups` of the queries and of the vectors, no query sees its own group."""
    count = len(vectors)
    found = Neighbours(
        np.empty((len(queries), k), np.int32), np.empty((len(queries), k), np.float32)
    )
    bits, order = count.bit_length(), np.arange(count)
    for start in range(0, len(queries), QUERIES_AT_ONCE):
        block = slice(start, start + QUERIES_AT_ONCE)
        # With the row in its low bits every key is distinct, so equals rank by row at any K.
        keys = (queries[block].astype(float) * -(2.0**36) @ vectors.T).astype(np.int64)
        if groups:
            np.putmask(keys, groups[0][block, None] == groups[1], 2**37)
        keys <<= bits
        keys |= order
        keys.partition(k - 1)
        best = np.sort(keys[:, :k])
        found.rows[block], found.similarity[block] = best % 2**bits, (best >> bits) * -(2.0**-36)
    return found


def remembered(experiment: "Experiment") -> Positions:
    """The inputs that can be neighbours: all, or a sample that keeps a decision quick."""
    return np.sort(np.random.default_rng(0).permutation(len(experiment))[:MOST_REMEMBERED])


def most_neighbours(experiment: "Experiment") -> int:
    """How many neighbours every input has outside its own group."""
    groups = experiment.groups[remembered(experiment)]
    return len(groups) - int(np.bincount(groups).max())


@dataclass(frozen=True, eq=False)
class Memory:
    """Training inputs' vectors and results."""

    vectors: Floats
    score: Floats
    cost: Floats
    positions: Floats  # in the experiment
    familiar_from: Floats  # a text whose nearest input is less similar than this is unfamiliar

    @classmethod
    def learn(cls, vectors: Vectors, experiment: "Experiment", k: int) -> tuple[Self, Neighbours]:
        """The memory, and every input's K nearest outside its own group."""
        kept, groups = remembered(experiment), experiment.groups
        own = vectors[kept].astype(float)
        others = nearest(vectors, own, k, (groups, groups[kept]))
        floor = np.quantile(others.similarity[:, 0], [UNFAMILIAR_SHARE], method="lower")
        results = experiment.score[kept], experiment.cost[kept]
        return cls(own, *results, kept.astype(float), floor.astype(float)), others

    def unfamiliar(self, neighbours: Neighbours) -> NDArray[np.bool_]:
        return neighbours.similarity[:, 0] < self.familiar_from

    def evidence(self, neighbours: Neighbours) -> tuple[tuple[int, float], ...]:
        """The first text's neighbours: each one's position in the experiment, and similarity."""
        positions = self.positions[neighbours.rows[0]].astype(int).tolist()
        return tuple(zip(positions, neighbours.similarity[0].tolist(), strict=True))

    def arrays(self) -> dict[str, NDArray[Any]]:
        return vars(self) | {"vectors": self.vectors.astype(np.float32)}  # the grid fits exactly

    @classmethod
    def restore(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        return cls(**{field.name: arrays[field.name].astype(float) for field in fields(cls)})
