"""Whether to route, as numbers. `lab.verdict` puts it in words."""

from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from routerlab.evaluation.bootstrap import Interval
from routerlab.evaluation.comparison import Comparison
from routerlab.evaluation.evaluator import Evaluator
from routerlab.evaluation.figures import (
    MATCH_MARGIN,
    Figures,
    compare_with_model,
    more_inputs_needed,
)
from routerlab.evaluation.missing_results import extreme_cases

WORTHWHILE_LIFT = 0.01
WORTHWHILE_SAVING = 0.02
# On public data, routers that gain nothing from 300 inputs often do gain from 1,000.
GROUPS_TO_RULE_OUT = 1000


class Finding(Enum):
    ROUTE = auto()
    ROUTE_BELOW_BUDGET = auto()  # lift shows only up to `max_budget`, and the point costs more
    ROUTE_ON_BUDGET = auto()  # lift shows, but at full score little is saved
    DO_NOT_ROUTE = auto()
    TOO_FEW_INPUTS = auto()
    TOO_MANY_MISSING = auto()  # the inputs that were left out could reverse the answer

    @property
    def routing_helps(self) -> bool:
        """Whether the router is shown to beat the random mix."""
        return self in (Finding.ROUTE, Finding.ROUTE_BELOW_BUDGET, Finding.ROUTE_ON_BUDGET)


@dataclass(frozen=True)
class Conclusion:
    """What a comparison shows, with the numbers that the verdict quotes."""

    finding: Finding
    lift: Interval
    max_budget: float  # up to which `lift` is averaged; infinity for all budgets
    figures: Figures  # of the recommended point
    single_model: str  # the cheapest that is shown to match the best
    suggested_budget: float = 0  # with ROUTE_ON_BUDGET: the cost at which routing gains most
    more_groups: int = 0  # with TOO_FEW_INPUTS: how many more would settle it


def conclude(comparison: Comparison) -> Conclusion:
    """Decide whether routing pays at the recommended point."""
    evaluator = comparison.evaluator
    lift, max_budget = _lift_where_it_shows(comparison)
    figures, single_model = comparison.figures(comparison.point), _cheapest_match(evaluator)
    name = comparison.experiment.models[single_model]
    route = Conclusion(Finding.ROUTE, lift, max_budget, figures, name)

    if _could_missing_results_reverse(comparison, lift, max_budget, single_model):
        return replace(route, finding=Finding.TOO_MANY_MISSING)
    if lift.low <= 0:
        if _is_gain_ruled_out(comparison, lift):
            return replace(route, finding=Finding.DO_NOT_ROUTE)
        more_groups = _more_groups_needed(comparison.experiment.group_count, lift)
        return replace(route, finding=Finding.TOO_FEW_INPUTS, more_groups=more_groups)
    if figures.cost.value > max_budget:
        return replace(route, finding=Finding.ROUTE_BELOW_BUDGET)
    best = figures.best
    if best.score.low > 0 or best.saving is None or best.saving.value > WORTHWHILE_SAVING:
        return route
    curve = comparison.nested_curve
    budget = curve.cost[(curve.score - evaluator.mix.within(curve.cost)).argmax()]
    return replace(route, finding=Finding.ROUTE_ON_BUDGET, suggested_budget=float(budget))


def _lift_where_it_shows(comparison: Comparison) -> tuple[Interval, float]:
    """Return lift, and the highest budget that it is averaged to.

    That is infinity unless lift shows only below some model's cost. One very dear model would
    otherwise drown a gain among the cheaper ones.
    """
    forecast = comparison.nested.forecast
    overall = comparison.lift(forecast)
    if overall.low <= 0:
        costs_between = comparison.evaluator.mix.cost[1:-1].tolist()
        for max_budget in reversed(costs_between):
            if (below := comparison.lift(forecast, max_budget)).low > 0:
                return below, max_budget
    return overall, np.inf


def _is_gain_ruled_out(comparison: Comparison, lift: Interval) -> bool:
    """Tell whether more inputs would be unlikely to show a worthwhile lift."""
    experiment = comparison.experiment
    if lift.high < WORTHWHILE_LIFT and experiment.group_count >= GROUPS_TO_RULE_OUT:
        return True
    dearer_models = range(1, len(experiment.models))
    if lift.value < WORTHWHILE_LIFT and all(
        _matches(comparison.evaluator, 0, other) for other in dearer_models
    ):
        return True  # the cheapest model is as good as any
    return comparison.lift(comparison.oracle).high < WORTHWHILE_LIFT


def _more_groups_needed(groups: int, lift: Interval) -> int:
    """Return how many more groups would confirm the gain, or rule out a worthwhile one."""
    wanted = max(lift.value, WORTHWHILE_LIFT - max(lift.value, 0))
    if lift.value < WORTHWHILE_LIFT:
        wanted = min(wanted, lift.half_width * np.sqrt(groups / GROUPS_TO_RULE_OUT))
    return max(10, more_inputs_needed(groups, lift.half_width, wanted))


def _matches(evaluator: Evaluator, model: int, other: int) -> bool:
    always_this_model = np.full((1, len(evaluator.experiment)), model)
    return compare_with_model(evaluator, always_this_model, other).matches


def _cheapest_match(evaluator: Evaluator) -> int:
    """Return the index of the cheapest fixed model that is shown to match the best."""
    best = evaluator.best_model
    return next((model for model in range(best) if _matches(evaluator, model, best)), best)


def _could_missing_results_reverse(
    comparison: Comparison, lift: Interval, max_budget: float, single_model: int
) -> bool:
    if lift.low > 0:
        return any(case.lift <= 0 for case in extreme_cases(comparison, max_budget))
    return any(
        case.lift > max(WORTHWHILE_LIFT, lift.high)
        or case.model_scores.max() - case.model_scores[single_model] > MATCH_MARGIN
        for case in extreme_cases(comparison, max_budget, by_oracle=True)
    )
