"""Why advice may be only a guess, and how much more data would settle it."""

import math
from collections.abc import Iterable
from enum import Enum, auto

from routerlab.evaluation.advice.options import SHOWN, Limits, Option
from routerlab.evaluation.advice.search import Search
from routerlab.evaluation.routing_gain import RoutingGain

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


def find_doubt(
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


def more_inputs(limits: Limits, option: Option, gain: RoutingGain) -> int:
    """Return about how many more independent inputs would show which side of a limit it is on."""
    needs = [
        (option.score.value - option.score.low, option.score.value + limits.situation.tolerance)
    ]
    needs += limits.segment_margins(option)
    if not option.point.only_model and option.cost > gain.holds_up_to(SHOWN):
        needs.append((gain.overall.value - gain.overall.low, gain.overall.value))
    return more_needed(limits.evaluator.experiment.group_count, needs)


def more_needed(count: int, needs: Iterable[tuple[float, float]]) -> int:
    """Return about how many observations to add to so many, for every interval to settle.

    Args:
        needs: The reach of each interval, and the distance that it must shrink to.
    """
    factor = max(reach / max(abs(margin), MIN_MARGIN) for reach, margin in needs) ** 2
    # An estimate that just reaches the line would settle it only half the time.
    return round_up(count * max(factor - 1, 0.25))


def round_up(count: float) -> int:
    """Return a rough count, rounded up to two digits and to at least 10."""
    step = 10 ** max(1, int(math.log10(max(count, 1))) - 1)
    return int(max(1, math.ceil(round(count / step, 6))) * step)
