"""Which part of the trade-off the chart shows, and in which units."""

import json
from dataclasses import replace

import altair as alt
import numpy as np
from numpy.typing import ArrayLike, NDArray

from routerlab.arrays import Floats
from routerlab.evaluation.candidate import RouterSetting
from routerlab.lab.charts.axes import WIDTH, Axes
from routerlab.lab.working_point import WorkingPoint
from routerlab.units import money

LOG_FROM = 20  # the ratio of the highest cost to the lowest at which a log axis is the default
FEW_MODELS = 4  # so many are always all in view
REACH = 0.06  # the close view goes this far below the lowest score that the user accepts
FAR_BEHIND = 0.15  # an alternative that loses more than this does not widen the close view
NOTABLE_SHARE = 0.1  # a model that takes this share of the requests is in the close view


def suits_log_axis(working: WorkingPoint) -> bool:
    """Tell whether the models' costs lie so far apart that a logarithmic axis reads better."""
    cost = working.comparison.evaluator.fixed.cost
    return bool(cost.all() and cost.max() > LOG_FROM * cost.min())


def lowest_accepted(working: WorkingPoint) -> float:
    """Return the score of the model in use, less the tolerance."""
    today = working.comparison.evaluator.fixed.score[working.current]
    return max(float(today) - working.situation.tolerance, 0.0)


def drawn_settings(working: WorkingPoint) -> list[RouterSetting]:
    """Return each router's setting: that of the working point, or else the one at its default K."""
    own = working.point.setting
    defaults = working.comparison.default_points.items()
    return [own if name == own.name else point.setting for name, point in defaults]


def models_that_matter(working: WorkingPoint) -> NDArray[np.bool_]:
    """Tell, for each model, whether it is in use, the best, or has a part in the advice."""
    advice, comparison = working.advice, working.comparison
    near = [each for each in advice.alternatives if each.figures.current.score.value > -FAR_BEHIND]
    named = {advice.current, advice.model, *(each.point.only_model for each in near)}
    shares = advice.figures.shares
    matters = np.array([name in named or shares[name] >= NOTABLE_SHARE for name in shares])
    matters[comparison.evaluator.best_model] = True
    return matters


def choose_axes(
    working: WorkingPoint, *, log: bool | None = None, everything: bool = False, width: int = WIDTH
) -> Axes:
    """Return axes around the region that matters or, if the working point is elsewhere, all."""
    log = suits_log_axis(working) if log is None else log
    figures = working.figures
    if not everything:
        close = Axes.around(*_region_that_matters(working), log, width)
        if close.shows(close.pixels(figures.cost.value, figures.score.value))[0]:
            return close
    comparison = working.comparison
    curves = [working.curve(setting) for setting in drawn_settings(working)]
    fixed, oracle = comparison.evaluator.fixed, comparison.oracle_curve
    cost: list[ArrayLike] = [fixed.cost, *(curve["cost"] for curve in curves), [figures.cost.value]]
    score: list[ArrayLike] = [
        fixed.score,
        *(curve["score"] for curve in curves),
        [figures.score.value],
    ]
    score.append([oracle.score.max(), lowest_accepted(working)])
    return Axes.around(np.concatenate(cost), np.concatenate(score), log, width)


def _region_that_matters(working: WorkingPoint) -> tuple[Floats, Floats]:
    """Return the costs and the scores that the close view must hold."""
    fixed, advised = working.comparison.evaluator.fixed, working.advice.figures
    floor = max(lowest_accepted(working) - REACH, float(fixed.score.min()))
    is_held = models_that_matter(working) | (fixed.score >= floor) | (len(fixed.cost) <= FEW_MODELS)
    curve = working.curve(working.advice.point.setting)
    top = curve[curve["score"] >= floor]
    cost: list[ArrayLike] = [fixed.cost[is_held], top["cost"], [advised.cost.value]]
    score: list[ArrayLike] = [fixed.score[is_held], top["score_high"], [advised.score.value]]
    score.append([floor, lowest_accepted(working)])
    return np.concatenate(cost), np.concatenate(score)


class Units:
    """Writes scores in points, and costs for a month or else for 1,000 requests."""

    def __init__(self, working: WorkingPoint) -> None:
        experiment, monthly = working.comparison.experiment, working.situation.monthly_requests
        self._currency, self._baseline = experiment.currency, experiment.judged_against
        self._requests = monthly or 1000
        self._period = "a month" if monthly else "per 1,000 requests"

    def cost(self, cost: float) -> str:
        """Write the cost of one request."""
        return f"{money(cost * self._requests, self._currency)} {self._period}"

    def x(self, axes: Axes) -> alt.X:
        """Return the encoding of the field "cost"."""
        # Ticks are round in the unit that is shown, and not per request.
        low, high = (self._requests * cost for cost in axes.cost)
        amounts = replace(axes, cost=(low, high)).cost_ticks()
        ticks = [amount / self._requests for amount in amounts]
        labels = [money(amount, self._currency) for amount in amounts]
        axis = alt.Axis(
            values=ticks,
            labelExpr=f"{json.dumps(labels)}[indexof({json.dumps(ticks)}, datum.value)]",
            labelOverlap="greedy",
            labelSeparation=8,
        )
        scale = alt.Scale(type="log" if axes.log else "linear", domain=axes.cost, nice=False)
        return alt.X("cost:Q", scale=scale, axis=axis, title=f"Cost {self._period}")

    def y(self, axes: Axes) -> alt.Y:
        """Return the encoding of the field "score"."""
        title = "Score in points"
        if self._baseline:
            title = f"Score from 0 to 200, where {self._baseline.rpartition('/')[2]} is 100"
        axis = alt.Axis(labelExpr="format(100 * datum.value, '.4~r')", tickCount=6)
        scale = alt.Scale(domain=axes.score, nice=False, zero=False)
        return alt.Y("score:Q", scale=scale, axis=axis, title=title)
