"""From a request's text to tokens, their positions, and which token may see which."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers

from routerlab.errors import RouterlabError
from routerlab.kev.base import MAX_CHARACTERS
from routerlab.kev.request import Question

# They start the state, a question and an option, end an option, and ask for the decision.
DELIMITERS = ("<|fim_prefix|>", "<|fim_middle|>", "<|box_start|>", "<|box_end|>", "<|fim_suffix|>")
STATE_BUDGET = 384  # tokens, marker included: the longest state that kev is trained on
MAX_STATE_TOKENS, MAX_ROW_TOKENS = 65_536, 73_728  # as kev's own server has them
MAX_TEXT_CHARACTERS = 32 * MAX_STATE_TOKENS
BATCH_TOKENS, MAX_PADDING = 1024, 0.1

_TOKEN_LIKE = re.compile(r"<\|(\w+)\|>", re.ASCII)


class Branch(NamedTuple):
    """One question's tokens. Its positions count from the end of the state."""

    ids: list[int]
    positions: list[int]
    options: list[int]  # per token, the isolated option that it belongs to, from 1; or 0
    read: list[int]  # where each option ends, and last, where the decision is


@dataclass(frozen=True)
class Packed:
    """The state, then every branch. A branch sees the state and itself."""

    state: list[int]
    branches: list[Branch]

    def __len__(self) -> int:
        return len(self.state) + sum(len(branch.ids) for branch in self.branches)

    @property
    def ids(self) -> list[int]:
        return self.state + [token for branch in self.branches for token in branch.ids]

    @property
    def positions(self) -> list[int]:
        start = len(self.state)
        return [*range(start), *(start + p for branch in self.branches for p in branch.positions)]

    def visible(self, first: int = 0) -> torch.Tensor:
        """For each token from `first` on, whether it sees each token."""
        seen = torch.ones(len(self) - first, len(self), dtype=torch.bool).tril_(first)
        start = len(self.state)
        for branch in self.branches:
            end, option = start + len(branch.ids), torch.tensor(branch.options)
            rows = seen[start - first : end - first]
            rows[:, len(self.state) : start] = False
            rows[:, start:end] &= (option[:, None] == option) | (option[:, None] * option == 0)
            start = end
        return seen


def by_length(requests: Sequence[Packed]) -> Iterator[list[int]]:
    """The positions of the requests, in batches that need little padding."""
    batch: list[int] = []
    for position in sorted(range(len(requests)), key=lambda i: len(requests[i])):
        length = len(requests[position])
        padding = sum(length - len(requests[i]) for i in batch)
        size = length * (len(batch) + 1)
        if batch and (size > BATCH_TOKENS or padding > MAX_PADDING * size):
            yield batch
            batch = []
        batch.append(position)
    if batch:
        yield batch


def load_tokenizer(base: Path) -> Any:
    try:
        named = json.loads((base / "tokenizer_config.json").read_bytes()).get("tokenizer_class")
        # AutoTokenizer swaps this class for one that splits Hindi and Thai unlike in training.
        if named in ("Qwen2Tokenizer", "Qwen2TokenizerFast"):
            return transformers.Qwen2Tokenizer.from_pretrained(base)
        return transformers.TokenizersBackend.from_pretrained(base)
    except Exception as error:
        raise RouterlabError(
            f"The base model in {base} has no usable tokenizer ({type(error).__name__}). "
            "Name a whole transformers model."
        ) from error


class Prompter:
    def __init__(
        self, base: Path, delimiters: Iterable[str] | None, isolate: bool, positions: int
    ) -> None:
        self._tokenizer = load_tokenizer(base).backend_tokenizer
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        # Borrowed delimiters escape kev's rule for `<|name|>`, so they are spelled out instead.
        self._tokenizer.encode_special_tokens = delimiters is not None
        self._isolate, self._most_row_tokens = isolate, min(positions, MAX_ROW_TOKENS)
        marks = {name: self._tokenizer.token_to_id(name) for name in delimiters or DELIMITERS}
        if missing := [name for name, token in marks.items() if token is None]:
            raise RouterlabError(
                f"The base model in {base} lacks kev's delimiter {missing[0]}, so it is the wrong "
                "base for this checkpoint. Use the one that it was trained on."
            )
        self.marks: list[int] = list(marks.values())

    def tokens(self, text: str) -> list[int]:
        if len(text) > MAX_TEXT_CHARACTERS:
            raise _too_long("A text in the request", f"{len(text):,} characters", MAX_STATE_TOKENS)
        return list(self._encode(text).ids)

    def raw_tokens(self, text: str) -> list[int]:
        """Without escaping, for counting alone."""
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def truncate(self, text: str) -> str:
        text = text[:MAX_CHARACTERS]
        # A cut can change the last tokens, hence the loop.
        while len(encoded := self._encode(text)) >= STATE_BUDGET:
            text = text[: min(encoded.offsets[STATE_BUDGET - 1][0], len(text) - 1)]
        return text

    def pack(self, state: str, questions: Iterable[Question]) -> Packed:
        packed = Packed([self.marks[0], *self.tokens(state)], [*map(self._branch, questions)])
        length = len(packed.state)
        if length > (most := min(MAX_STATE_TOKENS, self._most_row_tokens)):
            raise _too_long("The state", f"{length:,} tokens", most)
        if (row := length + max(len(b.ids) for b in packed.branches)) > self._most_row_tokens:
            raise _too_long("The state with a question", f"{row:,} tokens", self._most_row_tokens)
        return packed

    def _branch(self, question: Question) -> Branch:
        _, ask, start, end, decide = self.marks
        ids = [ask, *self.tokens(question.instructions)]
        stem = len(ids)
        positions, options, read = list(range(stem)), [0] * stem, []
        for number, text in enumerate(question.options.values(), 1):
            span = [start, *self.tokens(text), end]
            first = stem if self._isolate else len(ids)
            ids += span
            positions += range(first, first + len(span))
            options += [number if self._isolate else 0] * len(span)
            read.append(len(ids) - 1)
        positions.append(max(positions) + 1)
        return Branch([*ids, decide], positions, [*options, 0], [*read, len(ids)])

    def _encode(self, text: str) -> Any:
        # Both changes keep the length, so offsets hold for the original.
        safe = _TOKEN_LIKE.sub("<\u00a6\\1\u00a6>", text).encode(errors="replace").decode()
        return self._tokenizer.encode(safe, add_special_tokens=False)


def _too_long(what: str, size: str, most: int) -> RouterlabError:
    return RouterlabError(
        f"{what} is too long: {size}, and this kev reads at most {most:,} tokens. "
        "Shorten it, as kev.truncate(text) does."
    )
