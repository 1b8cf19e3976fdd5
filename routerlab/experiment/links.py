"""Turning links between pairs of inputs into groups of inputs."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

Labels = NDArray[np.intp]  # a number for each input, which those of one group share
Links = NDArray[np.intp]  # pairs of positions, shaped 2 x links


def labels_of(values: Iterable[object]) -> Labels:
    """Number equal values alike, in the order of their first appearance."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], np.intp)


def links_within(labels: Labels) -> Links:
    """Link each input to the first that has its label, unless the label is negative."""
    _, first, label = np.unique(labels, return_index=True, return_inverse=True)
    labelled = np.flatnonzero(labels >= 0)
    return np.array([labelled, first[label[labelled]]])


def connected(count: int, *links: Links) -> Labels:
    """Give the same label to all inputs that a chain of links joins."""
    pairs = np.hstack(links)
    graph = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(count, count))
    components: Labels = connected_components(graph, directed=False)[1]
    return pd.factorize(components)[0]


def group_sizes(labels: Labels) -> NDArray[np.intp]:
    """Return for each input the size of its group."""
    return np.bincount(labels)[labels]
