"""The slider and buttons that move the working point, and follow it."""

from collections.abc import Callable, Iterable
from typing import Any

import ipywidgets

from routerlab.evaluation.candidate import RouterSetting
from routerlab.evaluation.selection import Point
from routerlab.lab.explorer.slider import CostSlider
from routerlab.lab.working_point import WorkingPoint


class Controls(ipywidgets.VBox):  # type: ignore[misc]
    """The choice of router, K and cost, beside an export button."""

    def __init__(self, working: WorkingPoint, export: ipywidgets.Button) -> None:
        self._working = working
        settings = working.comparison.held_out
        self.router = ButtonRow(working.comparison.candidates, self._on_router)
        self.k = ButtonRow(sorted({setting.k for setting in settings if setting.k}), self._on_k)
        self.slider = CostSlider(working)
        self.reset = ipywidgets.Button(description="Recommended", tooltip="Go back to the advice")
        self.reset.on_click(lambda _: working.move(working.advice.point))
        rows = [[self.slider, self.reset, export], [self.router, self.k]]
        super().__init__([ipywidgets.HBox(row).add_class("rl-row") for row in rows])
        self.follow()

    def follow(self) -> None:
        """Set the controls to the working point."""
        working = self._working
        point, with_k = working.point, working.router_with_k
        name, k = (None, None) if point.only_model else point.setting
        can_route = len(working.curve_models or working.comparison.experiment.models) > 1
        ks = [setting.k for setting in working.comparison.held_out if setting.name == with_k]
        self.router.show("Router", working.comparison.candidates if can_route else [], name)
        self.k.show(f"K of {with_k}", ks if can_route else [], k)
        self.slider.follow()
        self.reset.button_style = "" if working.moved else "success"

    def _on_router(self, name: str) -> None:
        self._move_to(self._working.find(name).setting)

    def _on_k(self, k: int) -> None:
        self._move_to(self._working.find(k=k).setting)

    def _move_to(self, setting: RouterSetting) -> None:
        """Move to another curve, at the same cost weight."""
        working = self._working
        working.move(Point(setting, working.point.cost_weight, working.curve_models))


class ButtonRow(ipywidgets.HBox):  # type: ignore[misc]
    """A choice among a few values. Unlike those of toggle buttons, its clicks arrive in order."""

    def __init__(self, values: Iterable[Any], on_choice: Callable[[Any], None]) -> None:
        self._label = ipywidgets.Label()
        self.buttons = {value: ipywidgets.Button(description=str(value)) for value in values}
        for value, button in self.buttons.items():
            button.on_click(lambda _, value=value: on_choice(value))
        super().__init__([self._label, *self.buttons.values()])
        self.add_class("rl-choice")

    def show(self, label: str, offered: Iterable[Any], chosen: Any) -> None:
        """Show the buttons of the values that are offered, with the chosen one lit."""
        shown = self.buttons.keys() & offered
        self._label.value = label if shown else ""
        for value, button in self.buttons.items():
            button.layout.display = None if value in shown else "none"
            button.button_style = "success" if value == chosen else ""
