"""The exact sums of a set of calls."""

from dataclasses import astuple, dataclass
from operator import add

from routerlab.wire.usage import Usage


@dataclass(slots=True)
class CallTotals:
    """What some calls used and cost. Tokens are those that the log counted."""

    answered: int = 0
    failed: int = 0
    cost: float = 0.0  # USD, of the calls whose cost is known
    unknown_costs: int = 0  # answered calls
    input_tokens: float = 0
    output_tokens: float = 0
    cache_read_tokens: float = 0

    def count(self, usage: Usage, cost: float | None, *, has_failed: bool) -> None:
        """Add one call."""
        self.answered += not has_failed
        self.failed += has_failed
        self.cost += cost or 0
        self.unknown_costs += cost is None and not has_failed
        self.input_tokens += usage.input_tokens or 0
        self.output_tokens += usage.output_tokens or 0
        self.cache_read_tokens += usage.cache_read_tokens or 0

    def __add__(self, other: "CallTotals") -> "CallTotals":
        return CallTotals(*map(add, astuple(self), astuple(other)))

    @property
    def rank(self) -> tuple[float, int]:
        """A sort key that is greater for more spend, and then for more calls."""
        return self.cost, self.answered

    @property
    def known_cost(self) -> float | None:
        """The cost, or None if that of no call is known."""
        return None if self.unknown_costs == self.answered > 0 and not self.cost else self.cost
