"""Faults 1 to 13 of routing proxies: what happens to a reply on its way back."""

import gzip
import json
import threading

import anthropic
import openai
import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from routerlab.config.schema import Config
from tests.serve import replies
from tests.serve.harness import CUT, EASY, HANG, text_of, wait_until
from tests.serve.replies import PATHS, PROTOCOLS, SPOKEN, event, stream

every_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)
SDK_ERRORS = (openai.APIError, anthropic.APIError)
RELAYING = {"small": {"relay": ["spare"]}}


@every_protocol
@pytest.mark.parametrize("streamed", [False, True])
def test_the_official_sdks_get_their_answers(serve, small, protocol, streamed):
    assert serve().say(protocol, stream=streamed) == "small"
    assert small.seen[0].path == f"/v1{PATHS[protocol]}"
    assert small.seen[0].body["model"] == "small-1"


@pytest.mark.parametrize("status", [200, 404])
@pytest.mark.parametrize("streamed", [False, True])
def test_01_a_gzipped_reply_has_headers_that_match_its_bytes(serve, small, status, streamed):
    body, kind = json.dumps(replies.whole("chat", "hi")).encode(), "application/json"
    if streamed and status == 200:
        body, kind = b"data: %s\n\ndata: [DONE]\n\n" % body, "text/event-stream"
    headers = {"content-encoding": "gzip", "content-type": kind}
    small.script = lambda _: web.Response(body=gzip.compress(body), status=status, headers=headers)
    client = serve()
    reply = client.ask(stream=streamed)
    assert (reply.status, reply.content) == (status, body)
    assert "content-encoding" not in reply.headers
    assert client.metric("tokens", kind="output") == 7


@every_protocol
def test_02_an_event_arrives_before_the_next_is_sent(serve, small, protocol):
    first, *rest = stream(protocol, "hi")
    small.streams(first, go := threading.Event(), *rest)
    events = serve().sdk(protocol).create(**replies.request(protocol, EASY, stream=True))
    assert next(events)
    go.set()
    assert "".join(map(text_of, events)) == "hi"


@pytest.mark.parametrize("streamed, sent", [(True, 0), (True, 2), (False, 0)])
def test_03_a_client_that_leaves_closes_the_upstream_connection(
    serve, small, spare, streamed, sent
):
    small.streams(*stream("chat", "hi")[:sent], HANG)
    client = serve(**RELAYING)
    body = replies.request("chat", EASY, stream=streamed)
    connections = [client.open("/v1/chat/completions", body) for _ in range(110)]
    wait_until(lambda: len(small.seen) == 110)  # more than aiohttp's usual pool
    for connection in connections:
        if sent:
            connection.getresponse().close()
        connection.close()
    wait_until(lambda: all(seen.dropped for seen in small.seen))
    small.script = small.answer
    assert client.say("chat") == "small"
    assert not spare.seen


@every_protocol
def test_04_an_error_as_first_event_is_a_failure(serve, small, protocol):
    small.streams(failure := b": working\n\n" + event(replies.error(protocol)))
    assert serve(**RELAYING).say(protocol, stream=True) == "spare"
    alone = serve()
    assert alone.ask(EASY, protocol, stream=True).content == failure
    assert alone.metric("attempts", outcome="failed") == 1


@every_protocol
def test_04_so_is_an_error_or_nothing_as_the_body_of_a_200(serve, small, protocol):
    small.replies(replies.error(protocol))
    assert serve(**RELAYING).say(protocol) == "spare"
    small.streams()
    assert serve(**RELAYING).say(protocol, stream=True) == "spare"
    assert serve().ask(EASY, protocol, stream=True).status == 502


@every_protocol
@pytest.mark.parametrize("ending", ["cut", "error", "bare error", "clean", "half an event"])
def test_05_06_a_stream_that_stops_early_raises_and_is_not_retried(
    serve, small, spare, protocol, ending
):
    events = stream(protocol, "hi")
    endings = {
        "cut": [CUT],
        "error": [event(replies.error(protocol))],
        "bare error": [event({"type": "error", "message": "Overloaded"}, named=False)],
        "clean": [],
        "half an event": [events[SPOKEN[protocol]][:-9]],
    }
    heard = threading.Event()
    small.streams(*events[: SPOKEN[protocol]], heard, *endings[ending])
    client = serve(**RELAYING)
    with pytest.raises(SDK_ERRORS):
        for each in client.sdk(protocol).create(**replies.request(protocol, EASY, stream=True)):
            if getattr(each, "choices", True) and text_of(each) == "hi":
                heard.set()
    assert heard.is_set() and not spare.seen
    wait_until(lambda: client.health()["stats"]["errors"] == 1)


def test_06_a_chat_stream_needs_every_answer_finished_but_not_done(serve, small):
    small.streams(*(sent := stream("chat", "hi")[:-1]))
    client = serve()
    assert client.ask(stream=True).content == b"".join(sent)
    assert b"broke off" in client.ask(stream=True, n=2).content


@every_protocol
def test_06_a_last_event_without_its_blank_line_still_counts(serve, small, protocol):
    small.streams((sent := b"".join(stream(protocol, "hi"))).rstrip())
    assert serve().ask(EASY, protocol, stream=True).content == sent


def test_06_and_so_does_one_with_lax_json(serve, small):
    small.streams(
        sent := rb'data: {"type": "response.completed", "x": [-Infinity, "\ud83d"]}' + b"\n\n"
    )
    assert serve().ask(EASY, "responses", stream=True).content == sent


@every_protocol
def test_07_a_stream_that_cannot_start_is_never_a_200(serve, small, protocol):
    small.replies(body := replies.error(protocol, "prompt is too long: 9 > 8"), 400)
    client = serve()
    reply = client.ask(EASY, protocol, stream=True)
    assert (reply.status, reply.json()) == (400, body)
    small.stop()
    reply = client.ask(EASY, protocol, stream=True)
    assert (reply.status, reply.went[0]) == (502, "small")
    assert reply.json()["error"]["type"] == (
        "api_error" if protocol == "messages" else "bad_gateway"
    )


@pytest.mark.parametrize("options", [{"include_usage": True}, {"include_usage": False}, None])
def test_08_only_clients_that_ask_get_the_usage_chunk(serve, small, options):
    def script(seen):
        *events, done = stream("chat", "hi")
        asked = seen.body.get("stream_options", {}).get("include_usage")
        return [
            *events,
            *[event({"choices": [], "usage": {"prompt_tokens": 5}})] * bool(asked),
            done,
        ]

    small.script, keys = script, {"stream_options": options} if options else {}
    chunks = serve().sdk("chat").create(**replies.request("chat", EASY, stream=True, **keys))
    usages = [chunk.usage.prompt_tokens for chunk in chunks if not chunk.choices]
    assert usages == ([5] if options and options["include_usage"] else [])


@pytest.mark.parametrize(
    "later", [{}, {"input_tokens": 11, "cache_read_input_tokens": 90}, {"input_tokens": 0}]
)
def test_09_counts_are_neither_summed_nor_zeroed(serve, small, later):
    first = {"input_tokens": 11, "cache_read_input_tokens": 90, "output_tokens": 1}
    small.streams(
        event({"type": "message_start", "message": {"usage": first}}),
        event({"type": "message_delta", "usage": {"output_tokens": 7} | later}),
        event({"type": "message_stop"}),
    )
    client = serve()
    client.ask(EASY, "messages", stream=True)
    counts = [client.metric("tokens", kind=kind) for kind in ("input", "cache_read", "output")]
    assert counts == [11, 90, 7]


def test_10_chunk_boundaries_change_nothing(serve, small):
    client = serve()

    @given(
        st.sampled_from(PROTOCOLS),
        st.sampled_from([b"\n", b"\r\n"]),
        st.lists(st.integers(1, 1500), max_size=6),
        st.text() | st.sampled_from(['"error"', "data: [DONE]"]),
    )
    def check(protocol, newline, cuts, text):
        sent = b"".join(stream(protocol, f"日本語🙂{text}")).replace(b"\n", newline)
        cuts = sorted({0, sent.index("🙂".encode()) + 2, *cuts, len(sent)})
        small.streams(*filter(None, map(lambda a, b: sent[a:b], cuts, cuts[1:])))
        assert client.ask(EASY, protocol, stream=True).content == sent

    check()


def test_11_pings_are_relayed_and_only_silence_times_out(serve, small):
    assert Config.model_fields["read_timeout_s"].default >= 600
    ping, events = event({"type": "ping"}), stream("messages", "hi")
    # The pings last longer than the time-out, and no gap between them comes near it.
    small.streams(*(sent := [b": keep-alive\n\n", *[ping] * 1100, *events]))
    client = serve(read_timeout_s=2)
    assert client.ask(EASY, "messages", stream=True).content == b"".join(sent)
    small.streams(events[0], HANG)
    assert b"a time-out" in client.ask(EASY, "messages", stream=True).content


@pytest.mark.parametrize("status", [429, 529])
def test_12_a_busy_provider_is_relayed_past_or_quoted(serve, small, status):
    small.fails(status, headers=(headers := {"retry-after": "7", "x-should-retry": "false"}))
    assert serve(**RELAYING).say("messages") == "spare"
    reply = serve().ask()
    assert (reply.status, reply.json()) == (status, {"error": {"message": "Overloaded"}})
    assert {name: reply.headers[name] for name in headers} == headers


def test_13_the_client_sees_one_server_and_one_date(serve):
    headers = serve().ask().headers
    assert [len(headers.get_all(name)) for name in ("server", "date", "content-length")] == [1] * 3


def test_cookies_and_cors_stop_at_the_endpoint(serve, small):
    small.replies({}, headers={"set-cookie": "who=alice", "access-control-allow-origin": "*"})
    client = serve(small={"target": small.url.replace("127.0.0.1", "localhost")})
    reply = client.ask()
    client.ask(headers={"cookie": "mine=1"})
    assert not {"set-cookie", "access-control-allow-origin"} & {*reply.headers}
    assert "cookie" not in small.seen[1].headers


def test_a_redirect_is_not_followed(serve, small, spare):
    small.replies({}, 307, {"location": f"{spare.url}/chat/completions"})
    assert serve().ask().status == 307
    assert not spare.seen
