"""Figures as people read them. Scores are in points, from 0 to 100."""

from collections.abc import Mapping, Sequence

from routerlab.evaluation.bootstrap import Interval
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


def per_thousand(cost: float, currency: str) -> str:
    """Write the cost of one request as people can read it.

    >>> per_thousand(0.00017, "USD")
    '$0.17 per 1,000 requests'
    """
    return f"{money(1000 * cost, currency)} per 1,000 requests"


def count_points(score: float) -> str:
    """Write the size of a difference in score, such as "2 points" or "0.9 points"."""
    number = f"{100 * abs(score):.1f}".removesuffix(".0")
    return f"{number} {'point' if number == '1' else 'points'}"


def score_change(difference: Interval) -> str:
    """Write what happens to the score, with the interval.

    >>> score_change(Interval(-0.009, -0.018, 0.001))
    'loses 0.9 points (95%: a loss of 1.8 to a gain of 0.1)'
    >>> score_change(Interval(-0.047, -0.067, -0.026))
    'loses 4.7 points (95%: 2.6 to 6.7)'
    """
    verb = "gains" if difference.value > 0 else "loses"
    change = f"{verb} {count_points(difference.value)}"
    if abs(difference.value) < 0.0005:
        change = "scores the same"
    low, high = points(abs(difference.low)), points(abs(difference.high))
    if difference.low < 0 < difference.high:
        return f"{change} (95%: a loss of {low} to a gain of {high})"
    least, most = (low, high) if difference.low >= 0 else (high, low)
    return f"{change} (95%: {least} to {most})"


def relative_cost(cost: float, other: float) -> str:
    """Write one cost as it stands to another, to follow "at".

    >>> relative_cost(64, 100), relative_cost(1, 26), relative_cost(35, 1)
    ('36% less cost', '1/26 of the cost', '35 times the cost')
    """
    if not (cost and other):
        return "some cost" if cost else "no cost"
    ratio = cost / other
    if ratio <= 1 / 5:
        return f"1/{1 / ratio:,.0f} of the cost"
    if ratio >= 2:
        return f"{ratio:,.{int(ratio < 10)}f}".removesuffix(".0") + " times the cost"
    if abs(ratio - 1) < 0.005:
        return "the same cost"
    return f"{abs(ratio - 1):.0%} {'less' if ratio < 1 else 'more'} cost"


def share(part: float) -> str:
    """Write a share in whole percent, without rounding a few to none or nearly all to all."""
    if 0 < part <= 0.005 or 0.995 <= part < 1:
        return "<1%" if part < 0.5 else ">99%"
    return f"{part:.0%}"


def adding_up(shares: Mapping[str, float]) -> dict[str, float]:
    """Return shares in whole percent that add up to 100. One that rounds to none stays as it is.

    >>> adding_up({"a": 0.496, "b": 0.487, "c": 0.017})
    {'a': 0.49, 'b': 0.49, 'c': 0.02}
    """
    whole = {name: int(100 * part + 1e-9) for name, part in shares.items()}
    by_remainder = sorted(shares, key=lambda name: whole[name] - 100 * shares[name])
    for name in by_remainder[: 100 - sum(whole.values())]:
        whole[name] += 1
    return {
        name: whole[name] / 100 if 0 < whole[name] < 100 else part for name, part in shares.items()
    }


def seconds(latency: float) -> str:
    """Write a latency, such as "0.35 s" or "12 s"."""
    return f"{latency:.{0 if latency >= 10 else 1 if latency >= 1 else 2}f} s"


def joined(phrases: Sequence[str]) -> str:
    """Write phrases as a list in a sentence: "a, b and c"."""
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def excerpt(text: str, length: int = 240) -> str:
    """Return both ends of a long text, as its start is often an instruction that others share."""
    half = length // 2
    return text if len(text) <= length else f"{text[:half]} … {text[-half:]}"
