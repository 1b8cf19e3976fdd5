"""The interactive view of a study: one chart and one panel, with the rest behind tabs."""

import functools
from collections.abc import Callable

import ipywidgets
import pandas as pd
from IPython.display import display

from routerlab.errors import RouterlabError
from routerlab.evaluation.candidate import RouterSetting
from routerlab.evaluation.columns import label_columns
from routerlab.lab import pages
from routerlab.lab.charts.tradeoff import tradeoff_axes, tradeoff_chart
from routerlab.lab.explorer.controls import Controls
from routerlab.lab.explorer.live_chart import LiveChart
from routerlab.lab.show import show_chart
from routerlab.lab.working_point import WorkingPoint


class Explorer(ipywidgets.VBox):  # type: ignore[misc]
    """The result of `Study.explore`. `export` saves the working point, and says what it did."""

    def __init__(self, working: WorkingPoint, export: Callable[[], str]) -> None:
        self._working, self._export = working, export
        self.log_axis = ipywidgets.Checkbox(
            tradeoff_axes(working.comparison).log, description="Log cost axis", indent=False
        )
        self.prompt = ipywidgets.Textarea(
            placeholder="Type a prompt to see where it would go", rows=3, layout={"width": "95%"}
        )
        self.label = ipywidgets.Dropdown(description="By")
        self.export = ipywidgets.Button(description="Export this point", button_style="primary")
        self.message = ipywidgets.HTML()
        self.controls, self.chart = Controls(working, self.export), LiveChart(working)

        # Each tab: its title, what stands before its page, and what draws the page.
        chart = ipywidgets.VBox(
            [self.chart.widget, self.log_axis], layout={"flex": "1 1 420px", "max_width": "660px"}
        )
        self._tabs: list[tuple[str, list[ipywidgets.Widget], Callable[[], str]]] = [
            ("Trade-off", [chart], lambda: pages.panel(working)),
            ("Try a prompt", [self.prompt], self._decision),
            ("Losses", [], lambda: pages.losses(working)),
            ("Breakdown", [self.label], self._breakdown),
            ("Routers", [], functools.cache(lambda: pages.standings(working))),
            ("More data", [], lambda: self._learning(working.point.setting)),
        ]
        self._learning: Callable[[RouterSetting], str] = functools.cache(
            lambda _: pages.learning(working)
        )
        self.pages = [ipywidgets.HTML() for _ in self._tabs]
        boxes = [
            ipywidgets.VBox([*before, page])
            for (_, before, _), page in zip(self._tabs, self.pages, strict=True)
        ]
        boxes[0].layout = {"flex_flow": "row wrap", "grid_gap": "0 16px"}
        self.tabs = ipywidgets.Tab(boxes, titles=[title for title, _, _ in self._tabs])
        heading = ipywidgets.HTML(pages.STYLE + pages.verdict(working.recommended_verdict))
        super().__init__([heading, self.controls.widget, self.message, self.tabs])
        self.add_class("rl-explorer")

        self.tabs.observe(self._draw, "selected_index")
        self.prompt.observe(self._draw, "value")
        self.label.observe(self._draw, "value")
        self.log_axis.observe(lambda change: self.chart.set_log(change["new"]), "value")
        self.export.on_click(self._on_export)
        working.listeners.append(self._follow)
        self._draw()

    def _follow(self) -> None:
        self.chart.follow()
        self.controls.follow()
        self.message.value = ""  # it spoke of another point
        self._draw()

    def _draw(self, _change: object = None) -> None:
        """Draw only the tab in view, which keeps the slider quick."""
        index = self.tabs.selected_index
        self.pages[index].value = _page_or_error(self._tabs[index][2])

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
        # A saved notebook keeps no widget, so a picture follows, which the live view hides.
        display(self._repr_mimebundle_(), raw=True)
        show_chart(tradeoff_chart(self._working), live=False)


def _page_or_error(draw: Callable[[], str]) -> str:
    """Return a page, or its error as a page. Raised in a callback, it would go unseen."""
    try:
        return str(draw())
    except RouterlabError as error:
        return str(pages.render("message", text=str(error)))
