"""A request reaches a model of any protocol whole, from a log or from a row."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import routerlab as rl
from tests.collecting.logs import traffic_of
from tests.collecting.scripted import scripted
from tests.collecting.test_collect import INPUTS, collect, in_a_folder_of_its_own  # noqa: F401
from tests.providers.conftest import provider  # noqa: F401
from tests.serve.replies import PROTOCOLS, assistant, image, tool_round, user, whole
from tests.translation.answers import SIGNATURES
from tests.translation.providers import Provider

SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
FORMAT = {"name": "place", "schema": SCHEMA}
LIMITS = {"chat": "max_completion_tokens", "messages": "max_tokens"}
each_pair = pytest.mark.parametrize(
    ("written", "spoken"), [(a, b) for a in PROTOCOLS for b in PROTOCOLS]
)


def body(protocol, n):
    """A request with all that one can have, in a protocol's own shape."""
    text = {"type": "input_text" if protocol == "responses" else "text", "text": f"Question {n}"}
    history = [user([text, image(protocol, "PIXELS")]), *tool_round(protocol)]
    common = {"model": "large", "temperature": 0.5, LIMITS.get(protocol, "max_output_tokens"): 99}
    if protocol == "chat":
        return common | {
            "messages": [{"role": "system", "content": "Be brief."}, *history],
            "tools": [{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}],
            "response_format": {"type": "json_schema", "json_schema": FORMAT},
        }
    if protocol == "messages":
        thought = {"type": "thinking", "thinking": "Hm.", "signature": SIGNATURES[protocol]}
        history[1] = assistant([thought, *history[1]["content"]])
        return common | {
            "system": "Be brief.",
            "messages": history,
            "tools": [{"name": "read", "input_schema": SCHEMA}],
            "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}},
        }
    thought = {"type": "reasoning", "summary": [], "encrypted_content": SIGNATURES[protocol]}
    return common | {
        "instructions": "Be brief.",
        "input": [history[0], thought, *history[1:]],
        "tools": [{"type": "function", "name": "read", "parameters": SCHEMA}],
        "text": {"format": {"type": "json_schema", **FORMAT}},
        "store": True,
    }


def log(protocol, bodies):
    reply = whole(protocol, "Lima")
    return traffic_of({"request": each, "response": reply, "cost": 0.01} for each in bodies)


def models_at(upstream, spoken, *names):
    """Models whose provider refuses what a real one would."""
    Provider(upstream, spoken)
    model = "claude-sonnet-4-5" if spoken == "messages" else "qwen3"
    keys = {"target": upstream.url, "model": model, "protocols": [spoken], "price": (1, 2)}
    return dict.fromkeys(names, keys)


def assert_whole(upstream, written, spoken, limit=99):
    for sent in (seen.body for seen in upstream.seen):
        text = json.dumps(sent)
        assert all(part in text for part in ("Be brief.", "Question", "PIXELS", "c1", "easy"))
        assert text.count('"required": ["city"]') == 2  # the tool's and the output's
        assert [value for name, value in sent.items() if name.startswith("max_")] == [limit]
        assert sent["temperature"] == 0.5
        assert sent.get("store") is (False if spoken == "responses" else None)
        assert (SIGNATURES["messages"] in text) == (written == spoken == "messages")


@each_pair
def test_a_log_is_replayed_whole(written, spoken, provider):  # noqa: F811
    traffic = log(written, (body(written, n) for n in range(8)))
    models = models_at(provider, spoken, "new")
    assert rl.collect(traffic, models, score="same").score.tolist() == [[1, 1]] * 8
    assert_whole(provider, written, spoken)
    for limit, name in enumerate(["max_tokens", "max_completion_tokens", "max_output_tokens"], 20):
        provider.seen.clear()
        for _ in ("from the calls", "from the file"):
            rl.collect(traffic, models, score="same", request={name: limit})
        assert len(provider.seen) == 8
        assert_whole(provider, written, spoken, limit)


def saved_as(form, rows):
    frame, path = pd.DataFrame(rows), Path(f"rows.{form}")
    if form == "jsonl":
        path.write_text("\n".join(map(json.dumps, rows)))
    elif form in ("csv", "parquet"):
        getattr(frame, f"to_{form}")(path, index=False)
    return {"list": rows, "frame": frame}.get(form, path)


@pytest.mark.parametrize("form", ["list", "frame", "csv", "jsonl"])
@pytest.mark.parametrize("column", [None, "request", "body"])
@pytest.mark.parametrize("written", PROTOCOLS)
def test_a_row_may_be_a_whole_body(written, column, form, provider):  # noqa: F811
    rows = [{column: body(written, n)} if column else body(written, n) for n in range(8)]
    models = models_at(provider, written, "a", "b")
    experiment = rl.collect(saved_as(form, rows), models, score=lambda reply, _: reply == "Lima")
    assert experiment.score.all() and len(provider.seen) == 16
    assert experiment.texts[0] == "Question 0"
    assert_whole(provider, written, written)


@pytest.mark.parametrize("form", ["list", "frame", "csv", "jsonl", "parquet"])
def test_rows_keep_their_own_tools_and_formats(form):
    def fields(n):
        schema = {"type": "object", "properties": {f"field{n}": {"maxLength": 3}}}
        return {
            "tools": [{"type": "function", "function": {"name": f"f{n}", "parameters": schema}}],
            "tool_choice": {"type": "function", "function": {"name": f"f{n}"}},
            "response_format": {"type": "json_schema", "json_schema": {"schema": schema}},
        }

    own = {f"What is {n} plus 1?": fields(n) if n % 2 else {} for n in range(8)}
    rows = [{"input": text, "reference": 1, "temperature": "hot"} | own[text] for text in own]
    with scripted() as server:
        collect(server, saved_as(form, rows))
    assert len(server.requests) == 16
    for sent in server.requests:
        text = sent.pop("messages")[0]["content"]
        assert json.dumps(sent, sort_keys=True) == json.dumps(
            own[text] | {"model": sent["model"]}, sort_keys=True
        )


def test_columns_that_only_look_like_fields_leave_stored_calls_paid_for():
    shutil.copy(Path(__file__).parents[1] / "fixtures/replies-1.jsonl", "replies.jsonl")
    rows = INPUTS.rename(columns={"question": "input"}).assign(
        instructions="Add.", text="sum", temperature=3, tools="calculator", reasoning="easy"
    )
    with scripted() as server:
        collect(server, rows, request={"max_tokens": 9})
    assert not server.requests


UNSAFE = [
    ("responses", {"tools": [{"type": "mcp", "server_url": "https://tools.invalid"}]}),
    ("responses", {"previous_response_id": "resp_1"}),
    ("responses", {"input": [user([{"type": "input_file", "file_id": "f"}]), user("Read it")]}),
    ("messages", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
    ("chat", {"web_search_options": {}}),
]


@pytest.mark.parametrize(("written", "unsafe"), UNSAFE)
def test_what_a_provider_would_run_or_look_up_is_not_sent(written, unsafe, provider):  # noqa: F811
    bodies = [*(body(written, n) for n in range(8)), body(written, 8) | unsafe]
    models = models_at(provider, written, "a", "b")
    with pytest.raises(rl.RouterlabError, match="row 9 cannot be sent"):
        rl.collect(bodies, models, score=lambda *_: 1)
    experiment = rl.collect(log(written, bodies), models, score="same")
    assert len(provider.seen) == 16
    assert "1 of 9 requests are not replayed" in repr(experiment)


def test_a_field_that_the_logs_protocol_lacks_is_refused_before_any_call(provider):  # noqa: F811
    traffic = log("messages", (body("messages", n) for n in range(8)))
    with pytest.raises(rl.RouterlabError, match=r"'seed'.*each model"):
        rl.collect(traffic, models_at(provider, "chat", "a"), score="same", request={"seed": 1})
