"""Replacing a file that a running endpoint may be reading."""

import os
import tempfile
from pathlib import Path


def replace_file(path: Path, content: bytes) -> None:
    """Write a file so that no reader, and no crash, sees half of it."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as scratch:
        with (draft := Path(scratch, path.name)).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
