"""Replacing a file that a running endpoint may be reading."""

import os
import tempfile
from pathlib import Path


def replace_file(path: Path, content: bytes, *, private: bool = False) -> None:
    """Write a file so that no reader, and no crash, sees half of it.

    Args:
        private: Let only its owner read it.
    """
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as scratch:
        with (draft := Path(scratch, path.name)).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if private:
            draft.chmod(0o600)
        draft.replace(path)
