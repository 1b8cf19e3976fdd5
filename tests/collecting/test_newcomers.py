"""What someone with only a log is likely to get wrong, and amounts that must match their bill."""

import json

import pytest

import routerlab as rl
from tests.collecting.scripted import completion, scripted
from tests.collecting.test_collect import in_a_folder_of_its_own  # noqa: F401

LOG = [
    {
        "timestamp": 1_800_000_000 + 3600 * n,
        "request": {"model": "large", "messages": [{"role": "user", "content": f"{n} plus 1?"}]},
        "response": completion(str(n + 1)),
        "cost": 0.001 * n**2,
        "client_ip": "192.0.2.1",
        "user_email": "someone@example.com",
        "feature": "sums",
    }
    for n in range(100)
]


@pytest.mark.parametrize(("sample", "max_cost"), [(20, 10), (100, 0.3), (100, 10)])
def test_a_studys_bill_is_the_logs_however_little_was_replayed(sample, max_cost):
    traffic = rl.load_traffic(LOG, sample=sample)
    with scripted() as server:
        models = {"small": {"target": server.url, "price": {"call": 0.01}}}
        experiment = rl.collect(traffic, models, score="same", max_cost=max_cost)
    study = rl.load_study(rl.compare(experiment).save("study"))
    assert study.model_table()["monthly_cost"]["large"] == pytest.approx(traffic.monthly_cost)


def test_who_asked_is_not_kept():
    columns = set(rl.load_traffic(LOG).to_frame())
    assert "feature" in columns and not columns & {"client_ip", "user_email"}


def test_each_step_taken_too_early_names_the_right_one(tmp_path):
    (log := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, LOG)))
    models = {"small": {"target": "http://localhost:1", "price": (8e-7, 4e-6)}}
    with pytest.raises(rl.RouterlabError, match="load_traffic"):
        rl.collect(log, models, score="same")
    with pytest.raises(rl.RouterlabError, match="collect"):
        rl.compare(rl.load_traffic(log))
    with pytest.raises(rl.RouterlabError, match=r"per million tokens: \(0.8, 4\)"):
        rl.collect(rl.load_traffic(log), models, score="same")
