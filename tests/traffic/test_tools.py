"""Files that logging tools really wrote of the calls in `apps/scenario.py`; see `tools.py`."""

import csv
import gzip
import json
import shutil
from dataclasses import replace

import pytest

import routerlab as rl
from routerlab.traffic.readers.formats import READERS
from routerlab.traffic.readers.nesting import once_each
from routerlab.traffic.sources.table_files import read_parquet
from routerlab.wire.chat import CHAT
from routerlab.wire.detect import PROTOCOLS
from routerlab.wire.dialect import Dialect
from routerlab.wire.messages import MESSAGES
from tests.traffic.apps.scenario import BODIES, CHAT_BODIES, SESSION
from tests.traffic.tools import REFUSAL, TOOLS, WRITTEN, scripted_reply, write

CHATS = list(CHAT_BODIES)
EVERY_CALL = [*CHATS, "responses", "messages"]
THROUGH_LANGCHAIN = [*CHATS, "messages"]


def records_in(path):
    if path.suffix == ".parquet":
        with path.open("rb") as file:
            return [record for _, record in read_parquet(file)]
    text = gzip.decompress(path.read_bytes()).decode() if path.suffix == ".gz" else path.read_text()
    if path.suffix == ".csv":
        rows = csv.DictReader(text.splitlines(keepends=True))
        return [{name: cell for name, cell in row.items() if cell} for row in rows]
    if path.suffix == ".json":  # the console exporter's objects, one after another
        return json.loads("[" + text.replace("}\n{", "},{") + "]")
    return list(map(json.loads, text.splitlines()))


def read(*records):
    items = []
    for record in records:
        items += next(reader for reader in READERS if reader.recognises(record)).read(record)
    return list(once_each(items))


def calls_in(path):
    return sorted(read(*records_in(path)), key=lambda call: call.timestamp)


def check_reply(reply, name, *, has_cache=True):
    protocol = PROTOCOLS.get(name, CHAT)
    expected = scripted_reply(protocol, protocol.read_request(BODIES[name]))
    if expected is None:
        assert REFUSAL in reply.error
        assert not reply.parts and reply.usage.input_tokens is None
        return
    assert (reply.answer, reply.stop_reason, reply.error) == (
        expected.answer,
        expected.stop_reason,
        None,
    )
    counts = 4 if has_cache else 2
    assert reply.usage.whole_numbers()[:counts] == expected.usage.whole_numbers()[:counts]


def check_request(request, name, *, lost_options=(), protocol=None):
    sent_in = PROTOCOLS.get(name, CHAT)
    sent = sent_in.read_request(BODIES[name])
    options = {key: value for key, value in sent.options.items() if key not in lost_options}
    assert request.content.digest == replace(sent, options=options).digest, request.body
    assert request.protocol is (protocol or sent_in)
    # A provider refuses a field that it does not know, and parts of another protocol.
    if request.protocol is sent_in:
        assert request.body.keys() <= BODIES[name].keys() | {"model"}
        for field in ("messages", "tools"):
            given, wanted = request.body.get(field, []), BODIES[name].get(field, [])
            assert [each.keys() for each in given] == [each.keys() for each in wanted]
    for target in (CHAT, MESSAGES):
        assert request.translate(target, Dialect()).body


def check_calls(calls, names, *, not_whole=(), has_cache=True, **request_options):
    assert len(calls) == len(names)
    for call, name in zip(calls, names, strict=True):
        check_reply(call.reply, name, has_cache=has_cache)
        if name in not_whole:
            assert call.request is None
        else:
            check_request(call.request, name, **request_options)
        assert call.model == BODIES[name]["model"]
        assert 1.7e9 < call.timestamp < 4e9 and call.latency >= 0
        assert "private" not in repr((call, call.request and call.request.body))


def check_context(calls, **labels):
    for call in calls:
        assert call.session == SESSION
        assert labels.items() <= call.labels.items()


def check_langfuse(folder):
    calls = calls_in(folder / "openai.jsonl")
    check_calls(calls, [*CHATS, "responses"])
    check_context(calls, feature="help", environment="production")

    *calls, claude = calls_in(folder / "langchain.jsonl")
    check_calls(calls, CHATS, not_whole=["schema"])
    check_request(claude.request, "messages", protocol=CHAT)  # the handler rewrites it so
    check_reply(claude.reply, "messages")


def check_langsmith(folder):
    for file, names in [("wrappers.jsonl", EVERY_CALL), ("langchain.jsonl", THROUGH_LANGCHAIN)]:
        calls = calls_in(folder / file)
        check_calls(calls, names)
        check_context(calls, feature="help")


def check_litellm(folder):
    *calls, long, private = calls_in(folder / "payloads.jsonl.gz")
    check_calls(calls, EVERY_CALL)
    check_context(calls)
    assert long.request.content.messages[0].texts == ["Long. " * 400]
    assert (private.request, private.reply.parts, private.cost) == (None, (), calls[0].cost)

    *rows, cut, private = calls_in(folder / "spend-logs.jsonl.gz")
    check_calls(rows, [name for name in EVERY_CALL if name != "failure"])
    check_context(rows)
    assert cut.request is private.request is None
    assert cut.reply.usage.cache_read_tokens == private.reply.usage.cache_read_tokens == 600
    # 400 tokens at $0.15 a million, 600 cached ones at half that, and 20 at $0.60
    assert rows[0].cost == calls[0].cost == cut.cost == pytest.approx(117e-6)


def check_otel(folder):
    for file in ("otlp.jsonl", "console.json"):
        calls = calls_in(folder / file)
        # This instrumentation keeps no tools, schema, cached tokens or `max_completion_tokens`.
        not_whole = ["tool call", "tool result", "schema"]
        lost = ["max_output_tokens"]
        check_calls(calls, CHATS, not_whole=not_whole, has_cache=False, lost_options=lost)
        assert calls[0].labels["service"] == "shop"
        assert calls[0].labels["environment"] == "production"


def check_openllmetry(folder):
    for file in ("otlp.jsonl", "console.json"):
        calls = calls_in(folder / file)
        check_calls(calls, [*CHATS, "responses"], lost_options=["max_output_tokens"], protocol=CHAT)


def check_openinference(folder):
    for path in folder.iterdir():
        calls = calls_in(path)
        check_calls(calls, EVERY_CALL)
        check_context(calls, feature="help")


def check_batch(folder):
    def halves(side):
        records = [record for path in folder.glob(f"*-{side}.jsonl") for record in records_in(path)]
        return dict(read(*records))

    requests, replies = halves("input"), halves("output")
    assert requests.keys() == replies.keys() == set(EVERY_CALL) - {"stream"}
    for name, call in requests.items():
        check_request(call.request, name)
        check_reply(replies[name].reply, name)
        assert call.is_batched and replies[name].is_batched and replies[name].request is None
        assert call.model == BODIES[name]["model"]


CHECKS = {
    "langfuse": check_langfuse,
    "langsmith": check_langsmith,
    "litellm": check_litellm,
    "otel": check_otel,
    "openllmetry": check_openllmetry,
    "openinference": check_openinference,
    "phoenix": check_openinference,
    "batch": check_batch,
}


@pytest.mark.parametrize("tool", TOOLS)
def test_the_files_that_a_tool_wrote(tool):
    CHECKS[tool](WRITTEN / tool)


@pytest.mark.parametrize(
    ("file", "answered", "failed", "replayable"),
    [
        ("langfuse/openai.jsonl", 6, 1, 6),
        ("langsmith/wrappers.jsonl", 7, 1, 7),
        ("langsmith/langchain.jsonl", 6, 1, 6),
        ("litellm/payloads.jsonl.gz", 9, 1, 8),
        ("litellm/spend-logs.jsonl.gz", 9, 0, 7),
        ("otel/console.json", 5, 1, 2),
        ("otel/otlp.jsonl", 5, 1, 2),
        ("openllmetry/otlp.jsonl", 6, 1, 6),
        ("openinference/otlp.jsonl", 7, 1, 7),
        ("batch", 6, 1, 6),
        # In these, Anthropic's SDK has a span of its own inside another of the same call.
        ("langfuse/langchain.jsonl", 6, 1, 5),
        ("openinference/console.json", 7, 1, 7),
        ("phoenix/frame.csv", 7, 1, 7),
        ("phoenix/frame.jsonl", 7, 1, 7),
        ("phoenix/frame.parquet", 7, 1, 7),
    ],
)
def test_loading_a_file(file, answered, failed, replayable):
    traffic = rl.load_traffic(WRITTEN / file)
    assert not traffic.bad_records
    assert (len(traffic), traffic.totals.failed) == (answered, failed)
    assert (len(traffic.sample), traffic.totals.input_tokens) == (replayable, 1000 * answered)


@pytest.fixture(scope="module")
def environments(tmp_path_factory):
    yield (folder := tmp_path_factory.mktemp("environments"))
    shutil.rmtree(folder)


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("tool", TOOLS)
def test_the_tool_itself(tool, environments, tmp_path):
    CHECKS[tool](write(tool, environments, tmp_path))
