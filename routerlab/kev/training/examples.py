"""Labelled requests to train on: kev's JSONL, where each question has a `label` or a `target`."""

import json
import math
import os
import random
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, TypeAlias

from routerlab.errors import RouterlabError
from routerlab.kev.request import Json, Question, parse

Labelled: TypeAlias = Iterable[Json] | str | os.PathLike[str]

DEVELOPMENT_SHARE, MAX_DEVELOPMENT_STATES = 0.1, 500


@dataclass(frozen=True)
class Example:
    state: str
    questions: list[Question]
    targets: list[dict[str, float]]  # per question, each option's share of the right answer

    def shuffled(self, chance: random.Random) -> Self:
        """With the options of each choice in a new order, so that their order teaches nothing."""
        questions = [
            replace(q, options=dict(chance.sample(list(q.options.items()), len(q.options))))
            if q.type == "choice"
            else q
            for q in self.questions
        ]
        return replace(self, questions=questions)


def read_examples(source: Labelled) -> list[Example]:
    records: Iterable[Any]
    if isinstance(source, str | os.PathLike):
        try:
            records = Path(source).expanduser().read_bytes().splitlines()
        except OSError as error:
            raise RouterlabError(f"{source} cannot be read: {error.strerror}.") from None
    else:
        records = source
    examples = []
    for number, record in enumerate(records, 1):
        try:
            if isinstance(record, bytes) and not record.strip():
                continue
            examples.append(_example(json.loads(record) if isinstance(record, bytes) else record))
        except RouterlabError as error:
            raise RouterlabError(f"Example {number}: {error}") from None
        except ValueError as error:
            raise RouterlabError(
                f"Line {number} of {source} is not JSON in UTF-8 ({error}). "
                "Give one request a line."
            ) from None
    return examples


def set_aside(examples: list[Example]) -> tuple[list[Example], list[Example]]:
    """Examples to train on, and others, with different states, to fit the temperature on."""
    states = sorted({example.state for example in examples})
    count = min(int(len(states) * DEVELOPMENT_SHARE), MAX_DEVELOPMENT_STATES)
    aside = set(random.Random(0).sample(states, count))
    return [e for e in examples if e.state not in aside], [e for e in examples if e.state in aside]


def _example(record: Any) -> Example:
    state, questions = parse(record)
    targets = [_target(name, record["questions"][name], q) for name, q in questions.items()]
    return Example(state, list(questions.values()), targets)


def _target(name: str, given: Json, question: Question) -> dict[str, float]:
    def key(label: object) -> str:
        return str(label).lower() if question.type == "noul" else str(label)

    soft = given.get("target") or {key(given.get("label")): 1.0}
    shares = {key(label): p for label, p in soft.items()} if isinstance(soft, Mapping) else {}
    proper = all(isinstance(p, int | float) and 0 <= p < math.inf for p in shares.values())
    if not (proper and any(shares.values()) and shares.keys() <= question.options.keys()):
        raise RouterlabError(
            f'The question {name!r} needs a "label" that is one of {", ".join(question.options)}, '
            'or a "target" from those to probabilities.'
        )
    return {option: shares.get(option, 0) / sum(shares.values()) for option in question.options}
