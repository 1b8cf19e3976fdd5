"""The slider and buttons that move the working point, and follow it."""

from typing import Any

import ipywidgets
import numpy as np

from routerlab.evaluation.candidate import RouterSetting
from routerlab.lab.working_point import WorkingPoint


class Controls:
    """Holds the `widget` with the router, K and cost weight controls, beside an export button."""

    def __init__(self, working: WorkingPoint, export: ipywidgets.Button) -> None:
        self._working, self._following = working, False
        # Cost rises to the right on the chart, so the weight must fall to the right here.
        self._weights = working.comparison.weights[::-1]
        self.router = ipywidgets.ToggleButtons(
            options=list(working.comparison.candidates), description="Router"
        )
        self.k = ipywidgets.ToggleButtons(description="K")
        self.weight = ipywidgets.IntSlider(
            max=len(self._weights) - 1,
            description="Cheaper",
            readout=False,
            layout={"flex": "0 1 520px", "margin": "2px 0"},
        )
        self._readout = ipywidgets.Label(layout={"min_width": "190px"})
        self.reset = ipywidgets.Button(
            description="Recommended", tooltip="Back to the default point"
        )
        self.follow()
        for control in (self.router, self.k, self.weight):
            control.observe(self._on_change, "value")
        self.reset.on_click(lambda _: working.move(working.advice.point))
        wrapping = {"flex_flow": "row wrap", "grid_gap": "0 24px"}
        self.widget = ipywidgets.VBox(
            [
                ipywidgets.HBox([self.router, self.k], layout=wrapping),
                ipywidgets.HBox([self.weight, self._readout, self.reset, export]),
            ]
        )

    def follow(self) -> None:
        """Set the controls to the working point."""
        comparison, (setting, weight, _) = self._working.comparison, self._working.point
        router_with_k = self._working.router_with_k
        self._following = True
        try:
            self.router.value = setting.name
            self.k.options = tuple(
                s.k for s in comparison.held_out if s.name == router_with_k and s.k
            )
            self.k.value = setting.k
            self.k.description = "K" if setting.k else f"K of {router_with_k}"
            self.k.layout.display = None if self.k.options else "none"
            self.weight.value = int(np.abs(self._weights - weight).argmin())
            self.weight.disabled = not comparison.candidates[setting.name].learner.has_curve
            self._readout.value = f"Better   ·   cost weight {weight:g}"
            self.reset.disabled = not self._working.moved
        finally:
            self._following = False

    def _on_change(self, change: Any) -> None:
        if self._following:
            return
        point, value = (
            self._working.point._replace(models=self._working.curve_models),
            change["new"],
        )
        if change["owner"] is self.weight:
            point = point._replace(cost_weight=float(self._weights[value]))
        elif change["owner"] is self.k:
            point = point._replace(setting=RouterSetting(self._working.router_with_k, value))
        else:
            point = point._replace(setting=self._working.find(value).setting)
        self._working.move(point)
