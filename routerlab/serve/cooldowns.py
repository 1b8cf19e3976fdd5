"""Leaving a route alone for a while after it fails."""

import contextlib
import time
from collections.abc import Callable, Hashable, Mapping
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from cachetools import LRUCache

BACKOFF_S = (2, 4, 8, 16, 30)
BY_STATUS_S = {401: 60, 403: 60, 429: 15}
LONGEST_S = 3600


class Cooling(NamedTuple):
    since: float  # a call that started before this can neither end it nor shorten it
    until: float
    probes: int = 0

    @property
    def backoff(self) -> float:
        return BACKOFF_S[min(self.probes, len(BACKOFF_S) - 1)]


class Cooldowns:
    def __init__(self) -> None:
        self._cooling: LRUCache[Hashable, Cooling] = LRUCache(10_000)

    def admit(self, key: Hashable, now: float) -> bool:
        """Whether to try. When a cooldown ends, one request probes while the others keep away."""
        if not (cooling := self._cooling.get(key)):
            return True
        if now >= cooling.until:
            self._cooling[key] = Cooling(now, now + cooling.backoff, cooling.probes + 1)
        return now >= cooling.until

    def succeeded(self, key: Hashable, started: float) -> None:
        if key in self._cooling and started >= self._cooling[key].since:
            del self._cooling[key]

    def failed(self, key: Hashable, started: float, now: float, wait: float | None) -> None:
        """Without a `wait`, it doubles with each probe that fails."""
        cooling = self._cooling.get(key, Cooling(started, now))
        until = now + (cooling.backoff if wait is None else wait)
        if started < cooling.since:
            until = max(until, cooling.until)
        self._cooling[key] = Cooling(now, until, cooling.probes)


def waiting_time(status: int | None, headers: Mapping[str, str]) -> float | None:
    """The seconds that a provider asks for, or that its status calls for."""
    readings: tuple[Callable[[], float], ...] = (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    )
    for seconds in readings:
        with contextlib.suppress(KeyError, ValueError, OverflowError):
            return min(LONGEST_S, max(0.0, seconds()))
    return BY_STATUS_S.get(status or 0)
