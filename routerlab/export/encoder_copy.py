"""An encoder inside an export, for a machine with no network."""

import re
import shutil
import tempfile
from pathlib import Path

from routerlab.encoders import load_encoder

COPY_NAME = re.compile("encoder-[0-9a-f]{16}")


def is_local(encoder: str) -> bool:
    """Say whether an encoder came from a folder, even a copy that a later export has replaced."""
    return Path(encoder).is_dir() or bool(COPY_NAME.fullmatch(Path(encoder).name))


def copy_encoder(encoder: str, folder: Path) -> str:
    """Save an encoder in `folder`, and return the name of the copy."""
    loaded = load_encoder(encoder)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as scratch:
        fingerprint = loaded.save(Path(scratch))
        copy = folder / f"encoder-{fingerprint[:16]}"
        # File by file, as a copy of the same name may be in use, or damaged.
        for file in filter(Path.is_file, Path(scratch).rglob("*")):
            (target := copy / file.relative_to(scratch)).parent.mkdir(parents=True, exist_ok=True)
            file.replace(target)
    return copy.name


def remove_copies(folder: Path, but: str | None) -> None:
    """Delete every encoder that was copied into a folder, except the one named."""
    for copy in folder.iterdir():
        if COPY_NAME.fullmatch(copy.name) and copy.name != but:
            shutil.rmtree(copy)
