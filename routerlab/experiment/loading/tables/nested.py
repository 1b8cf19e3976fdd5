"""Turning nested objects into columns with dotted names, such as `usage.cost`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from routerlab.experiment.loading.tables.cells import is_blank, parse_cell
from routerlab.experiment.loading.tables.cleaning import clean_frame
from routerlab.experiment.loading.tables.columns import is_usage
from routerlab.experiment.loading.tables.table import Table

# Each of these is one thing, whatever its fields.
KEPT_WHOLE = ("error", "response_format", "output_format", "format", "tool_choice")


def records_to_frame(records: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """Return the records as rows numbered from 1, with a column for each nested field."""
    frame = pd.DataFrame(list(records), range(1, len(records) + 1), dtype=object)
    return clean_frame(flatten_frame(frame))


def flatten_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the table with each column of objects replaced by a column for each field."""
    return pd.DataFrame(dict(_flattened(frame, "")), frame.index)


def with_nested_fields(table: Table) -> Table:
    """Add columns for the fields of objects in a DataFrame's cells, and of usage kept as text."""
    frame, object_columns = table.frame, {}
    for name in table.columns:
        cells = frame[name]
        if is_usage(name) and not pd.api.types.is_numeric_dtype(cells):
            cells = cells.astype(object).mask(is_blank(cells)).map(_as_object)
        if cells.dtype == object and _holds_objects(name, cells.dropna()):
            object_columns[name] = cells
    fields = flatten_frame(pd.DataFrame(object_columns, frame.index))
    new_columns = fields.columns.difference(frame.columns, sort=False)
    return replace(table, frame=frame.join(fields[new_columns]))


def _as_object(cell: Any) -> Any:
    """Read a usage object that a CSV holds as text, or a DataFrame as an SDK's object."""
    return cell.model_dump() if hasattr(cell, "model_dump") else parse_cell(cell)


def _flattened(frame: pd.DataFrame, prefix: str) -> Iterator[tuple[str, pd.Series]]:
    """Yield the dotted name and the cells of each column, however deeply it is nested."""
    for name, cells in frame.items():
        present = cells.dropna()
        if _holds_objects(name, present):
            inner = pd.DataFrame(present.tolist(), present.index, dtype=object)
            yield from _flattened(inner.reindex(frame.index), f"{prefix}{name}.")
        else:
            # As a float, a long whole number next to a gap would lose digits.
            whole = len(present) < len(cells) and pd.api.types.infer_dtype(present) == "integer"
            yield f"{prefix}{name}", cells if whole else cells.infer_objects()


def _holds_objects(name: object, present: pd.Series) -> bool:
    """Tell whether a column's `present` cells are all objects to be split into fields."""
    return name not in KEPT_WHOLE and len(present) > 0 and all(map(is_nested_object, present))


def is_nested_object(cell: object) -> bool:
    """Tell whether a cell is an object with fields of its own, and not a chat message."""
    return isinstance(cell, dict) and ("role" not in cell or "usage" in cell)
