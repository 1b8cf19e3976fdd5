"""Each client's SDK with each protocol of route, over sockets."""

import json
import threading

import anthropic
import openai
import pytest

from tests.serve.harness import CUT, EASY, rows, text_of
from tests.serve.replies import PATHS, assistant, error, event, request, user
from tests.translation import answers, clients
from tests.translation.answers import SIGNATURES, Answer, Call, Tokens, calling
from tests.translation.clients import CLOSED_SCHEMA, SCHEMA, as_history, converse, understood
from tests.translation.providers import Provider

all_pairs = pytest.mark.parametrize(("client", "route"), clients.PAIRS)
translated_pairs = pytest.mark.parametrize(("client", "route"), clients.TRANSLATED_PAIRS)
whole_and_streamed = pytest.mark.parametrize("streamed", [False, True])
SDK_ERRORS = (openai.APIError, anthropic.APIError)
LIMA, CUSCO = Call("call_1", "weather", {"city": "Lima"}), Call("call_2", "weather", {"city": "Ç"})
SECRET = "sk-route/secret-0123456789"


def with_system(protocol, words, history):
    if protocol == "chat":
        return {"history": [{"role": "system", "content": words}, *history]}
    return {"history": history, "system" if protocol == "messages" else "instructions": words}


def history_in(body):
    return body.get("messages") or body["input"]


def left_out(reply):
    return json.loads(reply.headers["x-routerlab-translated"])["left_out"]


@all_pairs
@whole_and_streamed
def test_a_tool_loop_in_which_the_client_sends_back_what_it_got(
    gateway, records, client, route, streamed
):
    first = calling(LIMA, CUSCO, text="Let me look.", reasoning="Two cities.")
    gateway = gateway(route, first, Answer("Sunny ☀"))
    keys = {"tools": [clients.tool(client)], "streamed": streamed, **clients.thinking(client)}
    if client == "chat" and streamed:  # the SDK's helper takes only strict tools
        keys["tools"] = [clients.tool(client, schema=CLOSED_SCHEMA)]
        keys["tools"][0]["function"]["strict"] = True

    reply = converse(gateway, client, EASY, **keys)
    assert understood(client, reply) == first
    results = clients.results(client, ("call_1", "18 degrees"), ("call_2", "9 degrees"))
    reply = converse(gateway, client, [user(EASY), *as_history(client, reply), *results], **keys)
    assert understood(client, reply) == Answer("Sunny ☀")

    sent = json.dumps(gateway.provider.body)
    assert all(words in sent for words in ("Let me look.", "Lima", "18 degrees", "9 degrees"))
    if route == "chat" or client != "chat":  # a Chat client has no place for a signature
        assert SIGNATURES.get(route, "Two cities.") in sent
    for row in rows(records, "attempts", 2):
        kinds = ("input", "output", "cache_read", "cache_write")
        assert tuple(row[f"{kind}_tokens"] for kind in kinds) == Tokens()[:4]


@all_pairs
def test_system_text_images_and_documents_arrive(gateway, client, route):
    def question(protocol):
        return [clients.text(protocol, EASY), clients.image(protocol), clients.document(protocol)]

    gateway = gateway(route)
    converse(gateway, client, **with_system(client, "Be brief.", [user(question(client))]))
    body = gateway.provider.body
    system = body.get("system") or body.get("instructions") or body["messages"][0]["content"]
    assert (system, history_in(body)[-1]["content"]) == ("Be brief.", question(route))


@pytest.mark.parametrize(("client", "route"), [p for p in clients.PAIRS if p[0] != "chat"])
def test_an_image_in_a_tool_result_arrives_as_an_image(gateway, client, route):
    gateway = gateway(route)
    call = as_history(client, answers.whole(client, calling(LIMA)))
    result = clients.results(
        client, ("call_1", [clients.text(client, "Map"), clients.image(client)])
    )
    converse(gateway, client, [user(EASY), *call, *result], tools=[clients.tool(client)])
    last = history_in(gateway.provider.body)[-1]
    holder = last["content"][0] if route == "messages" else last
    assert (holder.get("output") or holder["content"])[-1] == clients.image(route)


@all_pairs
def test_a_schema_an_effort_and_a_choice_of_tool_arrive(gateway, client, route):
    named = {"name": "output", "schema": CLOSED_SCHEMA, "strict": True}
    formats = {
        "chat": {"response_format": {"type": "json_schema", "json_schema": named}},
        "messages": {"output_config": {"format": {"type": "json_schema", "schema": CLOSED_SCHEMA}}},
        "responses": {"text": {"format": {"type": "json_schema", **named}}},
    }
    choices = {
        "chat": {"type": "function", "function": {"name": "weather"}},
        "messages": {"type": "tool", "name": "weather"},
        "responses": {"type": "function", "name": "weather"},
    }
    gateway = gateway(route)
    converse(gateway, client, EASY, **formats[client], **clients.thinking(client))
    field, effort = next(iter(clients.thinking(route).items()))
    assert (formats[route] | {field: effort}).items() <= gateway.provider.body.items()
    converse(gateway, client, EASY, tools=[clients.tool(client)], tool_choice=choices[client])
    assert gateway.provider.body["tools"] == [clients.tool(route)]
    assert gateway.provider.body["tool_choice"] == choices[route]


@all_pairs
def test_the_reason_for_stopping_reaches_the_client(gateway, client, route):
    gateway = gateway(route)
    for stop in ("end", "length", "filter"):
        gateway.provider.answers = [answer := Answer("Li", stop=stop)]
        for streamed in (False, True):
            assert understood(client, converse(gateway, client, EASY, streamed=streamed)) == answer


@all_pairs
def test_text_reaches_the_client_before_the_provider_sends_more(gateway, client, route):
    events, has_arrived = answers.stream(route, Answer("AAABBB")), threading.Event()
    second = next(index for index, each in enumerate(events) if b'"BBB"' in each)
    gateway = gateway(route, [*events[:second], has_arrived, *events[second:]])
    pieces = filter(
        None, map(text_of, gateway.sdk(client).create(**request(client, EASY), stream=True))
    )
    assert next(pieces) == "AAA"
    has_arrived.set()
    assert list(pieces) == ["BBB"]


@pytest.mark.parametrize("protocol", PATHS)
def test_bytes_pass_unchanged_where_the_protocols_match(gateway, protocol):
    gateway = gateway(protocol, model=None)
    sent = json.dumps(request(protocol, [user(EASY)], stream=True), indent=3).encode()
    reply = gateway.call(f"/v1{PATHS[protocol]}", sent)
    assert gateway.provider.upstream.seen[-1].raw == sent
    assert reply.content == b"".join(answers.stream(protocol, Answer("Lima")))
    assert "x-routerlab-translated" not in reply.headers


@translated_pairs
def test_each_turn_begins_with_the_bytes_of_the_one_before(gateway, client, route):
    gateway, history, sent = gateway(route), [user(EASY)], []
    for number in range(3):
        call = Call(f"functions.weather:{number}" * 3, "weather", {"z": 1, "a": 2})
        history += as_history(client, answers.whole(client, calling(call)))
        history += clients.results(client, (call.id, "Sunny"))
        for _ in range(2):
            assert gateway.ask(history, client, tools=[clients.tool(client)]).status == 200
        once, again = gateway.provider.upstream.seen[-2:]
        assert once.raw == again.raw
        sent.append(json.dumps(history_in(once.body)))
        history += [assistant("Sunny."), user(EASY)]
    assert sent[1].startswith(sent[0][:-1]) and sent[2].startswith(sent[1][:-1])


@translated_pairs
def test_an_error_comes_in_the_clients_shape_and_without_the_routes_key(
    gateway, monkeypatch, client, route
):
    monkeypatch.setenv("ROUTE_KEY", SECRET)
    gateway = gateway(route, api_key_env="ROUTE_KEY")
    upstream, words = gateway.provider.upstream, f"No good: {SECRET}"
    for streamed in (False, True):
        upstream.fails(400, words)
        with pytest.raises((openai.BadRequestError, anthropic.BadRequestError)) as raised:
            converse(gateway, client, EASY, streamed=streamed)
        body = raised.value.response.json()
        assert body["error"]["message"] == "No good: [redacted]"
        assert body["error"]["type"] == "invalid_request_error"
        assert (body.get("type") == "error") == (client == "messages")

    begun = answers.stream(route, Answer("Lima"))[:-3]
    upstream.streams(*begun, event(error(route, words)).replace(b"/", rb"\/"))
    with pytest.raises(SDK_ERRORS, match=r"No good: \[redacted\]"):
        converse(gateway, client, EASY, streamed=True)


@translated_pairs
@pytest.mark.parametrize("ending", [[], [CUT]])
def test_the_sdk_raises_on_a_stream_that_breaks_off(gateway, client, route, ending):
    gateway = gateway(route, answers.stream(route, Answer("Lima"))[:-3] + ending)
    with pytest.raises(SDK_ERRORS, match="broke off"):
        converse(gateway, client, EASY, streamed=True)


def test_a_failed_response_is_of_the_sdks_type(gateway):
    gateway = gateway("chat", [answers.chunk(content="Li")])
    created, *_, failed = clients.events_in(
        "responses", gateway.ask(EASY, "responses", stream=True).content
    )
    event = openai.types.responses.ResponseFailedEvent.model_validate(failed)
    assert event.response.id == created["response"]["id"]


@pytest.mark.parametrize("client", PATHS)
@whole_and_streamed
def test_a_relay_goes_from_one_protocol_to_another(serve, small, spare, large, client, streamed):
    gateway = serve(
        small={"protocols": ["responses"], "relay": ["spare", "large"]},
        spare={"protocols": ["chat"]},
        large={"protocols": ["messages"]},
    )
    preamble = answers.stream("responses", Answer())[0]
    small.streams(preamble, event(error("responses")))
    spare.fails(503)
    Provider(large, "messages")
    assert understood(client, converse(gateway, client, EASY, streamed=streamed)) == Answer("Lima")
    assert [each.seen[0].protocol for each in (small, spare, large)] == [
        "responses",
        "chat",
        "messages",
    ]


@translated_pairs
def test_a_routes_protocol_is_found_out_once(gateway, client, route):
    gateway = gateway(route, protocols=None)
    assert gateway.say(client) == "Lima"
    gateway.provider.upstream.seen.clear()
    assert gateway.say(client) == "Lima"
    assert [seen.protocol for seen in gateway.provider.upstream.seen] == [route]


UPLOADED = {"type": "input_image", "file_id": "file-1"}
NOT_BASE64 = {"type": "image_url", "image_url": {"url": "data:image/svg+xml,<svg/>"}}
SYSTEM_IMAGE = {"role": "developer", "content": [clients.image("responses")]}
CLASHING = {"type": "namespace", "name": "a", "tools": [clients.tool("responses", "b")]}


@pytest.mark.parametrize(
    ("client", "route", "keys", "words"),
    [
        ("chat", "messages", {"n": 2}, "'n'"),
        ("chat", "responses", {"logprobs": True}, "logprobs"),
        ("chat", "responses", {"stop": "END"}, "stop"),
        ("chat", "messages", {"stop": "\n"}, "stop sequence"),
        ("chat", "messages", {"modalities": ["text", "audio"]}, "modalities"),
        ("chat", "messages", {"history": [user([NOT_BASE64])]}, "base64"),
        ("chat", "messages", {"history": [user(EASY), assistant("It is ")]}, "ends with"),
        ("chat", "messages", {"history": [user(EASY), assistant(), user(" ")]}, "ends with"),
        ("messages", "chat", {"history": [user(EASY), assistant("It is")]}, "prefilled"),
        ("responses", "chat", {"history": [user([UPLOADED])]}, "uploaded"),
        ("responses", "chat", {"history": [SYSTEM_IMAGE, user(EASY)]}, "system message"),
        ("responses", "chat", {"tools": [{"type": "web_search"}]}, "web_search"),
        ("responses", "chat", {"tools": [CLASHING, clients.tool("responses", "a__b")]}, "one name"),
    ],
)
def test_what_would_change_the_kind_of_reply_is_refused(gateway, client, route, keys, words):
    gateway = gateway(route)
    reply = gateway.ask(protocol=client, **keys)
    assert reply.status == 400 and words in reply.json()["error"]["message"]
    assert not gateway.provider.upstream.seen


def test_what_one_route_cannot_take_goes_to_another(serve, small, large):
    gateway = serve(small={"protocols": ["messages"]}, large={"protocols": ["chat"]})
    assert gateway.ask(n=2).route["route"] == "large" and not small.seen


def test_hints_that_are_dropped_are_named(gateway):
    loose = {"type": "json_schema", "schema": SCHEMA | {"additionalProperties": False}}
    reply = gateway("chat").ask(EASY, "messages", top_k=5, output_config={"format": loose})
    assert (reply.status, left_out(reply)) == (200, ["strict", "top_k"])
    reply = gateway("messages").ask(seed=1, temperature=1.5, top_p=0.5)
    assert (reply.status, left_out(reply)) == (200, ["seed", "temperature above 1", "top_p"])
    reply = gateway("responses").ask(max_tokens=1)
    assert (reply.status, left_out(reply)) == (200, ["an output limit below 16"])


def test_json_mode_finds_its_word_in_the_system_text(gateway):
    asked = with_system("chat", "Reply in JSON.", [user(EASY)])
    assert gateway("responses").ask(**asked, response_format={"type": "json_object"}).status == 200


@pytest.mark.parametrize("route", ["messages", "responses"])
def test_system_text_alone_becomes_the_turn_that_a_provider_requires(gateway, route):
    gateway = gateway(route)
    reply = gateway.ask(
        [{"role": "system", "content": EASY}], headers={"x-routerlab-route": "small"}
    )
    (turn,) = history_in(gateway.provider.body)
    assert (reply.status, turn["content"]) == (200, [clients.text(route, EASY)])


def test_a_chat_client_gets_no_usage_chunk_unless_it_asks(gateway):
    events = clients.events_in("chat", gateway("messages").ask(stream=True).content)
    assert events[-1]["choices"][0]["finish_reason"] == "stop"


def test_a_messages_client_that_sets_only_an_effort_gets_the_text_first(gateway):
    gateway = gateway("chat", Answer("Lima", reasoning="Peru."))
    assert gateway.say("messages", output_config={"effort": "low"}) == "Lima"
