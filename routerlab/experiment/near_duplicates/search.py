"""Each vector's nearest others, in time that grows little faster than their number."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_BLOCK = 2048  # vectors that are all compared with one another
PARTITIONS = 8  # a close pair that one partition separates is likely to meet in another


class Nearest(NamedTuple):
    """Indices and squared distances, each shaped vectors x K, nearest first."""

    positions: NDArray[np.intp]
    distances: NDArray[np.float64]


def nearest_others(vectors: NDArray[np.float32], k: int) -> Nearest:
    """Find each vector's K nearest: exactly up to `MAX_BLOCK` vectors, and nearly beyond it."""
    count, rng = len(vectors), np.random.default_rng(0)
    found = Nearest(np.full((count, k), -1), np.full((count, k), np.inf))
    for _ in range(PARTITIONS if count > MAX_BLOCK else 1):
        for block in _random_blocks(vectors, np.arange(count), rng):
            distances = _squared_distances(vectors[block])
            closest = np.argpartition(distances, k - 1)[:, :k]
            _merge(found, block, Nearest(block[closest], np.take_along_axis(distances, closest, 1)))
    return found


def _random_blocks(
    vectors: NDArray[np.float32], positions: NDArray[np.intp], rng: np.random.Generator
) -> Iterator[NDArray[np.intp]]:
    """Halve the vectors along the line through two of them, until each part fits a block."""
    if len(positions) <= MAX_BLOCK:
        yield positions
        return
    first, second = vectors[rng.choice(positions, 2, replace=False)]
    order = np.argsort(vectors[positions] @ (first - second), kind="stable")
    for half in np.array_split(positions[order], 2):
        yield from _random_blocks(vectors, half, rng)


def _squared_distances(vectors: NDArray[np.float32]) -> NDArray[np.float64]:
    """Return the squared distance of every pair, with infinity from a vector to itself."""
    doubles = vectors.astype(float)
    squares = (doubles**2).sum(axis=1)
    distances: NDArray[np.float64] = (-2 * doubles) @ doubles.T
    distances += squares
    distances += squares[:, None]
    np.fill_diagonal(distances, np.inf)
    return distances


def _merge(found: Nearest, block: NDArray[np.intp], new: Nearest) -> None:
    """Keep for each vector of the block the nearest of those found before and the new ones."""
    is_known = (new.positions[:, :, None] == found.positions[block, None, :]).any(axis=2)
    positions = np.hstack([found.positions[block], new.positions])
    distances = np.hstack([found.distances[block], np.where(is_known, np.inf, new.distances)])
    best = np.argsort(distances, kind="stable")[:, : new.positions.shape[1]]
    found.positions[block] = np.take_along_axis(positions, best, 1)
    # Rounding lets equal vectors tie, which the last bits of a product would not.
    found.distances[block] = np.take_along_axis(distances, best, 1).round(6)
