"""From a log to an experiment, with the logged model taking part uncalled."""

import json

import pytest

import routerlab as rl
from tests.collecting.scripted import completion, scripted
from tests.collecting.test_collect import in_a_folder_of_its_own  # noqa: F401


def logged(n, **fields):
    messages = [{"role": "user", "content": f"What is {n} plus 10?"}]
    return {
        "timestamp": 1_800_000_000 + 3600 * n,
        "request": {"model": "large", "messages": messages, **fields},
        "response": completion(str(n + 10), model="large-2027-01-01"),
        "cost": 0.01,
    }


@pytest.fixture
def traffic(tmp_path_factory):
    log = tmp_path_factory.mktemp("logs") / "log.jsonl"
    log.write_text("".join(json.dumps(logged(n, stream=True)) + "\n" for n in range(20)))
    return rl.load_traffic(log)


def small(server):
    return {"small": {"target": server.url, "price": (1, 2)}}


def test_the_logged_model_takes_part_and_is_not_called(traffic):
    with scripted() as server:
        experiment = rl.collect(traffic, small(server) | {"large": server.url}, score="same")
    assert [request["model"] for request in server.requests] == ["small"] * 20
    assert not any("stream" in request for request in server.requests)
    assert experiment.summary()["score"].to_dict() == {"small": 0.5, "large": 1.0}
    assert experiment.cost[:, 1].tolist() == [0.01] * 20
    assert experiment.current == "large"
    assert experiment.endpoints["large"] == {"target": server.url}


def test_a_judge_sees_unequal_replies_in_both_orders(traffic):
    def judge(request):
        material = json.loads(request["messages"][-1]["content"])
        return "Better: B" if material["reply_A"] == "999" else "Better: A"

    with scripted() as server, scripted(judge) as judging:
        panel = rl.Judge(models={"judge": {"target": judging.url, "price": 0}})
        experiment = rl.collect(traffic, small(server), score=panel)
    assert len(judging.requests) == 2 * 10
    assert experiment.judged_against == "large"
    assert experiment.summary()["score"].to_dict() == {"small": 0.25, "large": 0.5}


def test_a_dry_run_sends_and_writes_nothing(traffic, tmp_path, capsys):
    with scripted() as server:
        plan = rl.collect(traffic, small(server), score="same", dry_run=True)
    assert (server.requests, list(tmp_path.iterdir())) == ([], [])
    assert (plan.calls, plan.hosts) == (20, ("127.0.0.1",))
    assert plan.cost == pytest.approx(20 * (20 * 1 + 5 * 2) / 1e6)
    assert "goes to 127.0.0.1" in capsys.readouterr().err
