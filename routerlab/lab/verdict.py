"""What a comparison shows, in plain words."""

import math
from dataclasses import dataclass, replace

from routerlab.evaluation.bootstrap import Interval
from routerlab.evaluation.comparison import Comparison
from routerlab.evaluation.conclusion import Conclusion, Finding, conclude
from routerlab.evaluation.figures import MATCH_MARGIN, Figures, ModelDifference
from routerlab.evaluation.router_difference import RouterDifference
from routerlab.evaluation.selection import Point
from routerlab.experiment import Experiment
from routerlab.lab.wording import gain, money, points, saving


@dataclass(frozen=True, repr=False)
class Verdict:
    """Whether to route. As a string, it says so in plain words.

    Attributes:
        routing_helps: Whether the nested, paired interval of `lift` lies above zero.
        lift: The score above the best random mix of fixed models, averaged over budgets.
        figures: The recommended point's score and cost, by nested validation.
    """

    routing_helps: bool
    advice: str
    reasons: str
    notes: tuple[str, ...]
    lift: Interval
    figures: Figures

    def __repr__(self) -> str:
        return " ".join([self.advice, self.reasons, *self.notes])


class WordedDifference(RouterDifference):
    """The difference between two routers, which displays as sentences."""

    def __repr__(self) -> str:
        ours, theirs = (point.setting.name for point in self.points)
        standing = "The two are not separated"
        if self.lift.low > 0 or self.lift.high < 0:
            standing = f"{ours if self.lift.low > 0 else theirs} is ahead"
        return (
            f"{standing}: averaged over budgets, {ours} scores {gain(self.lift)} against "
            f"{theirs}.\nAt {' and '.join(map(money, self.costs))} per input the difference is "
            f"{gain(self.score)}, and they disagree on {len(self.disagreements):,} inputs."
        )


def write_verdict(comparison: Comparison) -> Verdict:
    """Return the verdict on a comparison's recommended point."""
    conclusion = conclude(comparison)
    budgets = "budgets"
    if math.isfinite(conclusion.max_budget):
        budgets += f" up to {money(conclusion.max_budget)} per input"
    reasons = (
        f"{_against_best_model(comparison.point, conclusion.figures.best)} Against the best random "
        f"mix of fixed models it gains {gain(conclusion.lift)}, averaged over {budgets}."
    )
    return Verdict(
        routing_helps=conclusion.finding.routing_helps,
        advice=_advice(conclusion, comparison.experiment),
        reasons=reasons,
        notes=comparison.notes,
        lift=conclusion.lift,
        figures=conclusion.figures,
    )


def with_own_point(verdict: Verdict, point: Point, figures: Figures) -> Verdict:
    """Return a verdict with a note on the point that the user has moved to."""
    note = (
        f"Your own point ({point}) scores {points(figures.score.value)} at "
        f"{money(figures.cost.value)} per input. It was chosen after looking, which flatters."
    )
    return replace(verdict, notes=(note, *verdict.notes))


def _advice(conclusion: Conclusion, experiment: Experiment) -> str:
    use_one_model = f"use {conclusion.single_model} alone."
    match conclusion.finding:
        case Finding.ROUTE:
            return "Route."
        case Finding.ROUTE_BELOW_BUDGET:
            budget = money(conclusion.max_budget)
            return f"Route only on a budget under {budget} per input: above it no gain is shown."
        case Finding.ROUTE_ON_BUDGET:
            budget = money(conclusion.suggested_budget)
            return (
                f"Route only on a budget, such as {budget} per input: at full score it saves "
                "little."
            )
        case Finding.DO_NOT_ROUTE:
            return f"Do not route: {use_one_model}"
        case Finding.TOO_FEW_INPUTS:
            more = f"about {conclusion.more_groups:,} more"
            if experiment.group_count <= 0.9 * len(experiment):
                more += ", each a new text in a new group"
            return f"Too few inputs to tell: {more}. Until then, {use_one_model}"
        case Finding.TOO_MANY_MISSING:
            return "Too many results are missing to tell: they could reverse the verdict."


def _against_best_model(point: Point, best: ModelDifference) -> str:
    if best.matches and not best.separated:
        standing = f"matches {best.model}'s score, within {100 * MATCH_MARGIN:.0f} points,"
    else:
        standing = f"scores {gain(best.score)} against {best.model}, the best fixed model,"
    return f"The router ({point.setting}) {standing} at {saving(best)}."
