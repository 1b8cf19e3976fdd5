"""Reading and writing a records file.

Each call is one transaction on a connection of its own. So several processes can share the file,
and it can be moved away while they run.
"""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import platformdirs

from routerlab.errors import RouterlabError
from routerlab.records.migrations import is_current, migrate, read_version
from routerlab.records.rows import TABLES, RevisionRow, Row

WRITER_TIMEOUT_S, READER_TIMEOUT_S = 2, 30
ROWS_PER_STATEMENT = 250
MAX_NUMBER = 2**63 - 1
# These come from what a row holds, so trying again cannot help.
REFUSALS = (sqlite3.DataError, sqlite3.IntegrityError, OverflowError)


def default_path() -> Path:
    """Return the records file in the user's data directory."""
    return platformdirs.user_data_path("routerlab") / "records.sqlite"


def write(path: Path, rows: Sequence[Row]) -> None:
    """Write all of these rows, or none."""
    if write_groups(path, [rows]):
        raise RouterlabError(f"SQLite refuses a row for {path}. Check the length of its texts.")


def write_groups(path: Path, groups: Sequence[Sequence[Row]]) -> int:
    """Write each group of rows whole, and return how many groups SQLite refused.

    A refusal is final and costs the other groups nothing. Trouble that may pass, such as a full
    disk or a lock, raises `RouterlabError` with nothing written.
    """
    with _writing(path) as file:
        if _try_insert(file, [*chain.from_iterable(groups)]):
            return 0
        return sum(not _try_insert(file, group) for group in groups)


def delete_older(path: Path, serving: RevisionRow, before: float) -> None:
    """Delete the old requests of the config being served, and everything about them.

    Other configs may share the records, and a request names only its revision. So a revision that
    another config has also noted is left alone. A config with no file, as in `study.serve`, has no
    known past, and owns only the revision that it is serving.
    """
    own = """
        SELECT :revision UNION SELECT id FROM revisions WHERE file = :file AND file != ''
        EXCEPT SELECT id FROM revisions WHERE file IS NOT :file
    """
    old = f"FROM requests WHERE time < :before AND revision IN ({own})"
    kept = f"FROM requests WHERE rowid NOT IN (SELECT rowid {old}) AND conversation NOT NULL"
    ended = f"SELECT conversation {old} EXCEPT SELECT conversation {kept}"
    values = {"before": before, "revision": serving.id, "file": _storable(serving.file)}
    with _writing(path) as file:
        file.execute("PRAGMA secure_delete = ON")
        for rows in (
            f"FROM feedback WHERE request IN (SELECT id {old}) OR conversation IN ({ended})",
            f"FROM attempts WHERE request IN (SELECT id {old})",
            old,
        ):
            file.execute(f"DELETE {rows}", values)


def read(path: Path) -> dict[type[Row], list[Any]]:
    """Return the rows of every table, as they were at one moment."""
    if not path.is_file():
        raise RouterlabError(
            f"There are no records at {path}. Give the path that the endpoint prints at start."
        )
    try:
        with _reading(path) as file:
            return {
                kind: file.execute(f"SELECT {', '.join(kind._fields)} FROM {table}").fetchall()
                for kind, table in TABLES.items()
            }
    except sqlite3.Error as error:
        raise RouterlabError(
            f"{path} cannot be read as records: {error}. Check the path, and that you may "
            "write to its folder, as SQLite needs to."
        ) from error


def _try_insert(file: sqlite3.Connection, rows: Sequence[Row]) -> bool:
    """Insert all the rows and return True, or none if SQLite refuses what one of them holds."""
    file.execute("SAVEPOINT before_rows")
    try:
        for kind, table in TABLES.items():
            _insert(file, table, [row for row in rows if type(row) is kind])
        inserted = True
    except REFUSALS:
        file.execute("ROLLBACK TO before_rows")
        inserted = False
    file.execute("RELEASE before_rows")
    return inserted


def _insert(file: sqlite3.Connection, table: str, rows: Sequence[Row]) -> None:
    # `executemany` would take the interpreter's lock from the event loop at every row.
    for start in range(0, len(rows), ROWS_PER_STATEMENT):
        batch = rows[start : start + ROWS_PER_STATEMENT]
        one_row = f"({','.join('?' * len(batch[0]))})"
        placeholders = ",".join([one_row] * len(batch))
        values = [_storable(value) for row in batch for value in row]
        file.execute(f"INSERT INTO {table} VALUES {placeholders}", values)


def _storable(value: object) -> str | float | None:
    """Return a value as SQLite can hold it, so that an odd one does not cost a request its record.

    A lone surrogate is spelled out as its escape. An impossible number becomes unknown.
    """
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    if isinstance(value, int | float) and abs(value) <= MAX_NUMBER:
        return value
    return None


@contextmanager
def _reading(path: Path) -> Iterator[sqlite3.Connection]:
    """Open a file in today's schema, without changing it: an older endpoint may be using it."""
    with closing(sqlite3.connect(path, READER_TIMEOUT_S)) as file:
        file.execute("BEGIN")
        if is_current(file, path):
            yield file
            return
        with closing(sqlite3.connect(":memory:")) as copy:
            file.backup(copy)
            migrate(copy, path)
            yield copy


@contextmanager
def _writing(path: Path) -> Iterator[sqlite3.Connection]:
    """Open a file for one transaction, having created or migrated it as needed."""
    try:
        # Closing any handle to a file drops the process's locks on it, so open none needlessly.
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            os.close(os.open(path, os.O_CREAT, 0o600))
        with closing(sqlite3.connect(path, WRITER_TIMEOUT_S, cached_statements=0)) as file, file:
            if read_version(file, path) == 0:
                file.execute("PRAGMA journal_mode = WAL")  # readers and writers never wait
            file.execute("BEGIN IMMEDIATE")
            migrate(file, path)
            yield file
    except (OSError, sqlite3.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise RouterlabError(
            f"{path} cannot be written: {cause}. Free or unlock it, or change records.path."
        ) from error
