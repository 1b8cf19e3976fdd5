"""Asking an adviser from the event loop. Loading, broken, slow or swamped, it fails open."""

import asyncio
import logging
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from routerlab.config.schema import Config
from routerlab.errors import RouterlabError
from routerlab.serve.routing.advisers import USUAL_TIMEOUT_S, Adviser, load_adviser, unreported_cost
from routerlab.serve.routing.choices import Advice, Choice
from routerlab.serve.routing.decide import Question

log = logging.getLogger(__name__)

LONG_TEXT = "How fast is this decider on a text that is as long as it reads? " * 100


class Decider:
    """Starts loading at once, in a thread. `loaded` is set when that has ended, well or not."""

    def __init__(self, config: Config, load: Callable[[Config], Adviser] = load_adviser) -> None:
        self.loaded = threading.Event()
        self._config = config
        self._timeout = config.kev_timeout_s or USUAL_TIMEOUT_S
        self._adviser: Adviser | None = None
        self._pending: set[Future[Advice]] = set()
        self._seconds = 0.0  # what a decision takes, lately
        self._state, self._problem = "none", ""
        if config.router or config.kev.checkpoint or config.kev_url:
            self._state, self._problem = "loading", "It is still loading."
            threading.Thread(target=self._load, args=[load], name="loading", daemon=True).start()
        else:
            self.loaded.set()

    @property
    def url(self) -> str | None:
        """Where texts are sent to be decided, if not to this process."""
        return self._adviser.url if self._adviser else None

    def health(self) -> dict[str, Any]:
        return {"state": self._state, "problem": self._problem or None}

    async def advise(self, question: Question) -> Advice:
        if self._state == "none":
            return Advice(Choice(self._config.default_route, "default"))
        if self._adviser:
            try:
                advice = await self._ask(self._adviser, question)
            except Exception as error:
                self._fail("failing", error)
                # Its traceback holds the request in a cycle, which would wait for the collector.
                error.__traceback__ = error.__context__ = None
            else:
                self._state, self._problem = "ready", ""
                return advice
        return Advice(
            Choice(self._config.default_route, "fail-open"), cost=unreported_cost(self.url)
        )

    def close(self) -> None:
        if self._adviser:
            self._threads.shutdown(wait=False, cancel_futures=True)

    async def _ask(self, adviser: Adviser, question: Question) -> Advice:
        rounds = len(self._pending) // adviser.threads
        # One round may always wait, or a slow local model would fail every second request.
        if rounds > 1 and rounds * self._seconds > self._timeout / 2:
            raise RouterlabError("Requests are arriving faster than it can decide.")
        self._pending.add(future := self._threads.submit(self._timed, adviser, question))
        future.add_done_callback(self._pending.discard)
        try:
            async with asyncio.timeout(self._timeout):
                return await asyncio.wrap_future(future)
        except TimeoutError:
            self._seconds = max(self._seconds, self._timeout)
            raise RouterlabError(f"It gave no answer within {self._timeout:.3g} s.") from None

    def _timed(self, adviser: Adviser, question: Question) -> Advice:
        started = time.perf_counter()
        try:
            return adviser.advise(question)
        finally:
            self._seconds += (time.perf_counter() - started - self._seconds) / 4

    def _load(self, load: Callable[[Config], Adviser]) -> None:
        try:
            adviser = load(self._config)
            if not adviser.url:
                adviser.advise(Question("Warm up."))
                started = time.perf_counter()
                adviser.advise(Question(LONG_TEXT))
                self._seconds = time.perf_counter() - started
                if not self._config.kev_timeout_s:
                    self._timeout = max(self._timeout, 3 * self._seconds)
            self._threads = ThreadPoolExecutor(adviser.threads, "deciding")
            self._state, self._problem, self._adviser = "ready", "", adviser
        except Exception as error:
            self._fail("broken", error)
        finally:
            self.loaded.set()

    def _fail(self, state: str, error: Exception) -> None:
        # Another library's message might quote the prompt, and so might a remote kev's reason.
        problem = str(error) if isinstance(error, RouterlabError) else f"{type(error).__name__}."
        problem = re.sub(r"(answered \d+) \(.*\)", r"\1", problem, flags=re.DOTALL)
        if state != self._state:
            log.warning("The decider is %s, so the default route answers: %s", state, problem)
        self._state, self._problem = state, problem
