"""Reading any source that `load_experiment` takes: a DataFrame, paths, a list or a mapping."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.readers.contract import ReadOptions
from routerlab.experiment.loading.readers.files import find_files, read_files
from routerlab.experiment.loading.readers.records import read_records
from routerlab.experiment.loading.readers.totals import without_totals
from routerlab.experiment.loading.tables.cleaning import read_frame
from routerlab.experiment.loading.tables.columns import find_roles
from routerlab.experiment.loading.tables.table import Table
from routerlab.experiment.rows.quoting import listed

Source: TypeAlias = "pd.DataFrame | str | os.PathLike[str] | Sequence[Any] | Mapping[str, Source]"


def read_tables(source: Source, options: ReadOptions) -> list[Table]:
    """Return the source's tables that have rows, and raise if none has."""
    if isinstance(source, pd.DataFrame):
        tables = [without_totals(read_frame(source, "the DataFrame"), options.columns)]
    elif isinstance(source, str | os.PathLike):
        tables = read_files(find_files(Path(source).expanduser()), options)
    elif isinstance(source, Mapping):
        tables = [
            _assign_model(model, t, options)
            for model, own in source.items()
            for t in read_tables(own, options)
        ]
    elif isinstance(source, Iterable) and not hasattr(source, "read"):
        tables = _read_list(list(source), options)
    else:
        raise RouterlabError(
            f"A {type(source).__name__} cannot be loaded. Give a DataFrame or a file's path."
        )
    if not (filled := [table for table in tables if len(table.frame)]):
        place = tables[0].place if tables else "the source"
        raise RouterlabError(f"There are no rows in {place}. Check that it is the right one.")
    return filled


def _read_list(sources: list[Any], options: ReadOptions) -> list[Table]:
    """Return the tables of a list of records, of paths, or of other sources."""
    if all(isinstance(one, Mapping) for one in sources):
        return [without_totals(read_records(sources, "the list"), options.columns)]
    if all(isinstance(one, str | os.PathLike) for one in sources):
        return read_files(
            [f for one in sources for f in find_files(Path(one).expanduser())], options
        )
    return [table for one in sources for table in read_tables(one, options)]


def _assign_model(model: str, table: Table, options: ReadOptions) -> Table:
    """Return the table as the results of the model that the user named for it."""
    column = find_roles(table, options.columns, ["model"]).get("model", "model")
    if column in table.frame and len(held := table.frame[column].dropna().unique()) > 1:
        raise RouterlabError(
            f"{table.place} is given as the results of {model!r}, and holds {listed(held)}. "
            "Give the sources as a list to keep those names."
        )
    return replace(table, frame=table.frame.assign(**{column: str(model)}))
