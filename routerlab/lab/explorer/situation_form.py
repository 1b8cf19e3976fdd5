"""The fields for the user's situation: the model in use, the volume, the tolerance, the models."""

import re
from dataclasses import replace

import ipywidgets

from routerlab.errors import RouterlabError
from routerlab.evaluation.advice.situation import Situation
from routerlab.lab.charts.labels import short_names
from routerlab.lab.working_point import WorkingPoint

# Commas may only set off thousands, as "1,5" would otherwise be read as 15.
NUMBER = r"((\d{1,3}(,\d{3})+|\d+)(\.\d*)?|\.\d+)(e\+?\d\d?)?"


class SituationForm(ipywidgets.VBox):  # type: ignore[misc]
    """Changes the situation when a field is changed, or says what is wrong with the entry."""

    def __init__(self, working: WorkingPoint) -> None:
        self._working = working
        self._shown: Situation | None = None
        self._is_following = False
        models = working.comparison.experiment.models
        options = [("not named", ""), *zip(short_names(models), models, strict=True)]
        self.current = ipywidgets.Dropdown(options=options, description="Model in use")
        self.volume = _text_field("Requests a month", "unknown", "215px")
        self.tolerance = _text_field("Points you can lose", "", "175px")
        self.kept = {name: ipywidgets.Checkbox(description=name, indent=False) for name in models}
        self.message = ipywidgets.Label().add_class("rl-note")
        self._opener = ipywidgets.ToggleButton(icon="caret-down")
        boxes = ipywidgets.Box(list(self.kept.values())).add_class("rl-models")
        ipywidgets.dlink(
            (self._opener, "value"), (boxes.layout, "display"), lambda on: "grid" if on else "none"
        )
        row = ipywidgets.HBox([self.current, self.volume, self.tolerance, self._opener])
        super().__init__([row.add_class("rl-row"), boxes, self.message])
        self.follow()
        for field in (self.current, self.volume, self.tolerance, *self.kept.values()):
            field.observe(self._on_change, "value")

    def follow(self) -> None:
        """Set the fields to the situation, if that is new. Until then, an entry stays as typed."""
        situation = self._working.situation
        if situation is self._shown:
            return
        self._shown, self._is_following = situation, True
        monthly, kept = situation.monthly_requests, situation.models or tuple(self.kept)
        self.current.value = situation.current or ""
        self.volume.value = "" if monthly is None else f"{monthly:,.0f}"
        self.tolerance.value = f"{100 * situation.tolerance:g}"
        for name, box in self.kept.items():
            box.value = name in kept
        self._opener.description = f"Keep {len(kept)} of {len(self.kept)} models"
        self._is_following = False

    def _on_change(self, _change: object) -> None:
        if self._is_following:
            return
        self.message.value = "Working out the advice…"
        self.message.remove_class("rl-error")
        try:
            self._working.change_situation(self._read())
            self.message.value = ""
        except RouterlabError as error:
            self.message.value = f"{error} Until then, the advice stays as it was."
            self.message.add_class("rl-error")

    def _read(self) -> Situation:
        """Return the situation that the fields describe, or raise."""
        monthly, tolerance = _number(self.volume.value), _number(self.tolerance.value)
        kept = tuple(name for name, box in self.kept.items() if box.value)
        if self.volume.value.strip() and monthly is None:
            raise RouterlabError("Give the requests a month as a number, such as 2,000,000.")
        if tolerance is None or tolerance >= 100:
            raise RouterlabError("Give the points you can lose as a number under 100, such as 1.5.")
        if not kept:
            raise RouterlabError("Keep at least one model.")
        return replace(
            self._working.situation,
            current=self.current.value or None,
            monthly_requests=monthly,
            tolerance=tolerance / 100,
            models=None if len(kept) == len(self.kept) else kept,
        )


def _text_field(label: str, placeholder: str, width: str) -> ipywidgets.Text:
    """Return a field that reports its text on Enter, or when it is left."""
    return ipywidgets.Text(
        description=label, placeholder=placeholder, continuous_update=False, layout={"width": width}
    )


def _number(text: str) -> float | None:
    """Return the number of 0 or more that was typed, or None if the text is anything else."""
    is_number = re.fullmatch(NUMBER, text.strip(), re.IGNORECASE)
    return float(text.replace(",", "")) if is_number else None
