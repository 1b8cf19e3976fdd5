"""The slider from cheaper to pricier.

That of ipywidgets holds its last move back while the kernel is busy, and so undoes a later click.
"""

import bisect
import math
from importlib.resources import files

import anywidget
import traitlets

from routerlab.evaluation.selection import Point
from routerlab.lab.working_point import WorkingPoint


class CostSlider(anywidget.AnyWidget):
    """Has a notch for each cost on the router's curve, and one for a point that is off it."""

    _esm = (files(__package__) / "slider.js").read_text("utf-8")
    count = traitlets.Int().tag(sync=True)
    position = traitlets.Int().tag(sync=True)

    def __init__(self, working: WorkingPoint) -> None:
        super().__init__()
        self._working = working
        self._notches: list[Point] = []
        self._is_sliding = False
        self.follow()
        self.on_msg(lambda _widget, position, _buffers: self.slide_to(position))

    def slide_to(self, position: int) -> None:
        """Move the working point to a notch, counted from the cheapest."""
        self.position = min(position, self.count - 1)
        self._is_sliding = True
        try:
            self._working.move(self._notches[self.position])
        finally:
            self._is_sliding = False
            self.send("done")

    def follow(self) -> None:
        """Lay out the notches around the working point. They stay put while the slider moves it."""
        if self._is_sliding:
            return
        working = self._working
        point, cost = working.point, working.figures.cost.value
        curve = working.curve(point.setting)
        others = curve[[not math.isclose(each, cost, rel_tol=1e-6) for each in curve["cost"]]]
        self._notches = [
            Point(point.setting, weight, working.curve_models) for weight in others["cost_weight"]
        ]
        with self.hold_sync():
            self.position = bisect.bisect(others["cost"].tolist(), cost)
            self._notches.insert(self.position, point)
            self.count = len(self._notches)
