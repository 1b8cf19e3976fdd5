"""The cleaning that every table's rows and column names need."""

import re
from collections import Counter
from collections.abc import Iterable

import pandas as pd

from routerlab.experiment.loading.tables.cells import is_blank
from routerlab.experiment.loading.tables.table import Table

_INDEX = re.compile(r"(Unnamed: 0(\.\d+)?)?")  # what pandas calls the index column that it wrote


def read_frame(frame: pd.DataFrame, place: str) -> Table:
    """Return a DataFrame as a table with rows numbered from 1. A named index becomes columns."""
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(levels) if levels else frame
    return Table(clean_frame(frame.set_axis(range(1, len(frame) + 1))), place)


def clean_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame with distinct text names, and without empty rows or padding columns.

    A padding column has no name, and is empty or only numbers the rows.
    """
    names = [
        "|".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name).strip()
        for name in frame.columns
    ]
    frame = frame.set_axis(_distinct(names), axis="columns")
    nameless = [c for c, name in zip(frame, names, strict=True) if _INDEX.fullmatch(name)]
    row_numbers = [c for c in nameless if frame[c].astype("str").fillna("").str.isdigit().all()]
    frame = frame.drop(columns=row_numbers)
    frame = frame.drop(columns=[c for c in nameless if c in frame and is_blank(frame[c]).all()])
    empty = frame.index
    for column in frame:
        empty = empty[is_blank(frame[column].loc[empty])]
    return frame.drop(empty) if len(empty) else frame


def _distinct(names: Iterable[str]) -> list[str]:
    """Return the names with underscores after each repeat, which keeps a repeat's role."""
    seen: Counter[str] = Counter()
    distinct = []
    for position, name in enumerate(names, 1):
        distinct.append(name + "_" * seen[name] if name else f"column {position}")
        seen[name] += 1
    return distinct
