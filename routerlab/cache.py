"""A bounded disk cache for what a model computes from a text. The endpoint never uses it."""

import hashlib
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

SIZE_LIMIT = 2**30


def cache_folder() -> Path:
    import platformdirs

    folder = Path(os.environ.get("ROUTERLAB_CACHE") or platformdirs.user_cache_dir("routerlab"))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def cached(
    model: str, texts: Sequence[str], compute: Callable[[list[str]], Iterable[bytes]]
) -> list[bytes]:
    """One result per text, computing only those not seen before.

    `model` must identify the weights and the precision. Results are stored as they arrive, so an
    interrupted run keeps its work.
    """
    import diskcache

    keys = {text: hashlib.sha256(f"{model}\0{text}".encode()).digest() for text in texts}
    with diskcache.Cache(cache_folder() / "results", size_limit=SIZE_LIMIT) as store:
        results = {text: store.get(key) for text, key in keys.items()}
        missing = [text for text, result in results.items() if result is None]
        for text, result in zip(missing, compute(missing) if missing else (), strict=True):
            results[text] = store[keys[text]] = result
    return [results[text] for text in texts]
