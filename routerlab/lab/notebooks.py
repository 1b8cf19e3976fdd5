"""The notebooks that are installed with the package, with the docs and data that they use."""

import shutil
from importlib.metadata import files
from pathlib import Path

from routerlab.errors import RouterlabError

INSTALLED_UNDER = "share/routerlab/"


def copy_notebooks(folder: Path) -> Path:
    """Copy out what `folder` lacks, and never over a file that may have been edited."""
    try:
        for file in files("routerlab") or ():
            _, ours, name = file.as_posix().partition(INSTALLED_UNDER)
            if ours and file.hash and not (folder / name).exists():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(str(file.locate()), folder / name)
    except OSError as error:
        raise RouterlabError(
            f"The notebooks cannot be copied to {folder}: {error.strerror}. Choose another folder."
        ) from error
    return folder / "notebooks"
