"""How long and how fast to train, and the checks of those options."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import pydantic

from routerlab.errors import RouterlabError
from routerlab.kev.training.examples import Example

_COUNT = pydantic.TypeAdapter(pydantic.PositiveInt)
_RATE: pydantic.TypeAdapter[float] = pydantic.TypeAdapter(
    Annotated[float, pydantic.Field(gt=0, lt=1)]
)


def check_counts(**counts: object) -> None:
    """Raise an error that names the first of these options that is not a positive integer."""
    for name, count in counts.items():
        _check(name, count, _COUNT, remedy="Give a whole number, 1 or more.")


def _check(name: str, value: object, kind: pydantic.TypeAdapter[Any], remedy: str) -> None:
    try:
        kind.validate_python(value, strict=True)
    except pydantic.ValidationError:
        raise RouterlabError(f"{name} is {value!r}. {remedy}") from None


@dataclass(frozen=True)
class Schedule:
    """The options that decide which examples each step sees, and how far it moves."""

    epochs: int
    batch_size: int
    learning_rate: float
    seed: int

    def __post_init__(self) -> None:
        check_counts(epochs=self.epochs, batch_size=self.batch_size)
        _check("learning_rate", self.learning_rate, _RATE, remedy="Try 2e-4.")

    def step_count(self, examples: Sequence[Example]) -> int:
        return self.epochs * math.ceil(len(examples) / self.batch_size)

    def batches(self, examples: Sequence[Example]) -> Iterator[list[Example]]:
        """Yield the examples of each step. The same seed gives the same batches."""
        rng = random.Random(self.seed)
        for _ in range(self.epochs):
            shuffled = rng.sample(examples, len(examples))
            epoch = [example.with_shuffled_options(rng) for example in shuffled]
            for start in range(0, len(epoch), self.batch_size):
                yield epoch[start : start + self.batch_size]
