"""Excel and OpenDocument workbooks."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.readers.contract import XLS_SIGNATURE, ZIP_SIGNATURE, ResultsFile
from routerlab.experiment.loading.readers.headers import (
    HEADER_SEARCH_ROWS,
    find_header,
    header_rank,
    table_below_header,
)
from routerlab.experiment.loading.readers.totals import without_totals
from routerlab.experiment.loading.tables.columns import Columns, find_roles, role_of
from routerlab.experiment.loading.tables.table import Table
from routerlab.experiment.rows.quoting import listed

SUFFIXES = (".xlsx", ".xls", ".ods")


def recognises(file: ResultsFile) -> bool:
    """Tell whether the file starts as workbooks do."""
    return file.signature in (ZIP_SIGNATURE, XLS_SIGNATURE)


def read(file: ResultsFile) -> list[Table]:
    """Return the sheet that holds the results, or one sheet for each model."""
    path, columns, sheet = file.path, file.options.columns, file.options.sheet
    try:
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise RouterlabError(
                    f"{path} has no sheet {sheet!r}. Choose from {listed(book.sheet_names)}."
                )
            names = [sheet] if sheet else book.sheet_names
            sheets = {name: rows for name in names if (rows := _rows(book, name, path))}
    except CalamineError as error:
        raise RouterlabError(
            f"{path} is not a workbook that can be read ({error}). Unpack it if it is an archive, "
            "or save it again without a password."
        ) from error
    headers = {
        name: find_header(rows[:HEADER_SEARCH_ROWS], columns) for name, rows in sheets.items()
    }
    # A sheet of notes, or of the inputs alone, is not results.
    with_inputs = [name for name in sheets if header_rank(headers[name][1], columns)[0] > 1]
    with_scores = [name for name in with_inputs if "score" in map(role_of, headers[name][1])]
    names = with_scores or with_inputs or list(sheets)[:1]
    has_several_sheets = len(names) > 1
    tables = []
    for name in names:
        header_row, header = headers[name]
        place = f"{path}, sheet {name!r}"
        table = table_below_header(
            header, sheets[name][header_row + 1 :], header_row + 2, place, "object"
        )
        frame = table.frame.replace("", None).infer_objects()
        tables.append(replace(table, frame=frame, name=name if has_several_sheets else None))
    if has_several_sheets and not all(_holds_one_model(table, columns) for table in tables):
        raise RouterlabError(
            f"In {path}, each of the sheets {listed(names)} could hold the results. Choose one, "
            f"as in sheet={names[0]!r}."
        )
    return tables


def _rows(book: CalamineWorkbook, name: str, path: Path) -> list[list[Any]]:
    """Return a sheet's cells. Cells that were merged downwards each hold the value."""
    merges = path.suffix.lower() != ".ods"  # the library cannot see them there
    sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in (merges and sheet.merged_cell_ranges) or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _holds_one_model(table: Table, columns: Columns) -> bool:
    """Tell whether a sheet has scores, and they are of one model."""
    table = without_totals(table, columns)
    found = find_roles(table, columns, ["model", "score"])
    return "score" in found and ("model" not in found or table.frame[found["model"]].nunique() == 1)
