"""Encoders, which turn texts into unit vectors so that routers can compare them."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from routerlab.cache import cached
from routerlab.encoders.full_install import needs_full_install
from routerlab.progress import progress

DEFAULT_ENCODER = "minilm-int8"


class Encoder(Protocol):
    """What an encoder must do."""

    fingerprint: str  # changes whenever the vectors would; cache keys are made from it

    def encode(self, texts: Sequence[str]) -> Iterable[NDArray[np.float32]]:
        """Yield one vector of length 1 for each text, in order."""

    def save(self, folder: Path) -> str:
        """Write the files from which `load_encoder(folder)` loads this encoder with no network.

        Return the fingerprint of that copy, which is another if the encoder was converted.
        """


@functools.cache
def load_encoder(name: str) -> Encoder:
    """Return the default encoder, or any sentence-transformers model by its Hub id or folder."""
    from routerlab.encoders.converted import SETTINGS, ConvertedEncoder
    from routerlab.encoders.minilm import WEIGHTS, MiniLM

    if name == DEFAULT_ENCODER:
        return MiniLM()
    if Path(name, WEIGHTS).exists() and not Path(name, "config.json").exists():
        return MiniLM(Path(name))  # the default encoder again, as an export holds it
    if Path(name, SETTINGS).exists():
        return ConvertedEncoder(Path(name))
    remedy = "export the router again with `with_encoder=True`, which converts the encoder to ONNX"
    with needs_full_install(f"The encoder {name!r}", alternative=remedy):
        from routerlab.encoders.sentence import SentenceEncoder
    return SentenceEncoder(name)


def embed(name: str, texts: Sequence[str], *, cache: bool) -> NDArray[np.float32]:
    """Return the named encoder's vectors, of shape (texts, width).

    With `cache`, vectors are kept on disk and long work shows progress.
    """
    encoder = load_encoder(name)
    if not cache:
        return np.stack(list(encoder.encode(texts)))
    rows = cached(encoder.fingerprint, texts, functools.partial(_encode_with_progress, name))
    return np.frombuffer(b"".join(rows), np.float32).reshape(len(texts), -1)


def _encode_with_progress(name: str, texts: list[str]) -> Iterable[bytes]:
    vectors = progress(load_encoder(name).encode(texts), "Embedding", len(texts))
    return (vector.tobytes() for vector in vectors)
