"""The trade-off chart's axes, and the mapping between its values and its pixels."""

import math
from dataclasses import dataclass
from typing import Self

import altair as alt
import numpy as np

from routerlab.arrays import Floats

WIDTH, HEIGHT = 600, 380
NARROW_WIDTH = 285  # with the score axis, this fits a phone
LOG_FROM = 20  # the ratio of the highest cost to the lowest at which a log axis is the default


@dataclass(frozen=True)
class Axes:
    """The lowest and highest cost and score that the chart shows."""

    cost: tuple[float, float]
    score: tuple[float, float]
    log: bool
    width: int = WIDTH

    @classmethod
    def around(cls, cost: Floats, score: Floats, log: bool | None) -> Self:
        """Return axes with a margin around these points."""
        paid = cost[cost > 0] if cost.any() else np.ones(1)
        low, high = float(paid.min()), float(paid.max())
        log = bool(cost.all() and high > LOG_FROM * low) if log is None else log
        room = max((high / low) ** 0.05, 1.1)
        # A log axis has no zero, so what is free is drawn at its left edge.
        span = (low / (room if cost.all() else 4), high * room) if log else (0, high * 1.05)
        margin = max(float(np.ptp(score)) * 0.06, 0.01)
        return cls(span, (float(score.min()) - margin, float(score.max()) + margin), log)

    def x(self, field: str = "cost") -> alt.X:
        """Return the encoding of a field of costs."""
        scale = alt.Scale(
            type="log" if self.log else "linear", domain=self.cost, nice=False, clamp=True
        )
        axis = alt.Axis(format="$.3~r", tickCount=6, labelOverlap="greedy", labelSeparation=8)
        if self.log:
            axis.values = self._log_ticks()
        return alt.X(f"{field}:Q", scale=scale, axis=axis, title="Cost per input")

    def y(self, field: str = "score") -> alt.Y:
        """Return the encoding of a field of scores, which are labelled in points."""
        scale = alt.Scale(domain=self.score, nice=False, zero=False)
        axis = alt.Axis(labelExpr="format(100 * datum.value, '.3~r')", tickCount=6)
        return alt.Y(f"{field}:Q", scale=scale, axis=axis, title="Score")

    def _log_ticks(self) -> list[float]:
        low, high = self.cost
        steps = (1, 2, 5) if high < 300 * low else (1,)
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)))
        return [t for p in powers for step in steps if low <= (t := float(f"{step}e{p}")) <= high]

    def pixels(self, cost: Floats, score: Floats) -> Floats:
        """Return a row of (x, y) for each point."""
        warp = np.log if self.log else np.asarray
        x = np.interp(warp(np.maximum(cost, self.cost[0])), warp(self.cost), (0, self.width))
        return np.column_stack([x, np.interp(score, self.score, (HEIGHT, 0))])

    def cost_at(self, x: Floats) -> Floats:
        """Return the cost at each horizontal pixel."""
        low, high = self.cost
        part = x / self.width
        return low * (high / low) ** part if self.log else low + (high - low) * part

    def score_at(self, y: Floats) -> Floats:
        """Return the score at each vertical pixel."""
        return self.score[1] - (self.score[1] - self.score[0]) * y / HEIGHT
