"""The options that the advice passed over and that a user should still hear of."""

import math
from enum import Enum, auto

from routerlab.evaluation.advice.options import LIKELY, ON_AVERAGE, SHOWN, Option
from routerlab.evaluation.advice.search import MIN_SWITCH_SAVING, Search
from routerlab.evaluation.columns import measure_latency
from routerlab.evaluation.routing_gain import RoutingGain

MIN_LOSS = 0.005  # a smaller one does not make a bargain any better
CLEAR_GAIN = 0.02


class Role(Enum):
    SINGLE = auto()  # the best model alone, where the advice is to route
    UNSETTLED = auto()  # a cheaper model that may keep the limits, which is not yet shown
    UNSETTLED_ROUTER = auto()  # the same for a router
    ROUTER = auto()  # a router that keeps the limits, and saves too little more to be advised
    BARGAIN = auto()  # a still cheaper model, which gives most saving for its loss
    BETTER = auto()  # an option that scores clearly more, at a higher cost
    QUICK = auto()  # the model that is nearest to a limit on latency which the advice breaks


def find_alternatives(search: Search, advised: Option, gain: RoutingGain) -> dict[Role, Option]:
    """Return at most one option in each role, the most useful first."""
    limits = search.limits

    def cheaper_than(*others: Option | None) -> list[Option]:
        cost = min(other.cost for other in others if other)
        least = MIN_SWITCH_SAVING * min(limits.bill, cost)
        return [each for each in search.singles if cost - each.cost >= least > 0]

    single = None if advised.point.only_model else search.best_single(SHOWN)
    contending = [each.point for each in search.contenders]
    # Beside a router, a model counts even if it is dearer, as it could make the router needless.
    hopeful = [
        each
        for each in cheaper_than(single or advised)
        if each.point in contending
        and limits.demerit(each) < limits.demerit(single or advised)
        and limits.are_kept(each, ON_AVERAGE)
    ]
    unsettled = min(hopeful, key=limits.demerit, default=None)
    bargains = cheaper_than(advised, unsettled)
    router, likely_router = (search.best_router(each, gain) for each in (SHOWN, LIKELY))
    if not (likely_router and search.is_worth_routing(likely_router, advised)):
        likely_router = None
    is_small_saving = router and advised.point.only_model and router.cost < advised.cost
    found = {
        Role.QUICK: None if limits.is_quick_enough(advised) else _quickest(search),
        Role.SINGLE: single,
        Role.UNSETTLED: unsettled,
        Role.UNSETTLED_ROUTER: likely_router if advised.point.only_model else None,
        Role.BARGAIN: max(bargains, key=lambda each: _bargain(each, advised), default=None),
        Role.ROUTER: router if is_small_saving and not likely_router else None,
        Role.BETTER: _clearly_better(search, advised, gain),
    }
    return {role: each for role, each in found.items() if each and each.point != advised.point}


def _quickest(search: Search) -> Option | None:
    """Return the best model that is quick enough or, if none is, the quickest."""
    if quick := list(filter(search.limits.is_quick_enough, search.singles)):
        return max(quick, key=lambda each: each.score.value)
    experiment = search.limits.evaluator.experiment
    timed = [(measure_latency(experiment, each.choices[0]), each) for each in search.singles]
    known = {latency.p95: each for latency, each in timed if latency}
    return known[min(known)] if known else None


def _bargain(single: Option, advised: Option) -> float:
    """Return a merit that grows slowly with the cut in cost, and falls fast with the loss."""
    ratio = advised.cost / max(single.cost, advised.cost / 1000)
    return math.log(ratio) / max(-single.score.value, MIN_LOSS) ** 2


def _clearly_better(search: Search, advised: Option, gain: RoutingGain) -> Option | None:
    """Return the cheapest option that is about as good as any, if it clearly beats the advice."""
    options = [*search.singles, *search.curve_up_to(gain.holds_up_to(SHOWN))]
    options = list(filter(search.limits.is_quick_enough, options))
    floor = max(advised.score.value, 0)
    better = [
        each
        for each in options
        if each.score.low > floor and each.score.value >= floor + CLEAR_GAIN
    ]
    top = max((each.score.value for each in better), default=0)
    near_top = [each for each in better if each.score.value >= top - CLEAR_GAIN / 2]
    return min(near_top, key=lambda each: each.cost, default=None)
