"""Leaving a route alone for a while after it fails."""

import contextlib
import time
from collections.abc import Callable, Hashable, Mapping
from email.utils import parsedate_to_datetime

from cachetools import LRUCache

BACKOFF_S = (2, 4, 8, 16, 30)
BY_STATUS_S = {401: 60, 403: 60, 429: 15}
LONGEST_S = 3600


class Cooldowns:
    def __init__(self) -> None:
        # When each may be tried again, and how many probes it has failed.
        self._cooling: LRUCache[Hashable, tuple[float, int]] = LRUCache(10_000)

    def admit(self, key: Hashable, now: float) -> bool:
        """Whether to try. When a cooldown ends, one request probes while the others keep away."""
        if key not in self._cooling:
            return True
        until, probes = self._cooling[key]
        if now >= until:
            self._cooling[key] = (now + _backoff(probes), probes + 1)
        return now >= until

    def succeeded(self, key: Hashable) -> None:
        self._cooling.pop(key, None)

    def failed(
        self, key: Hashable, now: float, status: int | None, headers: Mapping[str, str]
    ) -> None:
        _, probes = self._cooling.get(key, (now, 0))
        wait = retry_after(headers)
        if wait is None:
            wait = BY_STATUS_S.get(status or 0) or _backoff(probes)
        self._cooling[key] = (now + wait, probes)


def retry_after(headers: Mapping[str, str]) -> float | None:
    readings: tuple[Callable[[], float], ...] = (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    )
    for seconds in readings:
        with contextlib.suppress(KeyError, ValueError, OverflowError):
            return min(LONGEST_S, max(0.0, seconds()))
    return None


def _backoff(probes: int) -> float:
    return BACKOFF_S[min(probes, len(BACKOFF_S) - 1)]
