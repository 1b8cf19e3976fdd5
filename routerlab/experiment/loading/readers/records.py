"""JSON and JSON Lines: one object per row."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.readers.contract import JSON_SUFFIXES, ResultsFile
from routerlab.experiment.loading.tables.nested import is_nested_object, records_to_frame
from routerlab.experiment.loading.tables.table import Table
from routerlab.experiment.rows.quoting import listed, quoted

SUFFIXES = JSON_SUFFIXES


def recognises(file: ResultsFile) -> bool:
    """Tell whether the file is JSON. The readers of other tools' JSON are asked first."""
    return file.is_json


def read(file: ResultsFile) -> list[Table]:
    """Return the file's one table."""
    return [read_records(file.json_values, str(file.path))]


def read_records(values: Sequence[Any], place: str) -> Table:
    """Return a table of these objects, or of the rows that a single one wraps."""
    records = _unwrapped(values[0], place) if len(values) == 1 else values
    for number, record in enumerate(records, 1):
        if not isinstance(record, Mapping):
            raise RouterlabError(
                f"In {place}, record {number} is {quoted(record)}. Each record must be an object, "
                "with one key for each column."
            )
    return Table(records_to_frame(records), place, unit="record")


def _unwrapped(document: Any, place: str) -> Sequence[Any]:
    """Return the rows in one object: a list under some key, or a layout that pandas writes."""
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
                if isinstance(value, list) and value and all(map(is_nested_object, value))
            }
            if len(lists) > 1:
                raise RouterlabError(
                    f"In {place}, each of {listed(lists)} could hold the results. Load the JSON "
                    "yourself, and pass that list."
                )
            return next(iter(lists.values()), [document])
    return [document]
