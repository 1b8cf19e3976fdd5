"""The advice on judged replies, once the user's own ratings are taken into account."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from routerlab.evaluation.advice.alternatives import Role
from routerlab.evaluation.advice.doubts import Doubt, more_needed
from routerlab.evaluation.advice.result import Advice
from routerlab.evaluation.bootstrap import Interval
from routerlab.evaluation.comparison import Comparison
from routerlab.evaluation.figures import Figures
from routerlab.evaluation.judge_check import (
    JudgeCheck,
    check_judge,
    count_distinct,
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
    pairs: int  # that there are to rate
    flipped: float  # the share of them on which it changed sides with the order
    check: JudgeCheck | None  # None while it is unchecked
    more_ratings: int | None = None  # that would settle the advice; None if all would be too few
    is_overruled: bool = False  # whether the ratings changed what to run


def point_to_review(advice: Advice) -> Point | None:
    """Return the point whose replies the user should rate: the advice, or else an alternative."""
    if advice.point.only_model != advice.current:
        return advice.point
    roles = (Role.UNSETTLED, Role.BARGAIN, Role.BETTER)
    return next((each.point for each in advice.alternatives if each.role in roles), None)


def with_ratings(
    comparison: Comparison, advice: Advice, ratings: Mapping[str, float]
) -> tuple[Advice, JudgeStanding | None]:
    """Return the advice as the ratings correct it. They test one point, and choose no other.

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
    rated = count_distinct(fair_sample(pairs, ratings))
    standing = JudgeStanding(point, rated, count_distinct(pairs), flipped, check)
    is_advised, tolerance = point == advice.point, advice.situation.tolerance
    if check is None:
        is_erratic = is_advised and flipped > MAX_FLIPPED_SHARE
        return replace(advice, doubt=Doubt.ERRATIC_JUDGE) if is_erratic else advice, standing

    score, overruled = check.score, standing._replace(is_overruled=True)
    current = experiment.models.index(advice.current)
    if not is_advised:
        figures = _corrected(comparison.figures(point, current), check)
        if _is_worth_switching_to(comparison, advice, point, figures):
            return _advising_instead(advice, point, figures), overruled
        return advice, standing
    if score.high < -tolerance:
        today = point._replace(models=(advice.current,))
        return _advising_instead(advice, today, comparison.figures(today, current)), overruled
    advice = replace(advice, figures=_corrected(advice.figures, check))
    if score.low >= -tolerance:
        return advice, standing
    more = more_needed(rated, [(score.half_width, score.value + tolerance)])
    standing = standing._replace(more_ratings=more if rated + more <= standing.pairs else None)
    return replace(advice, doubt=Doubt.FEW_RATINGS), standing


def _corrected(figures: Figures, check: JudgeCheck) -> Figures:
    """Return figures with the corrected score. The logged model's is 1, so the shift is plain."""
    return replace(
        figures,
        score=Interval(*(1 + each for each in check.score)),
        current=replace(figures.current, score=check.score),
        judged=check.judged,
    )


def _is_worth_switching_to(
    comparison: Comparison, advice: Advice, point: Point, figures: Figures
) -> bool:
    """Tell whether a model that the judge ruled out is cheaper, and shown to keep every limit."""
    situation = advice.situation
    if not point.only_model or situation.protect:  # the ratings are too few to split by segment
        return False
    model = comparison.experiment.models.index(point.only_model)
    at_stake = float(np.mean(comparison.evaluator.is_unknown[:, model]))
    limit, latency = situation.max_latency, figures.latency
    return (
        figures.current.cost.high < 0
        and figures.current.score.low - at_stake >= -situation.tolerance
        and (limit is None or (latency is not None and latency.p95 <= limit))
    )


def _advising_instead(advice: Advice, point: Point, figures: Figures) -> Advice:
    """Return the advice to run this one model. All else that it said rested on the judge."""
    return replace(
        advice,
        point=point,
        figures=figures,
        doubt=None,
        model=str(point.only_model),
        alternatives=(),
        limit_costs={},
        losing_segment=None,
    )
