"""An explorer's place in a notebook's cell.

A page that is reloaded shows the widget that its cell had when the notebook was last saved. So a
cell that is run again keeps its frame, and the new explorer takes the old one's place in it.
"""

import functools
from typing import Any

import ipywidgets
from IPython.core.getipython import get_ipython
from IPython.display import display


def display_in_cell(widget: ipywidgets.Widget) -> None:
    """Display a widget, which is closed when the cell is run again."""
    shell = get_ipython()
    cell = getattr(shell, "parent_header", {}).get("metadata", {}).get("cellId")
    frames = _frames_by_cell(shell).setdefault(cell, []) if cell else []
    frame = next((each for each in frames if each.comm and not each.children), None)
    if frame is None:
        frames.append(frame := ipywidgets.VBox())
    frame.children = [widget]
    display(frame._repr_mimebundle_() | {"text/plain": repr(widget)}, raw=True)


def close_parts(widget: ipywidgets.Widget) -> None:
    """Close a widget's children, layout and style. Closing a box leaves them in the kernel."""
    parts = [getattr(widget, name, None) for name in ("layout", "style")]
    for part in [*getattr(widget, "children", ()), *filter(None, parts)]:
        close_parts(part)
        part.close()


@functools.cache
def _frames_by_cell(shell: Any) -> dict[str, list[ipywidgets.VBox]]:
    """Return the frames of each cell, which are emptied whenever that cell is run."""
    frames: dict[str, list[ipywidgets.VBox]] = {}

    def empty_frames(run: Any) -> None:
        for frame in frames.get(run.cell_id, []):
            shown, frame.children = frame.children, []
            for widget in shown:
                widget.close()

    shell.events.register("pre_run_cell", empty_frames)
    return frames
