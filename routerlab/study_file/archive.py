"""The container of a saved study: a ZIP file with JSON, arrays and one table, and never code."""

import hashlib
import io
import json
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from routerlab.errors import RouterlabError
from routerlab.export.atomic import replace_file
from routerlab.wire.values import Json

FORMAT = 1
MANIFEST, ARRAYS, RESULTS = "routerlab-study.json", "arrays.safetensors", "results.parquet"
TRANSPOSED = ".T"  # after an array's name


@dataclass
class Archive:
    """What a study's file holds. The manifest refers to each array by its name."""

    manifest: Json = field(default_factory=dict)
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    results: bytes = b""  # in Parquet

    def add(self, array: NDArray[Any] | None) -> str | None:
        """Keep an array, and return its name. Equal arrays are kept once."""
        if array is None:
            return None
        # Its order in memory is kept too, as that decides how a sum is rounded.
        if np.isfortran(array):
            return f"{self.add(array.T)}{TRANSPOSED}"
        array = np.ascontiguousarray(array)
        content = f"{array.dtype}{array.shape}".encode() + array.tobytes()
        name = hashlib.sha256(content).hexdigest()[:24]
        self.arrays[name] = array
        return name

    def get(self, name: str | None) -> Any:
        """Return what `add` was given when it returned this name."""
        if name is None:
            return None
        array = self.arrays[name.removesuffix(TRANSPOSED)]
        return array.T if name.endswith(TRANSPOSED) else array

    def write(self, path: Path) -> None:
        """Write the file whole, for its owner alone. It replaces only an earlier study."""
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
            file.writestr(MANIFEST, json.dumps({"format": FORMAT, **self.manifest}))
            file.writestr(ARRAYS, safetensors.numpy.save(self.arrays))
            file.writestr(RESULTS, self.results)
        try:
            if path.exists() and not _may_be_replaced(path):
                raise RouterlabError(
                    f"{path} is not a saved study, and would be overwritten. Give another name."
                )
            replace_file(path.resolve(), content.getvalue(), private=True)
        except OSError as error:
            raise RouterlabError(
                f"The study cannot be saved in {path}: {error.strerror}. Choose another path."
            ) from error

    @classmethod
    def read(cls, path: Path) -> Self:
        """Return what a file holds, or raise if it is not a study in this format."""
        if not path.exists():
            raise RouterlabError(f"There is no file {path}. Give one that study.save wrote.")
        if not _is_study(path):
            raise RouterlabError(
                f"{path} is not a saved study, or only a part of one. Give a file that study.save "
                "wrote. Results open with rl.load_experiment, and an export with rl.load_router."
            )
        with zipfile.ZipFile(path) as file:  # which checks each member against its checksum
            manifest = json.loads(file.read(MANIFEST))
            if manifest["format"] != FORMAT:
                raise RouterlabError(
                    f"The study in {path} is in format {manifest['format']!r}, which this "
                    "routerlab does not know. Upgrade routerlab."
                )
            return cls(manifest, safetensors.numpy.load(file.read(ARRAYS)), file.read(RESULTS))


def _may_be_replaced(path: Path) -> bool:
    return path.is_file() and (path.stat().st_size == 0 or _is_study(path))


def _is_study(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with zipfile.ZipFile(path) as file:
            return MANIFEST in file.namelist()
    except zipfile.BadZipFile:
        return False
