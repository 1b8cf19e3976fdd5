"""The trade-off chart as a widget that follows the working point, and moves it on a click."""

from typing import Any

import altair as alt

from routerlab.evaluation.selection import Point
from routerlab.lab.charts.tradeoff import PICK, marker_parameters, tradeoff_chart
from routerlab.lab.working_point import WorkingPoint


class LiveChart:
    """Holds the chart's `widget`. Moving the point changes its parameters, and redraws no data."""

    def __init__(self, working: WorkingPoint) -> None:
        self._working = working
        self._marker = marker_parameters(working.comparison, working.point)
        alt.JupyterChart.enable_offline()
        self.widget = alt.JupyterChart(
            tradeoff_chart(working),
            embed_options={"renderer": "svg", "actions": False},
        )
        self._listen()

    def follow(self) -> None:
        """Move the marker to the working point."""
        self._marker = marker_parameters(self._working.comparison, self._working.point)
        self._send_marker()

    def set_log(self, log: bool) -> None:
        """Redraw the chart with a logarithmic or a linear cost axis."""
        self.widget.chart = tradeoff_chart(self._working, log=log)
        self._listen()

    def _listen(self) -> None:
        # Each chart has parameters and selections of its own. A page that is reloaded reports the
        # parameters that the chart was made with, and must be sent the present ones.
        self.widget.params.observe(self._send_marker)
        self.widget.selections.observe(self._on_pick, PICK)

    def _send_marker(self, _change: object = None) -> None:
        with self.widget.hold_sync():  # one message, and so one repaint
            for name, value in self._marker.items():
                setattr(self.widget.params, name, value)

    def _on_pick(self, change: Any) -> None:
        settings = list(self._working.comparison.held_out)
        for picked in change["new"].value:
            self._working.move(Point(settings[picked["setting"]], float(picked["weight"])))
