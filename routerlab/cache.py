"""A bounded disk cache for what a model computes from a text. The endpoint never uses it."""

import hashlib
import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

from routerlab.parallel import current_executor, map_jobs

SIZE_LIMIT = 2**30
MAX_JOBS, MIN_TEXTS_PER_JOB = 256, 16

Compute = Callable[[list[str]], Iterable[bytes]]


def cache_folder() -> Path:
    """Return routerlab's private cache folder, creating it if need be."""
    import platformdirs

    folder = Path(os.environ.get("ROUTERLAB_CACHE") or platformdirs.user_cache_dir("routerlab"))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def cached(model: str, texts: Sequence[str], compute: Compute) -> list[bytes]:
    """Return one result per text, computing only those not seen before.

    `model` must identify the weights and the precision. Results are stored as they arrive, so an
    interrupted run keeps its work.
    """
    import diskcache

    keys = {text: hashlib.sha256(f"{model}\0{text}".encode()).digest() for text in texts}
    with diskcache.Cache(cache_folder() / "results", size_limit=SIZE_LIMIT) as store:
        results = {text: store.get(key) for text, key in keys.items()}
        missing = [text for text, result in results.items() if result is None]
        for text, result in zip(missing, _computed(compute, missing), strict=True):
            results[text] = store[keys[text]] = result
    return [results[text] for text in texts]


def _computed(compute: Compute, texts: list[str]) -> Iterable[bytes]:
    """Return each text's result, computed here or in jobs on the current executor."""
    if not texts:
        return ()
    if current_executor.get() is None:
        return compute(texts)
    size = max(MIN_TEXTS_PER_JOB, len(texts) // MAX_JOBS)
    jobs = [texts[start : start + size] for start in range(0, len(texts), size)]
    return chain.from_iterable(map_jobs(partial(_listed, compute), jobs, "Reading the inputs"))


def _listed(compute: Compute, texts: list[str]) -> list[bytes]:
    return list(compute(texts))
