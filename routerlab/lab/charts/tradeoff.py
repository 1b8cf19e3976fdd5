"""Score against cost: the fixed models, their random mix, the oracle and every router.

The rows of every setting are embedded once. Moving the working point changes only parameters.
"""

from dataclasses import replace
from itertools import cycle, islice
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from routerlab.evaluation.comparison import Comparison
from routerlab.evaluation.selection import Point
from routerlab.lab.charts.axes import HEIGHT, NARROW_WIDTH, Axes
from routerlab.lab.charts.labels import FONT_SIZE, place_labels, short_names
from routerlab.lab.charts.theme import GREY, INK, PALETTE, themed
from routerlab.lab.working_point import WorkingPoint

MIX, ORACLE = "random mix", "oracle"
PICK = "pick"
TOOLTIP = [
    alt.Tooltip("name:N", title=" "),
    alt.Tooltip("score:Q", format=".1%"),
    alt.Tooltip("cost:Q", format="$.3~r"),
]


def tradeoff_axes(comparison: Comparison, log: bool | None = None) -> Axes:
    """Return axes that hold every model and curve. `log=None` chooses by the range of costs."""
    curve, fixed, oracle = comparison.curve, comparison.evaluator.fixed, comparison.oracle_curve
    scores = np.concatenate([fixed.score, oracle.score, curve["score_low"], curve["score_high"]])
    return Axes.around(np.concatenate([fixed.cost, curve["cost"]]), scores, log)


def marker_parameters(comparison: Comparison, point: Point) -> dict[str, float]:
    """Return the chart's parameters that put the marker at a point."""
    choices = comparison.choices(point)[0]
    score, cost = comparison.evaluator.means(choices)
    return {
        "at_router": list(comparison.candidates).index(point.setting.name),
        "at_setting": list(comparison.held_out).index(point.setting),
        "at_score": float(score),
        "at_cost": float(cost),
    }


def tradeoff_chart(
    working: WorkingPoint, *, log: bool | None = None, narrow: bool = False
) -> alt.LayerChart:
    """Return the chart of score against cost. A narrow one is about 340 pixels wide."""
    comparison, point = working.comparison, working.point
    axes = tradeoff_axes(comparison, log)
    if narrow:
        axes = replace(axes, width=NARROW_WIDTH)
    curves, baselines = _curve_rows(comparison), _baseline_rows(comparison, axes)
    series = [*comparison.candidates, MIX, ORACLE]
    palette = list(islice(cycle(PALETTE), routers := len(comparison.candidates)))
    curves["colour"] = np.take(palette, curves["router"])
    legend = alt.Legend(symbolType="stroke", symbolSize=320, symbolStrokeWidth=2, symbolOpacity=1)
    legend.columns = 3 if narrow else 0
    colours = alt.Scale(domain=series, range=[*palette, GREY, GREY])
    dashes = alt.Scale(domain=series, range=[*[[1, 0]] * routers, [6, 4], [1.5, 3]])
    stroke = {
        "stroke": alt.Stroke("series:N", scale=colours, legend=legend),
        "strokeDash": alt.StrokeDash("series:N", scale=dashes, legend=legend),
    }
    fill = alt.Fill("colour:N", scale=None)

    current = "datum.setting == at_setting"
    # Each other router is there for comparison, at its default K.
    shown = alt.Chart(curves).transform_filter(
        f"{current} || (datum.usual && datum.router != at_router)"
    )
    placed = shown.encode(axes.x(), axes.y())

    def if_selected(selected: float, other: float) -> Any:
        return alt.when(current).then(alt.value(selected)).otherwise(alt.value(other))

    pick = alt.selection_point(PICK, fields=["setting", "weight"], toggle=False, clear="pointerout")
    layers = [
        shown.transform_filter(current)
        .mark_area(opacity=0.16)
        .encode(axes.x(), axes.y("score_low"), alt.Y2("score_high"), fill),
        alt.Chart(baselines).mark_line(strokeWidth=1.5).encode(axes.x(), axes.y(), **stroke),
        placed.mark_line().encode(
            strokeWidth=if_selected(2.5, 1.25), opacity=if_selected(1, 0.75), **stroke
        ),
        placed.mark_circle(cursor="pointer", stroke="transparent", strokeWidth=8, opacity=1)
        .encode(fill, size=if_selected(26, 12), tooltip=[*TOOLTIP, alt.Tooltip("weight:Q")])
        .add_params(pick),
        *_model_layers(comparison, axes, pd.concat([curves[curves["usual"]], baselines])),
        alt.Chart(pd.DataFrame({"colour": palette, "router": range(routers)}))
        .transform_filter("datum.router == at_router")
        .transform_calculate(cost="at_cost", score="at_score")
        .mark_point(size=190, stroke=INK, strokeWidth=2, opacity=1, description="working point")
        .encode(axes.x(), axes.y(), fill),
    ]
    params = [
        alt.param(name, value) for name, value in marker_parameters(comparison, point).items()
    ]
    chart = alt.LayerChart(layer=layers, width=axes.width, height=HEIGHT).add_params(*params)
    return themed(chart)


def _curve_rows(comparison: Comparison) -> pd.DataFrame:
    """Return a row for each distinct point of each router's curve at each K."""
    names, frames = list(comparison.candidates), []
    by_setting = comparison.curve.groupby(["router", "k"], sort=False, dropna=False)
    for index, (setting, (_, rows)) in enumerate(zip(comparison.held_out, by_setting, strict=True)):
        distinct = rows.drop_duplicates(["score", "cost"])
        frames.append(
            distinct[["score", "score_low", "score_high", "cost"]].assign(
                weight=distinct["cost_weight"],
                name=str(setting),
                series=setting.name,
                setting=index,
                router=names.index(setting.name),
                usual=setting == comparison.default_points[setting.name].setting,
            )
        )
    return pd.concat(frames, ignore_index=True)


def _baseline_rows(comparison: Comparison, axes: Axes) -> pd.DataFrame:
    """Return the points of the random mix's line and of the oracle's."""
    hull, oracle = comparison.evaluator.mix, comparison.oracle_curve
    # A mix is straight between two models, which on a log axis is a curve.
    between = np.clip(axes.cost_at(np.linspace(0, axes.width, 120)), hull.cost[0], hull.cost[-1])
    budgets = np.union1d(hull.cost, between)
    mix = pd.DataFrame({"cost": budgets, "score": hull.within(budgets), "series": MIX})
    ceiling = pd.DataFrame({"cost": oracle.cost, "score": oracle.score, "series": ORACLE})
    # The oracle needs no more than its dearest point, and is the ceiling at every budget above.
    beyond = pd.DataFrame({"cost": [axes.cost[1]], "score": oracle.score.max(), "series": ORACLE})
    return pd.concat([mix, ceiling[ceiling["cost"] >= axes.cost[0]], beyond], ignore_index=True)


def _model_layers(comparison: Comparison, axes: Axes, lines: pd.DataFrame) -> list[alt.Chart]:
    """Return the models' diamonds, and their labels placed clear of these lines."""
    fixed, names = comparison.evaluator.fixed, comparison.experiment.models
    labels = [
        name + (" (free)" if axes.log and not cost else "")
        for name, cost in zip(short_names(names), fixed.cost, strict=True)
    ]
    points = axes.pixels(fixed.cost, fixed.score)
    placed = place_labels(labels, points, _pixels_along(lines, axes), axes.width, HEIGHT)
    columns = {
        "name": names,
        "label": labels,
        "cost": fixed.cost,
        "score": fixed.score,
        "label_cost": axes.cost_at(placed.x),
        "label_score": axes.score_at(placed.y),
        "near_cost": axes.cost_at(placed.near_x),
        "near_score": axes.score_at(placed.near_y),
        "far": np.hypot(placed.near_x - points[:, 0], placed.near_y - points[:, 1]) > 12,
    }
    models = alt.Chart(pd.DataFrame(columns))
    return [
        models.transform_filter("datum.far")
        .mark_rule(stroke=GREY, strokeWidth=0.6)
        .encode(axes.x(), axes.y(), alt.X2("near_cost"), alt.Y2("near_score")),
        models.mark_point(shape="diamond", size=80, fill=INK, stroke=None, opacity=0.85).encode(
            axes.x(), axes.y(), tooltip=TOOLTIP
        ),
        models.mark_text(fill=INK, fontSize=FONT_SIZE).encode(
            axes.x("label_cost"), axes.y("label_score"), text="label:N"
        ),
    ]


def _pixels_along(lines: pd.DataFrame, axes: Axes) -> Any:
    """Return (x, y) pixels along every line, a few apart."""
    traced = []
    for _, line in lines.sort_values("cost").groupby("series"):
        x, y = axes.pixels(line["cost"].to_numpy(), line["score"].to_numpy()).T
        along = np.append(0, np.hypot(np.diff(x), np.diff(y)).cumsum())
        steps = np.arange(0, along[-1] + 1, 6)
        traced.append(np.column_stack([np.interp(steps, along, x), np.interp(steps, along, y)]))
    return np.concatenate(traced)
