"""Where conversations are remembered. Keys are digests and pins are plain data, so that a store
shared among processes can offer the same two calls."""

from collections.abc import Iterable

from cachetools import LRUCache

from routerlab.serve.decide import Pin

MAX_KEYS = 50_000


class Pins:
    """The most recently used keys, in memory.

    A pin outlives its expiry here, because a tool loop keeps its model however long it runs.
    """

    def __init__(self) -> None:
        self._pins: LRUCache[str, Pin] = LRUCache(MAX_KEYS)

    async def first(self, keys: Iterable[str]) -> Pin | None:
        return next(filter(None, map(self._pins.get, keys)), None)

    async def put(self, keys: Iterable[str], pin: Pin) -> None:
        for key in keys:
            self._pins[key] = pin
