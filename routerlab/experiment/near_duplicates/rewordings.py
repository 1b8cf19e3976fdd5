"""Rewordings: small families of texts that are far closer to each other than to the rest.

No fixed similarity tells a paraphrase from two questions under one long instruction, which are
often more alike. But the questions have many others just as near, and the paraphrases do not.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from routerlab.experiment.links import Labels, Links, connected, group_sizes, links_within
from routerlab.experiment.near_duplicates.search import nearest_others
from routerlab.experiment.near_duplicates.templates import MIN_TEMPLATE_TEXTS, is_template
from routerlab.experiment.near_duplicates.words import WordCounts

MAX_FAMILY_SIZE = 16
# For each size of family, the largest squared distance within it, as a share of that to the
# nearest text beyond it. A lone pair needs less of a gap, as it cannot start a chain.
MAX_RATIOS = {2: 0.65, 4: 0.55, 8: 0.5, MAX_FAMILY_SIZE: 0.45}
OTHER_NUMBERS_PENALTY = 4  # multiplies the distance of texts that ask about different numbers
MIN_COSINE = 0.6
MIN_REWORDED = 3  # words
SKETCH_COLUMNS, COLUMNS_PER_WORD = 384, 8


class EncodedTexts(NamedTuple):
    """One encoder's vectors for the texts, and which of the texts it can read."""

    vectors: NDArray[np.float32]  # of length one
    is_understood: NDArray[np.bool_]


class CandidatePairs(NamedTuple):
    """Pairs that may be rewordings. All distances are squared."""

    links: Links
    distance: NDArray[np.float64]  # within each pair
    neighbour_distances: NDArray[np.float64]  # texts x K: from each text to its nearest others

    def only(self, is_kept: NDArray[np.bool_]) -> "CandidatePairs":
        """Return the pairs for which `is_kept` is true."""
        return self._replace(links=self.links[:, is_kept], distance=self.distance[is_kept])

    def unusually_close(self, family_size: int, max_ratio: float) -> Links:
        """Return the pairs that are much nearer than the first text beyond such a family."""
        beyond = self.neighbour_distances[self.links, family_size - 1].min(axis=0)
        return self.links[:, self.distance < max_ratio * beyond]


class Differences(NamedTuple):
    """How the words of each pair differ."""

    word_count: NDArray[np.float32]
    has_other_numbers: NDArray[np.bool_]  # each text has a number that the other lacks
    is_common_swap: NDArray[np.bool_]  # as "before" for "after", in words that many texts use


def find_rewordings(words: WordCounts, encodings: Sequence[EncodedTexts], max_size: int) -> Labels:
    """Label the families, judging by the texts' words and by each encoder."""
    count, largest = words.counts.shape[0], min(MAX_FAMILY_SIZE, max_size)
    if largest < 2:
        return np.arange(count)
    reworded, swapped = _by_wording(words, largest)
    candidates = [reworded, *(_by_meaning(words, encoded, largest) for encoded in encodings)]
    is_rare, accepted = words.usage <= largest, []
    # Every size is tried, because a chain or a template is no family but may hold smaller ones.
    for size, ratio in MAX_RATIOS.items():
        links = [pairs.unusually_close(min(size, largest), ratio) for pairs in candidates]
        # One common word for another makes a different question, unless the rest vary as well.
        swaps = swapped.unusually_close(min(size, largest), ratio)
        joins_family = group_sizes(connected(count, *links))[swaps].max(axis=0) > 2
        labels = connected(count, *links, swaps[:, joins_family])
        labels[group_sizes(labels) > largest] = -1
        for members in _families(labels, MIN_TEMPLATE_TEXTS):
            if is_template([words.texts[member].tolist() for member in members], is_rare):
                labels[members] = -1
        accepted.append(links_within(labels))
    return connected(count, *accepted)


def _by_wording(words: WordCounts, k: int) -> tuple[CandidatePairs, CandidatePairs]:
    """Return the pairs with similar words: most of them, and those that only swap a common word."""
    pairs = _close_pairs(_word_vectors(words), k)
    differences = _differences(words, pairs.links)
    penalty = np.where(differences.has_other_numbers, OTHER_NUMBERS_PENALTY, 1)
    pairs = pairs._replace(distance=pairs.distance * penalty)
    return pairs.only(~differences.is_common_swap), pairs.only(differences.is_common_swap)


def _by_meaning(words: WordCounts, encoded: EncodedTexts, k: int) -> CandidatePairs:
    """Return the pairs that an encoder finds alike, and that differ in several words."""
    pairs = _close_pairs(encoded.vectors, k)
    differences = _differences(words, pairs.links)
    # An encoder hardly tells one number, or one country, from the next. The words judge those.
    is_reworded = (differences.word_count >= MIN_REWORDED) & ~differences.has_other_numbers
    is_similar = 1 - pairs.distance / 2 >= MIN_COSINE
    return pairs.only(is_reworded & is_similar & encoded.is_understood[pairs.links].all(axis=0))


def _close_pairs(vectors: NDArray[np.float32], k: int) -> CandidatePairs:
    """Return, once each, the pairs that could stand out."""
    positions, distances = nearest_others(vectors, k)
    first, rank = np.nonzero(distances < max(MAX_RATIOS.values()) * distances[:, -1:])
    second = positions[first, rank]
    pairs = CandidatePairs(np.array([first, second]), distances[first, rank], distances)
    return pairs.only(first < second)


def _word_vectors(words: WordCounts) -> NDArray[np.float32]:
    """Weight words by their rarity, and project them at random, which keeps distances."""
    texts, vocabulary = words.counts.shape
    rarity = np.log((texts + 1) / words.usage)
    rng, shape = np.random.default_rng(0), (vocabulary, COLUMNS_PER_WORD)
    weights = (rng.choice([-1, 1], shape) * rarity[:, None]).astype(np.float32)
    starts = np.arange(vocabulary + 1) * COLUMNS_PER_WORD
    layout = weights.ravel(), rng.integers(SKETCH_COLUMNS, size=shape).ravel(), starts
    projection = csr_array(layout, shape=(vocabulary, SKETCH_COLUMNS))
    return np.asarray((words.counts.sqrt() @ projection).toarray())


def _differences(words: WordCounts, links: Links) -> Differences:
    """Return how the words differ within each linked pair."""
    first, second = words.counts[links[0]], words.counts[links[1]]
    shared = first.minimum(second)
    removed, added = first - shared, second - shared
    is_swap = (removed.sum(axis=1) == 1) & (added.sum(axis=1) == 1)
    has_rare_words = (first + second) @ (words.usage <= 2) > 0
    return Differences(
        word_count=(removed + added).sum(axis=1),
        has_other_numbers=(removed @ words.is_number > 0) & (added @ words.is_number > 0),
        is_common_swap=is_swap & ~has_rare_words,
    )


def _families(labels: Labels, min_size: int) -> Iterator[NDArray[np.intp]]:
    """Yield the members' positions for each family of at least this size."""
    for label, members in pd.Series(labels).groupby(labels).indices.items():
        if label != -1 and len(members) >= min_size:
            yield np.asarray(members)
