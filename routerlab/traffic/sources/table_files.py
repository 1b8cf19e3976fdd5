"""CSV, Parquet and workbooks, a row at a time."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, BinaryIO

import pyarrow.parquet

from routerlab.experiment.loading.readers import workbook
from routerlab.experiment.loading.readers.contract import ReadOptions, ResultsFile
from routerlab.experiment.loading.readers.delimited import find_layout
from routerlab.experiment.loading.readers.headers import HEADER_SEARCH_ROWS
from routerlab.experiment.loading.tables.columns import Columns
from routerlab.traffic.readers.contract import BadRecord
from routerlab.traffic.sources.json_files import MAX_LINE_BYTES
from routerlab.traffic.sources.records import Numbered, RecordStream, frame_records, python_record

EXPORT_HEADER = re.compile(r'(?:"?[A-Za-z][\w.]*"?,){8}')  # begins with eight plain names
PARQUET_BATCH_ROWS = 64  # few, since one row may hold a megabyte
PARQUET_BUFFER_BYTES = 2**20


def read_csv(file: BinaryIO, columns: Columns) -> Iterator[Numbered]:
    """Yield the rows below the header of a file in UTF-8, each numbered by its first line."""
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")
    head = list(islice(text, HEADER_SEARCH_ROWS)) or [""]
    # In a tool's export, a row of JSON can look more like a header than the header does.
    searched = head[:1] if EXPORT_HEADER.match(head[0]) else head
    separator, header_row, is_padded = find_layout(searched, columns)
    rows = csv.reader(chain(head, text), delimiter=separator, skipinitialspace=is_padded)
    names = [name.strip() for name in next(islice(rows, header_row, None), [])]
    # Without a limit, one quote that never closes would take the rest of the file into memory.
    usual_limit = csv.field_size_limit(MAX_LINE_BYTES)
    try:
        while True:
            number = rows.line_num + 1
            try:
                cells = next(rows)
            except StopIteration:
                return
            except csv.Error:
                yield number, BadRecord("a quote that does not close")
                continue
            if any(cells[len(names) :]):
                yield number, BadRecord("more cells than the header")
            elif any(map(str.strip, cells)) and cells[1:] != names[1:]:  # or a repeated header
                yield number, {n: cell for n, cell in zip(names, cells, strict=False) if n and cell}
    finally:
        csv.field_size_limit(usual_limit)


def read_parquet(file: IO[bytes]) -> Iterator[Numbered]:
    """Yield the rows of a Parquet file, without loading a whole row group."""
    table = pyarrow.parquet.ParquetFile(file, buffer_size=PARQUET_BUFFER_BYTES, pre_buffer=False)
    batches = table.iter_batches(PARQUET_BATCH_ROWS, use_threads=False)
    rows = (row for batch in batches for row in batch.to_pylist(maps_as_pydicts="lossy"))
    yield from enumerate((python_record(_without_nulls(row)) for row in rows), 1)


def read_workbook(path: Path, columns: Columns) -> Iterator[RecordStream]:
    """Yield the sheet that holds the calls."""
    for table in workbook.read(ResultsFile(path, ReadOptions(columns))):
        yield RecordStream(table.place, "row", frame_records(table.frame, table.frame.index))


def _without_nulls(value: Any) -> Any:
    """Drop the fields that a struct has only because another row uses them."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value
