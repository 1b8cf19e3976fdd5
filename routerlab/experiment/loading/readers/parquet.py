"""Parquet files."""

from dataclasses import replace

import pandas as pd

from routerlab.experiment.loading.readers.contract import PARQUET_SIGNATURE, ResultsFile
from routerlab.experiment.loading.tables.cleaning import read_frame
from routerlab.experiment.loading.tables.nested import flatten_frame
from routerlab.experiment.loading.tables.table import Table

SUFFIXES = (".parquet",)


def recognises(file: ResultsFile) -> bool:
    """Tell whether the file starts as Parquet files do."""
    return file.signature == PARQUET_SIGNATURE


def read(file: ResultsFile) -> list[Table]:
    """Return the file's table, with a column for each field of its structs and maps."""
    frame = pd.read_parquet(file.path, "pyarrow", to_pandas_kwargs={"maps_as_pydicts": "lossy"})
    table = read_frame(frame, str(file.path))
    return [replace(table, frame=flatten_frame(table.frame))]
