"""Score against cost: the models, their random mix, the oracle and every router.

Each dot and diamond has a field "pick": as JSON, the arguments of `Study.choose` that lead to it.
"""

import json
from itertools import cycle
from typing import Any, TypeAlias

import altair as alt
import numpy as np
import pandas as pd

from routerlab.arrays import Floats
from routerlab.evaluation.candidate import RouterSetting
from routerlab.evaluation.selection import Point
from routerlab.lab.charts.axes import HEIGHT, NARROW_WIDTH, WIDTH, Axes
from routerlab.lab.charts.labels import FONT_SIZE, place_labels, short_names
from routerlab.lab.charts.theme import GREY, INK, PALETTE, themed
from routerlab.lab.charts.view import (
    Units,
    choose_axes,
    drawn_settings,
    lowest_accepted,
    models_that_matter,
)
from routerlab.lab.wording import count_points, points
from routerlab.lab.working_point import WorkingPoint

Layer: TypeAlias = Any  # an `alt.Chart`, which Altair's own methods return untyped

DOT_SPACING = 9  # in pixels: dots that are nearer to each other could not be clicked apart
WIDTH_PER_LABEL = 38  # a chart names one model for so many pixels, and all that do not recede
LEGEND_WIDTH = 430  # in one row
CURRENT_COLOUR = "#d9486e"  # of the model in use, and of the loss that is accepted against it
TOOLTIP = [
    alt.Tooltip("name:N", title="title"),  # a field of that title is the tooltip's heading
    alt.Tooltip("score_text:N", title="Score"),
    alt.Tooltip("cost_text:N", title="Cost"),
]


def tradeoff_chart(working: WorkingPoint, *, narrow: bool = False) -> alt.LayerChart:
    """Return the chart of the region that matters. A narrow one is about 340 pixels wide."""
    return draw_tradeoff(working, choose_axes(working, width=NARROW_WIDTH if narrow else WIDTH))


def marker_place(working: WorkingPoint, axes: Axes) -> dict[str, float]:
    """Return the value of the chart's parameter "marker", all that a small move changes."""
    figures = working.figures
    return {"cost": figures.cost.value or axes.cost[0], "score": figures.score.value}


def draw_tradeoff(working: WorkingPoint, axes: Axes) -> alt.LayerChart:
    """Return the chart on these axes."""
    drawing = _Drawing(working, axes)
    # The later lies on top, and takes the click. So the marker covers no model.
    layers = [
        drawing.band(),
        drawing.lines(),
        drawing.marker(),
        *drawing.picks(),
        *drawing.labels(),
    ]
    chart = alt.LayerChart(layer=layers, width=axes.width, height=HEIGHT)
    return themed(chart.add_params(alt.param("marker", marker_place(working, axes))))


class _Drawing:
    """Makes the layers of one chart. Places are worked out in pixels."""

    def __init__(self, working: WorkingPoint, axes: Axes) -> None:
        self._working, self._axes, self._units = working, axes, Units(working)
        self._x, self._y = self._units.x(axes), self._units.y(axes)
        self._own = working.point.setting
        self._colours = dict(zip(drawn_settings(working), cycle(PALETTE), strict=False))
        self._curves = {setting: working.curve(setting) for setting in self._colours}
        self._models = self._models_in_view()
        self._lines = {name: axes.cut(line) for name, line in self._whole_lines().items()}

    def band(self) -> Layer:
        """Return the 95% interval of the working point's router."""
        axes, curve = self._axes, self._curves[self._own]
        low, high = (axes.pixels(curve["cost"], curve[end]) for end in ("score_low", "score_high"))
        x = np.unique(np.linspace(low[0, 0], low[-1, 0], 100).clip(0, axes.width))
        bottom, top = (
            axes.values(np.column_stack([x, np.interp(x, *edge.T).clip(0, HEIGHT)]))
            for edge in (low, high)
        )
        rows = pd.DataFrame(bottom).assign(top=top["score"])
        area = self._chart(rows).mark_area(color=self._colours[self._own], opacity=0.12, aria=False)
        return area.encode(y2="top")

    def lines(self) -> Layer:
        """Return every line. All but the working point's router recede."""
        colours = [*self._colours.values(), GREY, GREY, CURRENT_COLOUR]
        dashes = [*[[1, 0]] * len(self._colours), [6, 4], [1.5, 3], [3, 3]]
        frames = [
            pd.DataFrame(self._axes.values(line)).assign(series=name, is_own=name == self._own.name)
            for name, line in self._lines.items()
        ]
        legend = alt.Legend(
            symbolType="stroke",
            symbolSize=240,
            symbolStrokeWidth=2,
            symbolOpacity=1,
            columns=7 if self._axes.width >= LEGEND_WIDTH else 3,
        )

        def by_series(values: list[Any]) -> dict[str, Any]:
            return {"scale": alt.Scale(domain=list(self._lines), range=values), "legend": legend}

        marks = self._chart(pd.concat(frames)).mark_line(
            strokeWidth=alt.expr("datum.is_own ? 2.5 : 1.2"),
            opacity=alt.expr("datum.is_own ? 1 : 0.55"),
        )
        return marks.encode(
            stroke=alt.Stroke("series:N", **by_series(colours)),
            strokeDash=alt.StrokeDash("series:N", **by_series(dashes)),
        )

    def marker(self) -> Layer:
        """Return the ring around the working point."""
        one_row = self._chart(pd.DataFrame({"row": [0]}))
        return one_row.transform_calculate(cost="marker.cost", score="marker.score").mark_point(
            size=400,
            fill=self._colours[self._own],
            fillOpacity=0.3,
            stroke=INK,
            strokeWidth=2,
            opacity=1,
            description="working point",
        )

    def picks(self) -> list[Layer]:
        """Return the routers' dots and the models' diamonds, over rims that are easier to hit."""
        models = self._models.iloc[::-1]
        rows = pd.concat([self._dots().iloc[::-1], models], ignore_index=True)
        columns = ["cost", "score", "name", "score_text", "cost_text", "pick"]
        looks = {"fill": "colour", "size": "size", "shape": "shape", "opacity": "opacity"}
        marks = self._chart(rows[[*columns, *looks.values()]]).encode(tooltip=TOOLTIP)
        own_looks: dict[str, Any] = {key: alt.expr(f"datum.{name}") for key, name in looks.items()}
        return [
            marks.mark_circle(size=260, opacity=0, cursor="pointer", aria=False),
            marks.mark_point(stroke=None, cursor="pointer", **own_looks).encode(description="name"),
        ]

    def labels(self) -> list[Layer]:
        """Return the models' names, and a line to each that had to stand far off."""
        axes, models = self._axes, self._models
        named = models.head(max(axes.width // WIDTH_PER_LABEL, (~models["recedes"]).sum()))
        marker = axes.pixels(**marker_place(self._working, axes))
        ring = marker + 6 * np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)])
        spots = np.vstack([models[["x", "y"]], ring])
        placed = place_labels(list(named["label"]), spots, self._along_lines(), axes.width, HEIGHT)
        near = np.column_stack([placed.near_x, placed.near_y])
        ends = axes.values(near)
        is_far = np.hypot(*(near - spots[: len(named)]).T) > 15
        leads = named[["cost", "score"]].assign(end_cost=ends["cost"], end_score=ends["score"])
        centres = axes.values(np.column_stack([placed.x, placed.y]))
        texts = named[["label", "recedes", "is_current"]].assign(**centres)
        return [
            self._chart(leads[is_far])
            .mark_rule(stroke=GREY, strokeWidth=0.6, aria=False)
            .encode(x2="end_cost", y2="end_score"),
            self._chart(texts)
            .mark_text(
                fill=alt.expr(f"datum.is_current ? '{CURRENT_COLOUR}' : '{INK}'"),
                fontSize=FONT_SIZE,
                fontWeight=alt.expr("datum.is_current ? 'bold' : 'normal'"),
                opacity=alt.expr("datum.recedes ? 0.5 : 1"),
                aria=False,
            )
            .encode(text="label:N"),
        ]

    def _chart(self, rows: pd.DataFrame) -> Layer:
        return alt.Chart(rows).encode(self._x, self._y)

    def _whole_lines(self) -> dict[str, Floats]:
        """Return each line's corners, by its name in the legend."""
        axes, comparison = self._axes, self._working.comparison
        lines = {
            setting.name: axes.pixels(curve["cost"], curve["score"])
            for setting, curve in self._curves.items()
        }
        # A mix is straight between two models, which on a log axis is a curve.
        mix, oracle = comparison.evaluator.mix, comparison.oracle_curve
        between = (np.geomspace if axes.log else np.linspace)(*axes.cost, 80)
        budgets = np.union1d(mix.cost, between.clip(mix.cost[0], mix.cost[-1]))
        lines["random mix"] = axes.pixels(budgets, mix.within(budgets))
        # The oracle needs no more than its dearest point, and is the ceiling at every budget above.
        ceiling = axes.pixels(
            [*oracle.cost[::-1], axes.cost[1]], [*oracle.score[::-1], oracle.score[0]]
        )
        lines["oracle"] = ceiling
        tolerance = count_points(self._working.situation.tolerance)
        lines[f"loss of {tolerance}"] = axes.pixels(axes.cost, [lowest_accepted(self._working)] * 2)
        return lines

    def _along_lines(self) -> Floats:
        """Return pixels along every line, a few apart."""
        traced = [np.empty((0, 2))]
        for line in self._lines.values():
            x, y = line[self._axes.shows(line)].T
            if len(x):
                along = np.append(0, np.hypot(np.diff(x), np.diff(y)).cumsum())
                steps = np.arange(0, along[-1] + 1, 8)
                traced.append(np.column_stack([np.interp(steps, along, each) for each in (x, y)]))
        return np.concatenate(traced)

    def _in_view(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return those rows of cost and score that are in view, with their pixels and tooltips."""
        pixels = self._axes.pixels(rows["cost"], rows["score"])
        return rows.assign(
            x=pixels[:, 0],
            y=pixels[:, 1],
            score_text=[f"{points(score)} points" for score in rows["score"]],
            cost_text=rows["cost"].map(self._units.cost),
            cost=rows["cost"].replace(0, self._axes.cost[0]),
        )[self._axes.shows(pixels)]

    def _models_in_view(self) -> pd.DataFrame:
        """Return a row for each model: the best first, and those that recede last."""
        working = self._working
        fixed, names = working.comparison.evaluator.fixed, working.comparison.experiment.models
        is_current = np.arange(len(names)) == working.current
        is_beaten = (fixed.cost < fixed.cost[:, None]) & (fixed.score >= fixed.score[:, None])
        is_kept = np.isin(names, working.situation.models or names)
        is_chosen = np.array([name == working.point.only_model for name in names])
        matters = (models_that_matter(working) & is_kept) | is_current | is_chosen
        recedes = (is_beaten[:, is_kept].any(axis=1) | ~is_kept) & ~matters
        labels = [
            name + " (free)" * (self._axes.log and not cost)
            for name, cost in zip(short_names(names), fixed.cost.tolist(), strict=True)
        ]
        labels[working.current] += " (in use)" if working.situation.current else " (best)"
        rows = pd.DataFrame(fixed._asdict()).assign(
            name=names,
            label=labels,
            pick=[json.dumps({"model": name}) for name in names],
            is_current=is_current,
            recedes=recedes,
            shape="diamond",
            colour=np.where(is_current, CURRENT_COLOUR, np.where(recedes, GREY, INK)),
            size=np.where(is_current, 150, np.where(recedes, 55, 90)),
            opacity=np.where(recedes, 0.7, 1),
        )
        return self._in_view(rows).sort_values(["recedes", "score"], ascending=[True, False])

    def _dots(self) -> pd.DataFrame:
        """Return the routers' points, thinned until none touches another or a model."""
        own_first = sorted(self._curves, key=lambda setting: setting != self._own)
        rows = pd.concat(map(self._dots_of, own_first), ignore_index=True)
        taken, kept = self._models[["x", "y"]].to_numpy(), []
        for index, place in enumerate(rows[["x", "y"]].to_numpy()):
            if (np.hypot(*(taken - place).T) >= DOT_SPACING).all():
                taken = np.vstack([taken, place])
                kept.append(index)
        return rows.iloc[kept]

    def _dots_of(self, setting: RouterSetting) -> pd.DataFrame:
        """Return one router's points, those nearest to the recommended weight first."""
        curve, is_own = self._curves[setting], setting == self._own
        weights = curve["cost_weight"].tolist()
        rows = curve[["cost", "score"]].assign(
            name=[str(Point(setting, weight)) for weight in weights],
            pick=[json.dumps(setting._asdict() | {"cost_weight": weight}) for weight in weights],
            shape="circle",
            colour=self._colours[setting],
            size=34 if is_own else 12,
            opacity=1 if is_own else 0.55,
            distance=(curve["cost_weight"] - self._working.advice.point.cost_weight).abs(),
        )
        return self._in_view(rows).sort_values("distance")
