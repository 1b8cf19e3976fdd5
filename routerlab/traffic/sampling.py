"""A fair sample of a stream of calls, within a limit on memory.

Each call draws a random priority, and those below a threshold are kept. The threshold only falls,
so a small call is no likelier to stay than a large one. Each model has its own, because it is known
only at the end which model's requests are wanted.
"""

import heapq
import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from routerlab.traffic.call import LoggedCall
from routerlab.traffic.packing import PackedCall, pack, unpack

MAX_SAMPLE_BYTES = 300 * 10**6  # once unpacked; packed, that is half or less
SEED = 0


class Drawn(NamedTuple):
    """A call in the sample."""

    negative_priority: float  # so that a heap has the first to go on top
    size: int
    packed: PackedCall
    group: list[int]  # holds the number of its group of requests, once that is known


@dataclass(slots=True)
class Pool:
    """The sample of one model's calls."""

    heap: list[Drawn] = field(default_factory=list)
    threshold: float = 1.0
    size: int = 0


class Sampler:
    """Keeps up to `count` calls to each model."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._draw = random.Random(SEED).random
        self._pools: defaultdict[str, Pool] = defaultdict(Pool)
        self._size = 0

    def draw(self, model: str) -> float | None:
        """Return a priority for the next call to a model, or None if the call is not wanted."""
        priority = self._draw()
        return priority if priority < self._pools[model].threshold else None

    def keep(self, call: LoggedCall, priority: float, group: list[int], leader: str) -> None:
        """Add a call. If memory is short, the `leader` among the models has half of it."""
        packed, pool = pack(call), self._pools[str(call.model)]
        size = packed.unpacked_size
        heapq.heappush(pool.heap, Drawn(-priority, size, packed, group))
        pool.size += size
        self._size += size
        if len(pool.heap) > self._count:
            self._drop_last(pool)
        while self._size > MAX_SAMPLE_BYTES:
            crowded = self._pools[leader]
            if crowded.size <= MAX_SAMPLE_BYTES / 2:
                others = (pool for pool in self._pools.values() if pool is not crowded)
                crowded = max(others, key=lambda pool: pool.size)
            self._drop_last(crowded)

    def take(self, model: str) -> Iterator[tuple[LoggedCall, int]]:
        """Empty the sampler, and yield each call with its group, in order of priority.

        One model's calls come in first. A fair sample of the others' takes any room that is left.
        """
        chosen = self._pools.pop(model, Pool()).heap
        threshold = min((pool.threshold for pool in self._pools.values()), default=1.0)
        others = (drawn for pool in self._pools.values() for drawn in pool.heap)
        eligible = (drawn for drawn in others if -drawn.negative_priority < threshold)
        chosen += heapq.nlargest(self._count - len(chosen), eligible)
        self._pools.clear()
        chosen.sort()
        while chosen:  # each call's bytes are freed as it is unpacked
            drawn = chosen.pop()
            yield unpack(drawn.packed), drawn.group[0]

    def _drop_last(self, pool: Pool) -> None:
        dropped = heapq.heappop(pool.heap)
        pool.threshold = -dropped.negative_priority
        pool.size -= dropped.size
        self._size -= dropped.size
