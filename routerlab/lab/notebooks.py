"""The notebooks that are installed with the package, with the docs and data that they use."""

from importlib.metadata import files
from pathlib import Path

from routerlab.errors import RouterlabError

INSTALLED_UNDER = "share/routerlab/"
FIRST_NOTEBOOK = "00-from-a-log.ipynb"


def copy_notebooks(folder: Path) -> list[Path]:
    """Copy out the files that `folder` lacks, and return those of its own that differ from ours.

    Nothing that is there is written to, as the user may have edited it.
    """
    differing = []
    try:
        for file in files("routerlab") or ():
            _, is_shared, name = file.as_posix().partition(INSTALLED_UNDER)
            if not (is_shared and file.hash):
                continue
            copy, content = folder / name, file.read_binary()
            if not _create(copy, content) and not (copy.is_file() and copy.read_bytes() == content):
                differing.append(copy)
    except OSError as error:
        raise RouterlabError(
            f"The notebooks cannot be copied to {folder}: {error.strerror}. Choose another folder."
        ) from error
    return differing


def _create(path: Path, content: bytes) -> bool:
    """Write a new file. Return False if the name is taken, even by a link that leads nowhere."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        return False
    return True
