"""A sentence-transformers model as an export holds it: converted to ONNX."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from routerlab.encoders.onnx_encoder import OnnxEncoder, checksum, damaged

MODEL = "model.onnx"  # turns one text's token ids into its vector, pooling and all
SETTINGS = "routerlab_encoder.json"


class ConvertedEncoder(OnnxEncoder):
    """The encoder in a folder that `conversion.convert` wrote."""

    def __init__(self, folder: Path) -> None:
        try:
            settings = json.loads((folder / SETTINGS).read_bytes())
            self._prompt, checksums = settings["prompt"], settings["checksums"]
        except (ValueError, LookupError, TypeError) as error:
            raise damaged(folder / SETTINGS) from error
        self.fingerprint = checksum(folder / SETTINGS)  # which holds those of the other files
        checksums[SETTINGS] = self.fingerprint
        super().__init__({name: folder / Path(name).name for name in checksums}, checksums, MODEL)

    def _token_ids(self, text: str) -> list[int]:
        # Lower-casing and the maximum length are part of the saved tokenizer.
        return list(self._tokenizer.encode(self._prompt + text).ids)

    def _run(self, ids: NDArray[np.int64]) -> NDArray[np.float32]:
        (vector,) = self._session.run(None, {"input_ids": ids})
        return np.asarray(vector)


def write_settings(folder: Path, prompt: str) -> None:
    """Complete a folder that holds a model and its tokenizer. `prompt` goes before every text."""
    checksums = {file.name: checksum(file) for file in sorted(folder.iterdir())}
    (folder / SETTINGS).write_text(json.dumps({"prompt": prompt, "checksums": checksums}))
