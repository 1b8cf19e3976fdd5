"""Labelling near-duplicates from their texts alone, so that they are held out together."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from routerlab.encoders import DEFAULT_ENCODER, embed
from routerlab.experiment.grid import Experiment
from routerlab.experiment.links import Labels, connected, group_sizes, labels_of, links_within
from routerlab.experiment.near_duplicates.retries import find_retries
from routerlab.experiment.near_duplicates.rewordings import EncodedTexts, find_rewordings
from routerlab.experiment.near_duplicates.words import (
    Wording,
    count_words,
    read_wording,
    without_typos,
)
from routerlab.text import RoutingText, likeness

MAX_CHAINED_SHARE = 0.2  # of the inputs, which is a whole fold
NO_ENCODER_NOTE = (
    "Paraphrases that share few words were not looked for, as no encoder is on this machine. "
    "To download one, add rl.BlendRouter() to the routers."
)


class NearDuplicates(NamedTuple):
    """A label for each text, which its near-duplicates share."""

    retries: Labels  # the same words, or those and a short clause
    families: Labels  # rewordings too, which are less certain


def group_near_duplicates(
    experiment: Experiment, encoders: Collection[str | None]
) -> tuple[Experiment, tuple[str, ...]]:
    """Return the experiment with near-duplicates in one group, and notes that say how many."""
    texts = experiment.texts.tolist()
    found = find_near_duplicates(texts, encoders, RoutingText.learn(texts))
    count, given = len(experiment), links_within(experiment.groups)
    # Large groups of the user's own could all be chained together by a few chance likenesses.
    chained = group_sizes(connected(count, given, links_within(found.families)))
    max_chained = np.maximum(MAX_CHAINED_SHARE * count, 2 * group_sizes(found.families))
    is_chain = chained > max_chained
    rewordings = links_within(np.where(is_chain, -1, found.families))
    groups = connected(count, given, links_within(found.retries), rewordings)

    grouped = replace(experiment, groups=groups, near_duplicates=found.families)
    notes = _count_notes(found.families, groups)
    return grouped, notes if _usable_encoders(encoders) else (*notes, NO_ENCODER_NOTE)


def find_near_duplicates(
    texts: Sequence[str], encoders: Collection[str | None], routing_text: RoutingText
) -> NearDuplicates:
    """Label the texts, by their words and by the routers' `encoders`.

    An encoder reads the same `routing_text` as its router, so the two share their cached vectors.
    """
    equal = labels_of(map(likeness, texts))
    _, first_of_equal = np.unique(equal, return_index=True)
    distinct = [texts[first] for first in first_of_equal.tolist()]
    max_size = _max_family_size(len(distinct))
    wordings = _wordings(distinct, max_size)
    retries = find_retries(wordings, max_size)

    # The shortest text stands for its retries, so that many of them do not pass for a template.
    by_length = np.argsort([len(wording.words) for wording in wordings], kind="stable")
    _, shortest_of_set = np.unique(retries[by_length], return_index=True)
    originals = by_length[shortest_of_set]
    as_routed = [routing_text(distinct[position]) for position in originals]
    encodings = [_encode(as_routed, encoder) for encoder in _usable_encoders(encoders)]
    words = count_words([wordings[position].words for position in originals])
    families = find_rewordings(words, encodings, _max_family_size(len(originals)))
    return NearDuplicates(retries[equal], families[retries[equal]])


def _count_notes(families: Labels, groups: Labels) -> tuple[str, ...]:
    """Say how many near-duplicates share a group, and how many were left in different ones."""
    notes, sets = [], labels_of(zip(families, groups, strict=True))
    if together := np.count_nonzero(group_sizes(sets) > 1):
        count = np.count_nonzero(np.bincount(sets) > 1)
        notes.append(
            f"{together:,} inputs are duplicates or near-duplicates, such as retries, paraphrases "
            f"or an agent's steps. They form {count:,} {'set' if count == 1 else 'sets'}, and a "
            "set is held out together."
        )
    if apart := np.count_nonzero(group_sizes(sets) < group_sizes(families)):
        notes.append(
            f"{apart:,} inputs look like paraphrases of one in another `group`, which may flatter "
            "the router. Joining those groups would leave too few: make them smaller, or drop the "
            "column."
        )
    return tuple(notes)


def _max_family_size(texts: int) -> int:
    """Return the size beyond which alike texts are a kind of request, for a router to learn."""
    return min(texts // 4, max(8, texts // 16))


def _wordings(texts: Sequence[str], max_size: int) -> list[Wording]:
    """Return each text's words, without typos or the stamps that a client adds."""
    wordings = [read_wording(text, keep_stamps=False) for text in texts]
    # Where many texts differ only in a date or an id, that is what they ask about.
    sizes = group_sizes(labels_of(wording.words for wording in wordings))
    for position in np.flatnonzero(sizes > max_size).tolist():
        wordings[position] = read_wording(texts[position], keep_stamps=True)
    return without_typos(wordings)


def _usable_encoders(encoders: Collection[str | None]) -> list[str]:
    """Return the encoders that routers need anyway, or else the default if it is at hand."""
    from routerlab.encoders.minilm import is_downloaded

    needed = sorted({encoder for encoder in encoders if encoder})
    return needed or ([DEFAULT_ENCODER] if is_downloaded() else [])


def _encode(texts: Sequence[str], encoder: str) -> EncodedTexts:
    """Return the texts' vectors, and which of the texts the encoder can read."""
    # The default encoder lacks most characters of other scripts, and finds such texts all alike.
    is_latin = np.array([2 * len(text.encode("ascii", "ignore")) > len(text) for text in texts])
    return EncodedTexts(embed(encoder, texts, cache=True), is_latin | (encoder != DEFAULT_ENCODER))
