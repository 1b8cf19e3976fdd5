"""CSV, with commas, semicolons, tabs or bars."""

import csv
from collections.abc import Iterator
from itertools import islice
from typing import Any, TextIO

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.columns import Columns
from routerlab.experiment.loading.readers.cells import (
    HEAD,
    below_header,
    find_header,
    header_likeness,
)
from routerlab.experiment.loading.table import Table

SEPARATORS = ",;\t|"
csv.field_size_limit(2**31 - 1)  # the default is shorter than a long prompt


def read_delimited(file: TextIO, place: str, columns: Columns) -> Table:
    """The separator is the one under which some early row looks most like a header."""
    lines = list(islice(file, HEAD)) or [""]
    heads = {mark: list(csv.reader(lines, delimiter=mark)) for mark in SEPARATORS}
    headers = {mark: find_header(head, columns) for mark, head in heads.items()}
    mark = max(SEPARATORS, key=lambda m: header_likeness(heads[m][headers[m][0]], columns))
    # Spaces after a separator are padding if the header has them too, and otherwise text.
    at, names = headers[mark]
    padded = len(names) > 1 and all(name.startswith(" ") for name in names[1:] if name)

    def read(quote: str | None) -> Table:
        file.seek(0)
        style: dict[str, Any] = {"delimiter": mark, "skipinitialspace": padded, "quotechar": quote}
        _, names = find_header(list(islice(csv.reader(file, **style), at + 1)) or [[]], columns)
        rows = csv.reader(file, **style, strict=not padded)
        return below_header(names, _checked(rows, at + 1, place), at + 2, place, "str")

    try:
        return read('"')
    except RouterlabError as error:
        if mark != "\t" or not isinstance(error.__cause__, csv.Error):
            raise
        return read(None)  # between tabs that were typed by hand, a quote is only text


def _checked(rows: Iterator[list[str]], number: int, place: str) -> Iterator[list[str]]:
    try:
        for row in rows:
            number += 1
            yield row
    except csv.Error as error:
        raise RouterlabError(
            f"In {place}, row {number + 1} opens a quote that does not close at the end of its "
            'cell. Put the whole cell in quotes, and double those inside it: "Say ""hi"" twice".'
        ) from error
