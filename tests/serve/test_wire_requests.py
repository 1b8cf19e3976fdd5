"""Faults 14 to 18 and 32 to 35 of routing proxies: what happens to a request on its way out."""

import gzip
import json
import logging

import pytest
from backports import zstd
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from routerlab.errors import RouterlabError
from routerlab.providers.addresses import call_url, candidate_bases
from routerlab.serve.http.body import MAX_BYTES, MAX_DEPTH
from tests.serve import replies
from tests.serve.harness import EASY, HARD
from tests.serve.replies import PATHS, PROTOCOLS, event, user

CHAT = "/v1/chat/completions"
BODY = json.dumps(replies.request("chat", EASY)).encode()
CLIENT_KEYS = {"authorization": "Bearer client-key-1", "x-api-key": "client-key-2"}


def test_14_the_query_and_anthropic_headers_arrive_unchanged(serve, small):
    headers = {"anthropic-beta": "new-2031-01-01,x", "anthropic-version": "1", "anthropic-z": "é"}
    path = "/v1/messages?beta=true&a=%2F%20+&a="
    sent = {name: value.encode() for name, value in headers.items()}
    serve().call(path, replies.request("messages", EASY), sent)
    assert small.seen[0].path == path
    assert headers.items() <= small.seen[0].headers.items()


@pytest.mark.parametrize("encoding, pack", [("gzip", gzip.compress), ("zstd", zstd.compress)])
def test_15_a_compressed_request_is_decoded_within_the_limit(serve, small, encoding, pack):
    client, header = serve(), {"content-encoding": encoding}
    assert client.call(CHAT, pack(BODY), header).went == ("small", "router")
    assert small.seen[0].body["messages"] == [user(EASY)]
    assert "content-encoding" not in small.seen[0].headers
    for corrupt in (BODY, pack(BODY)[:-9], pack(BODY)[:12] + bytes(40)):
        assert client.call(CHAT, corrupt, header).status == 400
    assert client.call(CHAT, pack(bytes(MAX_BYTES + 1)), header).status == 413
    assert client.call(CHAT, BODY, {"content-encoding": "lzma"}).status == 415
    assert len(small.seen) == 1


def test_16_a_large_body_is_forwarded_and_a_larger_one_refused(serve, small):
    client, picture = serve(), replies.image("chat", "A" * 20_000_000)
    assert client.ask([user([{"type": "text", "text": EASY}, picture])]).status == 200
    assert small.seen[0].body["messages"][0]["content"][1] == picture
    assert client.call(CHAT, b"", {"content-length": str(MAX_BYTES + 1)}).status == 413
    assert client.call(CHAT, iter([bytes(2**20)] * 65)).status == 413  # chunked, of unsaid length
    assert len(small.seen) == 1


NAMES = """role content type text input output messages tools n thinking budget_tokens max_tokens
metadata user_id signature encrypted_content previous_response_id client_metadata"""
KEYS = st.text(max_size=3) | st.sampled_from(NAMES.split())
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.sampled_from(["user", "tool_result", "image", "\ud83d", "{", 10**30])
    | st.text(),
    lambda values: st.lists(values, max_size=3) | st.dictionaries(KEYS, values, max_size=4),
)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_17_whatever_the_body_only_the_model_changes(serve, small, protocol):
    small.replies({})
    client = serve(default_route="small", small={"max_context_tokens": 10**40, "multimodal": True})
    messages = st.lists(st.fixed_dictionaries({"role": st.just("user"), "content": VALUES}))

    @given(st.dictionaries(KEYS, VALUES), messages | VALUES)
    def check(extra, history):
        body = {"z": 1, "model": "auto", "messages": history, "input": history} | extra
        assert client.call("/v1/route", body).status == 200
        assert client.call(f"/v1{PATHS[protocol]}", body).status == 200
        assert json.dumps(small.seen[-1].body) == json.dumps(body | {"model": "small-1"})

    check()


def test_17_a_route_without_a_model_gets_the_very_bytes(serve, small):
    raw = b'{ "model":"mine", "temperature": 1.10, "messages": [{"role":"user","content":"hi"}]}'
    serve(small={"model": None}).call(CHAT, raw)
    assert small.seen[0].raw == raw


def test_bodies_that_are_not_json_objects_or_nest_too_deep_are_refused(serve, small):
    def nested(depth):
        return BODY[:-1] + b', "x": %s}' % (b"[" * depth + b"]" * depth)

    client = serve()
    for body in (
        b"",
        b"[]",
        b"3",
        b"{",
        b"\xff",
        b'{"a": NaN}',
        nested(MAX_DEPTH + 5),
        nested(10**6),
    ):
        reply = client.call("/v1/messages", body)
        assert (reply.status, reply.json()["error"]["type"]) == (400, "invalid_request_error")
    assert not small.seen
    assert client.call(CHAT, nested(900).replace(b"Peru", rb"\ud83d")).status == 400
    assert client.call(CHAT, nested(MAX_DEPTH - 1)).status == 200
    assert client.call(CHAT, b"\xef\xbb\xbf" + BODY.replace(b"Peru", rb"\ud83d")).status == 200
    assert "forwards POST to" in client.call("/v1/files", BODY).json()["error"]["message"]


def test_18_a_route_drops_renames_and_caps(serve, small):
    params = {"drop": ["temperature"], "rename": {"max_tokens": "max_completion_tokens"}}
    client = serve(small={"params": params | {"cap": {"max_tokens": 50}}})
    client.ask(max_tokens=99, temperature=1, top_p=1)
    client.ask(max_completion_tokens=99)
    client.ask(max_tokens=9)
    client.ask()
    sent = [list(seen.body.items())[2:] for seen in small.seen]
    limit = "max_completion_tokens"
    assert sent == [[(limit, 50), ("top_p", 1)], [(limit, 50)], [(limit, 9)], []]


@pytest.mark.parametrize("cap, budget", [(64000, 16000), (8000, 4000), (1025, 1024), (1024, None)])
def test_18_the_thinking_budget_stays_below_a_capped_output(serve, small, cap, budget):
    thinking = {"type": "enabled", "budget_tokens": 16000}
    client = serve(small={"params": {"cap": {"max_tokens": cap}}})
    client.ask(EASY, "messages", max_tokens=32000, thinking=thinking)
    assert small.seen[0].body.get("thinking", {}).get("budget_tokens") == budget


def test_32_counting_tokens_touches_no_pin_and_no_cooldown(serve, small, spare):
    client = serve(small={"relay": ["spare"]})
    client.say("messages")
    count = client.sdk("messages").count_tokens(model="auto", messages=[user(EASY)])
    assert count.input_tokens == 11
    assert small.seen[1].body == {"model": "small-1", "messages": [user(EASY)]}

    session, longer = {"x-session-id": "s"}, [user(EASY), replies.assistant(), user(HARD)]
    client.ask(EASY, "messages", session)
    for status in (404, 500):
        small.fails(status)
        reply = client.call("/v1/messages/count_tokens", {"messages": longer}, session)
        assert reply.status == status
    small.script = small.answer
    assert client.ask(replies.tool_round("messages"), "messages", session).went == (
        "small",
        "cache",
    )
    assert not spare.seen and HARD not in client.asked


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(
    "keys, expected",
    [
        ({}, set()),
        ({"api_key_env": "OWN_KEY", "pass_client_key": True}, {"own-key-123"}),
        ({"api_key_env": "NOT_SET", "pass_client_key": True}, set()),
        ({"pass_client_key": True}, {"client-key-1", "client-key-2", "org-key-3"}),
    ],
)
def test_33_a_provider_gets_only_the_key_meant_for_it(
    serve, small, monkeypatch, protocol, keys, expected
):
    monkeypatch.setenv("OWN_KEY", "own-key-123\n")
    others = {"openai-organization": "org-key-3", "api-key": "client-key-4"}
    serve(small=keys).ask(EASY, protocol, CLIENT_KEYS | others)
    values = small.seen[0].headers.values()
    assert {value.removeprefix("Bearer ") for value in values if "-key-" in value} == expected


def test_34_no_key_or_prompt_shows_in_logs_or_errors(serve, small, spare, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("OWN_KEY", "own-SECRET-123")
    private = spare.url.replace("//", "//me:SECRET-password@") + "?key=SECRET-query"
    client = serve(small={"api_key_env": "OWN_KEY"}, spare={"target": private})
    headers = {"authorization": "Bearer client-SECRET"}

    small.fails(401, "Incorrect API key: own-SECRET-123")
    answers = [client.ask(headers=headers)]
    small.streams(*replies.stream("chat", "hi")[:2], event({"error": "own-SECRET-123 expired"}))
    answers.append(client.ask(headers=headers, stream=True))
    answers.append(client.ask(headers=headers | {"x-routerlab-route": "spare"}))
    assert spare.seen[0].path.endswith("?key=SECRET-query")
    assert spare.seen[0].headers["authorization"].startswith("Basic ")
    spare.stop()
    answers.append(client.ask(headers=headers | {"x-routerlab-route": "spare"}))
    answers += map(client.call, ["/router/health", "/metrics", "/v1/models"])

    assert [answer.status for answer in answers[:4]] == [401, 200, 200, 502]
    shown = caplog.text + "".join(f"{answer.headers}{answer.content}" for answer in answers)
    assert "SECRET" not in shown and "Peru" not in shown
    assert caplog.text.count("source=") == 4


@pytest.mark.parametrize(
    "header, value, status",
    [
        ("host", "localhost.example.com", 403),
        ("host", "127.0.0.1.example.com:8323", 403),
        ("host", "", 403),
        ("origin", "https://localhost.example.com", 403),
        ("origin", "null", 403),
        ("host", "LOCALHOST:8323", 200),
        ("host", "[::1]:8323", 200),
        ("origin", "http://localhost:3000", 200),
    ],
)
def test_35_web_pages_cannot_use_the_endpoint(serve, small, header, value, status):
    client = serve()
    reply = client.ask(headers={header: value})
    assert (reply.status, len(small.seen)) == (status, status == 200)
    assert "access-control-allow-origin" not in reply.headers
    assert client.call("/router/health", headers={header: value}).status == status


def test_a_remote_route_goes_through_the_usual_proxy(serve, small, spare, monkeypatch):
    monkeypatch.setenv("http_proxy", spare.origin)
    monkeypatch.setenv("no_proxy", "")
    assert b'"small"' in serve().ask().content
    monkeypatch.setattr("routerlab.providers.model.is_remote", lambda url: True)
    assert b'"spare"' in serve().ask().content
    assert spare.seen[0].headers["host"] in small.origin


def test_a_token_is_required_once_set_and_never_forwarded(serve, small, monkeypatch):
    with pytest.raises(RouterlabError, match="Set TOKEN"):
        serve(auth_token_env="TOKEN")
    monkeypatch.setenv("TOKEN", "let-me-in")
    client = serve(auth_token_env="TOKEN", small={"pass_client_key": True})
    assert client.ask(headers=CLIENT_KEYS).status == client.call("/metrics").status == 401
    assert client.ask(headers={"authorization": "bearer let-me-in"}).status == 200
    assert client.ask(headers=CLIENT_KEYS | {"x-api-key": "let-me-in"}).status == 200
    assert "let-me-in" not in str([seen.headers for seen in small.seen])
    assert small.seen[1].headers["authorization"] == CLIENT_KEYS["authorization"]


@pytest.mark.parametrize(
    "base, expected",
    [
        ("", "/v1/messages"),
        ("/v1/", "/v1/messages"),
        ("/api", "/api/v1/messages"),
        ("/api/v1", "/api/v1/messages"),
        ("/v1beta/openai/", "/v1beta/openai/messages"),
        ("/v1/chat/completions", "/v1/messages"),
        ("/v1?api-version=1", "/v1/messages?api-version=1"),
    ],
)
def test_a_base_url_works_with_or_without_its_version(base, expected):
    likeliest = candidate_bases(URL(f"http://host{base}"), "messages")[0]
    assert str(call_url(likeliest, "/messages")) == f"http://host{expected}"
