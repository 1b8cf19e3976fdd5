"""The advice on judged replies, once the user's own ratings are taken into account."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from routerlab.evaluation.advice.advise import MIN_MARGIN, Advice, Doubt, round_up
from routerlab.evaluation.advice.alternatives import Role
from routerlab.evaluation.bootstrap import Interval
from routerlab.evaluation.comparison import Comparison
from routerlab.evaluation.figures import Figures, measure_figures
from routerlab.evaluation.judge_check import (
    JudgeCheck,
    check_judge,
    fair_sample,
    flipped_share,
    pairs_to_rate,
)
from routerlab.evaluation.selection import Point

MAX_FLIPPED_SHARE = 0.5


class JudgeStanding(NamedTuple):
    """How far the judge has been checked, on the replies of one point."""

    point: Point
    rated: int
    flipped: float  # the share of pairs on which it changed sides with the order
    check: JudgeCheck | None  # None while it is unchecked
    more_ratings: int | None  # that would settle the advice; None if all pairs would be too few


def point_to_review(advice: Advice) -> Point | None:
    """Return the point whose replies the user should rate: the advice, or else a cheaper model."""
    if advice.point.only_model != advice.current:
        return advice.point
    roles = (Role.UNSETTLED, Role.BARGAIN, Role.BETTER)
    return next((each.point for each in advice.alternatives if each.role in roles), None)


def with_ratings(
    comparison: Comparison, advice: Advice, ratings: Mapping[str, float]
) -> tuple[Advice, JudgeStanding | None]:
    """Return the advice as the ratings correct it. They test the choice, and do not make it again.

    A hundred ratings can check one point. Spread over all models, they would choose by noise.
    """
    experiment, point = comparison.experiment, point_to_review(advice)
    if point is None or advice.current != experiment.judged_against:
        return advice, None
    choices = comparison.choices(point)[0]
    pairs, flipped = pairs_to_rate(experiment, choices), flipped_share(experiment, choices)
    if not pairs:
        return advice, None  # every reply is the logged one, so no judge was needed
    check = check_judge(comparison.evaluator, choices, ratings)
    standing = JudgeStanding(point, len(fair_sample(pairs, ratings)), flipped, check, None)
    is_advised, tolerance = point == advice.point, advice.situation.tolerance
    if check is None:
        is_erratic = is_advised and flipped > MAX_FLIPPED_SHARE
        return replace(advice, doubt=Doubt.ERRATIC_JUDGE) if is_erratic else advice, standing

    score = check.score
    factor = (score.half_width / max(abs(score.value + tolerance), MIN_MARGIN)) ** 2
    more = round_up(check.rated * max(factor - 1, 0.25))
    standing = standing._replace(more_ratings=more if check.rated + more <= len(pairs) else None)
    if not is_advised:
        return advice, standing
    if score.high < -tolerance:
        return _keeping_current(comparison, advice), standing
    advice = replace(advice, figures=_corrected(advice.figures, check))
    return advice if score.low >= -tolerance else replace(advice, doubt=Doubt.FEW_RATINGS), standing


def _corrected(figures: Figures, check: JudgeCheck) -> Figures:
    """Return figures with the corrected score. The logged model's is 1, so the shift is plain."""
    return replace(
        figures,
        score=Interval(*(1 + each for each in check.score)),
        current=replace(figures.current, score=check.score),
        judged=check.judged,
    )


def _keeping_current(comparison: Comparison, advice: Advice) -> Advice:
    """Return the advice to change nothing. All else that it said rested on the refuted judge."""
    current = comparison.experiment.models.index(advice.current)
    choices = np.full((1, len(comparison.experiment)), current)
    return replace(
        advice,
        point=advice.point._replace(models=(advice.current,)),
        figures=measure_figures(comparison.evaluator, choices, current),
        doubt=None,
        model=advice.current,
        alternatives=(),
        limit_costs={},
        losing_segment=None,
    )
