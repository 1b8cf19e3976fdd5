"""Leaving a route alone for a while after it fails."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from cachetools import LRUCache

from routerlab.wire.failures import Failure, retry_after

BACKOFF_S = (2, 4, 8, 16, 30)
BY_FAILURE_S = {Failure.UNAUTHORIZED: 60, Failure.OUT_OF_CREDIT: 60, Failure.RATE_LIMITED: 15}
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


def waiting_time(failure: Failure, headers: Mapping[str, str]) -> float | None:
    """Return the seconds that a provider asks for, or that this kind of failure calls for."""
    asked = retry_after(headers)
    return BY_FAILURE_S.get(failure) if asked is None else min(asked, LONGEST_S)
