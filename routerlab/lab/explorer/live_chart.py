"""The trade-off chart as a widget that follows the working point, and moves it on a click.

Altair's JupyterChart keeps a click as state, which the page overwrites while the kernel is busy.
Here a click is a message, so none is lost and all arrive in order.
"""

import functools
from importlib.resources import files

import anywidget
import traitlets
import vl_convert

from routerlab.lab.charts.axes import NARROW_WIDTH, WIDTH
from routerlab.lab.charts.tradeoff import draw_tradeoff, marker_place
from routerlab.lab.charts.view import choose_axes, suits_log_axis
from routerlab.lab.working_point import WorkingPoint

AXIS_WIDTH = 60  # in pixels, beside the plot


class LiveChart(anywidget.AnyWidget):
    """The chart. `log` and `everything` choose its axes."""

    spec = traitlets.Dict().tag(sync=True)
    marker = traitlets.Dict().tag(sync=True)
    room = traitlets.Int(WIDTH + AXIS_WIDTH).tag(sync=True)  # the pixels that the page gives it
    log = traitlets.Bool()
    everything = traitlets.Bool()

    def __init__(self, working: WorkingPoint) -> None:
        self._esm = _script()
        super().__init__(log=suits_log_axis(working))
        self._working = working
        self._drawn_for: object = None
        self.follow()
        self.observe(lambda _: self.follow(), ["log", "everything", "room"])
        self.on_msg(lambda _widget, pick, _buffers: working.move(working.find(**pick)))

    def follow(self) -> None:
        """Move the marker to the working point, and draw the rest again only if it has changed."""
        working = self._working
        width = max(self.room - AXIS_WIDTH, NARROW_WIDTH)
        axes = choose_axes(working, log=self.log, everything=self.everything, width=width)
        subject = (axes, working.point.setting, working.point.only_model, working.advice)
        with self.hold_sync():  # one message, and so one repaint
            if subject != self._drawn_for:
                self.spec = draw_tradeoff(working, axes).to_dict(validate=False)
                self._drawn_for = subject
            self.marker = marker_place(working, axes)


@functools.cache
def _script() -> str:
    """Return the widget's script with Vega inside it, so that it needs no network."""
    return vl_convert.javascript_bundle((files(__package__) / "live_chart.js").read_text("utf-8"))
