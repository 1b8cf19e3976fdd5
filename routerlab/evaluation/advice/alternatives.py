"""The options that the advice passed over and that a user should still hear of."""

import math
from enum import Enum, auto

from routerlab.evaluation.advice.options import ON_AVERAGE, SHOWN, Option
from routerlab.evaluation.advice.search import MIN_SWITCH_SAVING, Search

MIN_LOSS = 0.005  # a smaller one does not make a bargain any better
CLEAR_GAIN = 0.02


class Role(Enum):
    SINGLE = auto()  # the best model alone, where the advice is to route
    UNSETTLED = auto()  # a cheaper model that may keep the limits, which is not yet shown
    ROUTER = auto()  # a router that keeps the limits, and saves too little more to be advised
    BARGAIN = auto()  # a model that is outside the limits, and gives most saving for its loss
    BETTER = auto()  # an option that scores clearly more, at a higher cost


def find_alternatives(search: Search, advised: Option, *, may_route: bool) -> dict[Role, Option]:
    """Return at most one option in each role, the most useful first."""
    limits = search.limits
    cheaper = [
        each
        for each in search.singles
        if advised.cost - each.cost >= MIN_SWITCH_SAVING * min(limits.bill, advised.cost) > 0
    ]
    contending = [each.point for each in search.contenders]
    hopeful = [each for each in cheaper if each.point in contending]
    within = [each for each in hopeful if limits.are_kept(each, ON_AVERAGE)]
    unsettled = min(within, key=limits.demerit, default=None)
    bargains = [each for each in cheaper if not unsettled or each.cost < unsettled.cost]
    router = search.best_router(SHOWN) if may_route and advised.point.only_model else None
    found = {
        Role.SINGLE: None if advised.point.only_model else search.best_single(SHOWN),
        Role.UNSETTLED: unsettled,
        Role.BARGAIN: max(bargains, key=lambda each: _bargain(each, advised), default=None),
        Role.ROUTER: router if router and router.cost < advised.cost else None,
        Role.BETTER: _clearly_better(search, advised, may_route),
    }
    return {role: option for role, option in found.items() if option}


def _bargain(single: Option, advised: Option) -> float:
    """Return a merit that grows slowly with the cut in cost, and falls fast with the loss."""
    ratio = advised.cost / max(single.cost, advised.cost / 1000)
    return math.log(ratio) / max(-single.score.value, MIN_LOSS) ** 2


def _clearly_better(search: Search, advised: Option, may_route: bool) -> Option | None:
    """Return the cheapest option that is about as good as any, if it clearly beats the advice."""
    options = [*search.singles, *(search.curve if may_route else ())]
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
