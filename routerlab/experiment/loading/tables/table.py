"""A table as a reader found it, before anyone has decided what its columns mean."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.experiment.rows.quoting import quoted


@dataclass(frozen=True)
class Table:
    """The cells of one file, sheet or DataFrame, and where they came from."""

    frame: pd.DataFrame  # indexed by the numbers under which the user finds its rows
    place: str  # the file or sheet, for messages
    name: str | None = None  # the model, if the table turns out to hold one and not say which
    unit: str = "row"  # what messages call a row, such as "sample" in another tool's log
    notes: tuple[str, ...] = ()  # what the user should know about how it was read
    is_user_made: bool = True  # False for another tool's log, which has no totals or wide layout

    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    def other_columns(self, used: Iterable[str], taken: Collection[str]) -> dict[str, pd.Series]:
        """Return the columns that are not `used`, renamed if their name is `taken`.

        A column of API keys is dropped.
        """
        return {
            f"{column} (unused)" if column in taken else column: self.frame[column]
            for column in self.frame.columns.difference(list(used), sort=False)
            if not re.search("api.?key", column, re.IGNORECASE)
        }

    def refuse_cells(self, cells: pd.Series, wrong: "pd.Series[bool]", problem: str) -> None:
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
