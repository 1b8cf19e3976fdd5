"""Figures as people read them. Scores are in points, from 0 to 100."""

from routerlab.evaluation.bootstrap import Interval
from routerlab.evaluation.figures import ModelDifference
from routerlab.units import money as money


def points(score: float) -> str:
    """Write a score from 0 to 1 in points, such as 41.8."""
    return f"{100 * score:.1f}"


def signed(score: float) -> str:
    """Write a difference of scores in points, such as +2.6."""
    return f"{100 * score:+z.1f}"


def gain(difference: Interval) -> str:
    """Write a difference of scores with its interval."""
    value, low, high = map(signed, difference)
    return f"{value} points (95%: {low} to {high})"


def saving(versus: ModelDifference) -> str:
    """Write how much less or more something costs than a model, with the interval."""
    if versus.saving is None:
        extra, least, most = map(money, versus.cost)
        return f"{extra} more per input (95%: {least} to {most})" if any(versus.cost) else "no cost"
    value, low, high = (100 * share for share in versus.saving)
    if max(abs(low), abs(high)) < 0.5:
        return "the same cost"
    if high >= 99.5:  # rounding to 100 would read as free
        return f"{value:.4g}% less cost (95%: {low:.4g} to {high:.4g})"
    if value < 0:
        return f"{-value:,.0f}% more cost (95%: {-high:z,.0f} to {-low:z,.0f})"
    return f"{value:z.0f}% less cost (95%: {low:z,.0f} to {high:z.0f})"
