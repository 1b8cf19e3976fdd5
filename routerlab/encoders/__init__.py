"""From texts to unit vectors."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from routerlab.cache import cached
from routerlab.progress import progress

DEFAULT_ENCODER = "minilm-int8"


class Encoder(Protocol):
    fingerprint: str  # identifies the weights and the precision

    def encode(self, texts: Sequence[str]) -> Iterable[NDArray[np.float32]]: ...

    def save(self, folder: Path) -> None: ...


@functools.cache
def load_encoder(name: str) -> Encoder:
    """The default encoder, or any sentence-transformers model by its Hub id or folder."""
    from routerlab.encoders.minilm import WEIGHTS, MiniLM

    if name == DEFAULT_ENCODER:
        return MiniLM()
    if Path(name, WEIGHTS).exists() and not Path(name, "config.json").exists():
        return MiniLM(Path(name))  # the default encoder again, as an export holds it
    from routerlab.encoders.sentence import SentenceEncoder

    return SentenceEncoder(name)


def embed(name: str, texts: Sequence[str], *, cache: bool) -> NDArray[np.float32]:
    """One row per text. With `cache`, vectors are kept on disk and long work shows progress."""
    encoder = load_encoder(name)
    if not cache:
        return np.stack(list(encoder.encode(texts)))
    rows = cached(encoder.fingerprint, texts, functools.partial(_encoded, name))
    return np.frombuffer(b"".join(rows), np.float32).reshape(len(texts), -1)


def _encoded(name: str, texts: list[str]) -> Iterable[bytes]:
    vectors = progress(load_encoder(name).encode(texts), "Embedding", len(texts))
    return (vector.tobytes() for vector in vectors)
