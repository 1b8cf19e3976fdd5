"""Trying a call to a remote kev again, in a job that can wait for it."""

import threading
from collections.abc import Callable
from typing import TypeVar

from routerlab.errors import RouterlabError
from routerlab.providers.retries import wait_to_retry

RETRIES = 7  # they take about a minute, which is the span of most rate limits

Result = TypeVar("Result")


class TransientError(RouterlabError):
    """A failure that may pass. `retry_after` is the seconds that the server asked to wait."""

    def __init__(
        self, message: str, retry_after: float | None = None, is_rate_limit: bool = False
    ) -> None:
        super().__init__(message)
        self.retry_after, self.is_rate_limit = retry_after, is_rate_limit


class Retries:
    """Retries the calls of one job, which several threads may make."""

    def __init__(self) -> None:
        self._stopping = threading.Event()
        self._successes = 0

    def call(self, ask: Callable[[], Result]) -> Result:
        """Return what `ask` returns, calling it again after each `TransientError`."""
        retries_made, successes = 0, self._successes
        while True:
            try:
                result = ask()
            except TransientError as error:
                # While others get through a rate limit, this call is only waiting for its turn.
                if error.is_rate_limit and self._successes != successes:
                    retries_made, successes = 0, self._successes
                self._wait_or_give_up(error, retries_made)
                retries_made += 1
            else:
                self._successes += 1
                return result

    def stop(self) -> None:
        """End the waits that are under way, and retry no more."""
        self._stopping.set()

    def _wait_or_give_up(self, error: TransientError, retries_made: int) -> None:
        if retries_made == RETRIES:
            reason = f"It failed {RETRIES + 1} times in a row."
        elif wait_to_retry(retries_made, error.retry_after, self._stopping):
            return
        elif self._stopping.is_set():
            raise error
        else:
            reason = f"It asks for a wait of {error.retry_after:,.0f} s."
        advice = "The answers so far are kept, so run this again later to go on."
        raise RouterlabError(f"{error} {reason} {advice}") from None
