"""Leaving a route alone for a while after it fails."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from cachetools import LRUCache

from routerlab.wire.failures import Failure, retry_after

BACKOFF_S = (2, 4, 8, 16, 30)
COOLDOWN_BY_FAILURE_S = {
    Failure.UNAUTHORIZED: 60,
    Failure.OUT_OF_CREDIT: 60,
    Failure.RATE_LIMITED: 15,
}
MAX_COOLDOWN_S = 3600


class Cooldown(NamedTuple):
    """One period in which a route is left alone."""

    since: float  # a call that started before this can neither end it nor shorten it
    until: float
    probes: int = 0

    @property
    def backoff(self) -> float:
        return BACKOFF_S[min(self.probes, len(BACKOFF_S) - 1)]


class Cooldowns:
    """The cooldowns that are running, each under a key for its route and account."""

    def __init__(self) -> None:
        self._by_key: LRUCache[Hashable, Cooldown] = LRUCache(10_000)

    def admit(self, key: Hashable, now: float) -> bool:
        """Tell whether a route may be tried. When a cooldown ends, only one request probes."""
        if not (cooldown := self._by_key.get(key)):
            return True
        if now >= cooldown.until:
            self._by_key[key] = Cooldown(now, now + cooldown.backoff, cooldown.probes + 1)
        return now >= cooldown.until

    def succeeded(self, key: Hashable, started: float) -> None:
        """End a cooldown, unless the call that succeeded had started before it."""
        if key in self._by_key and started >= self._by_key[key].since:
            del self._by_key[key]

    def failed(self, key: Hashable, started: float, now: float, wait: float | None) -> None:
        """Start a cooldown of `wait` seconds, or else one that doubles with each failed probe."""
        cooldown = self._by_key.get(key, Cooldown(started, now))
        until = now + (cooldown.backoff if wait is None else wait)
        if started < cooldown.since:
            until = max(until, cooldown.until)
        self._by_key[key] = Cooldown(now, until, cooldown.probes)


def waiting_time(failure: Failure, headers: Mapping[str, str]) -> float | None:
    """Return the seconds that a provider asks for, or that this kind of failure calls for."""
    asked = retry_after(headers)
    return COOLDOWN_BY_FAILURE_S.get(failure) if asked is None else min(asked, MAX_COOLDOWN_S)
