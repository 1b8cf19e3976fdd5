"""Records that no tool here can write: other exports, other libraries' messages, and damage."""

import json
import random
import re

import pytest

from routerlab.traffic.readers import nesting
from routerlab.traffic.readers.contract import BadRecord
from routerlab.traffic.readers.formats import READERS
from routerlab.traffic.readers.logged.replies import read_reply
from routerlab.traffic.readers.logged.requests import read_request
from routerlab.wire.chat import CHAT
from routerlab.wire.messages import MESSAGES
from tests.traffic.apps.scenario import BODIES, CITY, TOOLS, WEATHER, user
from tests.traffic.test_tools import CHATS, EVERY_CALL, check_calls, read, records_in
from tests.traffic.tools import WRITTEN

START, END = "2026-03-01T10:00:00.000Z", "2026-03-01T10:00:01.500Z"
# As Langfuse shows a call of Google's ADK, whose tool calls have no ids.
GEMINI_REQUEST = {
    "model": "gemini-2.5-flash",
    "config": {
        "http_options": {"headers": {"x-goog-api-key": "private"}},
        "system_instruction": "Be brief.",
        "max_output_tokens": 9,
        "tools": [
            {
                "function_declarations": [
                    WEATHER
                    | {"parameters": {"type": "OBJECT", "properties": {"type": {"type": "STRING"}}}}
                ]
            }
        ],
    },
    "contents": [
        {"role": "user", "parts": [{"text": "Oslo?"}]},
        {"role": "model", "parts": [{"function_call": {"name": "weather", "args": {"type": "a"}}}]},
        {
            "role": "user",
            "parts": [{"function_response": {"name": "weather", "response": {"c": 1}}}],
        },
    ],
}
GEMINI_REPLY = {
    "model_version": "gemini-2.5-flash",
    "content": {"role": "model", "parts": [{"text": "Hm", "thought": True}, {"text": "Cold"}]},
    "finish_reason": "STOP",
    "usage_metadata": {
        "prompt_token_count": 475,
        "cached_content_token_count": 416,
        "candidates_token_count": 5,
        "thoughts_token_count": 40,
        "total_token_count": 520,
    },
}


def generation(**fields):
    times = {"startTime": START, "endTime": END, "latency": 1500}
    texts = {"input": "Hi", "output": "Hello", "model": "gpt-4o"}
    return {"id": "a", "traceId": "t", "type": "GENERATION", **times, **texts} | fields


def span(attributes, **fields):
    context = {"trace_id": "t", "span_id": "a"}
    return {"context": context, "start_time": START, "attributes": attributes} | fields


def as_cells(record):
    """Return a record as a row of a CSV file gives it."""
    given = {name: value for name, value in record.items() if value not in (None, "")}
    return {n: value if isinstance(value, str) else json.dumps(value) for n, value in given.items()}


def in_camel_case(value):
    text = re.sub(r'_([a-z])(?=\w*":)', lambda match: match[1].upper(), json.dumps(value))
    return json.loads(text)


def test_the_download_and_the_scheduled_export_of_langfuse():
    from_api = records_in(WRITTEN / "langfuse" / "openai.jsonl")
    download = [
        r | {"input": json.loads(r["input"])} for r in from_api if r["type"] == "GENERATION"
    ]
    check_calls(read(*download), [*CHATS, "responses"])

    rows = []
    for record in map(as_cells, from_api):
        row = {re.sub("([A-Z])", r"_\1", name).lower(): cell for name, cell in record.items()}
        rows.append(row | {"provided_model_name": row.pop("model", ""), "total_cost": "0.25"})
    check_calls(read(*rows), [*CHATS, "responses"])
    assert {call.cost for call in read(*rows)} == {0.25}


@pytest.mark.parametrize("file", ["langsmith/wrappers.jsonl", "litellm/payloads.jsonl.gz"])
def test_a_table_whose_cells_are_texts(file):
    calls = read(*map(as_cells, records_in(WRITTEN / file)))
    check_calls(calls[: len(EVERY_CALL)], EVERY_CALL)


def test_latency_comes_from_the_times_and_a_cost_of_zero_is_unknown():
    [call] = read(generation(totalCost=0))
    assert (call.latency, call.cost, call.session) == (1.5, None, "t")


@pytest.mark.parametrize(
    "details",
    [
        {"input": 30, "input_cached_tokens": 70, "output": 4, "output_reasoning_tokens": 6},
        {"input": 100, "input_cached_tokens": 70, "output": 10, "total": 110},
        {"input": 30, "prompt_details.cache_read": 70, "output": 10, "total": 110},
        {"prompt_tokens": 100, "completion_tokens": 10, "cached_tokens": 70},
    ],
)
def test_langfuse_counts_each_token_once(details):
    [call] = read(generation(usageDetails=details))
    assert call.reply.usage[:3] == (100, 10, 70)


def test_langsmith_counts_and_prices_of_the_server():
    run = {"run_type": "llm", "start_time": START, "session_id": "project", "total_cost": "0.5"}
    counts = {"prompt_tokens": 9, "completion_tokens": 2, "prompt_token_details": {"cache_read": 4}}
    [call] = read(run | counts | {"inputs": {}, "outputs": {}})
    assert (call.request, call.session, call.cost) == (None, None, 0.5)
    assert call.reply.usage[:3] == (9, 2, 4)


def test_litellm_keeps_an_alias_apart_from_the_model_behind_it():
    payload = records_in(WRITTEN / "litellm" / "payloads.jsonl.gz")[0]
    payload["model_group"] = payload["response"]["model"] = "default"
    [call] = read(payload | {"request_tags": [*payload["request_tags"], "search"]})
    assert (call.model, call.reply.model) == ("default", "gpt-4o-mini")
    assert call.labels == {"tags": "search"}


@pytest.mark.parametrize("spelling", [dict, in_camel_case])
def test_the_bodies_of_gemini(spelling):
    [call] = read(generation(input=spelling(GEMINI_REQUEST), output=spelling(GEMINI_REPLY)))
    function = {"name": "weather", "arguments": '{"type":"a"}'}
    schema = {"type": "object", "properties": {"type": {"type": "string"}}}
    assert call.request.body == {
        "messages": [
            {"role": "system", "content": "Be brief."},
            user("Oslo?"),
            {
                "role": "assistant",
                "content": None,
                "tool_calls": [{"id": "weather_1", "type": "function", "function": function}],
            },
            {"role": "tool", "tool_call_id": "weather_1", "content": '{"c":1}'},
        ],
        "tools": [{"type": "function", "function": WEATHER | {"parameters": schema}}],
        "max_tokens": 9,
    }
    assert (call.reply.text, call.reply.usage[:3]) == ("Cold", (475, 45, 416))


@pytest.mark.parametrize(
    "logged",
    [
        "Hi",
        '"Hi"',
        user("Hi"),
        json.dumps([user("Hi")]),
        [{"type": "human", "content": "Hi", "id": "1", "response_metadata": {}}],
        [{"type": "human", "data": {"content": "Hi"}}],
        {"prompts": ["Hi"]},
        {"args": [], "kwargs": {"messages": [user("Hi")], "api_key": "private"}},
        {"input": "Hi", "extra_headers": {"authorization": "private"}},
        [{"role": "user", "parts": [{"text": "Hi"}]}],
    ],
)
def test_ways_to_log_one_text(logged):
    request = read_request(logged, {"max_retries": 2})
    assert request.content.digest == CHAT.read_request({"messages": [user("Hi")]}).digest
    assert len(request.body) == 1


@pytest.mark.parametrize(
    "text",
    ["42", "true", '{"type": "text"}', '{"choices": ["a", "b"]}', '[{"name": "a"}]', "{oops"],
)
def test_a_reply_that_looks_like_json_stays_what_the_model_wrote(text):
    assert read_reply(text).parts == [text]


@pytest.mark.parametrize(
    "lost",
    [
        {"input": None},
        {"output": None},
        {"input": {"question": "The variables of a template"}},
        {"input": json.dumps([user("A text that was cut off")])[:30]},
        {"input": [user([{"type": "image_url", "image_url": "@@@langfuseMedia:id=1@@@"}])]},
        {"output": "__REDACTED__"},
        {"output": {"role": "assistant", "tool_calls": [{"name": "not_logged", "args": {}}]}},
    ],
)
def test_a_call_that_is_not_there_whole_still_counts(lost):
    [call] = read(generation(usageDetails={"input": 7, "output": 2}, totalCost=0.5, **lost))
    assert (call.request, call.reply.usage[:2], call.cost) == (None, (7, 2), 0.5)
    assert "REDACTED" not in call.reply.text


def test_a_request_to_claude_with_the_tools_and_format_of_chat_is_written_for_claude():
    settings = {"tools": TOOLS, "thinking": {"type": "disabled"}, "tool_choice": "required"}
    settings["response_format"] = BODIES["schema"]["response_format"]
    request = read_request(BODIES["tool result"]["messages"], settings)
    assert request.protocol is MESSAGES
    assert [message["role"] for message in request.body["messages"]] == [
        "user",
        "assistant",
        "user",
    ]
    assert request.body["tools"] == [WEATHER | {"input_schema": CITY}]
    assert request.body["tool_choice"] == {"type": "any"}
    assert request.body["output_config"]["format"]["schema"] == CITY


def test_a_stream_that_was_logged_as_its_chunks():
    chunks = [{"choices": [{"delta": {"content": "Hel"}}]}]
    chunks += [{"choices": [{"delta": {"content": "lo"}, "finish_reason": "stop"}]}]
    assert read_reply(json.dumps(chunks)).text == "Hello"


def test_openinference_without_the_raw_bodies():
    spans = records_in(WRITTEN / "openinference" / "console.json")[: len(CHATS)]
    for each in spans:
        each["attributes"] |= {"input.value": "__REDACTED__", "output.value": "__REDACTED__"}
    check_calls(read(*spans), CHATS)


def test_opentelemetry_with_instructions_and_tools():
    [logged] = records_in(WRITTEN / "otel" / "console.json")[2:3]
    logged["attributes"] |= {
        "gen_ai.system_instructions": json.dumps([{"type": "text", "content": "Be brief."}]),
        "gen_ai.tool.definitions": json.dumps(
            [{"type": "function", **WEATHER, "parameters": CITY}]
        ),
    }
    sent = BODIES["tool result"]
    sent = sent | {"messages": [{"role": "system", "content": "Be brief."}, *sent["messages"]]}
    assert read(logged)[0].request.content.digest == CHAT.read_request(sent).digest


def test_a_span_that_lost_its_first_attributes_counts_without_its_request():
    logged = records_in(WRITTEN / "openllmetry" / "console.json")[0]
    names = list(logged["attributes"])
    kept = {n: logged["attributes"][n] for n in names[names.index("gen_ai.prompt.1.role") :]}
    [call] = read(logged | {"attributes": kept})
    assert (call.request, call.model, call.reply.usage.input_tokens) == (None, "gpt-4o-mini", 1000)


def test_a_span_of_an_agent_is_no_call_though_it_adds_up_tokens():
    counts = {"gen_ai.usage.input_tokens": 9, "gen_ai.usage.output_tokens": 2}
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.request.model": "gpt-4o"}
    assert read(span(counts), span(counts | agent)) == []


@pytest.mark.parametrize("order", [list, reversed])
def test_two_spans_of_one_call_are_one_call_in_either_order(order):
    outer = generation(totalCost=0.5)
    counts = {"input": 7, "output": 2}
    inner = generation(id="b", parentObservationId="a", input=None, usageDetails=counts)
    [call] = read(*order([outer, inner]))
    assert (call.reply.text, call.reply.usage[:2], call.cost) == ("Hello", (7, 2), 0.5)

    another = generation(usageDetails={"input": 7, "output": 3})
    assert len(read(*order([another, inner]))) == 2
    assert len(read(*order([outer, inner | {"level": "ERROR"}]))) == 2


def test_no_call_is_lost_beyond_the_window():
    count = nesting.WINDOW + 5
    calls = read(*(generation(id=str(n), parentObservationId="root") for n in range(count)))
    assert [call.span_id for call in calls] == list(map(str, range(count)))


def test_requests_of_a_batch_that_were_not_answered():
    refused = {"type": "error", "error": {"type": "invalid_request_error", "message": "Too long"}}
    halves = read(
        {"custom_id": "1", "result": {"type": "errored", "error": refused}},
        {"custom_id": "2", "result": {"type": "expired"}},
        {
            "custom_id": "3",
            "id": "batch_req_3",
            "response": None,
            "error": {"code": "batch_expired"},
        },
    )
    errors = [half.call.reply.error for half in halves]
    assert errors == ["Too long; invalid_request_error", "expired", "batch_expired"]


JUNK = [None, True, -1, 1e308, 10**30, "", "x", "\ud800", "{", "[]", "null", [], [[]], [None], {}]
JUNK += [
    [{}],
    {"role": 1},
    [{"role": "system"}],
    {"parts": 1},
    {"lc": 1, "kwargs": {}},
    {"type": []},
]


def damaged(value, rng):
    """Return a value with one part replaced, cut or left out, even inside a text of JSON."""
    if isinstance(value, str) and value.startswith(("{", "[")) and rng.random() < 0.8:
        try:
            return json.dumps(damaged(json.loads(value), rng))
        except ValueError:
            return value[: len(value) // 2]
    if not (value and isinstance(value, dict | list)) or rng.random() < 0.1:
        return rng.choice(JUNK)
    copy = value.copy()
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.1:
        del copy[key]
    else:
        copy[key] = damaged(value[key], rng)
    return copy


@pytest.mark.parametrize("tool", sorted(path.name for path in WRITTEN.iterdir()))
def test_a_damaged_record_raises_nothing_but_bad_record(tool):
    rng = random.Random(tool)
    files = sorted(path for path in (WRITTEN / tool).iterdir() if path.suffix != ".parquet")
    records = [record for path in files for record in records_in(path)]
    if tool == "langfuse":
        records += [generation(input=GEMINI_REQUEST, output=GEMINI_REPLY)] * 5
    read_count = 0
    for _ in range(1500):
        record = rng.choice(records)
        for _ in range(rng.randint(1, 6)):
            record = damaged(record, rng)
        if not isinstance(record, dict):
            continue
        try:
            for reader in READERS:
                if reader.recognises(record):
                    read_count += len(list(reader.read(record)))
                    break
        except BadRecord:
            continue
    assert read_count > 300
