"""Whether the leading router beats the random mix of fixed models."""

from dataclasses import dataclass

import numpy as np

from routerlab.evaluation.bootstrap import Interval
from routerlab.evaluation.comparison import Comparison
from routerlab.evaluation.missing_results import extreme_cases


@dataclass(frozen=True)
class RoutingGain:
    """The leading router's lift, by nested validation."""

    lift: Interval
    max_budget: float  # up to which `lift` is averaged; infinity for all budgets
    overall: Interval  # averaged over all budgets
    is_reversible: bool  # it shows, but the results that are missing could remove it

    @property
    def is_shown(self) -> bool:
        """Whether the router is shown to beat the random mix."""
        return self.lift.low > 0 and not self.is_reversible

    def holds_up_to(self, certainty: float) -> float:
        """Return the highest cost at which the router beats the mix, or -1 if it does at none.

        Args:
            certainty: How far toward the low end of its interval the lift must be above zero.
        """
        value, low, _ = self.overall
        if value > certainty * (value - low) and (certainty < 1 or not self.is_reversible):
            return np.inf
        return self.max_budget if self.is_shown else -1


def measure_gain(comparison: Comparison) -> RoutingGain:
    """Return the leading router's gain over the random mix."""
    overall = comparison.lift(comparison.nested.forecast)
    lift, max_budget = _lift_where_it_shows(comparison, overall)
    cases = extreme_cases(comparison, max_budget) if lift.low > 0 else ()
    return RoutingGain(lift, max_budget, overall, any(case.lift <= 0 for case in cases))


def _lift_where_it_shows(comparison: Comparison, overall: Interval) -> tuple[Interval, float]:
    """Return lift, and the highest budget that it is averaged to.

    That is infinity unless lift shows only below some model's cost. One very dear model would
    otherwise drown a gain among the cheaper ones.
    """
    forecast = comparison.nested.forecast
    if overall.low <= 0:
        costs_between = comparison.evaluator.mix.cost[1:-1].tolist()
        for max_budget in reversed(costs_between):
            if (below := comparison.lift(forecast, max_budget)).low > 0:
                return below, max_budget
    return overall, np.inf
