"""The training inputs nearest to a text, and whether any is near enough to go by."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from routerlab.arrays import Floats, Indices

if TYPE_CHECKING:
    from routerlab.experiment import Experiment

UNFAMILIAR_SHARE = 0.01
MAX_INDEXED = 10_000
QUERIES_AT_ONCE = 256

Vectors: TypeAlias = NDArray[np.float32]


class Neighbours(NamedTuple):
    """Rows of an index, and their cosine similarities. Each has shape (texts, K), nearest first."""

    rows: NDArray[np.int32]
    similarity: NDArray[np.float32]

    def nearest(self, k: int) -> "Neighbours":
        """Return only the K nearest of each text's neighbours."""
        return Neighbours(self.rows[:, :k], self.similarity[:, :k])

    def mean(self, values: Floats) -> Floats:
        """Return, for each text, the mean of its neighbours' rows of `values`."""
        count, k = self.rows.shape
        if count == 1:  # the same sum in the same order, without the sparse matrix's overhead
            return np.asarray(values[self.rows].sum(axis=1) / k)
        from scipy.sparse import csr_array  # the endpoint does without SciPy

        layout = (np.ones(count * k), self.rows.ravel(), np.arange(count + 1) * k)
        return np.asarray(csr_array(layout, shape=(count, len(values))) @ values / k)


def round_vectors(vectors: NDArray[np.floating]) -> Vectors:
    """Round unit vectors to a grid of 2**-24, where float64 computes every dot product exactly.

    A similarity is then the same alone or in a batch, and whatever order BLAS adds in.
    """
    return np.asarray(np.round(vectors * 2**24) / 2**24, np.float32)


def find_neighbours(
    queries: Vectors, vectors: Floats, k: int, groups: tuple[Indices, Indices] | None = None
) -> Neighbours:
    """Return the K vectors nearest to each query.

    Args:
        groups: The groups of the queries and of the vectors. No query then finds its own group.
    """
    count = len(vectors)
    found = Neighbours(
        np.empty((len(queries), k), np.int32), np.empty((len(queries), k), np.float32)
    )
    bits, order = count.bit_length(), np.arange(count)
    for start in range(0, len(queries), QUERIES_AT_ONCE):
        block = slice(start, start + QUERIES_AT_ONCE)
        # One integer key holds the negated similarity and, in its low bits, the row. Every key is
        # then distinct, so equally near rows rank in the same order at any K.
        keys = (queries[block].astype(float) * -(2.0**36) @ vectors.T).astype(np.int64)
        if groups:
            np.putmask(keys, groups[0][block, None] == groups[1], 2**37)
        keys <<= bits
        keys |= order
        keys.partition(k - 1)
        best = np.sort(keys[:, :k])
        found.rows[block], found.similarity[block] = best % 2**bits, (best >> bits) * -(2.0**-36)
    return found


def indexed_inputs(experiment: "Experiment") -> Indices:
    """Return the inputs that can be neighbours: all, or a sample that keeps a decision quick."""
    return np.sort(np.random.default_rng(0).permutation(len(experiment))[:MAX_INDEXED])


def available_neighbours(experiment: "Experiment") -> int:
    """Return how many neighbours every input has outside its own group."""
    groups = experiment.groups[indexed_inputs(experiment)]
    return len(groups) - int(np.bincount(groups).max())


@dataclass(frozen=True, eq=False)
class NeighbourIndex:
    """Training inputs' vectors and results. An export stores the fields under these names."""

    vectors: Floats
    score: Floats
    cost: Floats
    positions: Floats  # in the experiment
    familiar_from: Floats  # a text whose nearest input is less similar than this is unfamiliar

    @classmethod
    def learn(cls, vectors: Vectors, experiment: "Experiment", k: int) -> tuple[Self, Neighbours]:
        """Return the index, and every input's K nearest outside its own group."""
        kept, groups = indexed_inputs(experiment), experiment.groups
        own = vectors[kept].astype(float)
        others = find_neighbours(vectors, own, k, (groups, groups[kept]))
        floor = np.quantile(others.similarity[:, 0], [UNFAMILIAR_SHARE], method="lower")
        results = experiment.score[kept], experiment.cost[kept]
        return cls(own, *results, kept.astype(float), floor.astype(float)), others

    def search(self, queries: Vectors, k: int) -> Neighbours:
        """Return the K training inputs nearest to each query."""
        return find_neighbours(queries, self.vectors, k)

    def is_unfamiliar(self, neighbours: Neighbours) -> NDArray[np.bool_]:
        """Tell for each text whether even its nearest neighbour is too far away to go by."""
        return neighbours.similarity[:, 0] < self.familiar_from

    def evidence(self, neighbours: Neighbours) -> tuple[tuple[int, float], ...]:
        """Return the first text's neighbours, each as (position in the experiment, similarity)."""
        positions = self.positions[neighbours.rows[0]].astype(int).tolist()
        return tuple(zip(positions, neighbours.similarity[0].tolist(), strict=True))

    def arrays(self) -> dict[str, NDArray[Any]]:
        return vars(self) | {"vectors": self.vectors.astype(np.float32)}  # the grid fits exactly

    @classmethod
    def load(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        return cls(**{field.name: arrays[field.name].astype(float) for field in fields(cls)})
