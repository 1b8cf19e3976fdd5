import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from routerlab.serve.routing.state import Choice
from routerlab.serve.upstream.cooldowns import Cooldowns, waiting_time
from routerlab.wire.failures import Failure
from tests.serve import replies
from tests.serve.harness import CUT, EASY, HANG, HARD, wait_until
from tests.serve.replies import assistant, tool_round, user

DOWN = Failure.UNAVAILABLE
CHAIN = {"relay": ["spare"], "primary": "large"}


def tried(reply):
    return json.loads(reply.headers["x-routerlab-tried"])


@pytest.mark.parametrize(
    "status, message, keys, relays",
    [
        *((status, "No.", {}, True) for status in (404, 408, 429, 500, 503, 401, 403)),
        (400, "This model's maximum context length is 8192 tokens", {}, True),
        (400, "prompt is too long: 9 tokens > 8 maximum", {}, True),
        (400, "temperature must be positive", {}, False),
        (409, "No.", {}, False),
        (401, "The client's own key is wrong.", {"pass_client_key": True}, False),
    ],
)
def test_which_replies_relay(serve, small, status, message, keys, relays):
    small.fails(status, message)
    reply = serve(small=CHAIN | keys).ask()
    assert (reply.status, reply.went[0]) == ((200, "spare") if relays else (status, "small"))


@pytest.mark.parametrize("steps", [[HANG], [CUT], [b"data: {", CUT]])
def test_a_stall_or_a_cut_before_the_first_byte_relays(serve, small, steps):
    small.streams(*steps)
    assert serve(small=CHAIN, read_timeout_s=2).say("chat", stream=True) == "spare"


def test_relay_goes_up_the_chain_once_and_never_back(serve, small, spare, large):
    client = serve(small=CHAIN, spare={"relay": ["small"]})
    small.stop(), spare.fails(500), large.fails(503, "The last word")
    reply = client.ask()
    assert tried(reply) == ["small", "spare", "large"]
    assert (reply.status, reply.json()["error"]["message"]) == (503, "The last word")
    assert tried(client.ask(HARD)) == ["large"]  # though cooling, as it is the last
    large.stop()
    assert "'large': Client" in client.ask(HARD).json()["error"]["message"]


@pytest.mark.parametrize(
    "lacking",
    [
        {"multimodal": False},
        {"tools": False},
        {"protocols": ["messages"]},
        {"max_context_tokens": 1000},
        {"target": {"type": "env", "env": "NOT_SET"}},
    ],
)
def test_relay_skips_a_route_that_cannot_take_the_request(serve, small, lacking):
    small.fails()
    history = [user([{"type": "text", "text": EASY}, replies.image("chat")])]
    reply = serve(small=CHAIN, spare=lacking).ask(history, tools=[{}], logprobs=True)
    assert tried(reply) == ["small", "large"]


def test_no_route_for_the_request_is_an_explicit_error(serve):
    chat = {"protocols": ["chat"]}
    reply = serve(small=chat, spare=chat, large=chat).ask(EASY, "responses", background=True)
    assert reply.status == 400 and "'background'" in reply.json()["error"]["message"]
    reply = serve(small={"target": {"type": "env", "env": "NOT_SET"}}).ask()
    assert reply.status == 503 and "Set NOT_SET" in reply.json()["error"]["message"]


def test_a_cooldown_is_per_credential(serve, small):
    small.fails(429, headers={"retry-after": "600"})
    client = serve(small=CHAIN | {"pass_client_key": True})
    calls = [tried(client.ask(headers={"x-api-key": key})) for key in "aab"]
    assert calls == [["small", "spare"], ["spare"], ["small", "spare"]]


def test_a_tool_loop_stays_where_it_was_relayed_and_the_next_turn_returns(serve, small):
    small.fails(429, headers={"retry-after": "0"})
    client = serve(small=CHAIN, decide="conversation")
    assert client.ask().went[0] == "spare"
    small.script, history = small.answer, [user(EASY), *tool_round("chat")]
    assert tried(client.ask(history)) == ["spare"]
    assert tried(client.ask([*history, assistant(), user(EASY)])) == ["small"]


def test_cooldowns_grow_and_one_request_probes():
    cooldowns, now = Cooldowns(), 0
    for wait in (2, 4, 8, 16, 30, 30):
        for _ in range(3):  # requests that fail together count once
            cooldowns.failed("route", now, now, None)
        assert not cooldowns.admit("route", now + wait - 0.1)
        now += wait
        assert [cooldowns.admit("route", now) for _ in range(2)] == [True, False]
    cooldowns.succeeded("route", now)
    assert cooldowns.admit("route", now)


def test_calls_that_were_already_under_way_do_not_cut_a_cooldown_short():
    cooldowns = Cooldowns()
    cooldowns.failed("route", started=0, now=1, wait=60)
    cooldowns.succeeded("route", started=0)
    cooldowns.failed("route", started=0, now=2, wait=None)
    assert not cooldowns.admit("route", 60)


def test_after_a_broken_stream_the_clients_retry_goes_elsewhere(serve, small, monkeypatch):
    monkeypatch.setattr("routerlab.serve.upstream.cooldowns.BACKOFF_S", [600])
    small.streams(*replies.stream("chat", "hi")[:2])
    client = serve(small=CHAIN)
    assert [tried(client.ask(stream=True)) for _ in range(2)] == [["small"], ["spare"]]


def test_retry_after_in_every_form():
    assert waiting_time(DOWN, {"retry-after": "7", "retry-after-ms": "1500"}) == 1.5
    assert (
        0 < waiting_time(DOWN, {"retry-after": formatdate(time.time() + 900, usegmt=True)}) <= 900
    )
    values = [waiting_time(DOWN, {"retry-after": text}) for text in ("-1", "nan", "inf", "soon")]
    assert values == [0, 0, 3600, None]


def test_a_slow_decider_blocks_nothing_and_a_queue_fails_open(serve):
    release, entered = threading.Event(), []

    def advise(text):
        entered.append(text)
        release.wait()
        return Choice("small", "router")

    client = serve(advise, kev_timeout_s=3)
    try:
        assert client.ask("The first question").went == ("large", "fail-open")
        assert "no answer within 3 s" in client.health()["decider"]["problem"]
        with ThreadPoolExecutor(12) as threads:
            answers = threads.map(client.ask, [f"Question {number}" for number in range(12)])
            wait_until(lambda: "faster than" in client.health()["decider"]["problem"])
            assert {answer.went for answer in answers} == {("large", "fail-open")}
        assert len(entered) == 2  # one per thread; the abandoned questions are never asked
    finally:
        release.set()
    wait_until(lambda: client.ask(f"Question {time.time()}").went == ("small", "router"))
    assert client.health()["decider"] == {"state": "ready", "problem": None}
