"""Labelled requests to train on: kev's JSONL, where each question has a `label` or a `target`."""

import json
import os
import random
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Self, TypeAlias

import pydantic

from routerlab.errors import RouterlabError
from routerlab.kev.request import Json, Question, parse_request

LabelledRequests: TypeAlias = Iterable[Json] | str | os.PathLike[str]

DEVELOPMENT_SHARE = 0.1
MAX_DEVELOPMENT_STATES = 500

_Weight = Annotated[float, pydantic.Field(ge=0, allow_inf_nan=False)] | bool
_TARGET = pydantic.TypeAdapter(Mapping[Any, _Weight])


@dataclass(frozen=True)
class Example:
    """A request with the right answer to each of its questions."""

    state: str
    questions: list[Question]
    targets: list[dict[str, float]]  # for each question, the right probability of each option

    def with_shuffled_options(self, rng: random.Random) -> Self:
        """Return a copy with each choice's options reordered, so that order teaches nothing."""

        def shuffle(question: Question) -> Question:
            if question.type != "choice":
                return question
            options = list(question.options.items())
            return replace(question, options=dict(rng.sample(options, len(options))))

        return replace(self, questions=[shuffle(question) for question in self.questions])


def read_examples(source: LabelledRequests) -> list[Example]:
    """Return the examples in a JSONL file, or in a list of labelled requests."""
    records: Iterable[Any] = (
        _read_lines(source) if isinstance(source, str | os.PathLike) else source
    )
    examples = []
    for number, record in enumerate(records, 1):
        if isinstance(record, bytes) and not record.strip():
            continue
        try:
            request = json.loads(record) if isinstance(record, bytes) else record
            examples.append(_parse_example(request))
        except RouterlabError as error:
            raise RouterlabError(f"Example {number}: {error}") from None
        except ValueError as error:
            raise RouterlabError(
                f"Line {number} of {source} is not JSON in UTF-8 ({error}). "
                "Give one request a line."
            ) from None
    return examples


def split_examples(examples: list[Example]) -> tuple[list[Example], list[Example]]:
    """Return examples to train on, and examples with other states to fit the temperature on."""
    states = sorted({example.state for example in examples})
    count = min(int(len(states) * DEVELOPMENT_SHARE), MAX_DEVELOPMENT_STATES)
    held_out = set(random.Random(0).sample(states, count))
    training = [example for example in examples if example.state not in held_out]
    development = [example for example in examples if example.state in held_out]
    return training, development


def _read_lines(file: str | os.PathLike[str]) -> list[bytes]:
    try:
        return Path(file).expanduser().read_bytes().splitlines()
    except OSError as error:
        raise RouterlabError(f"{file} cannot be read: {error.strerror}.") from None


def _parse_example(request: Json) -> Example:
    state, questions = parse_request(request)
    targets = [
        _parse_target(name, request["questions"][name], question)
        for name, question in questions.items()
    ]
    return Example(state, list(questions.values()), targets)


def _parse_target(name: str, fields: Json, question: Question) -> dict[str, float]:
    """Return the right probability of each option, from a question's `target` or its `label`."""

    def option_key(label: object) -> str:
        return str(label).lower() if question.type == "noul" else str(label)

    target = fields.get("target") or {option_key(fields.get("label")): 1.0}
    try:
        _TARGET.validate_python(target, strict=True)
    except pydantic.ValidationError:
        raise _no_target(name, question) from None
    weights = {option_key(label): weight for label, weight in target.items()}
    total = sum(weights.values())
    if not total or weights.keys() - question.options.keys():
        raise _no_target(name, question)
    return {option: weights.get(option, 0) / total for option in question.options}


def _no_target(name: str, question: Question) -> RouterlabError:
    return RouterlabError(
        f'The question {name!r} needs a "label" that is one of {", ".join(question.options)}, '
        'or a "target" from those to probabilities.'
    )
