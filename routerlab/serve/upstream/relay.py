"""Trying routes in order until one answers. It knows nothing of why they were chosen."""

import logging
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from routerlab.config.schema import Route
from routerlab.serve.http.refusal import Refusal
from routerlab.serve.upstream import attempt as upstream
from routerlab.serve.upstream.attempt import Attempt, Call
from routerlab.serve.upstream.cooldowns import Cooldowns, waiting_time

log = logging.getLogger(__name__)


class Relay:
    def __init__(self) -> None:
        self._session = upstream.open_session()
        self._cooldowns = Cooldowns()

    async def close(self) -> None:
        await self._session.close()

    @asynccontextmanager
    async def send(
        self, call: Call, routes: Mapping[str, Route], attempts: list[Attempt], *, cool: bool = True
    ) -> AsyncIterator[Attempt]:
        """The first attempt that does not fail, or else the last, open for its stream to be read.

        Each is added to `attempts` as it starts. Without `cool`, cooldowns are left out of it.
        """
        cooldowns = self._cooldowns if cool else Cooldowns()
        for name, route in (reachable := _reachable(routes)):
            attempt, last = upstream.prepare(name, route, call), name == reachable[-1][0]
            if not cooldowns.admit(attempt.line, attempt.started) and not last:
                continue
            attempts.append(attempt)
            try:
                await upstream.make(attempt, route, call, self._session, can_relay=not last)
                if last or not attempt.failure:
                    if attempt.status is None:
                        failures = "; ".join(f"{a.route!r}: {a.failure}" for a in attempts)
                        raise Refusal(502, f"No route answered. {failures}.")
                    if not attempt.failure:
                        cooldowns.succeeded(attempt.line, attempt.started)
                    yield attempt
                    return
            finally:
                attempt.close()
                _note_failure(attempt, cooldowns)


def _reachable(routes: Mapping[str, Route]) -> list[tuple[str, Route]]:
    if reachable := [(name, route) for name, route in routes.items() if route.url]:
        return reachable
    name, route = next(iter(routes.items()))
    setting = route.target.env or "its target"
    raise Refusal(503, f"The route {name!r} has no URL. Set {setting} to one, and start again.")


def _note_failure(attempt: Attempt, cooldowns: Cooldowns) -> None:
    if attempt.failure:
        log.warning("route=%r failed: %s", attempt.route, attempt.failure)
    # A failure that one request has caused must not turn the others away.
    if attempt.failure and not attempt.cause.is_about_one_request:
        wait = waiting_time(attempt.cause, attempt.response.headers if attempt.response else {})
        cooldowns.failed(attempt.line, attempt.started, time.monotonic(), wait)
