"""What a reader of one file format is given, and what it must provide.

To add a format, write a module in this folder with the three names of `Reader`, and add it to
`READERS` in `files.py`. `parquet.py` is the shortest example, and `promptfoo.py` reads another
tool's JSON.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, TextIO

from routerlab.experiment.loading.readers.json_text import parse_json
from routerlab.experiment.loading.tables.columns import Columns
from routerlab.experiment.loading.tables.table import Table

CSV_SUFFIXES = (".csv", ".tsv")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
# The first four bytes of the binary formats.
PARQUET_SIGNATURE = b"PAR1"
ZIP_SIGNATURE = b"PK\x03\x04"
XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `load_experiment` that say how to read a source."""

    columns: Columns
    encoding: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class ResultsFile:
    """A file to be read. Its JSON is parsed once, however many readers look at it."""

    path: Path
    options: ReadOptions

    def open_text(self, errors: str = "strict") -> TextIO:
        """Open the file as text, in the user's encoding."""
        encoding = self.options.encoding or "utf-8-sig"
        return self.path.open(encoding=encoding, errors=errors, newline="")

    @cached_property
    def signature(self) -> bytes:
        """The first four bytes, which identify most binary formats."""
        with self.path.open("rb") as file:
            return file.read(4)

    @cached_property
    def is_json(self) -> bool:
        """Whether the file's suffix, or else its first character, says that it is JSON."""
        suffix = self.path.suffix.lower()
        is_binary = self.signature in (PARQUET_SIGNATURE, ZIP_SIGNATURE, XLS_SIGNATURE)
        if is_binary or suffix in CSV_SUFFIXES:
            return False
        if suffix in JSON_SUFFIXES:
            return True
        with self.open_text(errors="replace") as text:  # it may be a later reader's binary format
            return text.read(1000).lstrip().startswith(("{", "["))

    @cached_property
    def json_values(self) -> list[Any]:
        """The JSON document, or each of its items or lines. Use this only if `is_json`."""
        with self.open_text() as text:
            return parse_json(text.read(), self.path)

    @property
    def first_json_value(self) -> Any:
        """The first of `json_values`, or None if the file is not JSON."""
        return self.json_values[0] if self.is_json else None


class Reader(Protocol):
    """A module that reads one format."""

    @property
    def SUFFIXES(self) -> tuple[str, ...]:
        """The lower-case suffixes by which this format's files are found in a folder."""

    def recognises(self, file: ResultsFile) -> bool:
        """Tell whether the file is in this format. Every file is offered, whatever its suffix."""

    def read(self, file: ResultsFile) -> list[Table]:
        """Return the file's results as tables, or raise a `RouterlabError` with the remedy.

        Give each call a row, with the columns `input`, `model` and `score`, and with `cost` or
        else `input_tokens` and `output_tokens`. `USUAL_NAMES` in `tables/columns.py` lists the
        other columns that have a meaning. Cells may stay text: later steps parse and check them.
        """
