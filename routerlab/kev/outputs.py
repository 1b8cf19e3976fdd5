"""Asking kev the same questions about many texts, through the disk cache."""

import functools
import json
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from routerlab.cache import cached
from routerlab.kev.api import Kev, backend_of
from routerlab.kev.backend import KevBackend
from routerlab.kev.request import Json
from routerlab.kev.retries import Retries
from routerlab.progress import progress

CALLS_AT_ONCE = 4


def compute_outputs(
    kev: Kev, texts: Sequence[str], questions: Json, *, cache: bool
) -> NDArray[np.float32]:
    """Return one row of `KevBackend.outputs` for each text, which is first truncated.

    With `cache` this is a job that can wait, so a remote kev's transient failures are retried.
    Without it a request is waiting for the decision, and a failure is raised at once.
    """
    backend = backend_of(kev)
    states = [backend.truncate(text) for text in texts]
    if not cache:
        return np.stack(list(backend.outputs(states, questions)))
    fingerprint = Retries().call(lambda: backend.fingerprint)  # a remote kev is asked for it
    cache_key = f"{fingerprint} {json.dumps(questions)}"
    compute = functools.partial(_rows_with_progress, backend, questions, cache_key)
    rows = cached(cache_key, states, compute)
    return np.frombuffer(b"".join(rows), np.float32).reshape(len(texts), -1)


def _rows_with_progress(
    backend: KevBackend, questions: Json, cache_key: str, states: list[str]
) -> Iterable[bytes]:
    if backend.url:
        rows = _remote_rows(backend, questions, cache_key, states)
    else:
        rows = _rows(backend, questions, states)
    return progress(rows, "Asking kev", len(states))


def _rows(backend: KevBackend, questions: Json, states: list[str]) -> Iterator[bytes]:
    return (row.tobytes() for row in backend.outputs(states, questions))


def _remote_rows(
    backend: KevBackend, questions: Json, cache_key: str, states: list[str]
) -> Iterator[bytes]:
    """Yield the same rows as `_rows`, from several calls at once, each retried if it fails."""
    retries = Retries()

    def ask(missing: list[str]) -> list[bytes]:
        return retries.call(lambda: list(_rows(backend, questions, missing)))

    def ask_and_store(state: str) -> bytes:
        # An answer is paid for, so it is stored at once: a call before it may yet fail.
        return cached(cache_key, [state], ask)[0]

    with ThreadPoolExecutor(CALLS_AT_ONCE) as threads:
        try:
            yield from threads.map(ask_and_store, states)
        finally:
            retries.stop()
