"""What every source gives: its records, each with the place where the user finds it."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import orjson
import pandas as pd

from routerlab.traffic.readers.contract import BadRecord
from routerlab.wire.values import Json, as_builtin

# A line's or row's number, with its record or the reason why it has none.
Numbered: TypeAlias = tuple[int, Json | BadRecord]


class RecordStream(NamedTuple):
    """The records of one file, sheet, frame or list."""

    place: str
    unit: str  # what the numbers count, such as "line"
    records: Iterable[Numbered]


def as_record(value: object) -> Json | BadRecord:
    """Return a parsed value if it is an object."""
    return value if isinstance(value, dict) else BadRecord("not an object")


def frame_records(frame: pd.DataFrame, numbers: Iterable[int]) -> Iterator[Numbered]:
    """Yield a frame's rows under these numbers."""
    rows = frame.itertuples(index=False, name=None)
    for number, cells in zip(numbers, rows, strict=False):
        yield number, python_record(dict(zip(frame.columns, cells, strict=True)))


def python_record(row: object) -> Json | BadRecord:
    """Return a copy of a row of Python objects that holds only JSON values, and no empty cell."""
    options = orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY
    try:
        record = as_record(orjson.loads(orjson.dumps(row, _as_json, options)))
    except TypeError:
        return BadRecord("a value that JSON cannot hold")
    if isinstance(record, BadRecord):
        return record
    return {name: cell for name, cell in record.items() if cell is not None and cell != ""}


def _as_json(value: Any) -> object:
    """Return a stand-in for a value of pandas, NumPy or a provider's SDK."""
    if value is pd.NA or value is pd.NaT:
        return None
    if hasattr(value, "model_dump"):
        return value.model_dump(exclude_none=True)
    if hasattr(value, "total_seconds"):
        return value.total_seconds()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    builtin = as_builtin(value)
    return str(value) if builtin is value else builtin
