"""Getting a model from the Hugging Face Hub, whose cache may hold only a part of it."""

import contextlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path

from huggingface_hub import get_cached_repo_tree, snapshot_download
from huggingface_hub.errors import (
    CachedRepoTreeNotFoundError,
    IncompleteSnapshotError,
    LocalEntryNotFoundError,
)

from routerlab.errors import RouterlabError

WEIGHTS, WEIGHTS_INDEX = "model.safetensors", "model.safetensors.index.json"


def download(
    repository: str,
    revision: str | None,
    *,
    what: str,
    patterns: Sequence[str],
    has_essentials: Callable[[Path], bool],
    check_for_updates: bool,
    cache_dir: str | None = None,
) -> Path:
    """Return the cache's folder for a model, after downloading what it lacks.

    Any program that fetches one file of a model creates that folder, so being there proves nothing.

    Args:
        what: The kind of model, for messages.
        patterns: The files to download.
        has_essentials: Says whether a folder that may lack some of them can be loaded all the same.
        check_for_updates: Ask the Hub even if the cache holds the model.
    """
    model = f"{what} {repository}@{revision}" if revision else f"{what} {repository}"

    def snapshot(cache_only: bool) -> tuple[Path, bool]:
        """Return the model's folder, and whether it can be loaded."""
        try:
            folder = Path(
                snapshot_download(
                    repository,
                    revision=revision,
                    allow_patterns=list(patterns),
                    cache_dir=cache_dir,
                    local_files_only=cache_only,
                )
            )
            # Without the repository's list of files, snapshot_download has checked nothing.
            get_cached_repo_tree(repository, revision=folder.name, cache_dir=cache_dir)
            return folder, True
        except IncompleteSnapshotError as error:
            folder = Path(error.snapshot_path)
        except CachedRepoTreeNotFoundError:
            pass
        return folder, has_essentials(folder)

    folder, is_usable = None, False
    try:
        with contextlib.suppress(LocalEntryNotFoundError):
            folder, is_usable = snapshot(cache_only=True)
        if check_for_updates or not is_usable:
            try:
                folder, is_usable = snapshot(cache_only=False)
            except LocalEntryNotFoundError:  # the Hub cannot be reached
                if folder is None:
                    raise
    except Exception as error:
        status = getattr(getattr(error.__cause__ or error, "response", None), "status_code", None)
        cause = f"HTTP {status}" if status else type(error).__name__
        raise RouterlabError(
            f"The {model} is not a folder, and could not be had from the Hugging Face Hub "
            f"({cause}). Check the name, your connection and HF_TOKEN, or download it elsewhere."
        ) from error
    if folder is None or not is_usable:
        raise RouterlabError(
            f"The {model} is only partly downloaded, and the rest could not be had from the "
            "Hugging Face Hub. Check your connection, HF_HUB_OFFLINE and HF_TOKEN, and try again."
        )
    return folder


def has_files(folder: Path, *names: str) -> bool:
    return all((folder / name).is_file() for name in names)


def has_weights(folder: Path) -> bool:
    """Say whether a folder holds a transformers model's config and every file of its weights."""
    weights = [WEIGHTS]
    if has_files(folder, WEIGHTS_INDEX):
        weights = json.loads((folder / WEIGHTS_INDEX).read_bytes())["weight_map"].values()
    return has_files(folder, "config.json", *set(weights))
