"""Any other encoder, through sentence-transformers, which uses a GPU where there is one."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from sentence_transformers import SentenceTransformer

from routerlab.errors import RouterlabError

TEXTS_PER_CALL = 256


class SentenceEncoder:
    def __init__(self, name: str) -> None:
        try:
            self._model = SentenceTransformer(name)
        except (OSError, ValueError) as error:
            raise RouterlabError(
                f"The encoder {name!r} could not be loaded: {error} "
                "Give the Hub id or the folder of a sentence-transformers model."
            ) from error
        digest = hashlib.sha256(str(self._model).encode())
        for weights in self._model.parameters():
            digest.update(weights.detach().cpu().flatten().view(torch.uint8).numpy().data)
        self.fingerprint = digest.hexdigest()

    def encode(self, texts: Sequence[str]) -> Iterator[NDArray[np.float32]]:
        for start in range(0, len(texts), TEXTS_PER_CALL):
            batch = list(texts[start : start + TEXTS_PER_CALL])
            yield from np.asarray(self._model.encode(batch, normalize_embeddings=True), np.float32)

    def save(self, folder: Path) -> None:
        self._model.save(str(folder), create_model_card=False)
