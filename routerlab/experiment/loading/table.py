"""A table as a reader found it, before anyone has decided what its columns mean."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import pandas as pd

from routerlab.errors import RouterlabError


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame  # indexed by the numbers under which the user finds its rows
    place: str  # the file or sheet, for messages
    name: str | None = None  # the model, if the table turns out to hold one and not say which
    unit: str = "row"
    notes: tuple[str, ...] = ()

    @property
    def is_plain(self) -> bool:
        """Whether the user laid the table out, and not the reader of another tool's file."""
        return self.unit in ("row", "record")

    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    def extras(self, used: Iterable[str], taken: Collection[str]) -> dict[str, pd.Series]:
        """The other columns, under names that are not `taken`. A column of API keys is dropped."""
        return {
            f"{column} (unused)" if column in taken else column: self.frame[column]
            for column in self.frame.columns.difference(list(used), sort=False)
            if not re.search("api.?key", column, re.IGNORECASE)
        }

    def refuse(self, cells: pd.Series, wrong: "pd.Series[bool]", problem: str) -> None:
        """Raise if any of a column's cells is wrong, naming the first."""
        if not wrong.any():
            return
        first, count = int(wrong.argmax()), cells.index[wrong].nunique()
        cell = cells.iloc[first]
        shown = "empty" if cells.isna().iloc[first] or not str(cell).strip() else quoted(cell)
        others = f" ({count - 1:,} more like it)" if count > 1 else ""
        raise RouterlabError(
            f"In {self.place}, {self.unit} {cells.index[first]}, the {cells.name} is "
            f"{shown}{others}. {problem}"
        )


def quoted(value: object, longest: int = 80) -> str:
    text = str(value)
    return repr(text if len(text) <= longest else f"{text[:longest]}…")


def listed(values: Iterable[object], most: int = 30) -> str:
    shown = list(map(quoted, values))
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest
