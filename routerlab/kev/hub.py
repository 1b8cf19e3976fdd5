"""Finding a checkpoint or a base: in a folder, or on the Hugging Face Hub."""

import contextlib
import functools
import re
from pathlib import Path

from routerlab.errors import RouterlabError

PATTERNS = ["*.json", "*.safetensors", "*.pt", "*.txt", "*.jinja"]
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w.-]+)?", re.ASCII)
_COMMIT = re.compile(r"[0-9a-f]{40}")


def locate(name: str, what: str) -> tuple[Path, str]:
    """The folder with a model's files, and a name that finds the very same files again."""
    if name and (folder := Path(name).expanduser()).is_dir():
        return folder.resolve(), str(folder.resolve())
    if not _HUB_ID.fullmatch(name):
        raise RouterlabError(
            f"The {what} {name!r} is neither a folder nor a Hub id. "
            "Give a folder that exists, owner/name, or owner/name@revision."
        )
    from huggingface_hub import snapshot_download

    repository, _, revision = name.partition("@")
    fetch = functools.partial(
        snapshot_download, repository, revision=revision or None, allow_patterns=PATTERNS
    )
    try:
        found = None
        if _COMMIT.fullmatch(revision):  # it cannot have changed, so the Hub need not be asked
            with contextlib.suppress(FileNotFoundError):
                found = fetch(local_files_only=True)
        found = found or fetch()
    except Exception as error:
        status = getattr(getattr(error.__cause__ or error, "response", None), "status_code", None)
        cause = f"HTTP {status}" if status else type(error).__name__
        raise RouterlabError(
            f"The {what} {name} is not a folder, and could not be had from the Hugging Face Hub "
            f"({cause}). Check the name, your connection and HF_TOKEN, or download it elsewhere. "
            'For a first run there is the small checkpoint "starter".'
        ) from error
    return Path(found), f"{repository}@{Path(found).name}"
