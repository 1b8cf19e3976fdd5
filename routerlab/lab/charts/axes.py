"""The trade-off chart's axes, and the mapping between its values and its pixels."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from routerlab.arrays import Floats

WIDTH, HEIGHT = 600, 380
NARROW_WIDTH = 285  # with the score axis, this fits a phone
MAX_TICKS = 7


@dataclass(frozen=True)
class Axes:
    """The lowest and highest cost and score that the chart shows, and its width in pixels."""

    cost: tuple[float, float]
    score: tuple[float, float]
    log: bool
    width: int

    @classmethod
    def around(cls, cost: Floats, score: Floats, log: bool, width: int) -> Self:
        """Return axes with a margin around these points."""
        paid = cost[cost > 0] if cost.any() else np.ones(1)
        low, high = float(paid.min()), float(paid.max())
        room = max((high / low) ** 0.05, 1.1)
        # A log axis has no zero, so what is free is drawn at its left edge.
        span = (low / (room if cost.all() else 4), high * room) if log else (0, high * 1.05)
        margin = max(float(np.ptp(score)) * 0.06, 0.01)
        return cls(span, (float(score.min()) - margin, float(score.max()) + margin), log, width)

    def cost_ticks(self) -> list[float]:
        """Return a few round costs along the axis."""
        low, high = self.cost
        if not self.log or high < 6 * low:
            power = 10.0 ** math.floor(math.log10((high - low) / MAX_TICKS))
            gap = next(n * power for n in (1, 2, 5, 10) if n * power * MAX_TICKS >= high - low)
            return [n * gap for n in range(math.ceil(low / gap), math.floor(high / gap) + 1)]
        steps = (1, 2, 5) if high < 1000 * low else (1,)
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)))
        return [t for p in powers for step in steps if low <= (t := float(f"{step}e{p}")) <= high]

    def pixels(self, cost: ArrayLike, score: ArrayLike) -> Floats:
        """Return a row of (x, y) for each point. Those out of view lie beyond the edges."""
        warp = np.log if self.log else np.asarray
        left, right = warp(self.cost)
        across = (warp(np.where(cost, cost, self.cost[0])) - left) / (right - left)
        down = (self.score[1] - np.asarray(score)) / (self.score[1] - self.score[0])
        return np.column_stack([across * self.width, down * HEIGHT])

    def values(self, pixels: Floats) -> dict[str, Floats]:
        """Return the columns "cost" and "score" that put marks at these rows of (x, y)."""
        (low, high), (bottom, top) = self.cost, self.score
        across, down = (pixels / (self.width, HEIGHT)).T
        cost = low * (high / low) ** across if self.log else low + (high - low) * across
        return {"cost": cost, "score": top - (top - bottom) * down}

    def shows(self, pixels: Floats) -> NDArray[np.bool_]:
        """Tell, for each row of (x, y), whether it is in view."""
        is_inside = (pixels > -0.01) & (pixels < (self.width + 0.01, HEIGHT + 0.01))
        return np.asarray(is_inside.all(axis=1))

    def cut(self, line: Floats) -> Floats:
        """Return a line's rows of (x, y), ending at the edges, with NaN for those out of view.

        Vega can clip, but by ids that clash between the charts of one page.
        """
        corners = np.arange(len(line), dtype=float)
        stops = [corners]
        for axis, edge in ((0, 0), (0, self.width), (1, 0), (1, HEIGHT)):
            before, after = line[:-1, axis] - edge, line[1:, axis] - edge
            crosses = before * after < 0
            stops.append(corners[:-1][crosses] + before[crosses] / (before - after)[crosses])
        along = np.sort(np.concatenate(stops))
        points = np.column_stack([np.interp(along, corners, each) for each in line.T])
        points[~self.shows(points), 1] = np.nan
        return points
