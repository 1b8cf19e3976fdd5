"""Where conversations are remembered: in this process, and for others in Valkey or Redis."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

import pydantic
from cachetools import LRUCache

from routerlab.serve.conversations.positions import Position
from routerlab.serve.routing.state import ConversationState

log = logging.getLogger(__name__)
T = TypeVar("T")

MAX_KEYS = 50_000
MAX_POSITIONS = 1000  # under one key: conversations in which the users have said the same
PREFIX = "routerlab:1:"
EXPIRY_S = 86_400
TIMEOUT_S, RETRY_S = 1, 2
MAX_CALLS = 50  # at once; a cluster's client fails when its connections run out, and does not wait


class StateStore:
    """Holds the states and positions under the most recently used keys, in memory.

    A state outlives its expiry here, because a tool loop keeps its model however long it runs.
    """

    def __init__(self) -> None:
        self._states: LRUCache[str, ConversationState] = LRUCache(MAX_KEYS)
        self._positions: LRUCache[str, dict[str, Position]] = LRUCache(MAX_KEYS, len)

    async def first(self, keys: Sequence[str]) -> ConversationState | None:
        """Return the state under the first of these keys that has one."""
        return next(filter(None, map(self._states.get, keys)), None)

    async def put(self, keys: Sequence[str], state: ConversationState) -> None:
        """Store a state under each of these keys."""
        for key in keys:
            self._states[key] = state

    async def positions(self, keys: Sequence[str]) -> list[list[Position]]:
        """Return the positions under each key."""
        return [list(self._positions.get(key, {}).values()) for key in keys]

    async def put_position(self, key: str, position: Position) -> None:
        """Add a position, in place of any earlier version of it."""
        self._keep_position(key, position)

    def health(self) -> dict[str, Any]:
        """Return the `conversations` part of /router/health."""
        return {"state": "local", "problem": None}

    async def close(self) -> None:
        """Close any connections."""

    def _keep_position(self, key: str, position: Position) -> bool:
        """Return whether the position was kept, which it is not if a later version is known."""
        kept = self._positions.get(key, {})
        if position.id in kept and kept[position.id].version > position.version:
            return False
        kept.pop(position.id, None)  # so that the first is the one longest unchanged
        kept[position.id] = position
        if len(kept) > min(MAX_POSITIONS, MAX_KEYS):
            del kept[next(iter(kept))]
        self._positions[key] = kept  # the cache measures it anew
        return True


class SharedStateStore(StateStore):
    """Also holds them in a server. While that is away, it goes on with what it has in memory."""

    def __init__(self, url: str) -> None:
        from redis.asyncio import Redis, RedisCluster

        super().__init__()
        self._url, self._server = url, Redis.from_url(url)
        self._cluster: RedisCluster | None = None  # once the server has said that it is part of one
        self._calls = asyncio.Semaphore(MAX_CALLS)
        self._state_json = pydantic.TypeAdapter(ConversationState)
        self._position_json = pydantic.TypeAdapter(Position)
        self._problem: str | None = None
        self._retry_at = 0.0

    async def first(self, keys: Sequence[str]) -> ConversationState | None:
        names = [PREFIX + key for key in keys]
        shared = await self._call_server(lambda: self._read_states(names)) if names else None
        for key, state in zip(keys, shared or [None] * len(keys), strict=True):
            if state:
                self._states[key] = state
        return await super().first(keys)

    async def put(self, keys: Sequence[str], state: ConversationState) -> None:
        await super().put(keys, state)
        value = self._state_json.dump_json(state)
        writes = [("SET", PREFIX + key, value, "EX", EXPIRY_S) for key in keys]
        await self._call_server(lambda: self._execute(writes))

    async def positions(self, keys: Sequence[str]) -> list[list[Position]]:
        shared = await self._call_server(lambda: self._read_positions(keys)) if keys else None
        # What this process has just changed may not have reached the server yet.
        for key, positions in zip(keys, shared or (), strict=False):
            for position in positions:
                self._keep_position(key, position)
        return await super().positions(keys)

    async def put_position(self, key: str, position: Position) -> None:
        if self._keep_position(key, position):
            await self._call_server(lambda: self._write_position(key, position))

    def health(self) -> dict[str, Any]:
        return {"state": "failing" if self._problem else "shared", "problem": self._problem}

    async def close(self) -> None:
        await self._server.aclose()
        if self._cluster is not None:
            await self._cluster.aclose()

    async def _read_states(self, names: list[str]) -> list[ConversationState | None]:
        values = await self._execute([("GET", name) for name in names])
        return [self._state_json.validate_json(value) if value else None for value in values]

    async def _read_positions(self, keys: Sequence[str]) -> list[list[Position]]:
        """Return the positions under each key, oldest first."""
        groups = await self._execute([("HVALS", PREFIX + key) for key in keys])
        parse = self._position_json.validate_json
        return [sorted(map(parse, values), key=lambda each: each.time) for values in groups]

    async def _write_position(self, key: str, position: Position) -> None:
        name, value = PREFIX + key, self._position_json.dump_json(position)
        writes = [("HSET", name, position.id, value), ("EXPIRE", name, EXPIRY_S), ("HLEN", name)]
        *_, count = await self._execute(writes)
        if count > 1.1 * MAX_POSITIONS:  # the margin makes this rare
            (positions,) = await self._read_positions([key])
            if oldest := [position.id for position in positions[:-MAX_POSITIONS]]:
                await self._execute([("HDEL", name, *oldest)])

    async def _execute(self, commands: Sequence[tuple[Any, ...]]) -> list[Any]:
        """Send commands together. Each names one key, as a cluster keeps keys on many nodes."""
        from redis.asyncio import RedisCluster
        from redis.exceptions import AskError, MovedError

        client = self._server if self._cluster is None else self._cluster
        pipeline = client.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        try:
            return await pipeline.execute()
        except (MovedError, AskError):  # another node has the key
            if client is not self._server:
                raise
        if self._cluster is None:
            self._cluster = RedisCluster.from_url(self._url, require_full_coverage=False)
        return await self._execute(commands)

    async def _call_server(self, call: Callable[[], Awaitable[T]]) -> T | None:
        """Return the result of a call to the server, or None if the server is failing."""
        if self._problem:
            if time.monotonic() < self._retry_at:
                return None
            self._retry_at = time.monotonic() + TIMEOUT_S + RETRY_S  # one request probes
        try:
            async with asyncio.timeout(TIMEOUT_S), self._calls:
                result = await call()
        except Exception as error:
            # Its message could hold the URL, and that a password.
            problem = f"The server at state_url is of no use ({type(error).__name__})."
            if not self._problem:
                log.warning("%s Conversations are remembered in this process alone.", problem)
            self._problem, self._retry_at = problem, time.monotonic() + RETRY_S
            return None
        self._problem = None
        return result
