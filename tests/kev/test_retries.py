"""A remote kev that fails now and then: jobs wait and keep their answers, decisions do not wait."""

import itertools
import json
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import httpx2
import pytest

import routerlab as rl
from routerlab.providers import retries
from routerlab.serve.background import serve_in_background
from tests.kev.servers import listening
from tests.kev.tiny import tiny
from tests.samples import EASY, texts, two_topics

ROUTES = {"small": "Cooking", "large": "Proofs"}
TEXTS = texts(24)


@pytest.fixture(autouse=True)
def short_waits(monkeypatch, tmp_path):
    monkeypatch.setattr(retries, "FIRST_WAIT_S", 0.0005)
    monkeypatch.setenv("ROUTERLAB_CACHE", str(tmp_path))


def flaky(fault):
    """A kev server that first asks `fault(state)` for a reply to give in place of its answer."""

    def respond(call):
        request = json.loads(call.body)
        call.state, call.time = request["state"], time.time()
        call.fault = fault(call.state)
        return call.fault or (200, tiny().answer(request), {})

    return listening(respond)


def on_calls(numbers, fault):
    count = itertools.count()
    return lambda state: fault() if next(count) in numbers else None


def paid(server):
    return Counter(call.state for call in server.calls if not call.fault)


def router(server, **options):
    return rl.KevRouter(rl.Kev.load(server.url, **options), ROUTES)


@pytest.mark.parametrize("status", [408, 429, 500, 502, 503, 504, 529])
def test_transient_failures_change_no_choice_and_nothing_is_paid_twice(status):
    # Call 0 is the one that identifies the model.
    with flaky(on_calls({0, 5, 6, 20}, lambda: (status, {}, {}))) as server:
        assert router(server).predict(TEXTS) == rl.KevRouter(tiny(), ROUTES).predict(TEXTS)
    assert set(paid(server).values()) == {1}


@pytest.mark.parametrize("workers", [0, 2])
def test_a_comparison_outlasts_a_rate_limit(workers):
    experiment = rl.load_experiment(two_topics(24))
    with (
        flaky(on_calls(range(0, 99, 3), lambda: (429, {}, {}))) as server,
        ThreadPoolExecutor(2) as executor,
    ):
        rl.compare(experiment, {"kev": router(server)}, executor=executor if workers else None)
    assert set(paid(server).values()) == {1}
    assert len(paid(server)) == len(experiment) + 1


@pytest.mark.parametrize(
    "headers",
    [
        lambda until: {"retry-after": 1},
        lambda until: {"retry-after-ms": 1000},
        lambda until: {"retry-after": formatdate(until + 1, usegmt=True)},
    ],
)
def test_no_retry_comes_sooner_than_the_server_asks(headers):
    with flaky(on_calls({1}, lambda: (429, {}, headers(time.time() + 1)))) as server:
        router(server).predict([EASY])
    _, refused, retried = server.calls
    assert retried.time >= refused.time + 1


def test_a_call_keeps_its_turn_for_as_long_as_others_get_through_a_rate_limit():
    refusals = itertools.count()

    def refuse_the_first_text(state):
        if state != TEXTS[0] or next(refusals) >= 10:
            return None
        seen = len(server.calls)
        while len(server.calls) < min(seen + 4, 200):  # until another thread has had an answer
            time.sleep(0.001)
        return 429, {}, {}

    with flaky(refuse_the_first_text) as server:
        assert len(router(server).predict(texts(240))) == 240
    assert sum(call.state == TEXTS[0] for call in server.calls) == 11


def test_a_timeout_and_a_dropped_connection_are_retried():
    def cut_short():
        return 200, b"", {"transfer-encoding": "chunked"}

    slow, dropped = on_calls({1}, lambda: time.sleep(1.5)), on_calls({0}, cut_short)
    with flaky(lambda state: dropped(state) or slow(state)) as server:
        assert router(server, timeout=1).predict([EASY]) in (["small"], ["large"])
    assert len(server.calls) == 4


@pytest.mark.parametrize(
    ("fault", "tries", "cause"),
    [
        ((503, {}, {}), 8, "503 .* 8 times .* answers so far are kept"),
        ((429, {}, {"retry-after": 3600}), 1, "429 .* 3,600 s.* answers so far are kept"),
        ((402, {"error": "No credit"}, {}), 1, "402 .No credit"),
        ((200, {"answers": {}}, {}), 1, "no proper answer"),
    ],
)
def test_after_a_lasting_failure_only_the_rest_is_paid_for(fault, tries, cause):
    failing = {TEXTS[0]}

    def fail_late(state):
        if state not in failing:
            return None
        while len(server.calls) < 8:  # until later texts have been answered
            time.sleep(0.01)
        return fault

    with flaky(fail_late) as server:
        kev_router = router(server)
        with pytest.raises(rl.RouterlabError, match=cause):
            kev_router.predict(TEXTS)
        assert sum(call.state in failing for call in server.calls) == tries
        failing.clear()
        kev_router.predict(TEXTS)
    assert [paid(server)[text] for text in TEXTS] == [1] * len(TEXTS)


def test_an_address_where_nothing_listens_is_not_retried():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        kev = rl.Kev.load(f"http://127.0.0.1:{unused.getsockname()[1]}")
        with pytest.raises(rl.RouterlabError, match=r"running, or allow a longer timeout\.$"):
            rl.KevRouter(kev, ROUTES).predict(TEXTS)


def test_the_endpoint_fails_open_after_one_call():
    with (
        flaky(lambda state: (429, {}, {"retry-after": 0})) as server,
        listening(lambda call: (200, {}, {})) as model,
        serve_in_background(router(server), dict.fromkeys(ROUTES, model.url)) as endpoint,
    ):
        body = {"messages": [{"role": "user", "content": EASY}]}
        reply = httpx2.post(f"{endpoint.url}/route", json=body, trust_env=False)
    assert reply.json()["source"] == "fail-open"
    assert len(server.calls) == 1
