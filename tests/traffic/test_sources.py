"""The same calls in every kind of file give the same traffic."""

import bz2
import gzip
import io
import json
import lzma
import sqlite3
import zipfile

import pandas as pd
import pytest
from fsspec.compression import compr

import routerlab as rl
from routerlab.traffic.sources import json_files
from tests.traffic.logs import hourly, json_lines

CALLS = hourly(40)
LINES = json_lines(CALLS)
FLAT = pd.DataFrame(CALLS).map(lambda cell: json.dumps(cell) if isinstance(cell, dict) else cell)


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def write_zip(file):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("logs/a.jsonl", json_lines(CALLS[:10]))
        archive.writestr("logs/b.jsonl.gz", gzip.compress(json_lines(CALLS[10:30])))
        archive.writestr("logs/c.parquet", FLAT[30:].to_parquet())
        archive.writestr("__MACOSX/._a.jsonl", b"\0\5")
        archive.writestr("README.md", "Our logs")


def write_zstd(file):
    with compr["zstd"](file, mode="wb") as packed:
        packed.write(LINES)


FILES = {
    "log.jsonl": LINES,
    "log": LINES,
    "windows.jsonl": b"\xef\xbb\xbf" + LINES.replace(b"\n", b"\r\n\r\n"),
    "array.json": json.dumps(CALLS).encode(),
    "indented.json": json.dumps(CALLS, indent=2).encode(),
    "page.json": json.dumps({"object": "list", "data": CALLS, "has_more": False}).encode(),
    "indented page.json": json.dumps({"meta": {"page": 1}, "data": CALLS}, indent=2).encode(),
    "pages.jsonl": json_lines([{"data": CALLS[:20]}, {"data": CALLS[20:]}]),
    "objects.json": "\n".join(json.dumps(call, indent=2) for call in CALLS).encode(),
    "log.csv": FLAT.to_csv(index=False).encode(),
    "log.tsv.gz": gzip.compress(FLAT.to_csv(index=False, sep="\t").encode()),
    "german.csv": b"Our log\n\n" + FLAT.to_csv(index=False, sep=";", decimal=",").encode(),
    "texts.parquet": FLAT.to_parquet(),
    "structs.parquet": pd.DataFrame(CALLS).to_parquet(),
    "log.xlsx": written(lambda file: FLAT.to_excel(file, index=False)),
    "log.jsonl.gz": gzip.compress(LINES),
    "log.jsonl.bz2": bz2.compress(LINES),
    "log.jsonl.xz": lzma.compress(LINES),
    "log.jsonl.zst": written(write_zstd),
    "log.zip": written(write_zip),
}


def assert_whole(traffic):
    assert (len(traffic), traffic.model, traffic.notes) == (40, "large", ())
    assert traffic.monthly_requests == pytest.approx(720)
    assert traffic.monthly_cost == pytest.approx(7.2)
    bodies = sorted(json.dumps(call.request.body, sort_keys=True) for call in traffic.sample)
    assert bodies == sorted(json.dumps(call["request"], sort_keys=True) for call in CALLS)


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_read_whole(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    assert_whole(rl.load_traffic(tmp_path / name))


@pytest.mark.parametrize("source", [CALLS, pd.DataFrame(CALLS), FLAT, {"data": CALLS}])
def test_objects_in_memory_are_read_whole(source):
    assert_whole(rl.load_traffic(source))


def test_a_folder_a_pattern_and_a_list_give_each_file_once(tmp_path):
    (tmp_path / "app.log").write_bytes(json_lines(CALLS[:25]))
    (tmp_path / "app.log.1.gz").write_bytes(gzip.compress(json_lines(CALLS[25:])))
    (tmp_path / "notes.md").write_text("Not a log")
    for source in (tmp_path, str(tmp_path / "app*"), [tmp_path, tmp_path / "app.log"]):
        assert_whole(rl.load_traffic(source))


@pytest.mark.parametrize("name", ["log.jsonl", "array.json", "log.csv"])
def test_another_encoding_is_asked_for_and_then_read(tmp_path, name):
    (tmp_path / name).write_text(FILES[name].decode(), "utf-16")
    with pytest.raises(rl.RouterlabError, match="encoding="):
        rl.load_traffic(tmp_path / name)
    assert_whole(rl.load_traffic(tmp_path / name, encoding="utf-16"))


def test_bad_lines_are_counted_by_cause_and_never_quoted(tmp_path, monkeypatch):
    monkeypatch.setattr(json_files, "MAX_LINE_BYTES", 10**6)
    bad = [b"[INFO] hunter2", b'{"cut": "hunter2', b'["hunter2"]', b'{"level": "hunter2"}']
    path = tmp_path / "log.jsonl"
    path.write_bytes(b"\n".join([*bad, b'"%s"' % (b"x" * 2_500_000), LINES]))
    traffic = rl.load_traffic(path)
    assert len(traffic) == 40
    assert traffic.bad_records == {
        "not JSON": 2,
        "not an object": 1,
        "in no known format": 1,
        "longer than 1 MB": 1,
    }
    assert f"in no known format (line 4 of {path})" in repr(traffic)
    assert "hunter2" not in repr(traffic)

    path.write_bytes(b"\n".join(bad))
    with pytest.raises(rl.RouterlabError, match=r"no call to a model.*line 1 of") as raised:
        rl.load_traffic(path)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("name", "note"), [("log.jsonl.gz", "Cut off"), ("log.json", "rest of the file was not read")]
)
def test_a_file_that_is_cut_off_gives_what_it_has(tmp_path, name, note):
    calls = hourly(1000)
    whole = gzip.compress(json_lines(calls)) if "gz" in name else json.dumps(calls).encode()
    (tmp_path / name).write_bytes(whole[: len(whole) // 2])
    traffic = rl.load_traffic(tmp_path / name)
    assert 400 < len(traffic) < 600
    assert note in repr(traffic)


def test_an_array_keeps_the_records_before_a_fault(tmp_path):
    (tmp_path / "log.json").write_text(json.dumps(CALLS)[:-1] + ", oops, {}]")
    traffic = rl.load_traffic(tmp_path / "log.json")
    assert len(traffic) == 40
    assert "record 41" in repr(traffic)


@pytest.mark.parametrize("name", ["log.zip", "log.parquet", "log.jsonl.xz", "log.jsonl.zst"])
def test_a_file_that_is_not_what_its_name_says_is_called_damaged(tmp_path, name):
    (tmp_path / name).write_bytes(LINES)
    with pytest.raises(rl.RouterlabError, match="damaged"):
        rl.load_traffic(tmp_path / name)


def test_a_database_points_to_load_records(tmp_path):
    database = sqlite3.connect(tmp_path / "records.db")
    database.execute("CREATE TABLE calls (id)")
    database.close()
    with pytest.raises(rl.RouterlabError, match=r"rl\.load_records"):
        rl.load_traffic(tmp_path / "records.db")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"source": "nowhere.jsonl"}, "There is no log at"),
        ({"source": 7}, "cannot be loaded"),
        ({"source": []}, "no call to a model"),
        ({"model": "small"}, "Its models are 'large'"),
        ({"prices": {"small": (1, 2)}}, "prices= names 'small'"),
        ({"prices": (1, 2)}, "a price by model"),
        ({"sample": 0}, "number of calls to keep"),
        ({"encoding": "morse"}, "such as 'cp1252'"),
        ({"columns": {"score": "n"}}, "the roles are"),
        ({"columns": {"session": "visit"}}, "no such column"),
    ],
)
def test_a_wrong_argument_names_the_remedy(arguments, message):
    with pytest.raises(rl.RouterlabError, match=message):
        rl.load_traffic(**{"source": CALLS} | arguments)
