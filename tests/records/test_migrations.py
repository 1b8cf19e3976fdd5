"""Records of any earlier version open whole, and are brought up to date when they are written."""

import contextlib
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pytest

import routerlab as rl
from routerlab.records import migrations, store
from routerlab.records.rows import TABLES, FeedbackRow

FIXTURES = sorted((Path(__file__).parents[1] / "fixtures").glob("records-*.sqlite"))
LaterFeedback = NamedTuple("LaterFeedback", [*FeedbackRow.__annotations__.items(), ("note", str)])
NOTED = LaterFeedback(*[None] * len(FeedbackRow._fields), "new")


@pytest.fixture(params=FIXTURES, ids=lambda fixture: fixture.stem)
def old(request, tmp_path):
    return Path(shutil.copy(request.param, tmp_path))


def add_step(monkeypatch, *statements):
    """Stand for a later release, whose feedback has one more column."""
    step = ("ALTER TABLE feedback ADD COLUMN note", *statements)
    monkeypatch.setattr(migrations, "MIGRATIONS", (*migrations.MIGRATIONS, step))
    monkeypatch.delitem(TABLES, FeedbackRow)
    monkeypatch.setitem(TABLES, LaterFeedback, "feedback")


def contents(path):
    """Return a file's version, and each table's rows as dicts."""
    with contextlib.closing(sqlite3.connect(path)) as file:
        file.row_factory = sqlite3.Row
        names = [row[0] for row in file.execute("SELECT name FROM sqlite_master")]
        tables = {name: [*map(dict, file.execute(f"SELECT * FROM {name}"))] for name in names}
        return file.execute("PRAGMA user_version").fetchone()[0], tables


def columns(path):
    with contextlib.closing(sqlite3.connect(path)) as file:
        query = "SELECT name FROM pragma_table_info(?)"
        return {kind: [n for (n,) in file.execute(query, [name])] for kind, name in TABLES.items()}


def test_the_steps_lead_to_the_columns_of_the_rows(old, tmp_path):
    for path in (old, tmp_path / "new.sqlite"):
        store.write(path, [])
        assert columns(path) == {kind: list(kind._fields) for kind in TABLES}


def test_reading_an_older_file_does_not_change_it(old, monkeypatch):
    before, feedback = old.read_bytes(), store.read(old)[FeedbackRow]
    add_step(monkeypatch)
    assert store.read(old)[LaterFeedback] == [(*row, None) for row in feedback] != []
    assert old.read_bytes() == before


def test_writers_migrate_it_once_and_keep_every_value(old, monkeypatch):
    _, before = contents(old)
    add_step(monkeypatch)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: store.write(old, [NOTED]), range(4)))
    version, after = contents(old)
    assert version == len(migrations.MIGRATIONS)
    assert [row["note"] for row in after["feedback"][-4:]] == ["new"] * 4
    del after["feedback"][-4:]
    for name, rows in before.items():
        assert all(a.items() <= b.items() for a, b in zip(rows, after[name], strict=True))


def test_a_step_that_fails_leaves_the_file_as_it_was(old, monkeypatch):
    before = contents(old)
    add_step(monkeypatch, "DELETE FROM requests", "DROP TABLE absent")
    with pytest.raises(rl.RouterlabError, match="cannot be written"):
        store.write(old, [NOTED])
    assert contents(old) == before
