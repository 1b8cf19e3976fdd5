"""Numbers that describe texts, for the linear model."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from routerlab.arrays import Floats, Indices

# Only the two ends of a long text are read. The question is often at its end.
HEAD_CHARACTERS, TAIL_CHARACTERS = 1500, 500
WORD_COLUMNS, LETTER_COLUMNS = 2**15, 2**13

_TOKEN = re.compile(r"\w+|[^\w\s]")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_DIGITS_ALIKE = bytes.maketrans(b"123456789", b"0" * 9)
_HASH_MULTIPLIER = np.uint32(0x9E3779B1)


class Block(NamedTuple):
    """One kind of feature: texts x columns, dense or sparse."""

    values: Any
    share: float = 1.0  # its weight beside the other blocks, whatever its width and units
    standardise: bool = False  # for dense columns in different units


@dataclass(frozen=True, eq=False)
class FeatureBlocks:
    """Several kinds of feature for the same texts."""

    blocks: Sequence[Block]
    lengths: Floats  # in characters

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, rows: Indices) -> "FeatureBlocks":
        blocks = [block._replace(values=block.values[rows]) for block in self.blocks]
        return FeatureBlocks(blocks, self.lengths[rows])


def surface_blocks(texts: Sequence[str]) -> list[Block]:
    """Return what an embedding passes over: exact words, spelling, and each text's shape."""
    read = [_head_and_tail(text) for text in texts]
    shapes = [_shape_statistics(part, len(text)) for part, text in zip(read, texts, strict=True)]
    return [
        Block(_sparse_matrix([_word_pairs(text) for text in read], WORD_COLUMNS)),
        Block(_sparse_matrix([_letter_runs(text) for text in read], LETTER_COLUMNS)),
        Block(np.array(shapes), share=0.3, standardise=True),
    ]


def text_lengths(texts: Sequence[str]) -> Floats:
    """Return the number of characters in each text."""
    return np.array([len(text) for text in texts], float)


def _head_and_tail(text: str) -> str:
    if len(text) <= HEAD_CHARACTERS + TAIL_CHARACTERS:
        return text
    return f"{text[:HEAD_CHARACTERS]} {text[-TAIL_CHARACTERS:]}"


class _SparseRow(NamedTuple):
    """A sparse row with a Euclidean norm of one."""

    columns: NDArray[np.uint16]
    values: NDArray[np.float32]


def _word_pairs(text: str) -> _SparseRow:
    """Return which words, and which pairs of words, occur in a text."""
    tokens = _TOKEN.findall(text.lower())
    words = np.fromiter(map(zlib.crc32, map(str.encode, tokens)), np.uint32, len(tokens))
    pairs = words[:-1] * _HASH_MULTIPLIER + words[1:]
    columns, _ = _hash_and_count([words, pairs], WORD_COLUMNS)
    return _unit_row(columns, np.ones(len(columns)))


def _letter_runs(text: str) -> _SparseRow:
    """Return how often each run of one to three bytes occurs. This needs no spaces in a text."""
    ones = np.frombuffer(text.encode().translate(_DIGITS_ALIKE), np.uint8).astype(np.uint32) + 1
    twos = ones[:-1] * 257 + ones[1:]
    threes = twos[:-1] * 257 + ones[2:]
    columns, counts = _hash_and_count([ones, twos, threes], LETTER_COLUMNS)
    return _unit_row(columns, 1 + np.log(counts))


def _hash_and_count(keys: list[NDArray[Any]], columns: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the columns that these keys hash to, and how many keys fall in each."""
    hashes = np.concatenate(keys) * _HASH_MULTIPLIER >> 16
    return np.unique(hashes % columns, return_counts=True)


def _unit_row(columns: NDArray[Any], values: Floats) -> _SparseRow:
    return _SparseRow(
        columns.astype(np.uint16), (values / np.sqrt(values @ values)).astype(np.float32)
    )


@dataclass(frozen=True, eq=False)
class _OneRowMatrix:
    """A sparse matrix of one row. With it the endpoint, which routes one text, needs no SciPy."""

    row: _SparseRow
    shape: tuple[int, int]

    def __getitem__(self, rows: Indices) -> Any:
        return _sparse_matrix([self.row] * len(rows), self.shape[1])

    def __matmul__(self, weights: Floats) -> Floats:
        # The same sum in the same order as SciPy's, so a text gets the same alone or in a batch.
        terms = self.row.values[:, None] * weights[self.row.columns]
        return np.asarray(terms.sum(axis=0, keepdims=True))


def _sparse_matrix(rows: Sequence[_SparseRow], width: int) -> Any:
    if len(rows) == 1:
        return _OneRowMatrix(rows[0], (1, width))
    from scipy.sparse import csr_array

    columns, values = zip(*rows, strict=True)
    starts = np.cumsum([0, *map(len, columns)], dtype=np.int32)
    layout = np.concatenate(values), np.concatenate(columns, dtype=np.int32), starts
    return csr_array(layout, shape=(len(rows), width))


def _shape_statistics(text: str, length: int) -> Floats:
    """Return counts of lines, numbers, sentences and the like. `length` is the whole text's."""
    words, numbers = text.split(), [len(number) for number in _NUMBER.findall(text)]
    sentences = sum(map(text.count, (". ", "? ", "! ")))
    counts = [length, len(numbers), max(numbers, default=0), text.count("\n"), sentences]
    word_length = len(text) / (len(words) + 1)
    shares = [sum(numbers) / (len(text) + 1), len(set(words)) / (len(words) + 1)]
    return np.array([*np.log1p([*counts, word_length]), *shares])
