"""Texts as words, without the differences that a retry brings."""

import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from routerlab.text import user_words

Words: TypeAlias = tuple[str, ...]

MAX_ADDED_CLAUSES = 3  # at each end of a text
MAX_ADDED_WORDS = 16  # or as many as the text itself has
MIN_CORE_WORDS = 3
MAX_SPELLED_LENGTH = 24
MIN_USAGE_RATIO = 4  # of a word to its misspelling, unless that is rare and the word long
STEM_LENGTH = 6

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han put no spaces between words, so each of their
# characters counts as one.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"\d+|[^\W\d_{_UNSPACED}]+|\S")
_DECORATION = re.compile(r"[\u0300-\u036f]|(?<=\d),(?=\d{3}\b)")  # accents, and the comma of 1,500
_OPERATORS = frozenset("-*/%")  # Unicode calls these punctuation, but they change a sum
_CLAUSE_ENDS = frozenset(".,!?:;()[]。、؟،।—-")
_STAMP = re.compile(
    r"""\b(?:
        \d{4}[-/]\d\d[-/]\d\d (?:[t\ ]\d\d:\d\d (?::\d\d (?:[.,]\d+)? )? (?:z|[+-]\d\d:?\d\d)? )?
      | \d\d?:\d\d:\d\d (?:[.,]\d+)?
      | [0-9a-f]{8} (?:-[0-9a-f]{4}){3} -[0-9a-f]{12}  # a UUID
      | 1\d{9} (?:\d{3})? (?:\.\d+)?  # Unix time
      | (?=[a-z]{0,40}\d) (?=\d{0,40}[a-z]) [0-9a-z]{8,}  # a hash or a token
      | (?:\w{1,12}_)? (?:id|req|request|ref|trace|ticket|session|attempt|retry|nonce|timestamp)
        [\W_]{1,4} (?=[a-z_-]{0,12}\d) [\w-]+
    )\b
    | \#\d{3,}
    | ^[(\[]\d+[)\]] | \ [(\[]\d+[)\]]$  # a counter""",
    re.VERBOSE,
)


class Wording(NamedTuple):
    """A text's words, and where its clauses begin."""

    words: Words
    # The positions of the words that start a clause, and last of all the number of words.
    breaks: tuple[int, ...]

    def cuts(self) -> Iterator[tuple[Words, set[Words]]]:
        """Yield each way to cut a few short clauses from the ends: the rest, and the parts cut."""
        for start in self.breaks[: MAX_ADDED_CLAUSES + 1]:
            for end in self.breaks[-MAX_ADDED_CLAUSES - 1 :]:
                kept = end - start
                cut = len(self.words) - kept
                if kept >= MIN_CORE_WORDS and 0 < cut <= max(MAX_ADDED_WORDS, kept):
                    yield self.words[start:end], {self.words[:start], self.words[end:]} - {()}


def read_wording(text: str, *, keep_stamps: bool) -> Wording:
    """Split a text into words, without case, accents or punctuation.

    A stamp is a time or an id, of the kind that a client adds to each attempt.
    """
    plain = _DECORATION.sub("", unicodedata.normalize("NFKD", user_words(text)).casefold())
    if not keep_stamps:
        plain = _STAMP.sub(" ", plain)
    words: list[str] = []
    breaks = {0}
    for token in _WORD.findall(plain.replace("\n", ".")):
        if token in _CLAUSE_ENDS:
            breaks.add(len(words))
        if token.isalnum() or token in _OPERATORS or unicodedata.category(token[0])[0] != "P":
            words.append(sys.intern(token))
    return Wording(tuple(words), tuple(sorted({*breaks, len(words)})))


def without_typos(wordings: Sequence[Wording]) -> list[Wording]:
    """Replace each word that looks like a typo by the most used word that is one edit away."""
    usage = Counter(chain.from_iterable(set(wording.words) for wording in wordings))
    spelled = [word for word in usage if word.isalpha() and 1 < len(word) <= MAX_SPELLED_LENGTH]
    # Words that are one edit apart become equal when at most one letter is dropped from each.
    most_used: dict[str, str] = {}
    corrections: dict[str, str] = {}
    for word in sorted(spelled, key=lambda word: (-usage[word], word)):
        shortened = [word, *(word[:at] + word[at + 1 :] for at in range(len(word)))]
        near = [most_used[key] for key in shortened if key in most_used]
        if meant := [other for other in near if _is_typo(word, other, usage)]:
            corrections[word] = max(meant, key=usage.__getitem__)
        else:
            most_used |= {key: word for key in shortened if key not in most_used}
    return [
        wording._replace(words=tuple(corrections.get(word, word) for word in wording.words))
        for wording in wordings
    ]


def _is_typo(word: str, meant: str, usage: Counter[str]) -> bool:
    """Tell whether a word is rare beside a similar one, and has one letter wrong or misplaced."""
    is_rare = usage[word] <= 2 and len(meant) > 4
    if not is_rare and usage[meant] < MIN_USAGE_RATIO * usage[word]:
        return False
    if len(word) != len(meant) or sorted(word) == sorted(meant):
        return True
    return sum(ours != theirs for ours, theirs in zip(word, meant, strict=True)) == 1


class WordCounts(NamedTuple):
    """How often each text uses each word."""

    texts: Sequence[NDArray[np.int32]]  # each one's words in order, as columns of `counts`
    counts: csr_array  # texts x distinct words
    usage: NDArray[np.intp]  # for each distinct word, how many texts have it
    is_number: NDArray[np.bool_]


def count_words(texts: Sequence[Words]) -> WordCounts:
    """Count each text's words. Those that differ only in their ending count as one."""
    stems: dict[str, int] = {}
    columns = {
        word: stems.setdefault(word if word.isdigit() else word[:STEM_LENGTH], len(stems))
        for word in dict.fromkeys(chain.from_iterable(texts))
    }
    indices = np.fromiter(map(columns.__getitem__, chain.from_iterable(texts)), np.int32)
    starts = np.cumsum([0, *map(len, texts)])
    ones = np.ones(len(indices), np.float32)
    counts = csr_array((ones, indices, starts), shape=(len(texts), len(stems)), copy=True)
    counts.sum_duplicates()
    usage = np.bincount(counts.indices, minlength=len(stems))
    is_number = np.array([stem.isdigit() for stem in stems], bool)
    return WordCounts(np.split(indices, starts[1:-1]), counts, usage, is_number)
