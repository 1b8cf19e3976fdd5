"""`adaptive=True` stops calling models that have lost, and no others."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import routerlab as rl
from routerlab.collecting import run
from routerlab.collecting.adaptive import Race
from tests.collecting.logs import fair_judge, judge_at, logged, traffic_of
from tests.collecting.scripted import adder, scripted
from tests.collecting.test_collect import in_a_folder_of_its_own  # noqa: F401
from tests.samples import texts, two_topics

PRICES = {"cheap": (1, 1), "small-dear": (5, 5), "specialist": (5, 5)}


def race(chances, costs, seed, share=0.2, session=1):
    """Who is dropped, where each model has a chance on most inputs and another on a rarer task."""
    rng, names = np.random.default_rng(seed), list(chances)
    task = (rng.random(1000 // session) < share).astype(int)
    score = rng.random((len(task), len(names))) < np.array(list(chances.values())).T[task]
    inputs = pd.DataFrame({"group": range(len(task)), "task": task})
    inputs = inputs.loc[inputs.index.repeat(session)].assign(id=range(1000))
    contest = Race(inputs, names)
    contest.score, contest.cost = score.repeat(session, 0) * 1.0, np.tile(costs, (1000, 1)) * 1.0
    for checkpoint in contest.checkpoints:
        contest.drop_losers(checkpoint)
    return contest.dropped


def test_simulated_pools_lose_only_the_models_that_no_budget_wants():
    chances = {
        "cheapest": (0.4, 0.4),
        "middle": (0.7, 0.6),
        "specialist": (0.3, 0.9),
        "behind": (0.45, 0.35),
        "behind a mix": (0.72, 0.6),
        "best": (0.95, 0.85),
    }
    dropped = Counter(m for seed in range(20) for m in race(chances, [1, 2, 3, 4, 18, 20], seed))
    assert dropped == {"behind": 20, "behind a mix": 20}


@pytest.mark.parametrize("session", [1, 10])
def test_a_model_that_is_a_little_ahead_is_seldom_dropped(session):
    chances = {"cheap": (0.7, 0.7), "dear": (0.73, 0.73)}
    assert sum(bool(race(chances, [1, 2], seed, session=session)) for seed in range(60)) <= 3


def answer(request):
    """The cheap model fails at riddles, and the specialist at all else."""
    is_riddle = "riddle" in request["messages"][-1]["content"]
    is_wrong = request["model"] == ("cheap" if is_riddle else "specialist")
    is_wrong |= is_riddle and request["model"] == "small-dear"
    return "999" if is_wrong else adder(request)


def inputs(labelled):
    rows = []
    for n in range(120):
        if labelled:
            text, label = f"{n} plus 10 {'sum' if n % 4 else 'riddle'}", {"task": bool(n % 4)}
        else:
            opening = "Work out this sum" if n % 4 else "Solve the following riddle"
            text, label = f"{opening}: {n} plus 10", {}
        rows.append({"input": text, "reference": n + 10} | label)
    return rows


def models_at(server):
    return {name: {"target": server.url, "price": price} for name, price in PRICES.items()}


def calls(server):
    return Counter(request["model"] for request in server.requests)


@pytest.mark.parametrize("labelled", [True, False])
def test_a_loser_is_dropped_a_specialist_stays_and_resuming_sends_nothing(
    labelled, capsys, monkeypatch
):
    bars, make_bar = [], run.ProgressBar
    monkeypatch.setattr(
        run, "ProgressBar", lambda **keys: bars.append(make_bar(**keys)) or bars[-1]
    )
    with scripted(answer) as server:
        arguments = inputs(labelled), models_at(server)
        first = rl.collect(*arguments, score="number", adaptive=True)
        assert "up to 360 calls" in capsys.readouterr().err
        again = rl.collect(*arguments, score="number", adaptive=True)
    size = int(re.search(r"request: small-dear after (\d+) of the 120 inputs", repr(first))[1])
    assert calls(server) == {"cheap": 120, "specialist": 120, "small-dear": size}
    assert first.measured.sum() == bars[0].n == bars[0].total == 240 + size
    assert first.dropped == ("small-dear",)
    assert again.notes == first.notes and "Expect" not in capsys.readouterr().err


def test_no_router_chooses_a_model_that_was_dropped(tmp_path):
    """Its few results happen to be perfect."""
    rows = two_topics(100)
    lucky = rows[rows["model"] == "small"][:10].assign(model="lost", score=1.0, dropped_after=10)
    study = rl.compare(rl.load_experiment(pd.concat([rows, lucky])))
    reopened = rl.load_study(study.save(tmp_path / "study"))
    exported = rl.load_router(study.export(tmp_path / "router"))
    for router in (reopened.router(cost_weight=0.4), exported.at(cost_weight=0.4)):
        assert router.predict(texts(2)) == ["small", "large"]
    assert reopened.curve.equals(study.curve)


def test_stored_replies_of_a_dropped_model_are_still_used():
    with scripted(answer) as server:
        rl.collect(inputs(True), models_at(server), score="number")
        experiment = rl.collect(inputs(True), models_at(server), score="number", adaptive=True)
    assert "small-dear after" in repr(experiment)
    assert experiment.measured.all() and len(server.requests) == 360


def test_a_dropped_model_costs_no_more_judging_and_the_logged_one_stays():
    traffic = traffic_of(logged(n) for n in range(80))
    with scripted() as server, scripted(fair_judge) as judging:
        models = {name: models_at(server)[name] for name in ("cheap", "small-dear")}
        experiment = rl.collect(traffic, models, score=judge_at(judging), adaptive=True)
    assert calls(server) == {"cheap": 80, "small-dear": 50}
    assert experiment.missing == {"small-dear": 30}
    assert len(judging.requests) == 2 * (experiment.rows["reply"] == "999").sum()
