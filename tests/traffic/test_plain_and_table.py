"""Reading the plain form and tables of prompts and replies."""

import json
import pickle

import pytest

import routerlab as rl
from routerlab.traffic.readers.roles import read_timestamp
from routerlab.wire.deltas import Envelope
from routerlab.wire.detect import PROTOCOLS
from routerlab.wire.parts import ToolCall
from routerlab.wire.reply import Reply
from routerlab.wire.streams import read_event, split_events
from routerlab.wire.usage import Usage
from tests.traffic.logs import START, completion, line

REPLY = Reply(["Let me look.", ToolCall("c1", "find", '{"q":1}')], "tool_call", Usage(50, 5, 20))
ENVELOPE = Envelope("1", "large-2026", START)


def only_call(record, **options):
    (call,) = rl.load_traffic([record], **options).sample
    return call


def as_events(protocol):
    writer = protocol.stream_writer(ENVELOPE)
    events = writer.reply_began() + b"".join(map(writer.write, REPLY.parts)) + writer.end_part()
    return events + writer.reply_ended(REPLY._replace(parts=writer.parts))


def as_chunks(protocol):
    payloads = (read_event(event)[1] for event in split_events(as_events(protocol)))
    return [json.loads(payload) for payload in payloads if payload and payload != b"[DONE]"]


FORMS = {
    "object": lambda protocol: protocol.write_reply(REPLY, ENVELOPE),
    "text": lambda protocol: json.dumps(protocol.write_reply(REPLY, ENVELOPE)),
    "events": lambda protocol: as_events(protocol).decode(),
    "chunks": as_chunks,
    "chunks as text": lambda protocol: json.dumps(as_chunks(protocol)),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", PROTOCOLS)
def test_a_response_is_read_in_every_protocol_and_form(name, form):
    # Only the response tells a request of Messages from one of Chat Completions here.
    field = "input" if name == "responses" else "messages"
    request = {"model": "large", field: [{"role": "user", "content": "Hi"}]}
    call = only_call({"request": json.dumps(request), "response": FORMS[form](PROTOCOLS[name])})
    assert (call.request.protocol.name, call.request.body) == (name, request)
    assert call.reply.transcript == REPLY.transcript
    assert (call.reply.usage[:3], call.reply.stop_reason) == ((50, 5, 20), "tool_call")
    assert (call.model, call.reply.model) == ("large", "large-2026")


@pytest.mark.parametrize(
    "fields",
    [
        {"response": {"error": {"message": "Overloaded"}}},
        {"response": {"type": "error", "error": {"type": "overloaded_error"}}},
        {"response": {"status_code": 502, "body": "<html>"}},
        {"response": as_chunks(PROTOCOLS["chat"])[:2]},
        {"response": None, "error": "Timeout"},
        {"response": "Bad gateway", "status": 502},
        {"status_code": "429"},
    ],
)
def test_a_failed_call_is_counted_and_not_sampled(fields):
    traffic = rl.load_traffic([line(cost=1, status=200, error=None), line(**fields)])
    assert (len(traffic), len(traffic.sample), traffic.totals.failed) == (1, 1, 1)
    assert traffic.totals.unknown_costs == 0


def test_other_fields_are_read_or_become_labels():
    fields = {"cost": 0.5, "latency_ms": 1500, "session_id": 7, "feature": "search", "tags": ["a"]}
    call = only_call(line(timestamp=START, **fields))
    assert (call.timestamp, call.cost, call.latency, call.session) == (START, 0.5, 1.5, "7")
    assert call.labels == {"feature": "search"}


def test_a_router_alias_gives_way_to_the_model_that_answered():
    assert only_call(line(model="openrouter/auto", response=completion(model="big"))).model == "big"


def test_calls_without_text_count_and_embeddings_do_not():
    embedding = {"request": {"input": "Hi"}, "response": {"object": "list", "data": []}}
    no_text = {"request": {"model": "large"}, "response": completion(None)}
    traffic = rl.load_traffic([line(), embedding, no_text, {"response": completion(model="large")}])
    assert (len(traffic), traffic.without_text, len(traffic.sample)) == (3, 2, 1)
    assert traffic.totals.input_tokens == 300


@pytest.mark.parametrize(
    "cell",
    [
        *(START, START * 1000, START * 10**6, START * 10**9, str(START), "1767225600.0"),
        *("2026-01-01T00:00:00Z", "2026-01-01 01:00:00+01:00", "2026-01-01", "2026/01/01 00:00"),
        *("Thu, 01 Jan 2026 00:00:00 GMT", "2026-01-01 00:00:00 UTC"),
    ],
)
def test_timestamps(cell):
    assert read_timestamp(cell) == START


@pytest.mark.parametrize("cell", ["01/02/2026", "soon", "", None, 0, -1, float("nan"), {}])
def test_an_unclear_timestamp_is_unknown(cell):
    assert read_timestamp(cell) is None


def test_a_table_is_read_by_its_usual_names():
    row = {"System prompt": "Be brief.", "Question": "Why?", "Answer": "Because.", "Team": "web"}
    numbers = {"Prompt tokens": "1,200", "Cost (USD)": "$0,002", "Latency (ms)": "1,250"}
    call = only_call(row | numbers)
    assert (call.request.content.system, call.reply.text) == (["Be brief."], "Because.")
    assert (call.reply.usage.input_tokens, call.cost, call.latency) == (1200, 0.002, 1.25)
    assert (call.model, call.labels) == ("logged", {"Team": "web"})
    assert only_call(row, model="mine").model == "mine"


def test_a_row_of_totals_is_not_a_call():
    rows = [{"prompt": "Total", "reply": "Of what?", "cost": 1}, {"prompt": "Total", "cost": 1}]
    traffic = rl.load_traffic(rows)
    assert (traffic.totals.cost, traffic.bad_records) == (1, {"a row of totals": 1})


def test_anthropics_columns_count_the_cache_apart():
    row = {"prompt": "Hi", "reply": "Hello", "input_tokens": 100, "output_tokens": 5}
    assert only_call(row | {"cached_tokens": 60}).reply.usage[:3] == (100, 5, 60)
    assert only_call(row | {"cache_read_input_tokens": 60}).reply.usage[:3] == (160, 5, 60)


@pytest.mark.parametrize("reply", ['{"choices": ["a"], "error": "none"}', "[1, 2]", "0"])
def test_a_reply_in_json_stays_the_models_text(reply):
    assert only_call({"prompt": "Hi", "reply": reply}).reply.text == reply


def test_columns_names_the_users_own():
    row = {"ticket": "Help", "text": "unrelated", "draft": "Sure", "took_ms": 500, "cost": 9}
    columns = {"input": "Ticket", "reply": "draft", "latency": "took_ms", "cost": None}
    frame = rl.load_traffic([row], columns=columns).to_frame()
    assert frame.loc[0, ["input", "reply", "latency"]].tolist() == ["Help", "Sure", 0.5]
    assert frame["cost"].isna().all()


def test_keys_and_headers_go_no_further():
    secret = "sk-hunter2hunter2hunter2"
    schema = {"type": "object", "properties": {"user": {}, "api_key": {}, "headers": {}}}
    tools = [
        {"type": "function", "function": {"name": "log_in", "parameters": schema}},
        {"type": "mcp", "authorization": secret, "headers": {"X": secret}},
        {"type": "mcp", "server_url": f"https://tools.example/mcp?token={secret}"},
    ]
    record = line(
        system=f"Use {secret} for all calls.", Authorization=secret, note=secret, team="a"
    )
    record["request"] |= {
        **dict.fromkeys(("api_key", "api_base", "user", "aws_secret_access_key"), secret),
        **{name: {"X": secret} for name in ("headers", "extra_headers", "metadata")},
        "extra_body": {"provider": {"apiKey": secret, "sort": "price"}},
        "mcp_servers": [{"name": "a", "authorization_token": secret}],
        "tools": tools,
        "max_tokens": 5,
    }
    traffic = rl.load_traffic([record, record])
    call = traffic.sample[0]
    body = call.request.body
    assert body.pop("messages") == record["request"]["messages"]
    assert b"hunter2" not in pickle.dumps([body, call.request.content.options, repr(traffic)])
    assert (body["tools"][0], body["max_tokens"]) == (tools[0], 5)
    assert body["extra_body"] == {"provider": {"sort": "price"}}
    assert call.labels == {"team": "a"}
