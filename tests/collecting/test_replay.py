"""From a log to an experiment, with the logged model taking part uncalled."""

import json
from pathlib import Path

import pytest

import routerlab as rl
from routerlab.collecting import models as models_module
from tests.collecting.logs import fair_judge, judge_at, logged, material, traffic_of
from tests.collecting.scripted import adder, completion, scripted
from tests.collecting.test_collect import in_a_folder_of_its_own  # noqa: F401
from tests.experiment.checks import costs, scores
from tests.serve.replies import assistant, user


@pytest.fixture
def traffic():
    return traffic_of(logged(n, stream=True) for n in range(20))


def small(server, price=(1, 2)):
    return {"small": {"target": server.url, "price": price}}


def test_the_logged_model_takes_part_and_is_not_called(traffic):
    with scripted() as server:
        experiment = rl.collect(traffic, small(server) | {"large": server.url}, score="same")
    assert [request["model"] for request in server.requests] == ["small"] * 20
    assert not any("stream" in request for request in server.requests)
    assert scores(experiment) == {"small": 0.5, "large": 1.0}
    assert experiment.cost[:, 1].tolist() == [0.01] * 20
    assert experiment.current == "large"
    assert experiment.endpoints["large"] == {"target": server.url}
    assert "understates" in repr(experiment) and "prose" not in repr(experiment)


@pytest.mark.parametrize("has_sessions", [True, False])
def test_a_conversation_is_held_out_together_even_after_shared_examples(has_sessions):
    examples = [user("What is 1 plus 1?"), assistant("2")]
    records = []
    for n in range(12):
        first = [*examples, user(f"What is {n} plus 10?")]
        second = [*first, assistant(str(n + 10)), user(f"What is {n} plus 20?")]
        session = {"session": f"s{n // 2}" if n < 4 else f"t{n}"} if has_sessions else {}
        records += [logged(n, messages=each) | session for each in (first, second)]
    with scripted() as server:
        experiment = rl.collect(traffic_of(records), small(server), score="same")
    group = dict(zip(experiment.texts, experiment.groups, strict=True))
    assert all(group[f"What is {n} plus 10?"] == group[f"What is {n} plus 20?"] for n in range(12))
    assert experiment.group_count == (10 if has_sessions else 12)


@pytest.mark.parametrize(("cost", "expected"), [(None, 30e-6), (0.01, 0.01)])
def test_a_given_price_replaces_the_logged_models_list_price_but_not_its_bill(cost, expected):
    traffic = traffic_of(logged(n, model="gpt-4o") | {"cost": cost} for n in range(10))
    with scripted() as server:
        experiment = rl.collect(
            traffic, small(server) | {"gpt-4o": {"price": (1, 2)}}, score="same"
        )
    assert costs(experiment)["gpt-4o"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("in_log", "in_replay", "millionths", "said"),
    [(800, 0, 200 + 80, "read 80% of its input"), (0, 800, 1000, "priced without one")],
)
def test_costs_follow_the_logs_cache_and_not_the_replays(in_log, in_replay, millionths, said):
    def reply(cached):
        details = {"prompt_tokens_details": {"cached_tokens": cached}}
        return completion("1", usage={"prompt_tokens": 1000, "completion_tokens": 5} | details)

    traffic = traffic_of(logged(n) | {"response": reply(in_log)} for n in range(10))
    price = {"input": 1, "output": 0, "cache_read": 0.1}
    with scripted(lambda _: reply(in_replay)) as server:
        experiment = rl.collect(traffic, small(server, price), score="same")
    assert costs(experiment)["small"] == pytest.approx(millionths / 1e6)
    assert said in repr(experiment)
    doubled = experiment.reprice({"small": {name: 2 * rate for name, rate in price.items()}})
    assert costs(doubled)["small"] == pytest.approx(2 * millionths / 1e6)


def test_a_blind_judge_sees_unequal_replies_in_both_orders_and_once(traffic, capsys):
    with scripted() as server, scripted(fair_judge) as judging:
        for _ in range(2):
            capsys.readouterr()
            experiment = rl.collect(traffic, small(server), score=judge_at(judging))
    assert "Expect" not in capsys.readouterr().err
    assert (len(server.requests), len(judging.requests)) == (20, 2 * 10)
    assert sum(material(request)["reply_A"] == "999" for request in judging.requests) == 10
    assert not any(name in str(judging.requests) for name in ("small", "large", "logged"))
    assert experiment.judged_against == "large"
    assert scores(experiment) == {"small": 0.25, "large": 0.5}
    assert "small is worse on 50%, better on 0%" in repr(experiment)


def test_a_second_sample_of_the_logged_model_is_level_with_it():
    traffic = traffic_of(logged(n, "It is 999" if n < 10 else "It is right") for n in range(20))

    def wrong_as_often(request):
        return adder(request | {"model": "small"})

    with scripted(wrong_as_often) as server, scripted(fair_judge) as judging:
        again = {"again": {"target": server.url, "model": "large", "price": (1, 2)}}
        experiment = rl.collect(traffic, again, score=judge_at(judging))
    assert scores(experiment) == {"again": 0.5, "large": 0.5}
    assert "worse on 25%, better on 25%" in repr(experiment)


def test_a_judge_that_prefers_the_first_reply_shows_no_winner(traffic):
    with scripted() as server, scripted(lambda _: "Better: A") as judging:
        experiment = rl.collect(traffic, small(server), score=judge_at(judging))
    assert set(experiment.score.flat) == {0.5}
    assert "10 of 10 comparisons (100%)" in repr(experiment)
    assert "Use another judge" in repr(experiment)


def test_a_judge_may_be_one_of_the_models(traffic):
    with scripted(lambda r: fair_judge(r) if "reply_A" in str(r) else adder(r)) as server:
        experiment = rl.collect(traffic, small(server), score=rl.Judge(models=small(server)))
    assert scores(experiment)["small"] == 0.25
    assert costs(experiment)["small"] == pytest.approx(30e-6)
    assert "also one of the models" in repr(experiment)


def test_the_cap_holds_with_a_judge():
    traffic = traffic_of(logged(n) for n in range(100))
    with scripted() as server, scripted(fair_judge) as judging:
        judge = judge_at(judging, {"call": 0.01})
        experiment = rl.collect(traffic, small(server), score=judge, max_cost=0.5)
    lines = Path("replies.jsonl").read_text().splitlines()[1:]
    assert 0.45 < sum(json.loads(line)["spent"] for line in lines) <= 0.5
    assert "stopped at max_cost" in experiment.notes[0] and not experiment.missing


def test_a_dry_run_sends_and_writes_nothing_and_foretells_the_bill(traffic, capsys):
    with scripted() as server:
        plan = rl.collect(traffic, small(server), score="same", dry_run=True)
        assert not server.requests and not Path("replies.jsonl").exists()
        assert "goes to 127.0.0.1" in capsys.readouterr().err
        experiment = rl.collect(traffic, small(server), score="same")
    assert (plan.calls, plan.hosts) == (len(server.requests), ("127.0.0.1",))
    assert plan.cost == pytest.approx(experiment.cost[:, 0].sum())


def test_the_plan_has_the_judges_host_and_only_the_judging_that_is_needed(traffic):
    judge = rl.Judge(models={"judge": {"target": "https://judge.invalid/v1", "price": (1, 2)}})
    with scripted() as server:
        plan = rl.collect(traffic, small(server), score=judge, dry_run=True)
        assert (plan.calls, plan.hosts) == (60, ("127.0.0.1", "judge.invalid"))
        assert "up to 60 calls" in str(plan)
        rl.collect(traffic, small(server), score="same")
        plan = rl.collect(traffic, small(server), score=judge, dry_run=True)
    assert (plan.calls, plan.hosts) == (20, ("judge.invalid",))


def test_a_first_plan_does_not_hash_each_request_for_each_model(traffic, monkeypatch):
    monkeypatch.delattr(models_module, "call_key")
    with scripted() as server:
        assert rl.collect(traffic, small(server), score="same", dry_run=True).calls == 20
