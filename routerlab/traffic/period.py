"""The time that a log covers, from which a month's figures are worked out."""

from typing import NamedTuple

DAY = 86_400
MONTH = 30 * DAY
MIN_SPAN = 600  # seconds; a shorter log says nothing of a month
MIN_BATCH_SPAN = 2 * DAY  # a batch's calls come in one burst
# Calls lie outside the log's period if they are few, and far from the rest.
MAX_STRAY_SHARE = 0.2
MIN_STRAY_GAP = 4 * DAY
STRAY_GAP_IN_SPANS = 3


class Period(NamedTuple):
    """A stretch of time with calls at both ends, in Unix seconds."""

    start: float
    end: float
    calls: int

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def times_a_month(self) -> float:
        """How many such logs make 30 days. Between n calls there are only n - 1 gaps."""
        return MONTH / self.seconds * (self.calls - 1) / self.calls

    def joined(self, other: "Period") -> "Period":
        """Return the period that covers both."""
        start, end = min(self.start, other.start), max(self.end, other.end)
        return Period(start, end, self.calls + other.calls)

    def is_near(self, other: "Period") -> bool:
        """Tell whether another period is close enough to belong to the same log as this one."""
        gap = max(other.start - self.end, self.start - other.end)
        return gap <= max(MIN_STRAY_GAP, STRAY_GAP_IN_SPANS * self.seconds)


class Calendar:
    """Counts calls by day, so that a few wild timestamps can be told from the rest.

    Attributes:
        calls: How many calls had a timestamp.
    """

    def __init__(self) -> None:
        self.calls = 0
        self._days: dict[float, Period] = {}

    def add(self, timestamp: float) -> None:
        """Count a call."""
        self.calls += 1
        day, moment = timestamp // DAY, Period(timestamp, timestamp, 1)
        self._days[day] = self._days[day].joined(moment) if day in self._days else moment

    def period(self) -> Period | None:
        """Return the period of the calls, without strays, or None if there are no calls."""
        days = sorted(self._days.values())
        if not days:
            return None
        earlier = self._take_outer(days)
        days.reverse()
        later = self._take_outer(days)
        period = Period(days[-1].start, days[0].end, sum(day.calls for day in days))
        for outer in (earlier, later, earlier):  # the later days may bring earlier ones in reach
            while outer and period.is_near(outer[-1]):
                period = period.joined(outer.pop())
        return period

    def _take_outer(self, days: list[Period]) -> list[Period]:
        """Remove and return as many of the first days as could be strays."""
        taken, calls = 0, days[0].calls
        while calls <= MAX_STRAY_SHARE * self.calls:
            taken += 1
            calls += days[taken].calls
        outer, days[:taken] = days[:taken], []
        return outer
