"""The advice: one choice with one set of figures, and all that a user should know beside it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from routerlab.evaluation.advice.alternatives import Role, find_alternatives
from routerlab.evaluation.advice.options import LIKELY, SHOWN, Limits, Option
from routerlab.evaluation.advice.risks import (
    DominantInput,
    LosingSegment,
    find_dominant_input,
    find_losing_segment,
)
from routerlab.evaluation.advice.search import Search
from routerlab.evaluation.advice.situation import DEFAULT_TOLERANCE, Situation
from routerlab.evaluation.bootstrap import Interval
from routerlab.evaluation.columns import Latency, measure_latency
from routerlab.evaluation.comparison import Comparison
from routerlab.evaluation.evaluator import Evaluator
from routerlab.evaluation.figures import Figures, measure_figures
from routerlab.evaluation.routing_gain import RoutingGain, measure_gain
from routerlab.evaluation.selection import Point
from routerlab.routers.policy import TIE

Action: TypeAlias = Literal["keep", "switch", "route", "unsure"]

MIN_MARGIN = 0.005  # a score this near to the tolerance is taken to be this far from it


class Doubt(Enum):
    """Why the advice is only a guess."""

    FEW_INPUTS = auto()
    MISSING_RESULTS = auto()  # they could reverse it
    UNEVEN_COSTS = auto()  # the bill could also rise
    FAILS_VALIDATION = auto()  # chosen without a fold, it broke the tolerance on that fold
    NO_OPTION = auto()  # nothing is likely to keep the limits, not even the model in use
    ERRATIC_JUDGE = auto()  # it mostly changed sides when the replies were swapped
    FEW_RATINGS = auto()  # the user's ratings neither confirm nor refute the judge's figure


class Alternative(NamedTuple):
    """An option that was not advised."""

    role: Role
    point: Point
    figures: Figures
    more_inputs: int  # that would show whether it keeps the tolerance


class LimitCost(NamedTuple):
    """What would change without a limit or, for the tolerance, at `wider_tolerance`."""

    saving: float  # per request
    score: float


@dataclass(frozen=True, kw_only=True)
class Advice:
    """What to run, in numbers. `lab.verdict` puts it in words."""

    situation: Situation
    current: str  # the model in use, or else the best
    point: Point  # with a doubt, the best guess
    figures: Figures
    latency_today: Latency | None
    doubt: Doubt | None
    more_inputs: int  # with FEW_INPUTS: about how many more would settle it
    model: str  # the single model most worth using or trying
    alternatives: tuple[Alternative, ...]
    limit_costs: Mapping[str, LimitCost]  # by the name of each limit that was set
    losing_segment: LosingSegment | None
    dominant_input: DominantInput | None
    gain: RoutingGain
    nested: Figures  # of making the whole choice without each fold, and applying it there

    @property
    def action(self) -> Action:
        """What to do, in one word."""
        if self.doubt:
            return "unsure"
        if not self.point.only_model:
            return "route"
        return "keep" if self.point.only_model == self.current else "switch"

    def monthly_saving(self, figures: Figures) -> Interval | None:
        """Return what a point saves in a month against the model in use, if the volume is known."""
        if (requests := self.situation.monthly_requests) is None:
            return None
        value, high, low = (0.0 - extra * requests for extra in figures.current.cost)
        return Interval(value, low, high)


def wider_tolerance(tolerance: float) -> float:
    """Return the tolerance at which the verdict says what the user's own one costs."""
    return max(2 * tolerance, DEFAULT_TOLERANCE)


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
    doubt, in_doubt = _find_doubt(search, option, certainty, gain)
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
        more_inputs=_more_inputs(limits, in_doubt, gain) if doubt is Doubt.FEW_INPUTS else 0,
        model=str(worth_trying.point.only_model),
        alternatives=tuple(
            Alternative(role, each.point, figures_of(each), _more_inputs(limits, each, gain))
            for role, each in alternatives.items()
        ),
        limit_costs=_limit_costs(comparison, search, option, certainty, gain),
        losing_segment=find_losing_segment(limits, option.choices[0]),
        dominant_input=find_dominant_input(limits, option.choices[0]),
        gain=gain,
        nested=nested,
    )


def round_up(count: float) -> int:
    """Return a rough count, rounded up to two digits and to at least 10."""
    step = 10 ** max(1, int(math.log10(max(count, 1))) - 1)
    return int(max(1, math.ceil(round(count / step, 6))) * step)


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


def _find_doubt(
    search: Search, option: Option, certainty: float | None, gain: RoutingGain
) -> tuple[Doubt | None, Option]:
    """Return why the choice is not settled, if it is not, and the option that is in doubt."""
    if certainty is None:
        return Doubt.NO_OPTION, option
    if certainty == SHOWN:
        if option.point != search.today.point or not search.contenders:
            return None, option
        # Keeping is settled only once the cheaper models are ruled out.
        option = max(search.contenders, key=lambda each: each.score.value)
    is_reversible = gain.is_reversible and not option.point.only_model
    at_stake = max(option.could_fall, option.could_rise)
    if is_reversible or at_stake > max(search.limits.situation.tolerance / 2, MIN_MARGIN):
        return Doubt.MISSING_RESULTS, option
    return Doubt.UNEVEN_COSTS if search.limits.could_cost_more(option) else Doubt.FEW_INPUTS, option


def _more_inputs(limits: Limits, option: Option, gain: RoutingGain) -> int:
    """Return about how many more independent inputs would show which side of a limit it is on."""
    # Each pair is the reach of an interval, and the distance that it must shrink to.
    needs = [
        (option.score.value - option.score.low, option.score.value + limits.situation.tolerance)
    ]
    needs += limits.segment_margins(option)
    if not option.point.only_model and option.cost > gain.holds_up_to(SHOWN):
        needs.append((gain.overall.value - gain.overall.low, gain.overall.value))
    factor = max(reach / max(abs(margin), MIN_MARGIN) for reach, margin in needs) ** 2
    # An estimate that just reaches the line would settle it only half the time.
    return round_up(limits.evaluator.experiment.group_count * max(factor - 1, 0.25))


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
