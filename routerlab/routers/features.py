"""Numbers that describe texts, for the estimator."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from routerlab.routers.policy import Floats, Positions

HEAD, TAIL = 1500, 500  # characters read of a long text; the question is often at its end
WORD_COLUMNS, LETTER_COLUMNS = 2**15, 2**13

_TOKEN = re.compile(r"\w+|[^\w\s]")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_DIGITS_ALIKE = bytes.maketrans(b"123456789", b"0" * 9)
_MIXER = np.uint32(0x9E3779B1)


class Block(NamedTuple):
    """One kind of feature: texts x columns, dense or sparse."""

    values: Any
    share: float = 1.0  # its weight beside the other blocks, whatever its width and units
    standardise: bool = False  # for dense columns in different units


@dataclass(frozen=True, eq=False)
class Features:
    blocks: Sequence[Block]
    lengths: Floats  # in characters

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, rows: Positions) -> "Features":
        blocks = [block._replace(values=block.values[rows]) for block in self.blocks]
        return Features(blocks, self.lengths[rows])


def surface_blocks(texts: Sequence[str]) -> list[Block]:
    """What an embedding passes over: exact words, spelling and notation, and the text's shape."""
    read = [t if len(t) <= HEAD + TAIL else f"{t[:HEAD]} {t[-TAIL:]}" for t in texts]
    shapes = [_shape(part, len(text)) for part, text in zip(read, texts, strict=True)]
    return [
        Block(_matrix([_word_pairs(text) for text in read], WORD_COLUMNS)),
        Block(_matrix([_letter_runs(text) for text in read], LETTER_COLUMNS)),
        Block(np.array(shapes), share=0.3, standardise=True),
    ]


class _Row(NamedTuple):
    """A sparse row of length one."""

    columns: NDArray[np.uint16]
    values: NDArray[np.float32]


def _word_pairs(text: str) -> _Row:
    """Which words, and pairs of words, occur."""
    tokens = _TOKEN.findall(text.lower())
    words = np.fromiter(map(zlib.crc32, map(str.encode, tokens)), np.uint32, len(tokens))
    columns, _ = _count([words, words[:-1] * _MIXER + words[1:]], WORD_COLUMNS)
    return _row(columns, np.ones(len(columns)))


def _letter_runs(text: str) -> _Row:
    """How often each run of one to three bytes occurs. This needs no spaces between words."""
    ones = np.frombuffer(text.encode().translate(_DIGITS_ALIKE), np.uint8).astype(np.uint32) + 1
    twos = ones[:-1] * 257 + ones[1:]
    columns, counts = _count([ones, twos, twos[:-1] * 257 + ones[2:]], LETTER_COLUMNS)
    return _row(columns, 1 + np.log(counts))


def _count(keys: list[NDArray[Any]], columns: int) -> tuple[NDArray[Any], NDArray[Any]]:
    return np.unique((np.concatenate(keys) * _MIXER >> 16) % columns, return_counts=True)


def _row(columns: NDArray[Any], values: Floats) -> _Row:
    return _Row(columns.astype(np.uint16), (values / np.sqrt(values @ values)).astype(np.float32))


def _matrix(rows: Sequence[_Row], width: int) -> Any:
    columns, values = zip(*rows, strict=True)
    starts = np.cumsum([0, *map(len, columns)], dtype=np.int32)
    layout = np.concatenate(values), np.concatenate(columns, dtype=np.int32), starts
    return csr_array(layout, shape=(len(rows), width))


def _shape(text: str, length: int) -> Floats:
    words, numbers = text.split(), [len(number) for number in _NUMBER.findall(text)]
    sentences = sum(map(text.count, (". ", "? ", "! ")))
    counts = [length, len(numbers), max(numbers, default=0), text.count("\n"), sentences]
    word_length = len(text) / (len(words) + 1)
    shares = [sum(numbers) / (len(text) + 1), len(set(words)) / (len(words) + 1)]
    return np.array([*np.log1p([*counts, word_length]), *shares])
