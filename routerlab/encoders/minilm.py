"""all-MiniLM-L6-v2 in int8 on ONNX Runtime: the default encoder, with no need for torch."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from routerlab.encoders.onnx_encoder import TOKENIZER, OnnxEncoder
from routerlab.errors import RouterlabError
from routerlab.progress import ProgressBar

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
WEIGHTS = "onnx/model_quantized.onnx"
CHECKSUMS = {
    WEIGHTS: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    TOKENIZER: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
}
MAX_TOKENS = 256
USUAL_CHARACTERS = 6 * MAX_TOKENS  # most texts fill the tokens with this many
MAX_CHARACTERS = 32 * MAX_TOKENS


class MiniLM(OnnxEncoder):
    """The default encoder, from the Hub's cache or from the folder that `save` wrote."""

    fingerprint = CHECKSUMS[WEIGHTS]

    def __init__(self, folder: Path | None = None) -> None:
        files = {name: folder / name if folder else _download(name) for name in CHECKSUMS}
        super().__init__(files, CHECKSUMS, WEIGHTS)
        self._tokenizer.enable_truncation(MAX_TOKENS)

    def _token_ids(self, text: str) -> list[int]:
        """Return a text's first tokens, without tokenizing all of a long text."""
        if len(text) > USUAL_CHARACTERS:
            whole_words, _, _ = text[:USUAL_CHARACTERS].rpartition(" ")
            ids: list[int] = self._tokenizer.encode(whole_words).ids
            if len(ids) == MAX_TOKENS:
                return ids
        return list(self._tokenizer.encode(text[:MAX_CHARACTERS]).ids)

    def _run(self, ids: NDArray[np.int64]) -> NDArray[np.float32]:
        feed = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        (token_vectors,) = self._session.run(None, feed)[0]
        return np.asarray(token_vectors.mean(axis=0))


def is_downloaded() -> bool:
    """Tell whether the encoder can be loaded without the network."""
    from huggingface_hub import try_to_load_from_cache

    paths = [try_to_load_from_cache(REPOSITORY, name, revision=REVISION) for name in CHECKSUMS]
    return all(isinstance(path, str) for path in paths)


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(REPOSITORY, name, revision=REVISION, tqdm_class=ProgressBar))
    except Exception as error:
        raise RouterlabError(
            f"The encoder {REPOSITORY} (23 MB) is not on this machine and could not be downloaded "
            f"({type(error).__name__}). Run once with access to huggingface.co, or set HF_HOME to "
            "a cache that holds it."
        ) from error
