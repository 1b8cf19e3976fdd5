"""Trying routes in order until one answers. It knows nothing of why they were chosen."""

import logging
import time
from collections.abc import Mapping

from routerlab.config.schema import Route
from routerlab.serve import upstream
from routerlab.serve.ask import digest
from routerlab.serve.cooldowns import Cooldowns
from routerlab.serve.refusal import Refusal
from routerlab.serve.upstream import Attempt, Call

log = logging.getLogger(__name__)


class Relay:
    def __init__(self) -> None:
        self._session = upstream.open_session()
        self._cooldowns = Cooldowns()

    async def close(self) -> None:
        await self._session.close()

    async def send(
        self, call: Call, routes: Mapping[str, Route], attempts: list[Attempt], *, cool: bool = True
    ) -> Attempt:
        """The first attempt that does not fail, or else the last.

        Each is added to `attempts` as it starts, for the caller to close whatever happens.
        Without `cool`, cooldowns are neither heeded nor changed.
        """
        reachable = [(name, route) for name, route in routes.items() if route.url]
        if not reachable:
            name, route = next(iter(routes.items()))
            remedy = f"Set {route.target.env}" if route.target.env else "Give it a target"
            raise Refusal(503, f"The route {name!r} has no URL. {remedy}, and start again.")
        for name, route in reachable:
            key = digest(route.url, route.model, call.path, upstream.credentials(route, call), name)
            last = name == reachable[-1][0]
            if cool and not self._cooldowns.admit(key, time.monotonic()) and not last:
                continue
            if attempts:
                attempts[-1].close()
            attempts.append(attempt := upstream.prepare(name, route, call))
            await upstream.make(attempt, route, call, self._session)
            if cool:
                self._judge(key, attempt)
            if not attempt.failure:
                break
            log.warning("route=%r failed: %s", name, attempt.failure)
        return attempts[-1]

    def _judge(self, key: str, attempt: Attempt) -> None:
        # These two can be the fault of one request, which must not turn the others away.
        if attempt.failure in (None, "overflow", "status 404"):
            self._cooldowns.succeeded(key)
        else:
            headers = attempt.response.headers if attempt.response else {}
            self._cooldowns.failed(key, time.monotonic(), attempt.status, headers)
