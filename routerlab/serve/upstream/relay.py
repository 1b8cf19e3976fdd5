"""Trying routes in order until one answers. It knows nothing of why they were chosen."""

import logging
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from routerlab.config.schema import Route
from routerlab.serve.http.refusal import Refusal, untranslatable
from routerlab.serve.upstream.attempt import Attempt, prepare_attempt
from routerlab.serve.upstream.call import ForwardedCall
from routerlab.serve.upstream.cooldowns import Cooldowns, waiting_time
from routerlab.serve.upstream.sending import open_session, run_attempt

log = logging.getLogger(__name__)


class Relay:
    """The connections to providers, and the cooldowns of those that have failed."""

    def __init__(self) -> None:
        self._session = open_session()
        self._cooldowns = Cooldowns()

    async def close(self) -> None:
        await self._session.close()

    @asynccontextmanager
    async def call(
        self, call: ForwardedCall, routes: Mapping[str, Route], attempts: list[Attempt]
    ) -> AsyncIterator[Attempt]:
        """Yield the first attempt that does not fail, or else the last, with its stream open.

        Each attempt is appended to `attempts` as it starts. Raise a `Refusal` if no reply comes.
        """
        candidates, cooldowns = list(routes.items()), self._cooldowns
        if not call.asks_a_model or candidates[0][1].is_for_any_model:
            # Another model's count would be the wrong answer. And a provider that cannot count,
            # or that fails for another model, may still answer: so no cooldown starts or ends.
            candidates, cooldowns = candidates[:1], Cooldowns()
        candidates = _with_urls(candidates)
        last_name, _ = candidates[-1]
        for name, route in candidates:
            attempt, is_last = prepare_attempt(name, route, call), name == last_name
            if not cooldowns.admit(attempt.cooldown_key, attempt.started) and not is_last:
                continue
            attempts.append(attempt)
            try:
                await run_attempt(attempt, route, call, self._session, can_relay=not is_last)
                if attempt.failure and not is_last:
                    continue
                if all(each.untranslatable for each in attempts):
                    raise untranslatable(attempt.untranslatable or "", call.protocol)
                if attempt.status is None:
                    failures = "; ".join(f"{each.route!r}: {each.failure}" for each in attempts)
                    raise Refusal(502, f"No route answered. {failures}.")
                if not attempt.failure:
                    cooldowns.succeeded(attempt.cooldown_key, attempt.started)
                yield attempt
                return
            finally:
                attempt.close()
                _note_failure(attempt, cooldowns)


def _with_urls(routes: list[tuple[str, Route]]) -> list[tuple[str, Route]]:
    """Return the routes that have a URL, or raise a `Refusal` if none has."""
    if reachable := [(name, route) for name, route in routes if route.url]:
        return reachable
    name, route = routes[0]
    setting = route.target.env or "its target"
    raise Refusal(503, f"The route {name!r} has no URL. Set {setting} to one, and start again.")


def _note_failure(attempt: Attempt, cooldowns: Cooldowns) -> None:
    if not attempt.failure:
        return
    log.warning("route=%r failed: %s", attempt.route, attempt.failure)
    # A failure that one request has caused must not turn the others away.
    if not attempt.cause.is_about_one_request:
        wait = waiting_time(attempt.cause, attempt.response.headers if attempt.response else {})
        cooldowns.failed(attempt.cooldown_key, attempt.started, time.monotonic(), wait)
