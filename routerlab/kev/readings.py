"""What kev makes of many texts, through the notebook's cache."""

import functools
import json
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from routerlab.cache import cached
from routerlab.kev.base import Kev
from routerlab.kev.request import Json
from routerlab.progress import progress


def readings(
    kev: Kev, texts: Sequence[str], questions: Json, *, cache: bool
) -> NDArray[np.float32]:
    """`kev.measure` of each text cut to the budget, as one row per text."""
    states = [kev.truncate(text) for text in texts]
    if not cache:
        return np.stack(list(kev.measure(states, questions)))
    model = f"{kev.fingerprint} {json.dumps(questions)}"
    rows = cached(model, states, functools.partial(_measured, kev, questions))
    return np.frombuffer(b"".join(rows), np.float32).reshape(len(texts), -1)


def _measured(kev: Kev, questions: Json, states: list[str]) -> Iterable[bytes]:
    rows = progress(kev.measure(states, questions), "Asking kev", len(states))
    return (row.tobytes() for row in rows)
