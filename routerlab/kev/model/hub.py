"""Finding a checkpoint or a base: in a folder, or on the Hugging Face Hub."""

import re
from collections.abc import Callable
from pathlib import Path

from routerlab.encoders.hub import download, has_files, has_weights
from routerlab.errors import RouterlabError

HEAD, ADAPTER, ADAPTER_CONFIG = "head.pt", "adapter_model.safetensors", "adapter_config.json"
FILE_PATTERNS = ["*.json", "*.safetensors", "*.pt", "*.txt", "*.jinja"]
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w.-]+)?", re.ASCII)
_COMMIT = re.compile(r"[0-9a-f]{40}")


def locate_checkpoint(name: str) -> tuple[Path, str]:
    """Return a checkpoint's folder, and a name that finds the very same files again."""

    def has_essentials(folder: Path) -> bool:
        has_adapter = has_files(folder, ADAPTER, ADAPTER_CONFIG)
        return has_files(folder, HEAD) and (has_adapter or has_weights(folder))

    return _locate(name, "kev checkpoint", has_essentials)


def locate_base(name: str, *, needs_weights: bool = True) -> tuple[Path, str]:
    """Return a base model's folder, and a name that finds the very same files again.

    A checkpoint with full weights needs only its base's tokenizer, and so not `needs_weights`.
    """

    def has_essentials(folder: Path) -> bool:
        has_tokenizer = has_files(folder, "tokenizer.json", "tokenizer_config.json")
        return has_tokenizer and (not needs_weights or has_weights(folder))

    return _locate(name, "base model", has_essentials)


def _locate(name: str, what: str, has_essentials: Callable[[Path], bool]) -> tuple[Path, str]:
    if name and (folder := Path(name).expanduser()).is_dir():
        return folder.resolve(), str(folder.resolve())
    if not _HUB_ID.fullmatch(name):
        raise RouterlabError(
            f"The {what} {name!r} is neither a folder nor a Hub id. "
            "Give a folder that exists, owner/name, or owner/name@revision."
        )
    repository, _, revision = name.partition("@")
    try:
        folder = download(
            repository,
            revision or None,
            what=what,
            patterns=FILE_PATTERNS,
            has_essentials=has_essentials,
            check_for_updates=not _COMMIT.fullmatch(revision),  # a commit cannot change
        )
    except RouterlabError as error:
        advice = 'For a first run there is the small checkpoint "starter".'
        raise RouterlabError(f"{error} {advice}") from error.__cause__
    return folder, f"{repository}@{folder.name}"
