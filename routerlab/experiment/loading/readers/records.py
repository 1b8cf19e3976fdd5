"""JSON and JSON Lines: one object per row."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.columns import is_usage
from routerlab.experiment.loading.inputs import parse_cell
from routerlab.experiment.loading.readers.frame import blank, cleaned
from routerlab.experiment.loading.table import Table, listed, quoted

_BETWEEN = re.compile(r"[\s,\ufeff]*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def parse_json(text: str, path: Path) -> list[Any]:
    """The values in a text, however they are spread over lines. An array stands for its items."""
    try:
        values = list(_values(text))
    except json.JSONDecodeError as error:
        raise RouterlabError(
            f"In {path}, line {error.lineno} is not JSON, at column {error.colno}: {error.msg}. "
            "Correct the line, or delete it if it is a comment or was cut off."
        ) from error
    if _SURROGATE.search(text):
        # Half an emoji, left by cutting a string short, is legal in JSON and in nothing else.
        values = json.loads(json.dumps(values, ensure_ascii=False).encode(errors="replace"))
    return [
        item for value in values for item in (value if isinstance(value, list) else [value])
    ] or [{}]


def read_records(values: Sequence[Any], place: str) -> Table:
    records = _unwrapped(values[0], place) if len(values) == 1 else values
    for number, record in enumerate(records, 1):
        if not isinstance(record, Mapping):
            raise RouterlabError(
                f"In {place}, record {number} is {quoted(record)}. Each record must be an object, "
                "with one key for each column."
            )
    return Table(frame_of(records), place, unit="record")


def frame_of(records: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """The records as rows counted from 1, with nested objects as columns such as `usage.cost`."""
    frame = pd.DataFrame(list(records), range(1, len(records) + 1), dtype=object)
    return cleaned(flattened(frame))


def flattened(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the table with each column of objects replaced by a column for each field."""
    return pd.DataFrame(dict(_flattened(frame, "")), frame.index)


def with_fields(table: Table) -> Table:
    """Add columns for the fields of objects in a DataFrame's cells, and of usage kept as text."""
    frame, nests = table.frame, {}
    for name in table.columns:
        cells = frame[name]
        if is_usage(name) and not pd.api.types.is_numeric_dtype(cells):
            cells = cells.astype(object).mask(blank(cells)).map(_as_object)
        if cells.dtype == object and _holds_nests(name, cells.dropna()):
            nests[name] = cells
    fields = flattened(pd.DataFrame(nests, frame.index))
    return replace(table, frame=frame.join(fields[fields.columns.difference(frame.columns, False)]))


def _as_object(cell: Any) -> Any:
    """Read a usage object that a CSV holds as text, or a DataFrame as an SDK's object."""
    return cell.model_dump() if hasattr(cell, "model_dump") else parse_cell(cell)


def _flattened(frame: pd.DataFrame, prefix: str) -> Iterator[tuple[str, pd.Series]]:
    for name, cells in frame.items():
        present = cells.dropna()
        if _holds_nests(name, present):
            inner = pd.DataFrame(present.tolist(), present.index, dtype=object)
            yield from _flattened(inner.reindex(frame.index), f"{prefix}{name}.")
        else:
            # As a float, a long whole number next to a gap would lose digits.
            whole = len(present) < len(cells) and pd.api.types.infer_dtype(present) == "integer"
            yield f"{prefix}{name}", cells if whole else cells.infer_objects()


def _holds_nests(name: object, present: pd.Series) -> bool:
    # An error is one thing, whatever its fields, and so is a chat message.
    return name != "error" and len(present) > 0 and all(map(_is_nest, present))


def _is_nest(cell: object) -> bool:
    return isinstance(cell, dict) and ("role" not in cell or "usage" in cell)


def _values(text: str) -> Iterator[Any]:
    decode, end = json.JSONDecoder(strict=False).raw_decode, 0
    while (gap := _BETWEEN.match(text, end)) and gap.end() < len(text):
        value, end = decode(text, gap.end())
        yield value


def _unwrapped(document: Any, place: str) -> Sequence[Any]:
    """The rows in a file that is one object: a list under some key, or as pandas lays them out."""
    match document:
        case {"columns": [*names], "data": [*rows]}:
            return [dict(zip(names, row, strict=False)) for row in rows]
        case dict() if document and all(isinstance(value, dict) for value in document.values()):
            frame = pd.DataFrame(document, dtype=object)
            by_column = frame.index.str.isdigit().all()
            return list((frame if by_column else frame.T).to_dict("records"))
        case dict():
            lists = {
                key: value
                for key, value in document.items()
                if isinstance(value, list) and value and all(map(_is_nest, value))
            }
            if len(lists) > 1:
                raise RouterlabError(
                    f"In {place}, each of {listed(lists)} could hold the results. Load the JSON "
                    "yourself, and pass that list."
                )
            return next(iter(lists.values()), [document])
    return [document]
