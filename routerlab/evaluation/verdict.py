"""Whether to route, in plain words."""

from dataclasses import dataclass, replace

import numpy as np

from routerlab.evaluation.bootstrap import Interval
from routerlab.evaluation.comparison import Comparison
from routerlab.evaluation.figures import MARGIN, Figures, Versus, more_inputs, versus
from routerlab.evaluation.missing import extreme_cases
from routerlab.evaluation.selection import Point
from routerlab.evaluation.trial import Trial
from routerlab.evaluation.wording import gain, money, points, saving

WORTHWHILE_LIFT = 0.01
WORTHWHILE_SAVING = 0.02
# On public data, routers that gain nothing from 300 inputs often do gain from 1,000.
ENOUGH_TO_RULE_OUT = 1000


@dataclass(frozen=True, repr=False)
class Verdict:
    """`routing_helps` means that the nested, paired interval of `lift` lies above zero."""

    routing_helps: bool
    advice: str
    reasons: str
    notes: tuple[str, ...]
    lift: Interval  # score above the best random mix of fixed models, averaged over budgets
    figures: Figures  # of the automatically chosen point, by nested validation

    def __repr__(self) -> str:
        return " ".join([self.advice, self.reasons, *self.notes])

    def moved_to(self, point: Point, figures: Figures) -> "Verdict":
        note = (
            f"Your own point ({point}) scores {points(figures.score.value)} at "
            f"{money(figures.cost.value)} per input. It was chosen after looking, which flatters."
        )
        return replace(self, notes=(note, *self.notes))


def reach_verdict(comparison: Comparison) -> Verdict:
    (lift, ceiling), figures = _gain(comparison), comparison.figures(comparison.point)
    helps, fixed = lift.low > 0, _cheapest_match(comparison.trial)
    if _could_reverse(comparison, lift, ceiling, fixed):
        helps = False
        advice = "Too many results are missing to tell: they could reverse the verdict."
    elif helps:
        advice = _how_to_route(comparison, figures, ceiling)
    else:
        advice = _why_not(comparison, lift, fixed)
    budgets = "budgets" if ceiling == np.inf else f"budgets up to {money(ceiling)} per input"
    reasons = (
        f"{_against_best(comparison.point, figures.best)} Against the best random mix of fixed "
        f"models it gains {gain(lift)}, averaged over {budgets}."
    )
    return Verdict(helps, advice, reasons, comparison.notes, lift, figures)


def _gain(comparison: Comparison) -> tuple[Interval, float]:
    """Lift, and the highest budget that it is averaged to.

    That is infinity unless lift shows only below some model's cost. One very dear model would
    otherwise drown a gain among the cheaper ones.
    """
    curve = comparison.nested.curve
    overall = comparison.lift(curve)
    if overall.low <= 0:
        for ceiling in comparison.trial.mix.cost[-2:0:-1].tolist():
            if (lower := comparison.lift(curve, ceiling)).low > 0:
                return lower, ceiling
    return overall, np.inf


def _how_to_route(comparison: Comparison, figures: Figures, ceiling: float) -> str:
    if figures.cost.value > ceiling:
        return (
            f"Route only on a budget under {money(ceiling)} per input: above it no gain is shown."
        )
    best = figures.best
    if best.score.low > 0 or best.saving is None or best.saving.value > WORTHWHILE_SAVING:
        return "Route."
    trial = comparison.trial
    curve = trial.means(comparison.nested.curve.choose(comparison.weights))
    budget = curve.cost[(curve.score - trial.mix.within(curve.cost)).argmax()]
    return (
        f"Route only on a budget, such as {money(budget)} per input: at full score it saves little."
    )


def _why_not(comparison: Comparison, lift: Interval, fixed: int) -> str:
    trial = comparison.trial
    alone = f"use {trial.experiment.models[fixed]} alone."
    groups = len(np.unique(trial.experiment.groups))
    ruled_out = lift.high < WORTHWHILE_LIFT and groups >= ENOUGH_TO_RULE_OUT
    nothing_to_save = lift.value < WORTHWHILE_LIFT and all(
        _matches(trial, 0, other) for other in range(1, len(trial.experiment.models))
    )
    if ruled_out or nothing_to_save or comparison.lift(comparison.oracle).high < WORTHWHILE_LIFT:
        return f"Do not route: {alone}"
    # Enough to show the gain that was seen, or to rule out a worthwhile one.
    wanted = max(lift.value, WORTHWHILE_LIFT - max(lift.value, 0))
    if lift.value < WORTHWHILE_LIFT:
        wanted = min(wanted, lift.half_width * np.sqrt(groups / ENOUGH_TO_RULE_OUT))
    more = max(10, more_inputs(groups, lift.half_width, wanted))
    each = "" if groups > 0.9 * len(trial.experiment) else ", each a new text in a new group"
    return f"Too few inputs to tell: about {more:,} more{each}. Until then, {alone}"


def _against_best(point: Point, best: Versus) -> str:
    if best.matches and not best.separated:
        standing = f"matches {best.model}'s score, within {100 * MARGIN:.0f} points,"
    else:
        standing = f"scores {gain(best.score)} against {best.model}, the best fixed model,"
    return f"The router ({point.setting}) {standing} at {saving(best)}."


def _matches(trial: Trial, model: int, other: int) -> bool:
    return versus(trial, np.full((1, len(trial.experiment)), model), other).matches


def _cheapest_match(trial: Trial) -> int:
    """The cheapest fixed model that is shown to match the best."""
    return next((m for m in range(trial.best) if _matches(trial, m, trial.best)), trial.best)


def _could_reverse(comparison: Comparison, found: Interval, ceiling: float, fixed: int) -> bool:
    if found.low > 0:
        return any(lift <= 0 for lift, _ in extreme_cases(comparison, ceiling))
    return any(
        lift > max(WORTHWHILE_LIFT, found.high) or score.max() - score[fixed] > MARGIN
        for lift, score in extreme_cases(comparison, ceiling, by_oracle=True)
    )
