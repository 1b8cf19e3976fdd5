"""A progress bar that stays out of sight when the work turns out to be short."""

import sys
from collections.abc import Iterable
from typing import Any, TypeVar

Item = TypeVar("Item")


def progress(items: Iterable[Item], label: str, total: int) -> Iterable[Item]:
    """Return the items, showing a bar once going through them has taken a second."""
    from tqdm.auto import tqdm

    return tqdm(items, desc=label, total=total, delay=1, leave=False)


def byte_progress(label: str, total: int) -> Any:
    """Return such a bar for a number of bytes. The caller moves it with `update`, and closes it."""
    from tqdm.auto import tqdm

    return tqdm(desc=label, total=total, unit="B", unit_scale=True, delay=1, leave=False)


def announce(message: str) -> None:
    """Tell the user why nothing seems to happen, without breaking a progress bar."""
    from tqdm.auto import tqdm

    tqdm.write(message, file=sys.stderr)
    sys.stderr.flush()
