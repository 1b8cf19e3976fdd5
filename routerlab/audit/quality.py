"""Whether routed work is as good as the control group's: a test of non-inferiority.

Each arm's mean gets an Agresti-Coull interval, with conversations as the independent units, and
the two are joined by Newcombe's method. Resampling would not do here: it cannot see a failure that
has not happened yet in a small arm.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, NamedTuple

import pandas as pd

from routerlab.audit.feedback import Measure, Ratings
from routerlab.evaluation.bootstrap import Interval

TOLERANCE = 0.02  # the largest loss of quality that still counts as holding
MIN_RATED = 10  # conversations in an arm
Z = NormalDist().inv_cdf(0.975)
POWER = 0.8  # the chance of an answer that an estimate of the data needed allows for


class Contrast(NamedTuple):
    """One figure in both arms. `difference` is routed less control."""

    routed: float
    control: float
    difference: Interval


@dataclass(frozen=True)
class Quality:
    """One measure of quality in both arms.

    Attributes:
        contrast: The mean over rated tasks, or None while an arm has none. Where feedback is
            one-sided, it is the share of all conversations that drew any.
        coverage: The share of conversations that were rated.
        finding: "holds" if the loss is shown to be within the tolerance, and else "worse" if a
            loss is shown. Neither is shown if the interval is too wide ("unclear"), if one arm has
            "too few" ratings, if one is rated more often ("uneven"), or if both have so few that
            the measure is not really in use ("stray").
        needed: If the finding is "unclear", about how many conversations in all would show that
            quality holds, were the arms truly equal.
    """

    measure: Measure
    one_sided: Literal["complaints", "praise"] | None
    contrast: Contrast | None
    coverage: Contrast
    finding: Literal["holds", "worse", "unclear", "too few", "uneven", "stray"]
    needed: int | None = None


class Sample(NamedTuple):
    """One arm's values from 0 to 1, summed up as so many equal and independent ones."""

    mean: float
    variance: float
    size: float

    def interval(self) -> Interval:
        """Return the 95% Agresti-Coull interval of the mean."""
        added = Z**2 / 2  # imagined values at each extreme
        size = self.size + 2 * added
        centre = (self.size * self.mean + added) / size
        squares = self.size * (self.variance + (self.mean - centre) ** 2)
        squares += added * (centre**2 + (1 - centre) ** 2)
        margin = Z * math.sqrt(squares) / size
        return Interval(self.mean, max(centre - margin, 0), min(centre + margin, 1))


def compare_quality(measure: Measure, ratings: Ratings, conversations: pd.DataFrame) -> Quality:
    """Compare the arms on one measure.

    `conversations` has the columns `control` and `weight`, and some rows in each arm.
    """
    grouped = ratings.values.groupby(level=0)
    table = conversations.assign(
        total=grouped.sum().reindex(conversations.index, fill_value=0),
        tasks=grouped.size().reindex(conversations.index, fill_value=0),
        rated=lambda table: (table["tasks"] > 0).astype(int),
        one=1,
    )
    arms = table[~table["control"]], table[table["control"]]
    rated = [int(arm["rated"].sum()) for arm in arms]
    rated_shares = [_summarise(arm, "rated", "one") for arm in arms]
    coverage = _contrast(*rated_shares)

    if not ratings.one_sided and not all(rated):
        finding: Literal["stray", "too few"] = "stray" if max(rated) < MIN_RATED else "too few"
        return Quality(measure, None, None, coverage, finding)
    samples = (
        rated_shares if ratings.one_sided else [_summarise(arm, "total", "tasks") for arm in arms]
    )
    more_is_better = ratings.one_sided == "praise" if ratings.one_sided else measure == "score"
    # From here on, a higher value is a worse one.
    losses = [each._replace(mean=1 - each.mean) if more_is_better else each for each in samples]
    loss = _contrast(*losses).difference
    figures = (measure, ratings.one_sided, _contrast(*samples), coverage)

    if loss.low > 0 and loss.high >= TOLERANCE:
        return Quality(*figures, "worse")
    if max(rated) < MIN_RATED:
        return Quality(*figures, "stray")
    if not ratings.one_sided and min(rated) < MIN_RATED:
        return Quality(*figures, "too few")
    if not ratings.one_sided and _is_uneven(coverage):
        return Quality(*figures, "uneven")
    if loss.high < TOLERANCE:
        return Quality(*figures, "holds")
    return Quality(*figures, "unclear", math.ceil(len(table) * _growth_needed(*losses)))


def _summarise(arm: pd.DataFrame, total: str, count: str) -> Sample:
    """Sum up the weighted ratio of two columns. The tasks of one conversation count together."""
    totals, counts = arm["weight"] * arm[total], arm["weight"] * arm[count]
    mean = totals.sum() / counts.sum()
    variance_of_mean = ((totals - mean * counts) ** 2).sum() / counts.sum() ** 2
    size = counts.sum() ** 2 / (counts**2).sum()  # Kish's effective sample size
    return Sample(float(mean), float(variance_of_mean * size), float(size))


def _contrast(routed_sample: Sample, control_sample: Sample) -> Contrast:
    """Return both means, and their difference with Newcombe's interval."""
    routed, control = routed_sample.interval(), control_sample.interval()
    difference = routed.value - control.value
    below = math.hypot(routed.value - routed.low, control.high - control.value)
    above = math.hypot(routed.high - routed.value, control.value - control.low)
    interval = Interval(difference, difference - below, difference + above)
    return Contrast(routed.value, control.value, interval)


def _is_uneven(coverage: Contrast) -> bool:
    """Whether one arm clearly lacks enough feedback to hide a loss beyond the tolerance."""
    gap = coverage.difference
    is_clear = gap.low > 0 or gap.high < 0
    return is_clear and abs(gap.value) > TOLERANCE * max(coverage.routed, coverage.control)


def _growth_needed(routed: Sample, control: Sample) -> float:
    """Return how many times the data it would take to show that two equal arms are equal."""
    size = routed.size + control.size
    mean = (routed.mean * routed.size + control.mean * control.size) / size
    variance = (routed.variance * routed.size + control.variance * control.size) / size
    widest = TOLERANCE * Z / (Z + NormalDist().inv_cdf(POWER))

    def margin(growth: float) -> float:
        arms = (Sample(mean, variance, growth * arm.size) for arm in (routed, control))
        return _contrast(*arms).difference.high

    growth = 1.0
    while margin(growth) > widest:
        growth *= 1.05
    return growth
