"""A log that is given to `load_experiment` gets a pointer to `load_traffic`."""

import gzip

import pandas as pd
import pytest

import routerlab as rl
from tests.traffic.logs import hourly, json_lines

TABLE = pd.DataFrame({"prompt": ["Hi", "Why?"], "reply": ["Hello", "Because"], "model": "large"})
LOGS = {
    "plain.jsonl": json_lines(hourly(9)),
    "cut.jsonl": json_lines(hourly(9))[:-20],
    "plain.jsonl.gz": gzip.compress(json_lines(hourly(9))),
    "table.csv": TABLE.to_csv().encode(),
    "table.csv.gz": gzip.compress(TABLE.to_csv().encode()),
    "table.parquet": TABLE.to_parquet(),
    "batch.jsonl": json_lines([{"custom_id": "1", "body": hourly(1)[0]["request"]}]),
    "spans.json": b'{"resourceSpans": [{"scopeSpans": []}]}',
}


@pytest.mark.parametrize("name", LOGS)
def test_a_log_in_a_file(tmp_path, name):
    (tmp_path / name).write_bytes(LOGS[name])
    for source in (tmp_path / name, tmp_path):
        with pytest.raises(rl.RouterlabError, match=r"rl\.load_traffic"):
            rl.load_experiment(source)


@pytest.mark.parametrize("source", [TABLE, hourly(9)])
def test_a_log_in_memory(source):
    with pytest.raises(rl.RouterlabError, match=r"rl\.load_traffic"):
        rl.load_experiment(source)


def test_faulty_results_get_no_pointer():
    with pytest.raises(rl.RouterlabError) as raised:
        rl.load_experiment(TABLE.assign(score=7, cost=1))
    assert "load_traffic" not in str(raised.value)
