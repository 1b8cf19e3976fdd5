"""Exact totals, costs, a month's figures, and a fair sample."""

import random
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import routerlab as rl
from routerlab.providers.prices import list_price
from routerlab.traffic import sampling, tally
from routerlab.traffic.call import LoggedCall
from routerlab.traffic.halves import WaitingHalves
from routerlab.traffic.pricing import PriceList
from routerlab.traffic.readers.contract import HalfCall
from routerlab.wire.chat import CHAT
from routerlab.wire.reply import Reply
from routerlab.wire.translation.request import ClientRequest
from routerlab.wire.usage import Usage
from tests.traffic.logs import START, completion, hourly, line, prose

SYSTEMS = [None, "Sort each ticket by its urgency.", "You write release notes for our app."]


@given(st.integers(0, 10**6), st.integers(1, 300), st.integers(1, 400))
def test_totals_are_exact_whatever_the_sample(seed, count, sample):
    rng = random.Random(seed)
    log = [
        line(
            prose(rng, 8),
            model=rng.choice("abc"),
            system=rng.choice(SYSTEMS),
            tokens=(rng.randint(1, 999), rng.randint(1, 99)),
            cost=rng.random(),
            status=500 if n % 7 == 6 else 200,
        )
        for n in range(count)
    ]
    answered = Counter(each["request"]["model"] for each in log if each["status"] == 200)
    traffic = rl.load_traffic(log, sample=sample)
    assert traffic.answered == answered
    assert len(traffic.sample) <= sample
    for by in ("model", "kind"):
        sums = traffic.spend(by).sum()
        assert (sums["requests"], sums["failed"]) == (answered.total(), count // 7)
        assert sums["cost"] == pytest.approx(sum(each["cost"] for each in log))
        tokens = sum(each["response"]["usage"]["prompt_tokens"] for each in log)
        assert sums["input_tokens"] == tokens


def test_each_call_is_counted_under_the_kind_that_it_has_in_the_sample(monkeypatch):
    monkeypatch.setattr(tally, "BATCH_SIZE", 100)
    rng = random.Random(0)
    systems = [rng.choice([*SYSTEMS[: 1 + n // 300], prose(rng, 9)]) for n in range(900)]
    traffic = rl.load_traffic([line(prose(rng, 8), system=s, cost=rng.random()) for s in systems])
    sampled = traffic.to_frame().groupby("kind")["cost"].sum().to_dict()
    assert len(sampled) == 3
    assert sampled == pytest.approx(traffic.spend()["cost"].to_dict())


@pytest.mark.parametrize("limit", ["count", "bytes"])
def test_neither_size_nor_place_in_the_log_changes_a_calls_chance(monkeypatch, limit):
    log = [line("x" * (20_000 if n % 2 else 10), n=n) for n in range(100)]
    if limit == "bytes":
        monkeypatch.setattr(sampling, "MAX_SAMPLE_BYTES", 500_000)
    drawn = Counter()
    for seed in range(150):
        monkeypatch.setattr(sampling, "SEED", seed)
        sample = rl.load_traffic(log, sample=20 if limit == "count" else 100).sample
        assert 8 < len(sample) < 50
        drawn.update(call.labels["n"] for call in sample)
    counts = np.array([drawn[n] for n in range(100)])
    assert stats.chisquare(counts).pvalue > 0.01
    assert counts[::2].sum() / counts.sum() == pytest.approx(0.5, abs=0.03)
    assert counts[:50].sum() / counts.sum() == pytest.approx(0.5, abs=0.03)


def test_a_smaller_sample_is_the_start_of_a_larger_one():
    small, large = (rl.load_traffic(hourly(200), sample=size).to_frame() for size in (10, 50))
    assert small["n"].tolist() == large["n"].tolist()[:10] != sorted(small["n"])


def test_the_model_with_most_spend_fills_the_sample():
    log = hourly(500, model="small") + hourly(30, model="large", cost=1)
    traffic = rl.load_traffic(log, sample=20)
    assert Counter(call.model for call in traffic.sample) == {traffic.model: 20} == {"large": 20}
    roomy = rl.load_traffic(log, sample=100)
    assert Counter(call.model for call in roomy.sample) == {"large": 30, "small": 70}
    assert {call.model for call in rl.load_traffic(log, model="small", sample=9).sample} == {
        "small"
    }


def test_endless_names_of_models_are_counted_together():
    traffic = rl.load_traffic([line(model=f"m{n}", cost=1) for n in range(700)], model="m699")
    assert (len(traffic), traffic.answered["other models"]) == (700, 199)
    assert traffic.answered["m699"] == 1


def test_a_cost_comes_from_prices_then_the_log_then_the_list():
    def cost(record, **options):
        traffic = rl.load_traffic([record], **options)
        assert traffic.sample[0].cost == traffic.totals.cost
        return traffic.totals.cost

    billed = completion() | {"usage": {"prompt_tokens": 9, "completion_tokens": 1, "cost": 0.25}}
    listed = list_price("gpt-4o").cost(100, 10)
    assert cost(line(cost=3), prices={"large": (1, 10)}) == pytest.approx(200e-6)
    assert cost(line(model="gpt-4o", cost=3)) == 3
    assert cost(line(model="gpt-4o", response=billed)) == 0.25
    assert cost(line(model="gpt-4o", cost=3), prices="list") == listed
    assert cost(line(model="my-deployment", response=completion(model="gpt-4o"))) == listed
    assert cost(line(model="gpt-4o", response=completion(model="unlisted"))) == listed


def test_a_batched_call_costs_half():
    call = LoggedCall(request=None, reply=Reply(usage=Usage(10**6, 0)), is_batched=True)
    assert PriceList({"large": (3, 9)}).cost(call, "large").usd == 1.5


def test_lengths_stand_in_for_counts_and_a_note_says_so():
    log = [line("x" * 4000, tokens=None), line()]
    traffic = rl.load_traffic(log, prices={"large": (1, 0)})
    assert traffic.totals.cost == pytest.approx(1100e-6)
    assert "estimated from text lengths and given prices for 1 of 2 calls" in repr(traffic)


def test_an_unknown_cost_is_never_zero():
    traffic = rl.load_traffic(hourly(49) + hourly(49, model="mine", cost=None))
    assert np.isnan(traffic.spend("model").loc["mine", "cost"])
    assert repr(traffic).startswith("At least $")
    assert "prices={'mine': " in repr(traffic)
    unpriced = rl.load_traffic(hourly(49, cost=None))
    assert unpriced.monthly_cost is None
    assert "$" not in repr(unpriced)


@pytest.mark.parametrize("count", [2, 3, 25, 1000])
def test_a_steady_pace_gives_the_same_month_however_long_the_log(count):
    assert rl.load_traffic(hourly(count)).monthly_requests == pytest.approx(720)


def test_wild_timestamps_do_not_stretch_the_period():
    wild = [line(timestamp=time) for time in (1, "1970-01-02", START - 10**7, "2099-01-01")]
    traffic = rl.load_traffic(hourly(400) + wild)
    assert traffic.monthly_requests == pytest.approx(720 * 404 / 400)
    assert "far from the rest: 4" in repr(traffic)


def test_a_weekend_is_part_of_the_period():
    friday, monday = hourly(1, timestamp=START - 3 * 86400), hourly(9)
    assert rl.load_traffic(friday + monday).period.calls == 10


@pytest.mark.parametrize("times", [[None, None], [START], [START, START + 599]])
def test_too_little_time_gives_no_month(times):
    traffic = rl.load_traffic([line(timestamp=time, cost=1) for time in times])
    assert (traffic.monthly_requests, traffic.monthly_cost) == (None, None)
    assert "no figures for a month" in repr(traffic)


def test_halves_are_joined_in_order_when_ids_repeat():
    def request(text):
        return LoggedCall(request=ClientRequest(CHAT, line(text)["request"]), reply=Reply())

    def reply(text):
        return LoggedCall(request=None, reply=Reply([text]))

    calls = [request("first"), request("second"), reply("first"), reply("second"), reply("lone")]
    with closing(WaitingHalves()) as halves:
        halves.join(HalfCall("other", request("unanswered")))
        joined = filter(None, [halves.join(HalfCall("1", call)) for call in calls])
        pairs = [(*call.request.content.messages[0].parts, call.reply.text) for call in joined]
        assert pairs == [("first", "first"), ("second", "second")]
        assert [call.reply.text for call in halves.replies()] == ["lone"]
        assert halves.count_requests() == 1
