"""The tiny random checkpoints, and their test vectors."""

import functools
import json
import shutil
from pathlib import Path

import pytest
import torch

from routerlab.kev import Kev

VECTORS = Path(__file__).parent / "vectors"
FAMILIES = ("qwen3", "qwen3_5", "qwen3-isolated")


@functools.cache
def tiny(family="qwen3", precision="float32"):
    return Kev.load(VECTORS / family / "checkpoint", precision)


@functools.cache
def cases(family="qwen3"):
    lines = (VECTORS / family / "cases.jsonl").read_bytes().splitlines()
    return {case["name"]: case for case in map(json.loads, lines)}


def close(expected):
    if isinstance(expected, dict):
        return {key: close(value) for key, value in expected.items()}
    return pytest.approx(expected, abs=2e-4)


def copied(folder, family="qwen3", **settings):
    """A copy of a checkpoint beside its base, with some of its settings changed."""
    shutil.copytree(VECTORS / family, folder, dirs_exist_ok=True)
    head = folder / "checkpoint" / "head.pt"
    torch.save(torch.load(head, weights_only=True) | settings, head)
    return head.parent
