"""How much memory the bodies of requests may take at once, and waiting for a share of it."""

import asyncio
import contextlib
import time
from pathlib import Path
from typing import Self

import psutil

from routerlab.serve.http.refusal import Refusal

MIB = 2**20
DEFAULT_BYTES = 2048 * MIB
MIN_BYTES = 16 * MIB
SMALL_BYTES, LARGE_BYTES = MIB // 2, 32 * MIB  # a claim is small up to one, large beyond the other
SMALL_RESERVE, LARGE_SHARE = 1 / 8, 1 / 4  # of a budget
MAX_WAIT_S, RETRY_AFTER_S = 15, 2


class MemoryBudget:
    """A number of bytes that requests claim and give back.

    A part is reserved for small claims, and large ones get only a part, so that no size of request
    can shut out a smaller one. A lone large claim may exceed that part.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.largest_claim = int(capacity * (1 - SMALL_RESERVE))
        self.held = self.held_by_large = 0
        self.waiting: dict[Claim, asyncio.Future[None]] = {}  # in order of arrival

    def wake_waiting(self) -> None:
        """Give room to each waiting claim that now fits, in order of arrival."""
        for claim, turn in self.waiting.items():
            if not turn.done() and claim.try_resize(*claim.wanted):
                turn.set_result(None)
        self.end_deadlock()

    def end_deadlock(self) -> None:
        """If all that is held belongs to claims that wait, let the largest of them go on.

        This can happen when uploads of unknown length have begun as small ones.
        """
        stuck = [claim for claim, turn in self.waiting.items() if not turn.done()]
        if stuck and sum(claim.size for claim in stuck) == self.held:
            largest = max(stuck, key=lambda claim: claim.size)
            largest.hold(largest.wanted[0], is_large=max(largest.wanted) > LARGE_BYTES)
            self.waiting[largest].set_result(None)


class Claim:
    """One request's share of a budget, which is given back at the end of a `with` block."""

    def __init__(self, budget: MemoryBudget) -> None:
        self._budget = budget
        self.size = self._large_size = 0
        self.wanted = (0, 0)  # the arguments of `try_resize`, while it waits

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.shrink(0)

    def try_resize(self, size: int, final_size: int = 0) -> bool:
        """Hold `size` bytes if there is room now, and tell whether there was.

        A claim that will grow to `final_size` holds only what it uses, but grows only while all of
        that would fit. So such claims finish in turn, and do not all stop halfway.
        """
        budget, needed = self._budget, max(size, final_size)
        limit = budget.capacity if needed <= SMALL_BYTES else budget.largest_claim
        if budget.held - self.size + needed > limit:
            return False
        is_large = needed > LARGE_BYTES
        other_large = budget.held_by_large - self._large_size
        if is_large and other_large and other_large + needed > budget.capacity * LARGE_SHARE:
            return False
        self.hold(size, is_large=is_large)
        return True

    async def resize(self, size: int, final_size: int = 0, *, max_wait: float) -> float:
        """Wait for `try_resize` to succeed, and return the seconds waited.

        Raise a `Refusal` if it never can, or when `max_wait` seconds have passed.
        """
        if self.try_resize(size, final_size):
            return 0
        started = time.monotonic()
        budget, self.wanted = self._budget, (size, final_size)
        if max(self.wanted) > budget.largest_claim:
            raise Refusal(
                413,
                "The body needs more memory than the endpoint has for one request. Send less, or "
                "start the endpoint with a larger --body-memory.",
            )
        budget.waiting[self] = turn = asyncio.get_running_loop().create_future()
        budget.end_deadlock()
        try:
            async with asyncio.timeout(max_wait):
                await turn
        except TimeoutError:
            raise busy_refusal() from None
        finally:
            del budget.waiting[self]
        return time.monotonic() - started

    def shrink(self, size: int) -> None:
        """Give back what is held beyond `size` bytes."""
        if size < self.size:
            self.hold(size, is_large=size > LARGE_BYTES)
            self._budget.wake_waiting()

    def hold(self, size: int, *, is_large: bool) -> None:
        """Hold `size` bytes, whether there is room or not."""
        large_size = size if is_large else 0
        self._budget.held += size - self.size
        self._budget.held_by_large += large_size - self._large_size
        self.size, self._large_size = size, large_size


def busy_refusal() -> Refusal:
    """Return the answer for a request that has waited too long for room."""
    message = "The endpoint is busy with other requests' bodies. Try again in a moment."
    return Refusal(503, message, {"retry-after": str(RETRY_AFTER_S)})


def default_body_memory(workers: int = 1) -> int:
    """Return the bytes for one process's bodies: 2 GiB, or half of what it may still use."""
    process = psutil.Process()
    used = process.memory_info()
    total = min([psutil.virtual_memory().total, *cgroup_limits()])
    room = [total // workers - used.rss]
    if psutil.LINUX:
        for kind, size in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                room.append(limit - size)
    return max(MIN_BYTES, min(DEFAULT_BYTES, min(room) // 2))


def cgroup_limits(root: Path = Path("/")) -> list[int]:
    """Return the memory limits that a container or a systemd unit puts on this process."""
    limits, groups = [], root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controllers, name = line.split(":", 2)
        if controllers not in ("", "memory"):  # version 2, and version 1
            continue
        file = "memory.limit_in_bytes" if controllers else "memory.max"
        group = Path(name.lstrip("/"))
        for folder in (group, *group.parents):
            with contextlib.suppress(OSError, ValueError):  # no such file, or "max" in it
                limits.append(
                    int(Path(root, "sys/fs/cgroup", controllers, folder, file).read_text())
                )
    return limits
