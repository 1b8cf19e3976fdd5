"""Telling a few uses of one template from a few rewordings of one request."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, takewhile
from statistics import median

import numpy as np
from numpy.typing import NDArray

WordNumbers = Sequence[int]  # each word as its number in the vocabulary

MIN_TEMPLATE_TEXTS = 4


def is_template(texts: Sequence[WordNumbers], is_rare: NDArray[np.bool_]) -> bool:
    """Tell whether the texts share a fixed part whole, and each add something of their own.

    Rewordings do not, because each changes another part of what the rest have in common.
    """
    return _fill_blanks(texts) or _ask_different_questions(texts, is_rare)


def _fill_blanks(texts: Sequence[WordNumbers]) -> bool:
    """Tell whether every text has all the usual words and a few more."""
    fixed_words = _usual_words(texts)
    distinct = [set(words) for words in texts]
    is_mostly_fixed = 2 * len(fixed_words) >= median(map(len, distinct))
    return is_mostly_fixed and all(words > fixed_words for words in distinct)


def _ask_different_questions(texts: Sequence[WordNumbers], is_rare: NDArray[np.bool_]) -> bool:
    """Tell whether a shared opening and ending enclose parts with no rare word in common."""
    opening = _shared_length(texts)
    ending = _shared_length([words[opening:][::-1] for words in texts])
    questions = [words[opening : len(words) - ending] for words in texts]
    if not all(questions) or opening + ending < median(map(len, questions)):
        return False
    return not any(is_rare[word] for word in _usual_words(questions))


def _usual_words(texts: Sequence[WordNumbers]) -> set[int]:
    """Return the words that most of the texts have."""
    usage = Counter(chain.from_iterable(map(set, texts)))
    return {word for word, count in usage.items() if 2 * count > len(texts)}


def _shared_length(texts: Sequence[WordNumbers]) -> int:
    """Count the words that all the texts begin with."""
    columns = zip(*texts, strict=False)
    return sum(1 for _ in takewhile(lambda words: len(set(words)) == 1, columns))
