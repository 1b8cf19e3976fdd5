"""The records file: its version, its bounds, its retention, and one that must always open."""

import contextlib
import functools
import math
import shutil
import sqlite3
import time
from pathlib import Path

import pytest

import routerlab as rl
from routerlab.records import recorder, store
from routerlab.records.recorder import Recorder
from routerlab.records.rows import AttemptRow, FeedbackRow, RequestRow, RevisionRow
from tests.serve.harness import rows, wait_until

DAY = 86400


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new" / "records.sqlite"


def revision(name="r1", file="/a.yaml"):
    return RevisionRow(name, 0, file, "large", "{}")


def request(name, days_old=0, revision="r1", conversation=None):
    at = time.time() - days_old * DAY
    return [
        RequestRow(name, at, revision, "/messages", 200, "answered", 1, conversation or name),
        AttemptRow(name, 1, "large", *[None] * 5, 1, *[None] * 6),
        FeedbackRow(at, name, None, 1, None, None),
        FeedbackRow(at, None, conversation or name, 1, None, None),
    ]


@pytest.mark.parametrize("days, kept", [(None, "abcde"), (30, "cde")])
def test_only_a_retention_deletes_and_only_its_own_configs_records(path, days, kept):
    old = [*request("a", 31), *request("b", 31, conversation="c"), *request("c", 29)]
    store.write(path, [revision(), revision("r2", "/b.yaml"), *old, *request("d", 99, "r2")])
    with contextlib.closing(Recorder(path, print)) as writer:
        writer.begin(revision("r3"), days)
        writer.add(request("e"))
    assert "".join(row["id"] for row in rows(path)) == kept
    assert "".join(row["request"] for row in rows(path, "attempts")) == kept
    assert {row["request"] or row["conversation"] for row in rows(path, "feedback")} == {*kept}


@pytest.mark.parametrize(
    "noted, serving",
    [
        ([("r1", "/a.yaml"), ("r1", "/copy.yaml")], ("r2", "/copy.yaml")),
        ([("r1", "/a.yaml")], ("r1", "/copy.yaml")),
        ([("r1", ""), ("r1", "/copy.yaml")], ("r2", "/copy.yaml")),
        ([("r1", "/a.yaml")], ("r1", "")),
        ([("r1", "")], ("r2", "")),
        ([], ("r2", "/a.yaml")),
    ],
    ids=["copy", "same id", "file and notebook", "notebook and file", "two notebooks", "unnoted"],
)
def test_what_another_config_may_have_recorded_is_never_deleted(path, noted, serving):
    store.write(path, [*(revision(*each) for each in noted), *request("a", 99)])
    with contextlib.closing(Recorder(path, print)) as writer:
        writer.begin(revision(*serving), 30)
    kept = store.read(path)
    assert [len(kept[kind]) for kind in (RequestRow, AttemptRow, FeedbackRow)] == [1, 1, 2]


@pytest.mark.parametrize("file", ["", "/caf\udce9.yaml"], ids=["notebook", "name not in UTF-8"])
def test_a_retention_holds_whatever_the_config_is_called(path, file):
    store.write(path, [*request("a", 31), *request("b", 29)])
    with contextlib.closing(Recorder(path, print)) as writer:
        writer.begin(revision("r1", file), 30)
    assert [row["id"] for row in rows(path)] == ["b"]


@pytest.mark.parametrize(
    "column, value, stored",
    [
        ("model", "half \ud83d", "half \\ud83d"),
        ("input_tokens", 2**63, None),
        ("input_tokens", -(10**5000), None),
        ("input_tokens", 2**63 - 1, 2**63 - 1),
        ("billed_cost", math.inf, None),
        ("reported_model", {"name": "large"}, None),
    ],
    ids=["surrogate", "huge", "huge and negative", "largest", "infinite", "mapping"],
)
def test_a_value_that_sqlite_cannot_hold_loses_no_request(path, column, value, stored):
    odd = request("b")
    odd[1] = odd[1]._replace(**{column: value})
    with contextlib.closing(Recorder(path, print)) as writer:
        for each in (request("a"), odd, request("c")):
            writer.add(each)
    assert [row[0] for row in store.read(path)[RequestRow]] == ["a", "b", "c"]
    assert rows(path, "attempts")[1][column] == stored
    assert len(rl.load_records(path).attempts) == 3


def test_a_request_that_sqlite_refuses_is_dropped_whole_and_alone(path, monkeypatch):
    class ShortRows(sqlite3.Connection):
        """Has a limit on a row's length that a test can reach. The usual one is a gigabyte."""

        def __init__(self, *args, **options):
            super().__init__(*args, **options)
            self.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 10_000)

    monkeypatch.setattr(sqlite3, "connect", functools.partial(sqlite3.connect, factory=ShortRows))
    too_long, dropped = request("b"), []
    too_long[1] = too_long[1]._replace(model="m" * 20_000)
    with contextlib.closing(Recorder(path, lambda: dropped.append(1))) as writer:
        for each in (request("a"), too_long, request("c")):
            writer.add(each)
        wait_until(lambda: dropped)
        writer.add(request("d"))
    assert [row["id"] for row in rows(path)] == ["a", "c", "d"]
    assert [row["request"] for row in rows(path, "attempts")] == ["a", "c", "d"]
    assert dropped == [1] and writer.health()["state"] == "ready"
    with pytest.raises(rl.RouterlabError, match="refuses"):
        store.write(path, too_long)


def test_recording_outlives_an_unforeseen_error(path, monkeypatch):
    def out_of_memory(*args, **options):
        raise MemoryError

    with contextlib.closing(Recorder(path, print)) as writer:
        with monkeypatch.context() as patch:
            patch.setattr(sqlite3, "connect", out_of_memory)
            writer.add(request("a"))
            assert "MemoryError" in wait_until(lambda: writer.health()["problem"])
        assert len(rows(path)) == 1


def test_what_waits_for_the_disk_is_bounded_and_the_loss_is_counted(path, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_BYTES", 9 * recorder.BYTES_PER_ROW)
    path.parent.touch()  # a file where the folder should be
    dropped = []
    with contextlib.closing(Recorder(path, lambda: dropped.append(1))) as writer:
        for name in "abc":
            writer.add(request(name))
        wait_until(lambda: writer.health()["problem"])
        path.parent.unlink()
    assert [row["id"] for row in rows(path)] == ["a", "b"] and dropped == [1]


def test_a_file_that_is_moved_away_is_begun_again(path):
    with contextlib.closing(Recorder(path, print)) as writer:
        writer.begin(revision(), None)
        rows(path, "revisions")
        path.parent.rename(path.parent.with_name("old"))
        writer.add(request("a"))
    assert len(rows(path)) == len(rows(path, "revisions")) == 1


@pytest.mark.parametrize(
    "statement, message",
    [
        ("PRAGMA user_version = 2", "Upgrade routerlab"),
        ("PRAGMA application_id = 7", "another program"),
    ],
)
def test_a_file_that_is_not_understood_is_left_alone(path, statement, message):
    store.write(path, request("a"))
    with contextlib.closing(sqlite3.connect(path)) as file:
        file.execute(statement)
    before = path.read_bytes()
    for use in (lambda: rl.load_records(path), lambda: store.write(path, request("b"))):
        with pytest.raises(rl.RouterlabError, match=message):
            use()
    assert path.read_bytes() == before


def test_a_wrong_path_is_explained(tmp_path):
    (tmp_path / "results.csv").write_text("input,model,score,cost\n" * 9)
    for name, message in (("none", "There are no records"), ("results.csv", "cannot be read as")):
        with pytest.raises(rl.RouterlabError, match=message):
            rl.load_records(tmp_path / name)


def test_a_file_of_version_1_opens_whole(tmp_path):
    fixture = Path(__file__).parents[1] / "fixtures/records-1.sqlite"
    audit = rl.load_records(shutil.copy(fixture, tmp_path))
    tables = (audit.revisions, audit.requests, audit.attempts, audit.feedback)
    assert [table.shape for table in tables] == [(1, 5), (6, 26), (6, 16), (2, 6)]
    totals = audit.totals
    assert (totals.conversations, totals.errors, totals.relays, totals.fail_opens) == (2, 1, 1, 1)
    assert (totals.calls, totals.unknown_costs, totals.accepted) == (6, 0, 1)  # a 404 is free
    assert totals.cost == pytest.approx(3 * 46e-6 + 2 * 230e-6)
    assert audit.timeline().frame["competence"].dropna().tolist() == [0.2]
    assert len(audit.prompts) == 3
