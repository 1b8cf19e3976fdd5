"""Taking in the bodies of requests, within limits of memory and time that they all share."""

import asyncio
import functools
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from starlette.requests import ClientDisconnect

from routerlab.serve.http.body import MAX_BYTES, Body, check_encoding, check_size, decompress, load
from routerlab.serve.http.budget import (
    LARGE_BYTES,
    MAX_WAIT_S,
    MIB,
    SMALL_BYTES,
    Claim,
    MemoryBudget,
    busy_refusal,
)
from routerlab.serve.http.incoming import Incoming
from routerlab.serve.http.refusal import Refusal
from routerlab.wire.values import Json, dump_json

T = TypeVar("T")

UPLOAD_SHARE = 1 / 4  # of the memory, for bodies that have not been parsed yet
MIN_GROWTH = 3  # a parsed body takes at least so many times its length
INLINE_BYTES = 6 * MIB  # work on a body that takes no more memory is done on the event loop
# The longest bodies that `Intake.run` parses at once, in turn, and in each of its two threads.
LENGTH_CLASSES = (
    *(size // MIN_GROWTH for size in (SMALL_BYTES, INLINE_BYTES, LARGE_BYTES)),
    MAX_BYTES,
)
PROGRESS_BYTES, PROGRESS_S = 2**15, 30  # an upload must send so much more in so long
MAX_UPLOAD_S = 600


class Intake:
    """Reads and parses bodies.

    Uploads and parsed bodies have a budget each. A request keeps its upload while it waits to be
    parsed, so with one budget they could all wait for each other.
    """

    def __init__(self, memory: int) -> None:
        self.uploads = MemoryBudget(int(memory * UPLOAD_SHARE))
        self.parsed = MemoryBudget(memory - self.uploads.capacity)
        self._max_bytes = min(MAX_BYTES, self.uploads.capacity // 2)
        self._inline_turn = asyncio.Lock()
        # The size of a body is known only once it is parsed, so few may be parsed at a time.
        self._medium_thread = ThreadPoolExecutor(1, "medium-bodies")
        self._large_thread = ThreadPoolExecutor(1, "large-bodies")

    def claim(self) -> Claim:
        """Return an empty claim, for `read` to fill and the caller to keep as long as the body."""
        return Claim(self.parsed)

    async def read(self, request: Incoming, claim: Claim, *, is_json: bool = True) -> Body:
        """Return a request's body, once there is room for it, or raise a `Refusal`."""
        encoding = check_encoding(request.headers.get("content-encoding", ""))
        with Claim(self.uploads) as upload:
            sent = await self._receive(request, upload)
            waited = await claim.resize(MIN_GROWTH * len(sent), max_wait=MAX_WAIT_S)
            body = await self._load(sent, encoding, is_json)
            if body.size <= claim.size or claim.try_resize(body.size):
                return body
            # It waits in the form in which it was sent, and is then parsed again.
            size = body.size
            del body
            claim.shrink(0)
            await claim.resize(size, max_wait=MAX_WAIT_S - waited)
            return await self._load(sent, encoding, is_json)

    async def replace(self, fields: Json, claim: Claim) -> Body:
        """Return a body of these fields in place of the one read, with its claim grown to fit."""
        raw = dump_json(fields)
        check_size(len(raw), self._max_bytes)
        size = max(claim.size, 2 * MIN_GROWTH * len(raw))
        await claim.resize(size, max_wait=MAX_WAIT_S)
        return Body(raw, fields, size)

    async def run(self, size: int, work: Callable[[], T]) -> T:
        """Do some work on a body of this size in memory, in a thread if it would hold others up."""
        if size <= SMALL_BYTES:
            return work()
        if size <= INLINE_BYTES:
            # One for each round of the event loop, so that a burst of them lets small ones through.
            async with self._inline_turn:
                await asyncio.sleep(0)
                return work()
        thread = self._large_thread if size > LARGE_BYTES else self._medium_thread
        return await asyncio.wrap_future(thread.submit(work))

    def health(self) -> dict[str, int]:
        """Return the `bodies` part of /router/health."""
        budgets = (self.uploads, self.parsed)
        return {
            "held_bytes": sum(budget.held for budget in budgets),
            "limit_bytes": sum(budget.capacity for budget in budgets),
            "waiting": sum(len(budget.waiting) for budget in budgets),
        }

    def close(self) -> None:
        """Drop the work that has not started, and wait for none."""
        for thread in (self._medium_thread, self._large_thread):
            thread.shutdown(wait=False, cancel_futures=True)

    async def _receive(self, request: Incoming, upload: Claim) -> bytes:
        """Return the bytes that the client sends. Only those that have come count as held."""
        length = int(request.headers.get("content-length", 0))
        check_size(length, self._max_bytes)
        clock = asyncio.get_running_loop().time
        received, more = bytearray(), True
        started = last_progress = clock()
        next_progress_size, max_wait = PROGRESS_BYTES, float(MAX_WAIT_S)
        while more:
            deadline = min(last_progress + PROGRESS_S, started + MAX_UPLOAD_S)
            chunk, more = await _next_chunk(request, deadline)
            check_size(size := len(received) + len(chunk), self._max_bytes)
            final_size = length or self._guess_length(size)
            try:
                waited = await upload.resize(size, final_size, max_wait=max_wait)
            except Refusal:
                received.clear()
                upload.shrink(0)
                await _discard_rest(request, more, clock() + PROGRESS_S)
                raise
            max_wait -= waited
            last_progress += waited  # that was not the client's slowness
            received += chunk
            if size >= next_progress_size:
                next_progress_size, last_progress = size + PROGRESS_BYTES, clock()
        return bytes(received)

    def _guess_length(self, size: int) -> int:
        """Return the length to allow for a body that has not said how long it is."""
        return size if size <= SMALL_BYTES else self._max_bytes

    async def _load(self, sent: bytes, encoding: str, is_json: bool) -> Body:
        """Unpack and parse a body, in the quickest of `run`'s ways that its length allows."""
        deadline = time.monotonic() + MAX_WAIT_S

        def load_if_within(limit: int) -> Body | None:
            # A packed body has claimed little so far, so only time limits the queue of them.
            if encoding != "identity" and time.monotonic() > deadline:
                raise busy_refusal()
            raw = decompress(sent, encoding, limit)
            check_size(len(raw), self._max_bytes)
            if len(raw) > limit:
                return None
            return load(raw) if is_json else Body(raw, {}, MIN_GROWTH * len(raw))

        # A packed body shows its length only when it is unpacked, so it may take several tries.
        for length in LENGTH_CLASSES:
            if len(sent) <= length:
                work = functools.partial(load_if_within, min(length, self._max_bytes))
                if body := await self.run(MIN_GROWTH * length, work):
                    return body
        raise AssertionError("check_size refuses a body that is longer than the last length")


async def _next_chunk(request: Incoming, deadline: float) -> tuple[bytes, bool]:
    """Return the next piece of a body, and whether more will follow."""
    try:
        async with asyncio.timeout_at(deadline):
            message = await request.receive()
    except TimeoutError:
        raise Refusal(
            408, "The body arrived too slowly, or stopped. Send it again.", {"connection": "close"}
        ) from None
    if message["type"] == "http.disconnect":
        raise ClientDisconnect
    return message.get("body", b""), message.get("more_body", False)


async def _discard_rest(request: Incoming, more: bool, deadline: float) -> None:
    """Let a client finish sending, as most read no answer before that."""
    while more:
        _, more = await _next_chunk(request, deadline)
