"""The trade-off chart as a widget that follows the working point, and moves it on a click."""

from typing import Any

import altair as alt

from routerlab.evaluation.selection import Point
from routerlab.lab.charts.tradeoff import PICK, marker, tradeoff_chart
from routerlab.lab.working_point import WorkingPoint


class LiveChart:
    def __init__(self, working: WorkingPoint) -> None:
        self._working = working
        self._wanted = marker(working.comparison, working.point)
        alt.JupyterChart.enable_offline()
        self.widget = alt.JupyterChart(
            tradeoff_chart(working.comparison, working.point),
            embed_options={"renderer": "svg", "actions": False},
        )
        self.widget.observe(self._push, "_params")
        self.widget.observe(self._picked, "_vl_selections")

    def follow(self) -> None:
        self._wanted = marker(self._working.comparison, self._working.point)
        self._push()

    def set_log(self, log: bool) -> None:
        self.widget.chart = tradeoff_chart(self._working.comparison, self._working.point, log)

    def _push(self, _change: object = None) -> None:
        # All at once, for one repaint. This also answers a reloaded page, which reports the
        # parameters that the chart was made with.
        self.widget._params = self.widget._params | self._wanted

    def _picked(self, change: Any) -> None:
        for picked in change["new"].get(PICK, {}).get("store", []):
            setting, weight = picked["values"]
            settings = list(self._working.comparison.held_out)
            self._working.move(Point(settings[setting], float(weight)))
