"""Choosing what to advise, and checking that choice by nested validation."""

from dataclasses import replace

import numpy as np

from routerlab.evaluation.advice.alternatives import Role, find_alternatives
from routerlab.evaluation.advice.doubts import Doubt, find_doubt, more_inputs
from routerlab.evaluation.advice.options import LIKELY, SHOWN, Limits, Option
from routerlab.evaluation.advice.result import Advice, Alternative, LimitCost
from routerlab.evaluation.advice.risks import (
    find_dominant_input,
    find_losing_segment,
)
from routerlab.evaluation.advice.search import Search
from routerlab.evaluation.advice.situation import Situation, wider_tolerance
from routerlab.evaluation.columns import measure_latency
from routerlab.evaluation.comparison import Comparison
from routerlab.evaluation.evaluator import Evaluator
from routerlab.evaluation.figures import Figures, measure_figures
from routerlab.evaluation.routing_gain import RoutingGain, measure_gain
from routerlab.evaluation.selection import Point
from routerlab.routers.policy import TIE


def make_search(comparison: Comparison, situation: Situation) -> Search:
    """Return the search among all options on the whole experiment."""
    leader, limits = comparison.leader, Limits(comparison.evaluator, situation)
    return Search(limits, leader, comparison.measurements(leader.setting), comparison.weights)


def advise(comparison: Comparison, search: Search) -> Advice:
    """Return the advice for the situation that `search` was made for."""
    limits, gain = search.limits, measure_gain(comparison)
    situation = limits.situation

    def figures_of(option: Option) -> Figures:
        return measure_figures(comparison.evaluator, option.choices, limits.current)

    option, certainty = _choose(search, gain)
    nested, nested_loss = _validate(comparison, limits, gain)
    alternatives = find_alternatives(search, option, gain)
    doubt, in_doubt = find_doubt(search, option, certainty, gain)
    is_a_change = option.point != search.today.point
    if is_a_change and not doubt and nested_loss > situation.tolerance + TIE:
        doubt = Doubt.FAILS_VALIDATION

    worth_trying = alternatives.get(Role.UNSETTLED) or alternatives.get(Role.SINGLE) or search.today
    if option.point.only_model and (is_a_change or not doubt):
        worth_trying = option
    elif in_doubt.point.only_model and doubt and Role.UNSETTLED not in alternatives:
        worth_trying = in_doubt
    return Advice(
        situation=situation,
        current=comparison.experiment.models[limits.current],
        point=_with_models_used(comparison, option),
        figures=figures_of(option),
        latency_today=measure_latency(comparison.experiment, search.today.choices[0]),
        doubt=doubt,
        more_inputs=more_inputs(limits, in_doubt, gain) if doubt is Doubt.FEW_INPUTS else 0,
        model=str(worth_trying.point.only_model),
        alternatives=tuple(
            Alternative(role, each.point, figures_of(each), more_inputs(limits, each, gain))
            for role, each in alternatives.items()
        ),
        limit_costs=_limit_costs(comparison, search, option, certainty, gain),
        losing_segment=find_losing_segment(limits, option.choices[0]),
        dominant_input=find_dominant_input(limits, option.choices[0]),
        gain=gain,
        nested=nested,
    )


def _choose(search: Search, gain: RoutingGain) -> tuple[Option, float | None]:
    """Return the option to advise and how certainly it keeps the limits, or None if it may not.

    A change that is shown comes first, then one that is likely, and then staying as things are.
    """
    shown = search.pick(SHOWN, gain)
    if shown and shown.point != search.today.point:
        return shown, SHOWN
    likely = search.pick(LIKELY, gain)
    if likely and likely.point != search.today.point:
        return likely, LIKELY
    if shown:
        return shown, SHOWN
    if search.today.point in (each.point for each in search.singles):
        return search.today, None
    return max(search.singles, key=lambda each: each.score.value), None


def _validate(comparison: Comparison, limits: Limits, gain: RoutingGain) -> tuple[Figures, float]:
    """Choose without each fold, and apply the choice there. Return its figures and its loss.

    If no model is in use, the loss is counted from the one that was the best without the fold.
    """
    nested, evaluator = comparison.nested, comparison.evaluator
    advised, unchanged = [], []
    for split in nested.splits:
        inner = Limits(Evaluator(comparison.experiment.take(split.training)), limits.situation)
        search = Search(inner, split.point, [split.inner], comparison.weights)
        advised.append(_choose(search, gain)[0].point)
        unchanged.append(search.today.point)
    choices = nested.choose(advised)
    loss = evaluator.means(nested.choose(unchanged)).score - evaluator.means(choices).score
    return measure_figures(evaluator, choices[np.newaxis], limits.current), float(loss)


def _limit_costs(
    comparison: Comparison,
    search: Search,
    advised: Option,
    certainty: float | None,
    gain: RoutingGain,
) -> dict[str, LimitCost]:
    """Return what each limit costs, against the choice without it that is no less certain."""
    situation = search.limits.situation
    relaxed = {"tolerance": replace(situation, tolerance=wider_tolerance(situation.tolerance))}
    for name in ("protect", "max_latency", "max_models", "models"):
        if getattr(situation, name) is not None:
            relaxed[name] = replace(situation, **{name: None})  # type: ignore[arg-type]
    costs = {}
    for name, each in relaxed.items():
        if without := make_search(comparison, each).pick(certainty or SHOWN, gain):
            score = without.score.value - advised.score.value
            costs[name] = LimitCost(advised.cost - without.cost, score)
    # Where nothing keeps the limits, a limit that the advice itself breaks has no price.
    return costs if certainty else {name: costs[name] for name in costs.keys() & {"models"}}


def _with_models_used(comparison: Comparison, option: Option) -> Point:
    """Return an option's point without the models that it never chose, for a lean export."""
    names = comparison.experiment.models
    used = tuple(names[index] for index in np.unique(option.choices))
    lean = option.point._replace(models=used)
    # Under the vote, a model that never wins still takes votes from others.
    is_same = used != names and np.array_equal(comparison.choices(lean), option.choices)
    return lean if is_same else option.point
