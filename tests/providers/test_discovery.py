"""Finding out a server's protocols, base URL and key header by calling it."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from aiohttp import web

from tests.providers.scripts import refusal, speaks, take_calls
from tests.serve.harness import EASY, Upstream
from tests.serve.replies import PROTOCOLS, request

NOTHING_KNOWN = {"speaks": [], "untried": PROTOCOLS, "source": "calls"}


@pytest.fixture
def route(provider, monkeypatch):
    monkeypatch.setenv("ROUTE_KEY", "the-routes-own-key")
    return {"target": provider.url, "model": "m", "api_key_env": "ROUTE_KEY"}


def known(client):
    return client.health()["protocols"]["only"]


def protocols_called(provider):
    return [seen.protocol for seen in take_calls(provider)]


@pytest.mark.parametrize("spoken", PROTOCOLS)
def test_a_protocol_is_found_once_and_remembered(spoken, provider, route, endpoint):
    speaks(provider, spoken)
    client = endpoint(only=route)
    assert known(client) == NOTHING_KNOWN
    assert [client.say(protocol) for protocol in PROTOCOLS] == ["Paris"] * 3
    assert sorted(protocols_called(provider)) == sorted([*PROTOCOLS, spoken, spoken])
    assert [client.say(protocol) for protocol in PROTOCOLS] == ["Paris"] * 3
    assert protocols_called(provider) == [spoken] * 3
    assert known(client) == {"speaks": [spoken], "untried": [], "source": "calls"}


def test_declared_protocols_are_the_only_ones_tried(provider, route, endpoint):
    speaks(provider, "chat")
    client = endpoint(only=route | {"protocols": ["responses"]})
    assert client.ask().status != 200
    assert protocols_called(provider) == ["responses"]
    assert known(client) == {"speaks": ["responses"], "untried": [], "source": "config"}


def test_a_missing_v1_and_the_keys_header_are_remembered(provider, route, endpoint):
    def wants_x_api_key(seen):
        return None if "x-api-key" in seen.headers else refusal("No key", 401)

    speaks(provider, "messages", base="/llm", script=wants_x_api_key)
    client = endpoint(only=route | {"target": f"{provider.origin}/llm"})
    assert client.say("chat") == "Paris"
    for seen in take_calls(provider):
        assert len(seen.headers.keys() & {"authorization", "x-api-key"}) == 1
    assert client.say("chat") == "Paris"
    assert [seen.path for seen in provider.seen] == ["/llm/messages"]


@pytest.mark.parametrize(
    "message",
    [
        "model 'm' not found",
        "The API deployment for this resource does not exist.",
        "No endpoints found that support tool use.",
        "Item with id 'rs_1' not found.",
        "No such File object: file-1",
    ],
)
def test_a_404_for_something_in_the_request_teaches_nothing(message, provider, route, endpoint):
    def script(seen):
        return refusal(message, 404) if seen.protocol == "responses" else None

    speaks(provider, *PROTOCOLS, script=script)
    client = endpoint(only=route)
    assert message in client.ask(protocol="responses").content.decode()
    assert protocols_called(provider) == ["responses"]
    assert known(client) == NOTHING_KNOWN


def test_a_missing_count_tokens_teaches_nothing(provider, route, endpoint):
    speaks(provider, "chat", "messages")
    client = endpoint(only=route)
    client.call("/v1/messages/count_tokens", request("messages", EASY))
    assert [seen.path for seen in take_calls(provider)] == ["/v1/messages/count_tokens"]
    assert client.say("messages") == "Paris"
    assert protocols_called(provider) == ["messages"]


def test_a_server_that_lacks_every_path_for_a_while_loses_no_protocol(provider, route, endpoint):
    speaks(provider)
    client = endpoint(only=route)
    assert client.ask().status == 404
    assert sorted(protocols_called(provider)) == PROTOCOLS
    assert known(client) == NOTHING_KNOWN


def test_first_requests_that_come_together_all_get_one_answer(provider, route, endpoint):
    speaks(provider, "responses")
    client = endpoint(only=route)
    with ThreadPoolExecutor(24) as threads:
        replies = list(threads.map(lambda each: client.ask(protocol=each), PROTOCOLS * 8))
    assert all(b"Paris" in reply.content for reply in replies)
    assert protocols_called(provider).count("responses") == 24
    assert known(client) == {"speaks": ["responses"], "untried": [], "source": "calls"}


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_bad_key_is_relayed_and_teaches_nothing(protocol, provider, route, endpoint, request):
    request.addfinalizer((spare := Upstream("Lima")).stop)
    provider.fails(401, "Invalid API key")
    client = endpoint(only=route | {"relay": ["spare"]}, spare={"target": spare.url})
    assert client.say(protocol) == "Lima"
    assert protocols_called(provider) == [protocol] * (2 if protocol == "messages" else 1)
    assert known(client) == NOTHING_KNOWN


def test_flagged_text_is_not_sent_again_with_another_header(provider, route, endpoint):
    provider.fails(403, "Your input was flagged")
    assert b"flagged" in endpoint(only=route).ask(protocol="messages").content
    assert len(provider.seen) == 1


def responses_only_if(is_refused, message, status=400):
    return lambda seen: (
        refusal(message, status) if seen.protocol == "chat" and is_refused(seen.body) else None
    )


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (404, "This model is only supported in v1/responses and not in v1/chat/completions."),
        (400, "The chatCompletion operation does not work with the specified model, m."),
        (400, "The model 'm' does not support the '/v1/chat/completions' API"),
    ],
)
def test_a_model_that_needs_responses_gets_it(status, message, provider, route, endpoint):
    speaks(provider, "chat", "responses", script=responses_only_if(bool, message, status))
    client = endpoint(only=route | {"protocols": ["chat", "responses"]})
    assert [client.say("chat"), client.say("chat")] == ["Paris", "Paris"]
    assert protocols_called(provider) == ["chat", "responses", "responses"]


def test_where_clients_name_the_model_one_does_not_decide_for_all(provider, endpoint):
    message = "This model is only supported in v1/responses and not in v1/chat/completions."
    script = responses_only_if(lambda body: body["model"] == "pro", message)
    speaks(provider, "chat", "responses", script=script)
    client = endpoint(only={"target": provider.url, "protocols": ["chat", "responses"]})
    assert [client.say("chat", model=model) for model in ("pro", "mini", "pro")] == ["Paris"] * 3
    assert protocols_called(provider) == ["chat", "responses", "chat", "chat", "responses"]


def test_tools_with_reasoning_go_to_responses_and_keep_their_effort(provider, route, endpoint):
    message = (
        "Function tools with reasoning_effort are not supported for gpt-5.4 in "
        "/v1/chat/completions. Please use /v1/responses instead."
    )
    script = responses_only_if(lambda body: "tools" in body, message)
    speaks(provider, "chat", "responses", script=script)
    client = endpoint(only=route | {"protocols": ["chat", "responses"]})
    tools = [{"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}]
    assert client.say("chat", tools=tools, reasoning_effort="high") == "Paris"
    assert take_calls(provider)[-1].body["reasoning"] == {"effort": "high"}
    assert client.say("chat") == "Paris"
    assert protocols_called(provider) == ["chat"]


def test_a_web_page_is_not_taken_for_the_right_path(provider, route, endpoint):
    page = {"text": "<html>Welcome</html>", "content_type": "text/html"}
    provider.script = lambda seen: (
        provider.answer(seen) if seen.protocol == "chat" else web.Response(**page)
    )
    client = endpoint(only=route)
    assert client.say("messages") == provider.name
    assert known(client)["speaks"] == ["chat"]
