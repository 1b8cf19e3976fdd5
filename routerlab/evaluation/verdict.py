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
    experiment, lift = comparison.experiment, comparison.lift(comparison.nested.curve)
    figures = comparison.figures(comparison.point)
    helps, fixed = lift.low > 0, _cheapest_match(comparison.trial)
    if _could_reverse(comparison, helps, fixed):
        helps = False
        advice = "Too many results are missing to tell: they could reverse the verdict."
    elif helps:
        advice = "Route."
    elif lift.high < WORTHWHILE_LIFT:
        advice = f"Do not route: use {experiment.models[fixed]} alone."
    else:
        # Enough to show the gain that was seen, or to rule out a worthwhile one.
        wanted = max(lift.value, WORTHWHILE_LIFT - max(lift.value, 0))
        more = max(10, more_inputs(len(experiment), lift.half_width, wanted))
        advice = (
            f"Too few inputs to tell: about {more:,} more. "
            f"Until then, use {experiment.models[fixed]} alone."
        )
    reasons = (
        f"{_against_best(figures.best)} Against the best random mix of fixed models it gains "
        f"{gain(lift)}, averaged over budgets."
    )
    return Verdict(helps, advice, reasons, experiment.notes, lift, figures)


def _against_best(best: Versus) -> str:
    if best.matches and not best.separated:
        standing = f"matches {best.model}'s score, within {100 * MARGIN:.0f} points,"
    else:
        standing = f"scores {gain(best.score)} against {best.model}, the best fixed model,"
    return f"The router {standing} at {saving(best)}."


def _cheapest_match(trial: Trial) -> int:
    """The cheapest fixed model that is shown to match the best."""
    always = (np.full((1, len(trial.experiment)), model) for model in range(trial.best))
    matching = (int(c[0, 0]) for c in always if versus(trial, c, trial.best).matches)
    return next(matching, trial.best)


def _could_reverse(comparison: Comparison, helps: bool, fixed: int) -> bool:
    for lift, models in extreme_cases(comparison):
        if lift <= 0 if helps else models.score.max() - models.score[fixed] > MARGIN:
            return True
    return False
