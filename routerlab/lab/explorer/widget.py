"""The interactive view of a study: the advice, the controls, and the detail behind tabs."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import ipywidgets
import pandas as pd
from markupsafe import Markup

from routerlab.errors import RouterlabError
from routerlab.evaluation.columns import label_columns
from routerlab.lab import pages
from routerlab.lab.explorer.cells import close_parts, display_in_cell
from routerlab.lab.explorer.controls import Controls
from routerlab.lab.explorer.live_chart import LiveChart
from routerlab.lab.explorer.saved_view import STYLE, SavedView
from routerlab.lab.explorer.situation_form import SituationForm
from routerlab.lab.verdict import Verdict
from routerlab.lab.working_point import WorkingPoint


class Tab(NamedTuple):
    """One tab of the explorer."""

    title: str
    before: list[ipywidgets.Widget]  # what stands before its page
    draw: Callable[[], str]
    # For a slow page, what is shown meanwhile. Such a page is drawn once for each curve.
    waiting: str = ""


class Explorer(ipywidgets.VBox):  # type: ignore[misc]
    """The result of `Study.explore`. `export` saves the working point, and says what it did."""

    def __init__(self, working: WorkingPoint, export: Callable[[], str]) -> None:
        self._working, self._export = working, export
        self._saved_view: SavedView | None = None
        self._slow_pages: dict[object, str] = {}
        self.heading, self.message = ipywidgets.HTML(), ipywidgets.HTML()
        self.prompt = ipywidgets.Textarea(
            placeholder="Type a prompt to see where it would go", rows=3, layout={"width": "95%"}
        )
        self.label = ipywidgets.Dropdown(description="By")
        self.export = ipywidgets.Button(description="Export this point", button_style="primary")
        self.situation = SituationForm(working).add_class("rl-situation")
        self.controls, self.chart = Controls(working, self.export), LiveChart(working)

        self._tabs = [
            Tab("Trade-off", [self._chart_with_options()], lambda: pages.panel(working)),
            Tab("Models", [], lambda: pages.models(working)),
            Tab("Try a prompt", [self.prompt], self._decision),
            Tab("Losses", [], lambda: pages.losses(working)),
            Tab("Breakdown", [self.label], self._breakdown),
            Tab("Routers", [], lambda: pages.standings(working), "Comparing the routers…"),
            Tab(
                "More data",
                [],
                lambda: pages.learning(working),
                "Training the router again on fewer inputs. This can take a minute…",
            ),
        ]
        self.pages = [ipywidgets.HTML() for _ in self._tabs]
        boxes = [
            ipywidgets.VBox([*tab.before, page])
            for tab, page in zip(self._tabs, self.pages, strict=True)
        ]
        boxes[0].layout.flex_flow, boxes[0].layout.grid_gap = "row wrap", "0 16px"
        self.tabs = ipywidgets.Tab(boxes, titles=[tab.title for tab in self._tabs])
        style = ipywidgets.HTML(STYLE, layout={"display": "none"})
        parts = [style, self.heading, self.situation, self.controls, self.message, self.tabs]
        super().__init__(parts)
        self.add_class("rl-explorer")

        self.tabs.observe(self._draw, "selected_index")
        self.prompt.observe(self._draw, "value")
        self.label.observe(self._draw, "value")
        self.export.on_click(self._on_export)
        working.listeners.append(self._follow)
        self._follow()

    def close(self) -> None:
        """Stop following the study, and take the explorer off the page."""
        if self._follow in self._working.listeners:
            self._working.listeners.remove(self._follow)
            close_parts(self)
        if self._saved_view:
            self._saved_view.stop()
        super().close()

    def _chart_with_options(self) -> ipywidgets.VBox:
        options = []
        for name, words in {"everything": "Show everything", "log": "Log cost axis"}.items():
            box = ipywidgets.Checkbox(getattr(self.chart, name), description=words, indent=False)
            ipywidgets.dlink((box, "value"), (self.chart, name))
            options.append(box)
        row = ipywidgets.HBox(options).add_class("rl-row")
        return ipywidgets.VBox(
            [self.chart, row], layout={"flex": "1 1 420px", "max_width": "820px", "min_width": "0"}
        )

    def _follow(self) -> None:
        self.chart.follow()
        self.controls.follow()
        self.situation.follow()
        # The panel tells of the user's own point. Here it would move the slider during a drag.
        self.heading.value = _heading(self._working.recommended_verdict)
        self.message.value = ""  # it spoke of another point
        self._draw()
        if self._saved_view:
            self._saved_view.follow()

    def _draw(self, _change: object = None) -> None:
        """Draw only the tab in view, which keeps the slider quick."""
        tab, page = self._tabs[self.tabs.selected_index], self.pages[self.tabs.selected_index]
        if not tab.waiting:
            page.value = _page_or_error(tab.draw)
            return
        subject = (tab.title, self._working.point.setting, self._working.curve_models)
        if subject not in self._slow_pages:
            page.value = f'<p class="rl rl-waiting" role="status">{tab.waiting}</p>'
            self._slow_pages[subject] = _page_or_error(tab.draw)
        page.value = self._slow_pages[subject]

    def _decision(self) -> str:
        return pages.decision(self._working, self.prompt.value) if self.prompt.value.strip() else ""

    def _breakdown(self) -> str:
        kinds = self._label_columns
        if kinds.columns.empty:
            raise RouterlabError(
                "Add a column such as task or language to the results to see this."
            )
        if not self.label.options:
            self.label.options, self.label.index = list(kinds), 0
        return pages.breakdown(self._working, kinds[self.label.value])

    @functools.cached_property
    def _label_columns(self) -> pd.DataFrame:
        return label_columns(self._working.comparison.experiment)

    def _on_export(self, _button: object) -> None:
        self.message.value = _page_or_error(lambda: pages.render("message", text=self._export()))

    def __repr__(self) -> str:
        return "Run this cell in JupyterLab for the live view."

    def _ipython_display_(self) -> None:
        # An explorer is closed with its cell's output, so each output needs one of its own.
        is_used = self._saved_view or not self.comm
        explorer = Explorer(self._working, self._export) if is_used else self
        display_in_cell(explorer)
        explorer._saved_view = SavedView(self._working)


def _heading(verdict: Verdict) -> str:
    """Return the verdict, with its details folded away."""
    details = Markup('<details class="rl"><summary>Details</summary>{}</details>')
    return pages.verdict(replace(verdict, details=())) + details.format(" ".join(verdict.details))


def _page_or_error(draw: Callable[[], str]) -> str:
    """Return a page, or its error as a page. Raised in a callback, it would go unseen."""
    try:
        return str(draw())
    except RouterlabError as error:
        return str(pages.render("message", text=str(error)))
