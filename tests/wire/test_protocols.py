import pickle

import pytest
from hypothesis import given, settings

from routerlab.wire.chat import CHAT
from routerlab.wire.detect import read_prompt
from routerlab.wire.messages import MESSAGES
from routerlab.wire.responses import RESPONSES
from tests.serve import replies
from tests.serve.replies import assistant, user
from tests.wire.strategies import json_values

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
TOOL = {"name": "read", "description": "Reads a file."}
BY_NAME = {protocol.name: protocol for protocol in (CHAT, MESSAGES, RESPONSES)}


def body(protocol):
    """One request, in each protocol."""
    question = user([{"type": "text", "text": "What is this?"}, replies.image(protocol)])
    if protocol == "chat":
        call = {"id": "a", "function": {"name": "read", "arguments": '{"n": 1}'}}
        result = {"role": "tool", "tool_call_id": "a", "content": "A cat"}
        system = {"role": "developer", "content": "Be brief."}
        return {
            "messages": [system, question, assistant(None) | {"tool_calls": [call]}, result],
            "tools": [{"type": "function", "function": TOOL | {"parameters": SCHEMA}}],
            "response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}},
            "max_completion_tokens": 9,
        }
    if protocol == "messages":
        call = {"type": "tool_use", "id": "b", "name": "read", "input": {"n": 1}}
        result = {"type": "tool_result", "tool_use_id": "b", "content": "A cat"}
        return {
            "system": [{"type": "text", "text": "Be brief.", "cache_control": {}}],
            "messages": [question, assistant([call]), user([result])],
            "tools": [TOOL | {"input_schema": SCHEMA}],
            "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}},
            "max_tokens": 9,
        }
    call = {"type": "function_call", "call_id": "c", "name": "read", "arguments": '{"n":1}'}
    return {
        "instructions": "Be brief.",
        "input": [question, call, {"type": "function_call_output", "output": "A cat"}],
        "tools": [TOOL | {"type": "function", "parameters": SCHEMA}],
        "text": {"format": {"type": "json_schema", "schema": SCHEMA}},
        "max_output_tokens": 9,
    }


def test_a_request_is_the_same_in_every_protocol():
    requests = [protocol.read_request(body(name)) for name, protocol in BY_NAME.items()]
    assert len({request.digest for request in requests}) == 1
    assert [request.image_count for request in requests] == [1, 1, 1]


@pytest.mark.parametrize("protocol", BY_NAME.values(), ids=BY_NAME)
def test_a_protocol_is_the_same_object_in_a_worker(protocol):
    assert pickle.loads(pickle.dumps(protocol)) is protocol


def test_requests_that_differ_anywhere_are_not_equal():
    hi = {"messages": [user("Hi")]}
    bodies = [
        hi,
        {"messages": [{"role": "system", "content": "Be brief."}, user("Hi")]},
        {"messages": [user("Be brief."), user("Hi")]},
        {"messages": [user("Hi"), assistant("Yes?"), user("Hi")]},
        {"messages": [user("Hi"), assistant("No."), user("Hi")]},
        *({"messages": [user(["Hi", replies.image("chat", data)])]} for data in "AB"),
        *({"messages": [user(["Hi", {"type": "file", "file": data}])]} for data in "AB"),
        hi | {"tools": [TOOL]},
        hi | {"response_format": {"type": "json_object"}},
        hi | {"temperature": 0},
    ]
    assert len({CHAT.read_request(each).digest for each in bodies}) == len(bodies)


def test_how_a_text_was_saved_makes_no_difference():
    assert read_prompt("Caf\xe9\r\nau\xa0lait ").digest == read_prompt("Cafe\u0301\nau lait").digest


@pytest.mark.parametrize("name", BY_NAME)
def test_a_reply_is_the_same_in_every_protocol(name):
    reply = BY_NAME[name].read_reply(replies.whole(name, "Lima"))
    assert (reply.answer, reply.stop_reason, reply.error) == ("Lima", "finished", None)
    assert reply.usage[:2] == (11, 7)
    assert "Overloaded" in BY_NAME[name].read_reply(replies.error(name)).error


@pytest.mark.parametrize("name", ["messages", "responses"])
def test_a_tool_call_is_part_of_the_answer(name):
    reply = BY_NAME[name].read_reply(replies.whole(name, "", ("read", {"n": 1})))
    assert reply.answer == '{"name": "read", "arguments": {"n": 1}}'
    assert reply.stop_reason == "tool_call"


ANY_BODY = json_values(
    "messages input system tools function role content type text output choices message name "
    "tool_calls error response status delta finish_reason source item summary",
    "user assistant tool image tool_use tool_result function_call reasoning error failed",
)


@pytest.mark.parametrize("protocol", BY_NAME.values(), ids=BY_NAME)
@settings(max_examples=200)
@given(ANY_BODY)
def test_any_body_can_be_read(protocol, body):
    request = protocol.read_request(body | {"messages": [body], "input": [body]})
    assert len(request.digest) == 16 and request.estimated_tokens >= 0
    assert protocol.read_reply(body).answer.encode() is not None
    assert protocol.is_preamble(body) in (True, False)
