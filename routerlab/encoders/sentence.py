"""Any other encoder, through sentence-transformers, which uses a GPU where there is one."""

import contextlib
import hashlib
import os
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import try_to_load_from_cache
from numpy.typing import NDArray
from sentence_transformers import SentenceTransformer
from sentence_transformers.util import ORIGINAL_TRANSFORMER_MODELS

from routerlab.encoders.conversion import convert
from routerlab.encoders.hub import download, has_files
from routerlab.errors import RouterlabError

TEXTS_PER_CALL = 256
VOCABULARIES = ("tokenizer.json", "vocab.*", "*.model")
FILE_PATTERNS = [
    *("modules.json", "*config*.json", "*token*.json", "*vocab.*", "*merges.txt", "*.model"),
    *("*model.safetensors", "*model.safetensors.index.json", "*model-*-of-*.safetensors"),
]


class SentenceEncoder:
    """A sentence-transformers model, given by its Hub id or its folder."""

    def __init__(self, name: str) -> None:
        self._name = name
        try:
            self._model = SentenceTransformer(name) if Path(name).is_dir() else _from_hub(name)
        except (OSError, ValueError, TypeError) as error:
            raise RouterlabError(
                f"The encoder {name!r} could not be loaded: {error} "
                "Give the Hub id or the folder of a sentence-transformers model."
            ) from error
        digest = hashlib.sha256(str(self._model).encode())
        for weights in self._model.parameters():
            as_bytes = weights.detach().cpu().flatten().view(torch.uint8)
            digest.update(as_bytes.numpy().data)
        self.fingerprint = digest.hexdigest()

    def encode(self, texts: Sequence[str]) -> Iterator[NDArray[np.float32]]:
        for start in range(0, len(texts), TEXTS_PER_CALL):
            batch = list(texts[start : start + TEXTS_PER_CALL])
            yield from np.asarray(self._model.encode(batch, normalize_embeddings=True), np.float32)

    def save(self, folder: Path) -> str:
        """Save the model as ONNX, or as it is if it cannot be converted."""
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            try:
                converted = convert(self._model, Path(scratch))
            except Exception as error:  # a model's own code runs, and may raise anything
                reason, _, _ = str(error.__cause__ or error).strip().partition("\n")
                warnings.warn(
                    f"The encoder {self._name!r} could not be converted to ONNX ({reason}). "
                    "It is exported as it is, so serving it needs the full install of routerlab, "
                    "with torch.",
                    stacklevel=2,
                )
            else:
                return converted.save(folder)
        self._model.save(str(folder), create_model_card=False)
        return self.fingerprint


def _from_hub(name: str) -> SentenceTransformer:
    """Load an encoder from the cache, after downloading what is missing there.

    sentence-transformers takes a file that it cannot reach for one that does not exist. It then
    goes on with default pooling or an empty vocabulary, and gives wrong vectors without an error.
    """
    is_short_name = "/" not in name and name.lower() not in ORIGINAL_TRANSFORMER_MODELS
    repository = f"sentence-transformers/{name}" if is_short_name else name
    cache_dir = os.environ.get("SENTENCE_TRANSFORMERS_HOME")

    def has_essentials(folder: Path) -> bool:
        settings = ["modules.json", "tokenizer_config.json"]
        if has_files(folder, "modules.json"):
            settings += ["sentence_bert_config.json", "config_sentence_transformers.json"]
        # The cache also remembers the files that a repository does not have. None is "unknown".
        found = [try_to_load_from_cache(repository, s, cache_dir, folder.name) for s in settings]
        vocabularies = [file for pattern in VOCABULARIES for file in folder.rglob(pattern)]
        return None not in found and any(file.is_file() for file in vocabularies)

    download(
        repository,
        None,
        what="encoder",
        patterns=FILE_PATTERNS,
        has_essentials=has_essentials,
        check_for_updates=False,
        cache_dir=cache_dir,
    )
    # The cache first: with no network, each look at the Hub is retried for half a minute.
    with contextlib.suppress(OSError, ValueError, TypeError):
        return SentenceTransformer(repository, local_files_only=True)
    return SentenceTransformer(repository)
