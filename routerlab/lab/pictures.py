"""Charts as pictures that need no script. Every picture is drawn here, if it can be at all."""

import functools
import mmap
import sys
from typing import Any

import vl_convert

# vl-convert runs V8, which reserves 64 GiB of addresses as it starts, and aborts the whole process
# if it is refused them. The rest is room for its threads.
ADDRESS_SPACE_NEEDED = 66 * 2**30
WHY_NO_PICTURE = (
    "The chart is left out: drawing it reserves 66 GB of addresses, though little memory, and this "
    "process may not. Raise `ulimit -v` to get it."
)


def to_svg(spec: dict[str, Any]) -> str | None:
    """Return a Vega-Lite chart as SVG, or None if this process cannot draw."""
    return vl_convert.vegalite_to_svg(spec) if _can_draw() else None


def to_png(spec: dict[str, Any], scale: float) -> bytes | None:
    """Return a Vega-Lite chart as a PNG file's bytes, or None if this process cannot draw."""
    return vl_convert.vegalite_to_png(spec, scale=scale) if _can_draw() else None


@functools.cache  # once V8 has started, it keeps what it needs
def _can_draw() -> bool:
    """Tell whether V8 would get its addresses, by reserving as many and giving them back."""
    if sys.platform == "win32":
        return True
    try:
        mmap.mmap(-1, ADDRESS_SPACE_NEEDED, flags=mmap.MAP_PRIVATE, prot=0).close()
    except OSError:
        return False
    return True
