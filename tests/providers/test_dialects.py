"""Fitting a request to the fields that a model takes."""

import json

import pytest

from tests.providers.scripts import refusal, refuses, speaks, take_calls
from tests.serve.harness import EASY
from tests.serve.replies import PROTOCOLS, tool_round, user

NO_MAX_TOKENS = (
    "Unsupported parameter: 'max_tokens' is not supported with this model. Use "
    "'max_completion_tokens' instead."
)


@pytest.fixture
def route_of(provider, endpoint):
    """Starts an endpoint whose only route speaks one protocol."""
    return lambda protocol, **keys: endpoint(
        only={"target": provider.url, "model": "m", "protocols": [protocol]} | keys
    )


def left_out(reply):
    assert reply.status == 200, reply.content
    return json.loads(reply.headers["x-routerlab-translated"])["left_out"]


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("temperature", "`temperature` is deprecated for this model."),
        (
            "temperature",
            "Unsupported value: 'temperature' does not support 0.2 with this model. Only the "
            "default (1) value is supported.",
        ),
        ("reasoning_effort", "Unrecognized request argument supplied: reasoning_effort"),
        ("reasoning_effort", '"m" does not support thinking'),
        ("top_p", 'Invalid JSON payload received. Unknown name "top_p": Cannot find field.'),
    ],
)
def test_a_refused_option_is_learned_and_reported(field, message, provider, route_of):
    refuses(provider, "chat", lambda body: field in body, message)
    client = route_of("chat")
    options = {"temperature": 0.2, "top_p": 0.9, "reasoning": {"effort": "low"}}
    for calls in (2, 1):
        assert left_out(client.ask(protocol="responses", **options)) == [field]
        assert len(take_calls(provider)) == calls


def test_the_name_of_the_output_limit_is_learned(provider, route_of):
    refuses(provider, "chat", lambda body: "max_tokens" in body, NO_MAX_TOKENS)
    client = route_of("chat")
    assert [client.say("messages"), client.say("messages")] == ["Paris", "Paris"]
    assert [seen.body.get("max_completion_tokens") for seen in provider.seen] == [None, 100, 100]


def test_the_highest_output_limit_is_learned(provider, route_of):
    message = "max_tokens is too large: 32000. This model supports at most 16384 completion tokens"
    refuses(provider, "chat", lambda body: body["max_tokens"] > 16384, message)
    client = route_of("chat")
    replies = [client.ask(protocol="messages", max_tokens=n) for n in (32000, 32000, 50)]
    assert [len(left_out(reply)) for reply in replies] == [1, 1, 0]
    assert [seen.body["max_tokens"] for seen in provider.seen] == [32000, 16384, 16384, 50]


def test_a_default_output_limit_that_is_too_high_is_lowered(provider, route_of):
    message = "max_tokens: 8192 > 4096, which is the maximum allowed number of output tokens for m"
    refuses(provider, "messages", lambda body: body["max_tokens"] > 4096, message)
    assert left_out(route_of("messages").ask()) == []
    assert [seen.body["max_tokens"] for seen in provider.seen] == [8192, 4096]


def test_the_kind_of_thinking_is_learned(provider, route_of):
    message = (
        '"thinking.type.enabled" is not supported for this model. Use "thinking.type.adaptive"'
    )
    refuses(provider, "messages", lambda body: body["thinking"]["type"] == "enabled", message)
    assert left_out(route_of("messages").ask(reasoning_effort="low")) == []
    assert provider.seen[-1].body["output_config"] == {"effort": "low"}


@pytest.mark.parametrize(
    ("effort", "message", "status"),
    [
        ("banana", "reasoning_effort 'banana' is not supported", 200),
        ("medium", "Unsupported value: 'reasoning_effort'. Supported values are: 'high'.", 400),
        ("medium", "reasoning_effort: unknown variant `medium`, expected `low` or `high`", 400),
        ("medium", "reasoning_effort is not supported when a tool is forced", 400),
    ],
)
def test_one_clients_value_costs_no_other_the_option(effort, message, status, provider, route_of):
    refuses(provider, "chat", lambda body: body.get("reasoning_effort") == effort, message)
    client = route_of("chat")
    assert client.ask(protocol="responses", reasoning={"effort": effort}).status == status
    assert left_out(client.ask(protocol="responses", reasoning={"effort": "high"})) == []
    assert provider.seen[-1].body["reasoning_effort"] == "high"


def test_a_correction_that_did_not_help_is_forgotten(provider, route_of):
    message = "Unknown tool name: temperature"
    refuses(provider, "chat", lambda body: "tools" in body, message)
    client, tools = route_of("chat"), [{"name": "temperature", "input_schema": {"type": "object"}}]
    refused = client.ask(protocol="messages", temperature=0, tools=tools)
    assert (refused.status, message in refused.content.decode()) == (400, True)
    assert left_out(client.ask(protocol="messages", temperature=0)) == []


def test_refusals_that_contradict_each_other_come_to_an_end(provider, route_of):
    def script(seen):
        is_old_name = "max_tokens" in seen.body
        return refusal(NO_MAX_TOKENS if is_old_name else "Unknown field: max_completion_tokens")

    speaks(provider, "chat", script=script)
    assert route_of("chat").ask(protocol="messages").status == 400
    assert len(provider.seen) == 2


def test_a_limit_that_keeps_falling_comes_to_an_end(provider, route_of):
    def script(seen):
        return refusal(f"This model supports at most {seen.body['max_tokens'] - 1} completion")

    speaks(provider, "chat", script=script)
    assert route_of("chat").ask(protocol="messages", max_tokens=9000).status == 400
    assert len(provider.seen) == 7


def test_a_request_in_the_routes_own_protocol_is_never_corrected(provider, route_of):
    refuses(provider, "chat", lambda body: "max_tokens" in body, NO_MAX_TOKENS)
    assert route_of("chat").ask(max_tokens=5).status == 400
    assert len(provider.seen) == 1


@pytest.mark.parametrize(
    ("spoken", "fields", "expected"),
    [
        ("chat", {"stop": ["END"]}, {"stop": ["END"], "reasoning_effort": "low"}),
        ("responses", {}, {"reasoning": {"effort": "low"}}),
        (
            "messages",
            {"stop": "END", "max_tokens": 5000},
            {
                "stop_sequences": ["END"],
                "max_tokens": 5000,
                "thinking": {"type": "enabled", "budget_tokens": 2048},
            },
        ),
    ],
)
def test_a_routes_request_means_the_same_for_every_client(
    spoken, fields, expected, provider, route_of
):
    client = route_of(spoken, request={"reasoning_effort": "low"} | fields)
    for protocol in PROTOCOLS:
        assert client.say(protocol) == "Paris"
        body = provider.seen[-1].body
        assert expected.items() <= body.items()
        assert body.keys() & {"stop", "reasoning_effort"} <= expected.keys()


def test_a_routes_effort_does_not_start_thinking_inside_a_tool_loop(provider, route_of):
    client = route_of("messages", request={"reasoning_effort": "low"})
    client.ask([user(EASY), *tool_round("messages")], "messages", max_tokens=5000)
    assert not provider.seen[0].body.keys() & {"thinking", "reasoning_effort"}
