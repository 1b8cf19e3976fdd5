"""Placing labels so that they cover no other label, no point and as little curve as possible."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from routerlab.arrays import Floats

FONT_SIZE = 11
LINE_HEIGHT = 13
MAX_NAME_LENGTH = 26
DISTANCES = (13, 18, 26, 36, 52, 72, 100, 140, 200)
DIRECTIONS = 24
PASSES = 3  # a label placed early gets another chance once the others are down


class Labels(NamedTuple):
    """In pixels: the centre of each label, and the spot on its edge nearest to its point."""

    x: Floats
    y: Floats
    half_width: Floats
    near_x: Floats
    near_y: Floats


def short_names(names: Sequence[str]) -> list[str]:
    """Return names without their publisher, where they stay distinct, and long ones shortened."""
    tails = [name.rpartition("/")[2] for name in names]
    kept = [t if t and tails.count(t) == 1 else name for t, name in zip(tails, names, strict=True)]
    short = [_without_last_words(name) for name in kept]
    return [s if short.count(s) == 1 else name for s, name in zip(short, kept, strict=True)]


def place_labels(
    names: Sequence[str], points: Floats, curves: Floats, width: int, height: int
) -> Labels:
    """Return the best place for each name. `points` and `curves` are rows of (x, y) in pixels.

    Points beyond the last name get no label, and are kept clear too.
    Each label in turn tries a ring of places around its point, and takes the one of least penalty.
    """
    angles = np.tile(np.arange(DIRECTIONS) * 2 * math.pi / DIRECTIONS, len(DISTANCES))
    distances = np.repeat(DISTANCES, DIRECTIONS)
    across, down = np.cos(angles), np.sin(angles)
    along = np.linspace(0.1, 1, 10)[:, None, None]  # samples of the line from a point to its label
    placed = np.full((len(Labels._fields), len(names)), np.nan)
    named = points[: len(names)]
    for index in list(range(len(names))) * PASSES:
        point, half = points[index], _width(names[index]) / 2
        near = point + distances[:, None] * np.column_stack([across, down])
        x = near[:, 0] + half * np.clip(across * 4, -1, 1)
        y = near[:, 1] + down * LINE_HEIGHT / 2
        places = np.column_stack([x, y])

        placed[:, index] = np.nan
        others = Labels(*placed)
        boxes = np.column_stack([others.x, others.y])
        their_lines = named + along * (np.column_stack([others.near_x, others.near_y]) - named)
        own_line = point + along * (near - point)
        outside = (x < half) | (x > width - half) | (y < 6) | (y > height - 6)
        on_labels = _count_within(places, boxes, half + others.half_width + 6, LINE_HEIGHT)
        on_points = _count_within(places, points, half + 5, 10)
        on_their_lines = _count_within(places, their_lines.reshape(-1, 2), half, 7)
        line_on_labels = _count_within(own_line, boxes, others.half_width, 7).sum(axis=0)
        on_curves = _count_within(places, curves, half + 2, 8)
        # A label that stands right beside another point would be read as that one's.
        misleads = _count_within(places, np.delete(named, index, 0), half + 22, 12)
        penalty = (
            1000 * (outside + on_labels)
            + 500 * on_points
            + 50 * (on_their_lines.clip(max=2) + line_on_labels.clip(max=2))
            + 60 * misleads.clip(max=1)
            + 8 * on_curves.clip(max=10)
            + distances
            + 4 * (1 - across)  # to the right reads best
        )
        best = int(penalty.argmin())
        placed[:, index] = *places[best], half, *near[best]
    return Labels(*placed)


def _without_last_words(name: str) -> str:
    """Return a long name with fewer words. The first two stay, and so do versions and sizes."""
    words = re.split(r"(?=[-_ ])", name)
    for index in reversed(range(2, len(words))):
        if len("".join(words)) > MAX_NAME_LENGTH and words[index][1:].isalpha():
            words[index] = "…"
    return re.sub("…+[-_ ]?", "…", "".join(words))


def _count_within(places: Floats, marks: Floats, across: Floats | float, down: float) -> Floats:
    """Return, for each place, how many marks lie within those distances of it."""
    gaps = np.abs(places[..., None, :] - marks)
    return np.asarray(((gaps[..., 0] < across) & (gaps[..., 1] < down)).sum(axis=-1))


def _width(name: str) -> float:
    """Return about how many pixels wide a name is in Helvetica, even if bold."""
    ems = (
        0.3 if c in "iljtfrI.,:-/ ()" else 0.85 if c.isupper() or c in "mw" or c > "~" else 0.56
        for c in name
    )
    return 1.04 * FONT_SIZE * sum(ems)
