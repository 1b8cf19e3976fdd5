"""DataFrames, and the tidying that every table's rows and column names need."""

import re
from collections import Counter
from collections.abc import Iterable

import pandas as pd

from routerlab.experiment.loading.table import Table

_INDEX = re.compile(r"(Unnamed: 0(\.\d+)?)?")  # what pandas calls the index column that it wrote


def read_frame(frame: pd.DataFrame, place: str) -> Table:
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(levels) if levels else frame
    return Table(cleaned(frame.set_axis(range(1, len(frame) + 1))), place)


def cleaned(frame: pd.DataFrame) -> pd.DataFrame:
    """With distinct names in text, and without empty rows, empty nameless columns or an index."""
    names = [
        "|".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name).strip()
        for name in frame.columns
    ]
    frame = frame.set_axis(_distinct(names), axis="columns")
    nameless = [c for c, name in zip(frame, names, strict=True) if _INDEX.fullmatch(name)]
    frame = frame.drop(
        columns=[c for c in nameless if frame[c].astype("str").fillna("").str.isdigit().all()]
    )
    frame = frame.drop(columns=[c for c in nameless if c in frame and blank(frame[c]).all()])
    empty = frame.index
    for column in frame:
        empty = empty[blank(frame[column].loc[empty])]
    return frame.drop(empty) if len(empty) else frame


def blank(cells: pd.Series) -> "pd.Series[bool]":
    if cells.dtype == "str":
        return cells.fillna("").str.strip() == ""
    if cells.dtype == object:
        return cells.isna() | cells.map(lambda c: isinstance(c, str) and not c.strip()).astype(bool)
    return cells.isna()


def _distinct(names: Iterable[str]) -> list[str]:
    """A repeated name gets trailing underscores, so that it still competes for the same role."""
    seen: Counter[str] = Counter()
    distinct = []
    for position, name in enumerate(names, 1):
        distinct.append((name or f"column {position}") + "_" * seen[name] * bool(name))
        seen[name] += 1
    return distinct
