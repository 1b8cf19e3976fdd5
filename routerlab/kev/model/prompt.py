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
from routerlab.kev.backend import MAX_STATE_CHARACTERS
from routerlab.kev.request import Question

# They start the state, a question and an option, end an option, and ask for the decision.
DELIMITERS = ("<|fim_prefix|>", "<|fim_middle|>", "<|box_start|>", "<|box_end|>", "<|fim_suffix|>")
TRAINED_STATE_TOKENS = 384  # the longest state that kev is trained on, with its delimiter
# The limits of kev's own server: for a state, and for a state with any one question.
MAX_STATE_TOKENS, MAX_SEQUENCE_TOKENS = 65_536, 73_728
MAX_TEXT_CHARACTERS = 32 * MAX_STATE_TOKENS  # a longer text is refused without tokenizing it
MAX_BATCH_TOKENS = 1024
MAX_PADDING_SHARE = 0.1

_TOKEN_LIKE = re.compile(r"<\|(\w+)\|>", re.ASCII)


class Branch(NamedTuple):
    """One question's tokens. Its positions count from the end of the state."""

    ids: list[int]
    positions: list[int]
    option_numbers: list[int]  # for each token, the isolated option that it is in, from 1; or 0
    head_inputs: list[int]  # the tokens that the head reads: each option's last, then the decision


@dataclass(frozen=True)
class PackedRequest:
    """A request as one sequence: the state, then each branch, which sees the state and itself."""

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
        in_branches = [start + offset for branch in self.branches for offset in branch.positions]
        return [*range(start), *in_branches]

    def attention_mask(self, first: int = 0) -> torch.Tensor:
        """Return a row for each token from `first` on, which says which tokens it may see."""
        mask = torch.ones(len(self) - first, len(self), dtype=torch.bool).tril_(first)
        start = len(self.state)
        for branch in self.branches:
            end = start + len(branch.ids)
            rows = mask[start - first : end - first]
            rows[:, len(self.state) : start] = False  # the branches before this one
            option = torch.tensor(branch.option_numbers)
            in_same_option = option[:, None] == option
            either_in_no_option = option[:, None] * option == 0
            rows[:, start:end] &= in_same_option | either_in_no_option
            start = end
        return mask


def batch_by_length(requests: Sequence[PackedRequest]) -> Iterator[list[int]]:
    """Yield the indices of the requests, in batches that need little padding."""
    batch: list[int] = []
    for index in sorted(range(len(requests)), key=lambda i: len(requests[i])):
        length = len(requests[index])
        padding = sum(length - len(requests[i]) for i in batch)
        size = length * (len(batch) + 1)
        if batch and (size > MAX_BATCH_TOKENS or padding > MAX_PADDING_SHARE * size):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def load_tokenizer(base: Path) -> Any:
    """Return the transformers tokenizer in a base model's folder."""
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


class PromptBuilder:
    """Turns a request's texts into the tokens that a checkpoint was trained to read.

    Args:
        base: The base model's folder.
        delimiters: The tokens that stand in for `DELIMITERS`, if the base lacks those.
        isolate_options: Keep each option from seeing the others, and give all the same positions.
        max_positions: The longest sequence that the base can read.
    """

    def __init__(
        self,
        base: Path,
        delimiters: Iterable[str] | None,
        isolate_options: bool,
        max_positions: int,
    ) -> None:
        self._tokenizer = load_tokenizer(base).backend_tokenizer
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        # Borrowed delimiters escape kev's rule for `<|name|>`, so they are spelled out instead.
        self._tokenizer.encode_special_tokens = delimiters is not None
        self._isolate_options = isolate_options
        self._max_tokens = min(max_positions, MAX_SEQUENCE_TOKENS)
        ids = {name: self._tokenizer.token_to_id(name) for name in delimiters or DELIMITERS}
        if missing := [name for name, token in ids.items() if token is None]:
            raise RouterlabError(
                f"The base model in {base} lacks kev's delimiter {missing[0]}, so it is the wrong "
                "base for this checkpoint. Use the one that it was trained on."
            )
        self.delimiter_ids: list[int] = list(ids.values())

    def tokens(self, text: str) -> list[int]:
        """Return the tokens of a user's text, which never include a delimiter."""
        if len(text) > MAX_TEXT_CHARACTERS:
            raise _too_long("A text in the request", f"{len(text):,} characters", MAX_STATE_TOKENS)
        return list(self._encode(text).ids)

    def count_tokens(self, text: str) -> int:
        """Return the number of tokens in a text as it stands, with nothing escaped."""
        return len(self._tokenizer.encode(text, add_special_tokens=False))

    def truncate(self, text: str) -> str:
        """Return the start of a text that, with its delimiter, fits `TRAINED_STATE_TOKENS`."""
        text = text[:MAX_STATE_CHARACTERS]
        # A cut can change the last tokens, hence the loop.
        while len(encoded := self._encode(text)) >= TRAINED_STATE_TOKENS:
            excess_starts_at, _ = encoded.offsets[TRAINED_STATE_TOKENS - 1]
            text = text[: min(excess_starts_at, len(text) - 1)]
        return text

    def pack(self, state: str, questions: Iterable[Question]) -> PackedRequest:
        """Return the tokens of a state and its questions, or raise if they are too many."""
        state_ids = [self.delimiter_ids[0], *self.tokens(state)]
        branches = [self._branch(question) for question in questions]
        max_state = min(MAX_STATE_TOKENS, self._max_tokens)
        if len(state_ids) > max_state:
            raise _too_long("The state", f"{len(state_ids):,} tokens", max_state)
        longest = len(state_ids) + max(len(branch.ids) for branch in branches)
        if longest > self._max_tokens:
            raise _too_long("The state with a question", f"{longest:,} tokens", self._max_tokens)
        return PackedRequest(state_ids, branches)

    def _branch(self, question: Question) -> Branch:
        _, question_start, option_start, option_end, decision = self.delimiter_ids
        ids = [question_start, *self.tokens(question.instructions)]
        instructions_end = len(ids)
        positions, option_numbers = list(range(instructions_end)), [0] * instructions_end
        head_inputs = []
        for number, text in enumerate(question.options.values(), 1):
            option = [option_start, *self.tokens(text), option_end]
            first_position = instructions_end if self._isolate_options else len(ids)
            ids += option
            positions += range(first_position, first_position + len(option))
            option_numbers += [number if self._isolate_options else 0] * len(option)
            head_inputs.append(len(ids) - 1)
        return Branch(
            ids=[*ids, decision],
            positions=[*positions, max(positions) + 1],
            option_numbers=[*option_numbers, 0],
            head_inputs=[*head_inputs, len(ids)],
        )

    def _encode(self, text: str) -> Any:
        # Both changes keep the text's length, so the tokens' offsets hold for the original.
        escaped = _TOKEN_LIKE.sub("<\u00a6\\1\u00a6>", text)  # as kev does: | becomes a broken bar
        safe = escaped.encode(errors="replace").decode()  # a lone surrogate becomes "?"
        return self._tokenizer.encode(safe, add_special_tokens=False)


def _too_long(what: str, size: str, limit: int) -> RouterlabError:
    return RouterlabError(
        f"{what} is too long: {size}, and this kev reads at most {limit:,} tokens. "
        "Shorten it, as kev.truncate(text) does."
    )
