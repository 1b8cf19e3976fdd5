"""Asking a backend from the event loop. If it is loading, broken, slow or busy, it fails open."""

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
from routerlab.serve.deciders.backend import DEFAULT_TIMEOUT_S, DeciderBackend, unreported_cost
from routerlab.serve.deciders.kev import kev_backend
from routerlab.serve.routing.decision import Advice
from routerlab.serve.routing.request import RoutingRequest
from routerlab.serve.routing.state import Choice

log = logging.getLogger(__name__)

LONG_TEXT = "How fast is this decider on a text that is as long as it reads? " * 100
TIMEOUT_FACTOR = 3  # a slow local model gets this many times what it took on the long text
LATEST_WEIGHT = 1 / 4  # of the latest call, in the running mean of how long one takes


def load_backend(config: Config) -> DeciderBackend:
    """Load the exported router or the kev that a config names. This may take minutes."""
    if not config.router:
        return kev_backend(config)
    # Serving with kev alone needs none of the routers' code.
    from routerlab.export.router_files import read_router
    from routerlab.serve.deciders.trained_router import router_backend

    return router_backend(read_router(config.router), config)


class Decider:
    """Gives advice on routes, and never raises: after any failure it advises the default route.

    It starts loading at once, in a thread. `loaded` is set when that has ended, well or not.
    """

    def __init__(
        self, config: Config, load: Callable[[Config], DeciderBackend] = load_backend
    ) -> None:
        self.loaded = threading.Event()
        self._config = config
        self._timeout = config.kev_timeout_s or DEFAULT_TIMEOUT_S
        self._backend: DeciderBackend | None = None
        self._pending: set[Future[Advice]] = set()
        self._usual_seconds = 0.0
        self._status, self._problem = "none", ""
        if config.router or config.kev.checkpoint or config.kev_url:
            self._status, self._problem = "loading", "It is still loading."
            threading.Thread(target=self._load, args=[load], name="loading", daemon=True).start()
        else:
            self.loaded.set()

    @property
    def url(self) -> str | None:
        """Where texts are sent to be decided, if not to this process."""
        return self._backend.url if self._backend else None

    def health(self) -> dict[str, Any]:
        """Return the `decider` part of /router/health."""
        return {"state": self._status, "problem": self._problem or None}

    async def advise(
        self, words: str, history: RoutingRequest | None = None, rate: bool = False
    ) -> Advice:
        """Return advice on some words of the user's.

        Args:
            history: The request that ends in these words, if kev is to read its earlier turns.
            rate: Whether kev is to rate the last of those turns.
        """
        default_route = self._config.default_route
        if self._status == "none":
            return Advice(Choice(default_route, "default"))
        if backend := self._backend:
            try:
                advice = await self._call_in_thread(backend, words, history, rate)
            except Exception as error:
                self._note_failure("failing", error)
                # Its traceback holds the request in a cycle, which would wait for the collector.
                error.__traceback__ = error.__context__ = None
            else:
                self._status, self._problem = "ready", ""
                return advice
        return Advice(Choice(default_route, "fail-open"), cost=unreported_cost(self.url))

    def close(self) -> None:
        """Drop the calls that have not started, and wait for none."""
        if self._backend:
            self._threads.shutdown(wait=False, cancel_futures=True)

    async def _call_in_thread(
        self, backend: DeciderBackend, words: str, history: RoutingRequest | None, rate: bool
    ) -> Advice:
        rounds_ahead = len(self._pending) // backend.threads
        # One round may always wait, or a slow local model would fail every second request.
        if rounds_ahead > 1 and rounds_ahead * self._usual_seconds > self._timeout / 2:
            raise RouterlabError("Requests are arriving faster than it can decide.")
        future = self._threads.submit(self._call_and_time, backend, words, history, rate)
        self._pending.add(future)
        future.add_done_callback(self._pending.discard)
        try:
            async with asyncio.timeout(self._timeout):
                return await asyncio.wrap_future(future)
        except TimeoutError:
            self._usual_seconds = max(self._usual_seconds, self._timeout)
            raise RouterlabError(f"It gave no answer within {self._timeout:.3g} s.") from None

    def _call_and_time(
        self, backend: DeciderBackend, words: str, history: RoutingRequest | None, rate: bool
    ) -> Advice:
        started = time.perf_counter()
        try:
            return backend.advise(words, history, rate)
        finally:
            seconds = time.perf_counter() - started
            self._usual_seconds += LATEST_WEIGHT * (seconds - self._usual_seconds)

    def _load(self, load: Callable[[Config], DeciderBackend]) -> None:
        try:
            backend = load(self._config)
            if not backend.url:
                self._warm_up(backend)
            self._threads = ThreadPoolExecutor(backend.threads, "deciding")
            self._status, self._problem, self._backend = "ready", "", backend
        except Exception as error:
            self._note_failure("broken", error)
        finally:
            self.loaded.set()

    def _warm_up(self, backend: DeciderBackend) -> None:
        """Run a local model once, and fit the default time-out to its speed."""
        backend.advise("Warm up.", None, False)
        started = time.perf_counter()
        backend.advise(LONG_TEXT, None, False)
        self._usual_seconds = time.perf_counter() - started
        if not self._config.kev_timeout_s:
            self._timeout = max(self._timeout, TIMEOUT_FACTOR * self._usual_seconds)

    def _note_failure(self, status: str, error: Exception) -> None:
        # Another library's message might quote the prompt, and so might a remote kev's reason.
        problem = str(error) if isinstance(error, RouterlabError) else f"{type(error).__name__}."
        problem = re.sub(r"(answered \d+) \(.*\)", r"\1", problem, flags=re.DOTALL)
        if status != self._status:
            log.warning("The decider is %s, so the default route answers: %s", status, problem)
        self._status, self._problem = status, problem
