"""What the endpoint records, its feedback, and its control group."""

import contextlib
import json
import sqlite3
import threading

import psutil
import pytest

import routerlab as rl
from routerlab.config.schema import Config
from routerlab.records.store import default_path
from routerlab.serve.background import serve_in_background
from tests import samples
from tests.serve import replies
from tests.serve.harness import CUT, EASY, HANG, HARD, Client, command, record_of, rows, wait_until
from tests.serve.replies import PROTOCOLS, assistant, kev_answer, tool_round, user

PRICE = {"input": 2, "output": 10, "cache_read": 0.2, "cache_write": 2.5}
KEY = "client-key-123"


def has(row, **expected):
    return {key: row[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize("streamed", [False, True])
def test_a_relayed_request_has_its_decision_and_every_attempt(serve, records, small, streamed):
    small.fails(503)
    dear = {"input": 20, "output": 100}
    client = serve(small={"relay": ["spare"]}, spare={"price": PRICE}, large={"price": dear})
    reply = client.ask(EASY, "messages", stream=streamed)
    request, (failed, answered) = record_of(reply, records), rows(records, "attempts", 2)
    assert has(request, route="small", source="router", kind="input", outcome="answered")
    assert has(request, status=200, conversation=reply.conversation, decision_cost=0, prompt=None)
    assert has(request, strongest="large", strongest_cost=(11 * 20 + 7 * 100) / 1e6)
    assert has(failed, model="small-1", status=503, input_tokens=None, estimated_cost=None)
    assert has(answered, route="spare", model="spare-1", reported_model="m", failure=None)
    assert has(answered, input_tokens=11, output_tokens=7, estimated_cost=92e-6, billed_cost=None)
    assert 0 < answered["first_byte_seconds"] <= answered["seconds"] < request["seconds"]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_cached_tokens_cost_the_same_in_every_protocol(serve, records, small, protocol):
    details = {"cached_tokens": 900, "cache_write_tokens": 40}
    usage = {
        "chat": {"prompt_tokens": 1000, "completion_tokens": 5, "prompt_tokens_details": details},
        "responses": {"input_tokens": 1000, "output_tokens": 5, "input_tokens_details": details},
        "messages": {"input_tokens": 60, "output_tokens": 5, "cache_read_input_tokens": 900}
        | {"cache_creation_input_tokens": 40},
    }[protocol]
    small.replies({"usage": usage | {"cost": 0.25}})
    serve(small={"price": PRICE}).ask(EASY, protocol)
    (attempt,) = rows(records, "attempts")
    assert has(attempt, input_tokens=1000, cache_read_tokens=900, cache_write_tokens=40)
    assert has(attempt, estimated_cost=(120 + 180 + 100 + 50) / 1e6, billed_cost=0.25)


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize(
    "route, asks, cost",
    [
        ({"price": PRICE}, False, 20e-6),
        ({"price": PRICE}, True, 20e-6),
        ({"price": PRICE, "params": {"drop": ["stream_options"]}}, False, None),
        ({}, False, None),
    ],
)
def test_a_priced_chat_stream_is_asked_for_usage_unseen_by_the_client(
    serve, records, small, route, asks, cost, together
):
    *events, done = replies.stream("chat", "hi")
    usage = replies.event({"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 1}})

    def script(seen):
        steps = [*events, *[usage] * ("stream_options" in seen.body), done]
        return [b"".join(steps)] if together else steps

    small.script, keys = script, {"stream_options": {"include_usage": True}} if asks else {}
    reply = serve(small=route).ask(stream=True, **keys)
    assert reply.content == b"".join([*events, *[usage] * asks, done])
    assert has(rows(records, "attempts")[0], estimated_cost=cost)
    assert ("stream_options" in small.seen[0].body) == bool(cost)


def test_what_is_not_reported_is_null(serve, records, small):
    client = serve(small={"price": PRICE})
    client.ask(stream=True)  # this provider reports no usage in a Chat stream
    small.replies({"model": "\ud83d", "usage": {"prompt_tokens": 10**30, "cost": "free"}})
    client.ask()
    small.streams(*replies.stream("messages", "hi")[:2], CUT)
    cut = client.ask(EASY, "messages", stream=True)
    silent, absurd, broken = rows(records, "attempts", 3)
    for attempt in (silent, absurd):
        assert has(attempt, input_tokens=None, estimated_cost=None, billed_cost=None)
    assert has(broken, input_tokens=11, estimated_cost=None)
    assert has(record_of(cut, records), status=200, outcome="failed", strongest_cost=None)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_an_error_that_arrives_with_the_first_events_is_a_failure(serve, records, small, protocol):
    begun = b"".join(replies.stream(protocol, "hi")[:2])
    small.streams(begun + replies.event(replies.error(protocol)))
    client = serve()
    assert record_of(client.ask(EASY, protocol, stream=True), records)["outcome"] == "failed"
    assert client.health()["stats"]["errors"] == 1


def test_a_refusal_and_a_client_that_leaves_are_recorded(serve, records, small):
    client = serve()
    refused = client.call("/v1/chat/completions", b"[")
    assert has(record_of(refused, records), status=400, outcome="failed", route=None)
    small.streams(HANG)
    with contextlib.closing(client.open("/v1/chat/completions", replies.request("chat", EASY))):
        wait_until(lambda: small.seen)
    assert has(rows(records, count=2)[1], status=None, outcome="left", route="small")


@pytest.mark.parametrize(
    "usage, price, cost",
    [
        ({"cost": 0.5}, PRICE, 0.5),
        ({"input_tokens": 50}, PRICE, 1e-4),
        ({}, PRICE, None),
        ({}, None, 0),
    ],
)
def test_a_decision_has_a_cost(start, records, kev, small, usage, price, cost):
    kev.replies(kev_answer("a") | {"usage": usage})
    keys = {"format": 1, "kev_url": kev.url, "kev": {"price": price}, "records": records}
    keys |= {"default_route": "a", "routes": {"a": {"target": small.url}}}
    client = start(Config.check(keys, "the test"))
    first, again = client.ask(), client.ask()
    assert [record_of(reply, records)["decision_cost"] for reply in (first, again)] == [cost, 0]


@pytest.mark.parametrize("prompts", [False, True])
def test_no_key_ever_and_no_prompt_unless_asked(serve, records, small, monkeypatch, prompts):
    monkeypatch.setenv("SMALL_KEY", "route-key-456")
    route = {"api_key_env": "SMALL_KEY", "target": f"{small.url}?key=query-key-789"}
    client = serve(small=route, records={"path": records, "prompts": prompts})
    small.fails(400, f"{EASY} route-key-456")
    headers = {"authorization": f"Bearer {KEY}", "x-routerlab-session": "alice@example.com"}
    record_of(client.ask(f"{EASY} {KEY} route-key-456", headers=headers), records)
    with contextlib.closing(sqlite3.connect(records)) as file:
        stored = "\n".join(file.iterdump())
    assert "-key-" not in stored and "alice" not in stored and ("Peru" in stored) == prompts
    assert records.stat().st_mode & 0o077 == 0


def test_a_conversation_holds_its_turns_side_calls_and_sub_agents(serve):
    client, session = serve(), {"x-claude-code-session-id": "s"}
    parts = [{}, {"x-claude-code-agent-id": "a"}, {"x-claude-code-request-class": "auxiliary"}]
    assert len({client.ask(headers=session | part).conversation for part in parts}) == 1
    plain = [
        client.ask(h).conversation for h in (EASY, [user(EASY), assistant(), user(HARD)], HARD)
    ]
    assert plain[0] == plain[1] != plain[2]


def test_the_control_group_is_whole_conversations_on_the_default_route(serve, records):
    client, arms = serve(control_share=0.3), []
    for number in range(60):
        session = {"x-routerlab-session": str(number)}
        went = [
            client.ask(EASY, headers=session).went,
            client.ask([user(EASY), *tool_round("chat")], headers=session).went,
            client.ask(EASY, headers=session | {"x-claude-code-agent-id": "a"}).went,
        ]
        arms.append(went[0] == ("large", "control"))
        route, source = ("large", "control") if arms[-1] else ("small", "router")
        assert went == [(route, source), (route, "cache"), (route, source)]
    assert 10 <= sum(arms) <= 26 and len(client.asked) == 2 * (60 - sum(arms))
    assert [row["control"] for row in rows(records, count=180)[::3]] == arms


def test_feedback_reaches_the_audit_while_the_endpoint_runs(serve, records):
    client = serve(small={"price": PRICE}, records={"path": records, "prompts": True})
    key = {"x-api-key": KEY}
    one, two, three = (client.ask(f"{EASY} {n}", headers=key | {"session-id": n}) for n in "123")
    for feedback in (
        {"request": one.id, "accepted": False, "score": 0.5},
        {"conversation": two.conversation, "accepted": True},
        {"session": "3", "accepted": True, "corrected": True},
    ):
        assert client.call("/router/feedback", feedback, key).json() == {"ok": True}
    record_of(three, records)
    totals = (audit := rl.load_records(records)).totals
    assert totals.cost_per_accepted_task == pytest.approx(3 * 92e-6 / 2)
    assert (totals.failure_rate, totals.correction_rate, totals.mean_score) == (1 / 3, 1 / 3, 0.5)
    assert audit.prompts["input"].tolist() == [f"{EASY} {n}" for n in "123"]


def test_feedback_that_cannot_be_used_is_refused(serve):
    client = serve()
    reply = client.ask()
    for feedback, message in [
        ({"accepted": True}, "give one of request"),
        ({"request": reply.id, "session": "s", "score": 1}, "give one of request"),
        ({"request": reply.conversation, "score": 1}, "request: "),
        ({"request": reply.id}, "give a score"),
        ({"request": reply.id, "score": 5}, "score: "),
        ({"request": reply.id, "accepted": "no"}, "accepted: "),
        ({"request": reply.id, "acepted": True}, "acepted: there is no such key"),
    ]:
        refusal = client.call("/router/feedback", feedback)
        assert refusal.status == 400 and message in refusal.json()["error"]["message"]
    off = serve(records=False).call("/router/feedback", {"request": reply.id, "score": 1})
    assert off.status == 409


def test_a_locked_file_stops_no_traffic_and_loses_nothing(serve, records):
    client = serve()
    record_of(first := client.ask(), records)
    with contextlib.closing(sqlite3.connect(records, 60)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        assert [client.ask().status for _ in range(3)] == [200] * 3
        assert client.call("/router/feedback", {"request": first.id, "score": 1}).status == 503
        assert "locked" in wait_until(lambda: client.health()["records"]["problem"])
    assert len(rows(records, count=4)) == 4
    wait_until(lambda: client.health()["records"]["state"] == "ready")


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="needs Linux's prlimit")
def test_a_full_disk_and_then_kill_9(tmp_path, records, small):
    keys = {"format": 1, "default_route": "a", "routes": {"a": {"target": small.url}}}
    (tmp_path / "routerlab.yaml").write_text(json.dumps(keys | {"records": records.name}))

    def traffic():
        with contextlib.suppress(Exception):
            while True:
                answered.append(client.ask().id)

    with command(tmp_path) as client:
        process, answered = psutil.Process(client.process.pid), [client.ask().id]
        process.rlimit(psutil.RLIMIT_FSIZE, (0, psutil.RLIM_INFINITY))
        assert client.ask().status == 200
        assert "cannot be written" in wait_until(lambda: client.health()["records"]["problem"])
        process.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY,) * 2)
        (sender := threading.Thread(target=traffic)).start()
        rows(records, count=100)
    sender.join()
    audit = rl.load_records(records)
    assert audit.requests["id"].tolist() == audit.attempts["request"].tolist()
    assert audit.requests["id"].tolist()[2:100] == answered[1:99]


def test_a_notebooks_endpoint_records_only_when_asked(tmp_path, monkeypatch, records, small):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    router = rl.KNNRouter(k=5, cost_weight=0.1).fit(rl.load_experiment(samples.two_topics(20)))
    for settings in ({}, {"records": records}):
        with serve_in_background(router, {"small": small.url}, **settings) as server:
            Client(server.url).ask(samples.EASY)
        assert records.exists() == bool(settings) and not default_path().exists()
    assert rl.load_records(records).totals.unfamiliar_share == 0
