"""Running an encoder on ONNX Runtime, with no need for torch."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from routerlab.errors import RouterlabError

TOKENIZER = "tokenizer.json"


class OnnxEncoder:
    """A tokenizer and an ONNX model. A subclass says how a text goes through them.

    Args:
        files: The path of each file, by the name that it has in a saved copy.
        checksums: The SHA-256 of each file, by the same names.
        model: The name of the ONNX file.
    """

    fingerprint: str

    def __init__(self, files: Mapping[str, Path], checksums: Mapping[str, str], model: str) -> None:
        self._files, self._checksums = files, checksums
        self._check_files()
        self._tokenizer = Tokenizer.from_buffer(files[TOKENIZER].read_bytes())
        self._tokenizer.no_padding()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            files[model], options, providers=["CPUExecutionProvider"]
        )

    def encode(self, texts: Sequence[str]) -> Iterator[NDArray[np.float32]]:
        # One text a call: in a batch, padding and quantising make a vector depend on other texts.
        if len(texts) == 1:
            yield self._encode_one(texts[0])
            return
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            yield from threads.map(self._encode_one, texts)

    def save(self, folder: Path) -> str:
        self._check_files()
        for name, file in self._files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / name)
        return self.fingerprint

    def _token_ids(self, text: str) -> list[int]:
        """Return the tokens that the model reads for a text."""
        raise NotImplementedError

    def _run(self, ids: NDArray[np.int64]) -> NDArray[np.float32]:
        """Return the model's vector, of any length, for token ids of shape (1, tokens)."""
        raise NotImplementedError

    def _encode_one(self, text: str) -> NDArray[np.float32]:
        vector = self._run(np.array([self._token_ids(text)], np.int64))
        return vector / np.linalg.norm(vector)

    def _check_files(self) -> None:
        for name, file in self._files.items():
            if not file.is_file() or checksum(file) != self._checksums[name]:
                raise damaged(file)


def checksum(file: Path) -> str:
    """Return a file's SHA-256."""
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def damaged(file: Path) -> RouterlabError:
    """Return the error for an encoder's file that is not as it was written."""
    return RouterlabError(
        f"The encoder file {file.resolve()} is missing or damaged: its checksum is wrong. "
        "Delete it; then download it, or export it, again."
    )
