"""What kev makes of many texts, through the notebook's cache."""

import functools
import json
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from routerlab.cache import cached
from routerlab.kev.base import Kev
from routerlab.kev.request import Json
from routerlab.kev.retries import Retries
from routerlab.progress import progress

CALLS_AT_ONCE = 4


def readings(
    kev: Kev, texts: Sequence[str], questions: Json, *, cache: bool
) -> NDArray[np.float32]:
    """Return `kev.measure` of each text cut to the budget, as one row per text.

    With `cache` this is a job that can wait, so a remote kev's transient failures are retried.
    Without it a request is waiting for the decision, and a failure is raised at once.
    """
    states = [kev.truncate(text) for text in texts]
    if not cache:
        return np.stack(list(kev.measure(states, questions)))
    fingerprint = Retries().call(lambda: kev.fingerprint)  # a remote kev is asked for it
    model = f"{fingerprint} {json.dumps(questions)}"
    rows = cached(model, states, functools.partial(_measured, kev, questions, model))
    return np.frombuffer(b"".join(rows), np.float32).reshape(len(texts), -1)


def _measured(kev: Kev, questions: Json, model: str, states: list[str]) -> Iterable[bytes]:
    rows = _remote_rows(kev, questions, model, states) if kev.url else _rows(kev, questions, states)
    return progress(rows, "Asking kev", len(states))


def _rows(kev: Kev, questions: Json, states: list[str]) -> Iterator[bytes]:
    return (row.tobytes() for row in kev.measure(states, questions))


def _remote_rows(kev: Kev, questions: Json, model: str, states: list[str]) -> Iterator[bytes]:
    retries = Retries()

    def ask(some: list[str]) -> list[bytes]:
        return retries.call(lambda: list(_rows(kev, questions, some)))

    def ask_and_keep(state: str) -> bytes:
        # An answer is paid for, so it is stored at once: a call before it may yet fail.
        return cached(model, [state], ask)[0]

    with ThreadPoolExecutor(CALLS_AT_ONCE) as threads:
        try:
            yield from threads.map(ask_and_keep, states)
        finally:
            retries.stop()
