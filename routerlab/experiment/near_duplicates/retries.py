"""Retries: texts with the same words, or with those and a short clause before or after."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from routerlab.experiment.links import Labels, connected, group_sizes, labels_of, links_within
from routerlab.experiment.near_duplicates.words import Wording, Words

MIN_STOCK_USES = 3  # a clause that is added to this many requests is a stock phrase, as "Thanks"


def find_retries(wordings: Sequence[Wording], max_size: int) -> Labels:
    """Label the retries. Only equal words or stock phrases make a set larger than `max_size`."""
    same = links_within(labels_of(wording.words for wording in wordings))
    position = {wording.words: at for at, wording in enumerate(wordings)}
    extensions = [
        (at, position[rest], added)
        for at, wording in enumerate(wordings)
        for rest, added in wording.cuts()
        if rest in position
    ]
    links = np.array([extension[:2] for extension in extensions], np.intp).reshape(-1, 2).T
    labels = connected(len(wordings), same, links)

    # An instruction that was once sent alone must not join all the questions that follow it.
    added_to: defaultdict[Words, set[int]] = defaultdict(set)
    for at, _, added in extensions:
        for clause in added:
            added_to[clause].add(labels[at])
    stock = {clause for clause, requests in added_to.items() if len(requests) >= MIN_STOCK_USES}
    is_stock = np.array([added <= stock for *_, added in extensions], bool)
    is_small = group_sizes(labels)[links[0]] <= max_size
    return connected(len(wordings), same, links[:, is_small | is_stock])
