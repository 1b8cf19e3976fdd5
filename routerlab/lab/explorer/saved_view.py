"""What a saved notebook shows in place of the explorer, as it keeps no widget."""

import asyncio
import contextlib
from importlib.resources import files

from IPython.display import DisplayHandle
from markupsafe import Markup

from routerlab.lab import pages
from routerlab.lab.charts.tradeoff import tradeoff_chart
from routerlab.lab.show import chart_output
from routerlab.lab.working_point import WorkingPoint

# The live view hides the saved one, and the saved one hides a widget that is no longer there.
STYLE = pages.STYLE + Markup(
    f"<style>{(files(__package__) / 'style.css').read_text('utf-8')}</style>"
)
PAUSE_S = 0.7  # a picture is slow to draw, so it waits until the point has come to rest


class SavedView:
    """Two outputs that follow the working point: the verdict, and a picture of the chart."""

    def __init__(self, working: WorkingPoint) -> None:
        self._working = working
        self._words, self._picture = DisplayHandle(), DisplayHandle()
        self._latest_request: object = None
        self._show(is_update=False)

    def follow(self) -> None:
        """Update the outputs after a pause, unless this is called again or `stop` is."""
        self._latest_request = request = object()

        def update() -> None:
            if request is self._latest_request:
                self._show(is_update=True)

        with contextlib.suppress(RuntimeError):  # with no event loop, there is no notebook
            asyncio.get_running_loop().call_later(PAUSE_S, update)

    def stop(self) -> None:
        """Drop an update that is still to come."""
        self._latest_request = None

    def _show(self, *, is_update: bool) -> None:
        verdict = self._working.verdict
        html = STYLE + Markup(
            '<div class="rl rl-saved">{}<p class="faint">Run this cell for the live view.</p></div>'
        ).format(pages.verdict(verdict))
        picture, metadata = chart_output(tradeoff_chart(self._working), live=False)
        words = {"text/html": str(html), "text/plain": str(verdict)}
        self._words.display(words, raw=True, update=is_update)
        self._picture.display(picture, raw=True, metadata=metadata, update=is_update)
