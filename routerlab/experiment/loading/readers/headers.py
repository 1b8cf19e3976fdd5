"""Finding the header among rows of cells as people lay them out, and the table below it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice, zip_longest
from typing import Literal

import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.tables.cells import as_text, is_blank
from routerlab.experiment.loading.tables.cleaning import clean_frame
from routerlab.experiment.loading.tables.columns import Columns, normalise_name, role_of
from routerlab.experiment.loading.tables.table import Table
from routerlab.experiment.rows.quoting import quoted

HEADER_SEARCH_ROWS = 50  # rows in which the header is looked for
CHUNK_ROWS = 20_000  # rows held as Python objects at a time


def header_rank(row: Sequence[object], columns: Columns) -> tuple[int, int]:
    """Return a sort key that is greater the more a row looks like a header.

    A row ranks by the number of roles that it names, if the input is one, and then by its width.
    """
    named = {normalise_name(name): role for role, name in columns.items() if name is not None}
    names = [text for cell in row if (text := str(cell).strip())]
    roles = {
        named.get(normalise_name(name)) or role_of(name) for name in names if len(name) < 200
    } - {None}
    if "input" in roles and len(names) > 1:
        return len(roles) + 1, 0
    # A row of one cell is likely a title, unless it names the input.
    names_a_role = bool(roles) and (len(names) > 1 or "input" in roles)
    return int(names_a_role), min(len(names), 2)


def find_header(head: Sequence[Sequence[object]], columns: Columns) -> tuple[int, list[str]]:
    """Return the header's position and names. A repeated name takes the heading above it too."""
    header_row = max(range(len(head)), key=lambda row: header_rank(head[row], columns))
    names = list(map(as_text, head[header_row]))
    above = [as_text(cell).strip() for cell in head[header_row - 1]] if header_row else []
    if len(set(above) - {""}) < 2:
        return header_row, names
    above += [""] * len(names)
    headings = pd.Series(above).replace("", None).ffill().fillna("")
    counts = Counter(names)
    return header_row, [
        f"{heading}|{name}" if name and counts[name] > 1 else name
        for heading, name in zip(headings, names, strict=False)
    ]


def table_below_header(
    names: list[str],
    rows: Iterable[Sequence[object]],
    first: int,
    place: str,
    dtype: Literal["str", "object"],
) -> Table:
    """Return the rows as a table with these column names, numbered from `first`."""
    rows, chunks = iter(rows), []
    while chunk := list(islice(rows, CHUNK_ROWS)):
        index = range(first, first + len(chunk))
        first += len(chunk)
        frame = pd.DataFrame(dict(enumerate(zip_longest(*chunk))), index, dtype=dtype)
        for column in frame.columns[len(names) :]:
            if len(beyond := frame[column][~is_blank(frame[column])]):
                raise RouterlabError(
                    f"In {place}, row {beyond.index[0]} has more cells than the header, such as "
                    f"{quoted(beyond.iloc[0])}. Put text or numbers that contain the separator "
                    "in double quotes."
                )
        chunks.append(frame.reindex(columns=range(len(names))).astype(dtype))
    frame = pd.concat(chunks) if chunks else pd.DataFrame(columns=range(len(names)))
    frame = clean_frame(_without_headers(frame, names).set_axis(names, axis="columns"))
    return Table(_without_margins(frame), place)


def _without_headers(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Drop the rows that repeat the header, as in files that were joined end to end."""
    repeats = frame
    for position, name in enumerate(names):
        if name:
            repeats = repeats[repeats[position].isin([name, f"\ufeff{name}"])]
    return frame.drop(repeats.index) if len(repeats) else frame


def _without_margins(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop a row of units at the top, and the end of a Markdown code block at the bottom."""
    labels = [column for column in frame.columns if role_of(column) in ("id", "input", "model")]

    def cells(row: int) -> dict[object, str]:
        return {c: text for c, cell in frame.iloc[row].items() if (text := as_text(cell).strip())}

    if len(frame) and labels and cells(0).keys().isdisjoint(labels):
        has_digits = re.search("[0-9]", "".join(cells(0).values()))
        frame = frame if has_digits else frame.iloc[1:]
    return frame.iloc[:-1] if len(frame) and list(cells(-1).values()) == ["```"] else frame
