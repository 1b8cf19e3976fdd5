"""Putting the Hub's cache in the states that other programs leave it in."""

from unittest import mock

from huggingface_hub import constants, hf_hub_download, snapshot_download

from tests.hub.stand_in import commit


def offline():
    return mock.patch.object(constants, "HF_HUB_OFFLINE", True)


def cache_all_but(repository, folder, left_out=(), listed=False):
    """Cache a part of a repository: file by file as transformers does, or with its file list."""
    names = {f.relative_to(folder).as_posix() for f in folder.rglob("*") if f.is_file()}
    assert names >= set(left_out)
    for revision in ("main", commit(folder)):
        if listed:
            snapshot_download(repository, revision=revision, ignore_patterns=list(left_out))
            continue
        for name in names - set(left_out):
            hf_hub_download(repository, name, revision=revision)
