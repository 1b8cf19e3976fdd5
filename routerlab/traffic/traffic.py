"""What a log holds: exact totals, and a fair sample of its requests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from routerlab.traffic.call import LoggedCall


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Traffic:
    """The calls in a log. Make one with `load_traffic`.

    Attributes:
        model: The logged model whose requests `collect` replays.
        monthly_requests: How many it answers in 30 days, or None if the log cannot tell.
        notes: Sentences about what loading did that the user should know.
    """

    model: str
    monthly_requests: float | None
    notes: tuple[str, ...]
    # Answered calls to any model, in a random order. Each has a `request`, `model` and `kind`.
    sample: Sequence[LoggedCall]
    answered: Mapping[str, int]  # calls in the whole log, by model

    def __len__(self) -> int:
        return sum(self.answered.values())
