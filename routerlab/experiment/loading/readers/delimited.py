"""CSV, with commas, semicolons, tabs or bars."""

import csv
from collections.abc import Iterator
from itertools import islice
from typing import Any, TextIO

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.readers.contract import CSV_SUFFIXES, ResultsFile
from routerlab.experiment.loading.readers.headers import (
    HEADER_SEARCH_ROWS,
    find_header,
    header_rank,
    table_below_header,
)
from routerlab.experiment.loading.tables.columns import Columns
from routerlab.experiment.loading.tables.table import Table

SUFFIXES = CSV_SUFFIXES
SEPARATORS = ",;\t|"
csv.field_size_limit(2**31 - 1)  # the default is shorter than a long prompt


def recognises(file: ResultsFile) -> bool:
    """Accept any file, since CSV has no signature. This reader is asked last."""
    return True


def read(file: ResultsFile) -> list[Table]:
    """Return the file's one table."""
    with file.open_text() as text:
        return [_read_text(text, str(file.path), file.options.columns)]


def find_layout(lines: list[str], columns: Columns) -> tuple[str, int, bool]:
    """Return the separator, the header's position, and whether spaces pad the cells.

    The separator is the one that makes one of a file's first lines most like a header.
    """
    heads = {separator: list(csv.reader(lines, delimiter=separator)) for separator in SEPARATORS}
    headers = {separator: find_header(head, columns) for separator, head in heads.items()}
    separator = max(SEPARATORS, key=lambda m: header_rank(heads[m][headers[m][0]], columns))
    # Spaces after a separator are padding if the header has them too, and otherwise text.
    header_row, names = headers[separator]
    padded = len(names) > 1 and all(name.startswith(" ") for name in names[1:] if name)
    return separator, header_row, padded


def _read_text(file: TextIO, place: str, columns: Columns) -> Table:
    """Return the table below the header."""
    lines = list(islice(file, HEADER_SEARCH_ROWS)) or [""]
    separator, header_row, padded = find_layout(lines, columns)

    def read_with_quote(quote: str | None) -> Table:
        file.seek(0)
        style: dict[str, Any] = {
            "delimiter": separator,
            "skipinitialspace": padded,
            "quotechar": quote,
        }
        _, names = find_header(
            list(islice(csv.reader(file, **style), header_row + 1)) or [[]], columns
        )
        rows = csv.reader(file, **style, strict=not padded)
        return table_below_header(
            names, _explain_quote_errors(rows, header_row + 1, place), header_row + 2, place, "str"
        )

    try:
        return read_with_quote('"')
    except RouterlabError as error:
        if separator != "\t" or not isinstance(error.__cause__, csv.Error):
            raise
        return read_with_quote(None)  # between tabs that were typed by hand, a quote is only text


def _explain_quote_errors(
    rows: Iterator[list[str]], number: int, place: str
) -> Iterator[list[str]]:
    """Yield the rows that follow row `number`, and name the row whose quote is not closed."""
    try:
        for row in rows:
            number += 1
            yield row
    except csv.Error as error:
        raise RouterlabError(
            f"In {place}, row {number + 1} opens a quote that does not close at the end of its "
            'cell. Put the whole cell in quotes, and double those inside it: "Say ""hi"" twice".'
        ) from error
