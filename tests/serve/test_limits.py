"""The memory that bodies may take, and what large or slow ones may do to the others."""

import asyncio
import contextlib
import gc
import gzip
import http.client
import json
import random
import socket
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from routerlab.serve import background
from routerlab.serve.http import body, intake
from routerlab.serve.http.budget import (
    LARGE_BYTES,
    MIB,
    SMALL_BYTES,
    Claim,
    MemoryBudget,
    cgroup_limits,
    default_body_memory,
)
from routerlab.wire.chat.codec import Chat
from routerlab.wire.tokens import estimate_tokens
from routerlab.wire.values import dump_json
from tests.serve import replies
from tests.serve.harness import EASY, HARD, record_of, rows, wait_until
from tests.serve.replies import PATHS, PROTOCOLS, assistant, user

CHAT = "/v1/chat/completions"
GZIP = {"content-encoding": "gzip"}


@pytest.fixture
def limited(serve, monkeypatch):
    """Start an endpoint that has 24 MiB for bodies: 6 for uploads, and 18 for parsed ones."""
    monkeypatch.setattr(background, "default_body_memory", lambda: 24 * MIB)
    return serve()


@pytest.fixture
def threads():
    with ThreadPoolExecutor(16) as pool:
        yield pool


def chat(length, protocol="chat", **keys):
    """Return the body of a conversation whose first message has this length."""
    history = [user("a" * length), assistant(), user(EASY)]
    return json.dumps(replies.request(protocol, history, **keys)).encode()


def bodies(client):
    return client.health()["bodies"]


@contextlib.contextmanager
def holding_large_requests(provider):
    """Make a provider answer requests of over a megabyte only when the block has ended."""
    done = threading.Event()

    def script(seen):
        if len(seen.raw) < MIB:
            return provider.answer(seen)
        return [done, *replies.stream(seen.protocol, provider.name)]

    provider.script = script
    try:
        yield
    finally:
        done.set()


def start_upload(client, length, sent):
    connection = socket.create_connection(("127.0.0.1", client.port), timeout=60)
    head = f"POST {CHAT} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length}\r\n\r\n"
    connection.sendall(head.encode() + sent)
    return connection


def status_from(connection):
    with http.client.HTTPResponse(connection) as response:
        response.begin()
        return response.status


def test_packed_bodies_wait_for_room_while_small_requests_flow(limited, small, threads):
    packed = gzip.compress(chat(3_000_000))
    with holding_large_requests(small):
        calls = [threads.submit(limited.call, CHAT, packed, GZIP) for _ in range(6)]
        wait_until(lambda: bodies(limited)["waiting"] == 5 and small.seen)
        assert limited.ask().status == 200 and len(small.seen) == 2
        assert 9_000_000 < bodies(limited)["held_bytes"] < 10_000_000
    assert [call.result().status for call in calls] == [200] * 6
    assert {len(seen.body["messages"][0]["content"]) for seen in small.seen[2:]} == {3_000_000}
    wait_until(lambda: bodies(limited)["held_bytes"] == 0)


def test_uploads_that_exceed_the_budget_together_all_finish(limited, threads):
    calls = [threads.submit(limited.call, CHAT, chat(3_000_000)) for _ in range(6)]
    calls += [threads.submit(limited.call, CHAT, iter([chat(3_000_000)])) for _ in range(2)]
    assert [call.result().status for call in calls] == [200] * 8


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_long_wait_ends_in_503_in_the_clients_shape(
    limited, small, threads, monkeypatch, protocol
):
    with holding_large_requests(small):
        first = threads.submit(limited.call, CHAT, chat(3_000_000))
        wait_until(lambda: small.seen)
        monkeypatch.setattr(intake, "MAX_WAIT_S", 0.05)
        for path in (f"/v1{PATHS[protocol]}", "/v1/route", "/router/feedback"):
            reply = limited.call(path, chat(3_000_000, protocol))
            assert (reply.status, reply.headers["retry-after"]) == (503, "2")
            assert "busy" in reply.json()["error"]["message"]
            assert (reply.json().get("type") == "error") == ("messages" in path)
    assert first.result().status == 200 and len(small.seen) == 1


def test_a_client_that_finds_no_room_for_its_upload_can_read_why(limited, monkeypatch):
    with start_upload(limited, 3_000_000, bytes(2_900_000)):
        wait_until(lambda: bodies(limited)["held_bytes"] == 2_900_000)
        monkeypatch.setattr(intake, "MAX_WAIT_S", 0.5)
        assert limited.call(CHAT, chat(3_000_000), {"connection": "close"}).status == 503
        assert limited.ask().status == 200
    wait_until(lambda: bodies(limited)["held_bytes"] == 0)


def test_a_short_body_that_parses_into_too_much_is_refused(limited, small):
    reply = limited.call(CHAT, {"messages": [{}] * 200_000})
    assert reply.status == 413 and "--body-memory" in reply.json()["error"]["message"]
    assert not small.seen and bodies(limited)["held_bytes"] == 0


def test_uploads_hold_only_what_they_have_sent(limited):
    with contextlib.ExitStack() as stack:
        for _ in range(20):
            stack.enter_context(start_upload(limited, 3_000_000, b"{"))
        wait_until(lambda: bodies(limited)["held_bytes"] == 20)
        assert limited.call(CHAT, chat(3_000_000)).status == 200


@pytest.mark.parametrize("drips", [False, True], ids=["stalled", "dripping"])
@pytest.mark.parametrize("sent", [0, 2_000_000])
def test_a_slow_upload_is_given_up(limited, monkeypatch, drips, sent):
    monkeypatch.setattr(intake, "PROGRESS_S", 0.3)
    with start_upload(limited, 3_000_000, bytes(sent)) as connection:

        def is_given_up():
            if drips:
                with contextlib.suppress(ConnectionError):
                    connection.send(b" ")
            return limited.metric("requests", status="408") == 1

        wait_until(is_given_up, seconds=20)
        assert drips or status_from(connection) == 408
        assert bodies(limited)["held_bytes"] == 0


@pytest.fixture
def traced():
    """Yield a function for the bytes allocated since the start, with cycles left uncollected."""
    gc.disable()
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    gc.enable()


def test_streams_let_go_of_their_bodies(limited, small, traced):
    done, events = threading.Event(), replies.stream("chat", "hello")

    def script(seen):
        seen.raw = b""  # the provider shares this process
        return [*events[:2], done, *events[2:]]

    small.script = script
    with contextlib.ExitStack() as stack:
        stack.callback(done.set)
        streams = []
        for _ in range(30):
            connection = limited.open(CHAT, chat(1_000_000, stream=True))
            streams.append(stack.enter_context(contextlib.closing(connection)).getresponse())
        wait_until(lambda: bodies(limited)["held_bytes"] < 30_000)
        assert traced() < 10_000_000
        done.set()
        assert {stream.read() for stream in streams} == {b"".join(events)}


@pytest.mark.parametrize("stream", [False, True])
def test_a_stream_is_recorded_as_any_request_is(serve, records, stream):
    client = serve(small={"model": None}, records={"path": records, "prompts": True})
    reply = client.ask([assistant(), user("Yes, do it")], stream=stream, model="theirs")
    row = record_of(reply, records)
    assert (row["kind"], row["prompt"]) == ("follow-up", "Yes, do it")
    assert rows(records, "attempts")[0]["model"] == "theirs"


@pytest.mark.parametrize("path", [CHAT, "/v1/route", "/router/feedback"])
def test_no_way_of_ending_leaves_a_body_in_memory(serve, small, spare, large, traced, path):
    client, whole = serve(small={"relay": ["spare"]}), chat(4_000_000)
    assert client.call(path, chat(1)).status in (200, 400)
    before = traced()
    for each in (small, spare, large):
        each.stop()
    for sent, headers in [(whole, {}), (whole[:-1], {}), (gzip.compress(whole)[:-9], GZIP)]:
        for _ in range(2):
            client.call(path, sent, headers)
    wait_until(lambda: traced() - before < 3_000_000, seconds=10)
    assert bodies(client)["held_bytes"] == 0


@pytest.mark.parametrize(
    "history",
    [[user("a" * 12_000_000)], [user("a"), assistant()] * 15_000 + [user(HARD)]],
    ids=["one long message", "many tiny messages"],
)
@pytest.mark.parametrize("path", [CHAT, "/v1/route"])
def test_others_are_answered_while_a_huge_chat_is_read(serve, threads, monkeypatch, history, path):
    reading, answered, read = threading.Event(), threading.Event(), Chat.read_request

    def read_slowly(self, fields):
        if fields["messages"] == history:
            reading.set()
            assert answered.wait(20)
        return read(self, fields)

    monkeypatch.setattr(Chat, "read_request", read_slowly)
    client = serve()
    huge = threads.submit(client.call, path, replies.request("chat", history))
    assert reading.wait(20)
    assert client.ask().status == client.call(CHAT, chat(MIB)).status == 200
    answered.set()
    assert huge.result().status == 200


def test_others_are_answered_while_a_huge_chat_is_measured(serve, threads, monkeypatch):
    measuring, answered = threading.Event(), threading.Event()

    def estimate_slowly(message):
        if len(message.parts[0]) > MIB:
            measuring.set()
            assert answered.wait(20)
        return 1

    monkeypatch.setattr("routerlab.wire.request.estimate_message_tokens", estimate_slowly)
    client = serve(small={"max_context_tokens": 1000})
    huge = threads.submit(client.call, CHAT, chat(12_000_000))
    assert measuring.wait(20) and client.ask().status == 200
    answered.set()
    assert huge.result().status == 200


def test_a_long_text_has_the_tokens_of_its_pieces():
    assert estimate_tokens("港я ab" * 100_000) == 100_000 * estimate_tokens("港я ab")


def test_too_many_values_are_refused_but_commas_in_a_text_are_not(serve):
    client = serve()
    assert client.call(CHAT, {"messages": [], "x": [0] * body.MAX_VALUES}).status == 413
    assert client.ask('{",\\[' * (body.MAX_VALUES // 2)).status == 200


TEXTS = st.text('ab",\\[{é', max_size=6)
VALUES = st.recursive(
    st.integers() | TEXTS,
    lambda inner: st.lists(inner, min_size=1) | st.dictionaries(TEXTS, inner, min_size=1),
    max_leaves=12,
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(VALUES, st.integers(0, 40))
def test_values_are_counted_wherever_the_pieces_are_cut(value, shift):
    def count(value):
        inner = value.values() if isinstance(value, dict) else value
        return 1 + (sum(map(count, inner)) if isinstance(value, dict | list) else 0)

    assert body.count_values(b" " * (MIB - shift) + json.dumps(value).encode()) == count(value)


@pytest.mark.parametrize(
    "messages",
    [
        [user("a" * 500_000)],
        [user("a" * 500_000 + "🙂")],
        [user("港" * 200_000)],
        [user("hi"), assistant()] * 3000,
        [{}] * 10_000,
    ],
    ids=["plain", "emoji", "chinese", "tiny", "empty"],
)
def test_the_estimate_is_near_the_memory_that_a_body_takes(traced, messages):
    before = traced()
    loaded = body.load(json.dumps({"messages": messages}, ensure_ascii=False).encode())
    held = Chat().read_request(loaded.fields), bytes(memoryview(dump_json(loaded.fields)))
    assert held and 0.5 < (traced() - before) / loaded.size < 1.25


def test_no_size_of_claim_shuts_out_a_smaller_one():
    budget = MemoryBudget(1024 * MIB)

    def fill(size):
        count = 0
        while Claim(budget).try_resize(size):
            count += 1
        return count

    assert [fill(2 * LARGE_BYTES), fill(4 * MIB), fill(SMALL_BYTES)] == [4, 160, 256]
    assert budget.held == budget.capacity


@pytest.mark.parametrize("seed", range(20))
def test_growing_claims_all_finish_and_stay_near_the_budget(seed):
    draw, budget, peaks = random.Random(seed), MemoryBudget(8 * MIB), []

    async def upload(length, is_declared):
        with Claim(budget) as claim:
            for size in range(0, length, 100_000):
                guess = size if size <= SMALL_BYTES else 4 * MIB
                await claim.resize(size, length if is_declared else guess, max_wait=20)
                peaks.append(budget.held)
                await asyncio.sleep(0)

    async def scenario():
        lengths = [draw.randrange(4 * MIB) for _ in range(12)]
        await asyncio.gather(*(upload(length, draw.random() < 0.5) for length in lengths))

    asyncio.run(scenario())
    assert budget.held == 0 and max(peaks) <= budget.capacity + 4 * MIB


def test_a_claim_that_is_cancelled_while_it_waits_holds_nothing():
    async def scenario():
        budget = MemoryBudget(8 * MIB)

        async def wait():
            with Claim(budget) as claim:
                await claim.resize(5 * MIB, max_wait=60)

        with Claim(budget) as first:
            assert first.try_resize(5 * MIB)
            waiting = asyncio.create_task(wait())
            await asyncio.sleep(0)
        waiting.cancel()  # after it has been given room, and before it has run again
        await asyncio.wait([waiting])
        return budget.held, budget.waiting

    assert asyncio.run(scenario()) == (0, {})


@pytest.mark.parametrize(
    "groups, files",
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "512"}),
        ("0::/", {"memory.max": "512"}),
        ("4:memory:/docker/x\n1:cpu:/", {"memory/memory.limit_in_bytes": "512"}),
    ],
)
def test_a_containers_limit_is_found(tmp_path, groups, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert cgroup_limits(tmp_path) == [512]


def test_workers_divide_a_containers_memory(monkeypatch):
    used = psutil.Process().memory_info().rss
    monkeypatch.setattr(
        "routerlab.serve.http.budget.cgroup_limits", lambda: [2 * (used + 400 * MIB)]
    )
    assert default_body_memory(workers=2) == pytest.approx(200 * MIB, rel=0.1)


@pytest.mark.skipif(not psutil.LINUX, reason="needs Linux's limits")
def test_the_default_heeds_ulimit():
    code = "from routerlab.serve.http import budget; print(budget.default_body_memory())"
    program = ["sh", "-c", 'ulimit -v 1048576; exec "$0" -c "$1"', sys.executable, code]
    assert 100 * MIB < int(subprocess.check_output(program)) < 512 * MIB
