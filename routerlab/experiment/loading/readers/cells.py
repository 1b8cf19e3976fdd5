"""Rows of cells as people lay them out: a title, a header, and the rows."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice, zip_longest
from typing import Literal

import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.columns import Columns, plain, role_of
from routerlab.experiment.loading.inputs import as_text
from routerlab.experiment.loading.readers.frame import blank, cleaned
from routerlab.experiment.loading.table import Table, quoted

HEAD = 50  # rows in which the header is looked for
CHUNK = 20_000  # rows held as Python objects at a time


def header_likeness(row: Sequence[object], columns: Columns) -> tuple[int, int]:
    """Greater for a row that names more roles, an input among them, and then for a wider one."""
    named = {plain(name): role for role, name in columns.items() if name is not None}
    names = [text for cell in row if (text := str(cell).strip())]
    roles = {named.get(plain(name)) or role_of(name) for name in names if len(name) < 200} - {None}
    if "input" in roles and len(names) > 1:
        return len(roles) + 1, 0
    return (int(bool(roles)) if len(names) > 1 or "input" in roles else 0), min(len(names), 2)


def find_header(head: Sequence[Sequence[object]], columns: Columns) -> tuple[int, list[str]]:
    """The header's position and names. A name that repeats is told apart by the heading above."""
    at = max(range(len(head)), key=lambda row: header_likeness(head[row], columns))
    names = list(map(as_text, head[at]))
    above = [as_text(cell).strip() for cell in head[at - 1]] if at else []
    if len(set(above) - {""}) < 2:
        return at, names
    above += [""] * len(names)
    headings = pd.Series(above).replace("", None).ffill().fillna("")
    counts = Counter(names)
    return at, [
        f"{heading}|{name}" if name and counts[name] > 1 else name
        for heading, name in zip(headings, names, strict=False)
    ]


def below_header(
    names: list[str],
    rows: Iterable[Sequence[object]],
    first: int,
    place: str,
    dtype: Literal["str", "object"],
) -> Table:
    """The rows as a table, numbered from `first`."""
    rows, chunks = iter(rows), []
    while chunk := list(islice(rows, CHUNK)):
        index = range(first, first := first + len(chunk))
        frame = pd.DataFrame(dict(enumerate(zip_longest(*chunk))), index, dtype=dtype)
        for column in frame.columns[len(names) :]:
            if len(beyond := frame[column][~blank(frame[column])]):
                raise RouterlabError(
                    f"In {place}, row {beyond.index[0]} has more cells than the header, such as "
                    f"{quoted(beyond.iloc[0])}. Put text or numbers that contain the separator "
                    "in double quotes."
                )
        chunks.append(frame.reindex(columns=range(len(names))).astype(dtype))
    frame = pd.concat(chunks) if chunks else pd.DataFrame(columns=range(len(names)))
    frame = cleaned(_without_headers(frame, names).set_axis(names, axis="columns"))
    return Table(_without_margins(frame), place)


def _without_headers(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Files that were joined end to end repeat the header."""
    repeats = frame
    for position, name in enumerate(names):
        if name:
            repeats = repeats[repeats[position].isin([name, f"\ufeff{name}"])]
    return frame.drop(repeats.index) if len(repeats) else frame


def _without_margins(frame: pd.DataFrame) -> pd.DataFrame:
    """Without a row of units at the top, or the end of a Markdown code block at the bottom."""
    labels = [column for column in frame.columns if role_of(column) in ("id", "input", "model")]

    def cells(row: int) -> dict[object, str]:
        return {c: text for c, cell in frame.iloc[row].items() if (text := as_text(cell).strip())}

    if len(frame) and labels and cells(0).keys().isdisjoint(labels):
        frame = frame.iloc[int(not re.search("[0-9]", "".join(cells(0).values()))) :]
    return frame.iloc[:-1] if len(frame) and list(cells(-1).values()) == ["```"] else frame
