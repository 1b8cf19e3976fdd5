"""A progress bar that suits a terminal, a notebook or a log, and that short work never shows."""

import sys
from collections.abc import Iterable
from typing import Any, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")

SECONDS_BETWEEN_LOG_LINES = 60


class ProgressBar(tqdm):  # type: ignore[type-arg]
    """tqdm's bar, for wherever this process writes to. It appears after a second."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        ipython = sys.modules.get("IPython")
        if ipython and hasattr(ipython.get_ipython(), "kernel"):
            options |= {"file": _NotebookLine(), "mininterval": 0.5}
        elif not (sys.stderr and sys.stderr.isatty()):
            seconds = SECONDS_BETWEEN_LOG_LINES
            options |= {"file": _LogLines(), "mininterval": seconds, "maxinterval": 2 * seconds}
        options["delay"] = 1
        super().__init__(*arguments, **options)


def progress(items: Iterable[Item], label: str, total: int) -> Iterable[Item]:
    """Return the items, showing a bar once going through them has taken a second."""
    return ProgressBar(items, desc=label, total=total, leave=False)


def byte_progress(label: str, total: int) -> ProgressBar:
    """Return such a bar for a number of bytes. The caller moves it with `update`, and closes it."""
    return ProgressBar(desc=label, total=total, unit="B", unit_scale=True, leave=False)


def announce(message: str) -> None:
    """Tell the user why nothing seems to happen, without breaking a progress bar."""
    tqdm.write(message, file=sys.stderr)
    sys.stderr.flush()


class _LogLines:
    """Takes what tqdm writes, and gives each state of the bar a line of its own."""

    def write(self, text: str) -> None:
        if text.startswith("\r") and text.strip():  # the rest moves the cursor
            print(text.strip(), file=sys.stderr, flush=True)


class _NotebookLine:
    """Takes what tqdm writes, and shows it as one line of a cell's output.

    tqdm's own notebook bar is a widget, which a saved notebook shows as an error.
    """

    encoding = "utf-8"  # tells tqdm that it may draw with blocks

    def __init__(self) -> None:
        self._output: Any = None

    def write(self, text: str) -> None:
        from IPython.display import display

        if not text.startswith("\r"):
            return
        content = {"text/plain": text.strip()} if text.strip() else {}
        if self._output:
            self._output.update(content, raw=True)
        elif content:
            self._output = display(content, raw=True, display_id=True)
