"""Thirty faults that other gateways have shipped, each with the right result."""

import json

import pytest

from routerlab.providers.dialects import usual_dialect
from routerlab.wire.detect import PROTOCOLS
from routerlab.wire.drafts import Untranslatable
from tests.serve.harness import EASY, HARD
from tests.serve.replies import assistant, error, event, request, user
from tests.translation import answers, clients
from tests.translation.answers import DONE, Answer, Call, call_chunk, calling, chunk
from tests.translation.clients import as_history, converse, events_in, results, text, tool
from tests.translation.providers import Provider, refusal
from tests.wire.translating import translate, translate_stream, translator_for

LIMA, CUSCO = Call("c1", "weather", {"city": "Lima"}), Call("c2", "weather", {"city": "Cusco"})
PATCH_TOOL = {"type": "custom", "name": "apply_patch", "format": {"type": "text"}}
PATCH = Call("c1", "apply_patch", {"input": "*** Begin Patch\n"})
STRICT_CLIENTS = ["messages", "responses"]  # whose streams announce and close each part


def sent(client, route, history=EASY, model=None, **keys):
    """The body that a route gets, which its provider must accept."""
    dialect = usual_dialect(model or Provider.MODELS[route], None)
    body = translate(client, route, request(client, history, **keys), dialect).body
    assert refusal(route, body) is None
    return body


def streamed(client, route, events, **keys):
    return translate_stream(client, route, request(client, EASY, **keys), events)


def received(client, route, events, **keys):
    """The reply that a client makes of a route's events."""
    return clients.final_reply(client, streamed(client, route, events, **keys))


def heard(client, route, events, **keys):
    return clients.understood(client, received(client, route, events, **keys))


def loop(client, *calls, reply=None, said="Sunny"):
    """A question, a reply that makes these calls, and their results."""
    reply = reply or answers.whole(client, calling(*calls))
    return [
        user(EASY),
        *as_history(client, reply),
        *results(client, *((c.id, said) for c in calls)),
    ]


@pytest.mark.parametrize("client", STRICT_CLIENTS)
def test_01_reasoning_goes_back_to_deepseek(client):
    events = answers.stream("chat", calling(LIMA, reasoning="Look it up."))
    reply = received(client, "chat", events, tools=[tool(client)])
    body = sent(client, "chat", loop(client, LIMA, reply=reply), model="deepseek-reasoner")
    assert body["messages"][1]["reasoning_content"] == "Look it up."


@pytest.mark.parametrize("route", ["chat", "responses"])
def test_02_claude_gets_no_thinking_that_it_did_not_sign(serve, small, large, route):
    claude_route = {"protocols": ["messages"], "model": "claude-sonnet-4-5"}
    gateway = serve(small={"protocols": [route]}, large=claude_route)
    Provider(small, route, Answer("Lima", reasoning="Peru."))
    claude = Provider(large, "messages")
    keys = clients.thinking("messages")
    reply = converse(gateway, "messages", EASY, **keys)
    assert reply["content"][0]["type"] == "thinking"
    history = [user(EASY), *as_history("messages", reply), user(HARD)]
    converse(gateway, "messages", history, extra_headers={"x-routerlab-route": "large"}, **keys)
    assert claude.body["messages"][1] == assistant([text("messages", "Lima")])


def test_03_thinking_is_off_in_a_chat_clients_tool_loop_and_on_again_after_it():
    history, keys = loop("chat", LIMA), {"reasoning_effort": "high", "tools": [tool("chat")]}
    assert "thinking" not in sent("chat", "messages", history, **keys)
    assert translate("chat", "messages", request("chat", history, **keys)).left_out == [
        "reasoning_effort"
    ]
    assert "thinking" in sent("chat", "messages", [*history, assistant(), user(HARD)], **keys)


@pytest.mark.parametrize("client", STRICT_CLIENTS)
def test_04_geminis_signature_returns_with_its_call(client):
    extra = {"google": {"thought_signature": "c2ln"}}
    call = {"id": "c1", "function": {"name": "weather", "arguments": "{}"}, "extra_content": extra}
    events = [chunk(tool_calls=[call]), chunk("stop"), DONE]
    reply = received(client, "chat", events, tools=[tool(client)])
    body = sent(client, "chat", loop(client, LIMA, reply=reply), model="gemini-3-pro")
    assert body["messages"][1]["tool_calls"][0]["extra_content"] == extra


def test_05_a_tool_is_not_strict_unless_asked():
    assert sent("chat", "responses", tools=[tool("chat")])["tools"][0]["strict"] is False


def test_06_images_in_results_follow_the_run_of_tool_messages():
    history = loop("messages", LIMA, CUSCO, said=[clients.image("messages")])
    *_, first, second, images = sent("messages", "chat", history)["messages"]
    assert [each["role"] for each in (first, second, images)] == ["tool", "tool", "user"]
    assert first["content"] and "AAAA" not in first["content"]
    assert images["content"].count(clients.image("chat")) == 2


def test_07_parallel_calls_are_one_message_with_their_results_straight_after():
    history = loop("responses", LIMA, CUSCO)
    history.insert(3, {"role": "developer", "content": "Approved."})
    messages = sent("responses", "chat", history)["messages"]
    assert [each["role"] for each in messages] == ["user", "assistant", "tool", "tool", "system"]


@pytest.mark.parametrize("route", ["chat", "messages"])
def test_08_a_free_text_tool_is_wrapped_and_unwrapped(route):
    reply = received("responses", route, answers.stream(route, calling(PATCH)), tools=[PATCH_TOOL])
    (item,) = reply["output"]
    assert (item["type"], item["input"]) == ("custom_tool_call", "*** Begin Patch\n")
    result = {"type": "custom_tool_call_output", "call_id": "c1", "output": "Done."}
    body = sent("responses", route, [user(EASY), item, result], tools=[PATCH_TOOL])
    assert '"required": ["input"]' in json.dumps(body["tools"])
    (call,) = PROTOCOLS[route].read_request(body).messages[1].parts
    assert (call.name, call.parsed_arguments()) == (PATCH.name, PATCH.arguments)


def test_09_namespaces_and_additional_tools_are_flattened_and_restored():
    namespace = {"type": "namespace", "name": "mcp__maps", "tools": [tool("responses")]}
    added = {"type": "additional_tools", "role": "developer", "tools": [tool("responses", "time")]}
    body = sent("responses", "chat", [added, user(EASY)], tools=[namespace])
    assert [each["function"]["name"] for each in body["tools"]] == ["mcp__maps__weather", "time"]
    events = answers.stream("chat", calling(LIMA._replace(name="mcp__maps__weather")))
    (item,) = received("responses", "chat", events, tools=[namespace])["output"]
    assert (item["namespace"], item["name"]) == ("mcp__maps", "weather")


def test_10_web_search_leaves_no_choice_without_a_tool():
    search = {"type": "web_search_20250305", "name": "web_search"}
    forced = {"type": "tool", "name": "web_search"}
    for tools in ([search], [search, tool("messages")]):
        with pytest.raises(Untranslatable, match="web_search"):
            sent("messages", "chat", tools=tools, tool_choice=forced)
    offered = translate("messages", "chat", request("messages", EASY, tools=tools))
    assert (offered.body["tools"], offered.left_out) == ([tool("chat")], ["web_search"])


def test_11_a_tool_reference_becomes_text():
    history = loop("messages", LIMA, said=[{"type": "tool_reference", "tool_name": "forecast"}])
    assert "forecast" in sent("messages", "chat", history)["messages"][-1]["content"]


def test_12_long_names_are_shortened_and_restored():
    names = ["mcp__" + "x" * 75 + ending for ending in "ab"]
    tools = [tool("messages", name) for name in names]
    history = loop("messages", LIMA._replace(name=names[1]))
    body = sent("messages", "chat", history, tools=tools)
    short = body["tools"][1]["function"]["name"]
    assert body["messages"][1]["tool_calls"][0]["function"]["name"] == short
    events = answers.stream("chat", calling(LIMA._replace(name=short)))
    assert heard("messages", "chat", events, tools=tools).calls[0].name == names[1]


@pytest.mark.parametrize(
    "ids", [("functions.weather:0", "functions_weather:0"), ("0", "0"), ("", "")]
)
def test_13_foreign_call_ids_are_mapped_alike_in_call_and_result(ids):
    history = loop("chat", LIMA._replace(id=ids[0]), CUSCO._replace(id=ids[1]))
    _, calls, answered = sent("chat", "messages", history)["messages"]
    assert [b["id"] for b in calls["content"]] == [b["tool_use_id"] for b in answered["content"]]


@pytest.mark.parametrize("empty", ["", "\n\n"])
def test_14_an_empty_text_beside_calls_is_left_out(empty):
    history = loop("chat", LIMA)
    history[1]["content"] = empty
    blocks = sent("chat", "messages", history)["messages"][1]["content"]
    assert [block["type"] for block in blocks] == ["tool_use"]


@pytest.mark.parametrize("route", ["chat", "responses"])
def test_15_cache_control_is_removed(route):
    mark = {"cache_control": {"type": "ephemeral"}}
    marked = [text("messages", EASY) | mark]
    keys = {"system": marked, "tools": [tool("messages") | mark], **mark}
    assert "ephemeral" not in json.dumps(sent("messages", route, [user(marked)], **keys))


def test_16_the_billing_line_is_removed():
    system = [text("messages", "x-anthropic-billing-header: cch=1a2b;"), text("messages", "Help.")]
    assert sent("messages", "chat", system=system)["messages"][0]["content"] == "Help."


@pytest.mark.parametrize(("client", "route"), clients.TRANSLATED_PAIRS)
def test_17_a_later_system_message_stays_in_place(client, route):
    history = [user(EASY), assistant(), user(HARD), {"role": "system", "content": "Be brief."}]
    body = sent(client, route, history)
    assert "Be brief." in json.dumps((body.get("messages") or body["input"])[-1])
    assert json.dumps(body).count("Be brief.") == 1


def test_18_gemini_gets_a_schema_without_the_words_that_it_refuses():
    inner = {"type": "object", "propertyNames": {"type": "string"}}
    schema = {"type": "object", "properties": {"propertyNames": inner}}
    tools = [tool("messages", schema=schema | {"$schema": "draft-07"})]
    function = sent("messages", "chat", model="gemini-3-pro", tools=tools)["tools"][0]["function"]
    assert function["parameters"] == schema | {"properties": {"propertyNames": {"type": "object"}}}


def test_19_both_spellings_of_a_parameter_are_read():
    for name in ("max_tokens", "max_completion_tokens"):
        assert sent("chat", "messages", **{name: 77})["max_tokens"] == 77
    body = sent("responses", "chat", text={"format": {"type": "json_object"}})
    assert body["response_format"] == {"type": "json_object"}


@pytest.mark.parametrize("client", STRICT_CLIENTS)
def test_20_the_chunk_that_opens_a_block_keeps_its_content(client):
    events = [chunk(role="assistant", content="Hi"), call_chunk(0, LIMA.text, "weather", "c1")]
    assert heard(client, "chat", [*events, chunk("tool_calls")])[:2] == ("Hi", (LIMA,))


@pytest.mark.parametrize("client", STRICT_CLIENTS)
@pytest.mark.parametrize("order", ["0011", "0101", "0110"])
def test_21_calls_in_a_row_or_interleaved_each_get_their_own_block(client, order):
    pieces = [
        iter([call_chunk(i, call.text[:5], call.name, call.id), call_chunk(i, call.text[5:])])
        for i, call in enumerate([LIMA, CUSCO])
    ]
    events = [*(next(pieces[int(index)]) for index in order), chunk("tool_calls")]
    assert heard(client, "chat", events).calls == (LIMA, CUSCO)
    written = events_in(client, streamed(client, "chat", events))
    indexes = [each[key] for each in written for key in ("index", "output_index") if key in each]
    assert indexes == sorted(indexes) and set(indexes) == {0, 1}


@pytest.mark.parametrize("ids", [("c1", "c2"), ("", "")])
def test_21_calls_that_share_an_index_stay_apart(ids):
    events = [call_chunk(0, c.text, c.name, id) for c, id in zip([LIMA, CUSCO], ids, strict=True)]
    first, second = heard("messages", "chat", [*events, chunk("stop")]).calls
    assert (first.arguments, second.arguments) == (LIMA.arguments, CUSCO.arguments)
    assert first.id and first.id != second.id


def test_22_an_empty_list_of_calls_is_no_call():
    answer = heard("messages", "chat", [chunk(content="Hi", tool_calls=[]), chunk("stop")])
    assert (answer.text, answer.calls, answer.stop) == ("Hi", (), "end")


def test_23_every_item_and_part_is_opened_and_closed():
    events = answers.stream("chat", calling(LIMA, text="A", reasoning="B"))
    written = events_in("responses", streamed("responses", "chat", events))
    assert " ".join(each["type"].removeprefix("response.") for each in written) == (
        "created in_progress "
        "output_item.added reasoning_summary_part.added reasoning_summary_text.delta "
        "reasoning_summary_text.done reasoning_summary_part.done output_item.done "
        "output_item.added content_part.added output_text.delta "
        "output_text.done content_part.done output_item.done "
        "output_item.added function_call_arguments.delta function_call_arguments.delta "
        "function_call_arguments.done output_item.done completed"
    )
    assert [each["sequence_number"] for each in written] == list(range(len(written)))


@pytest.mark.parametrize("call", [LIMA, PATCH])
def test_24_done_without_a_finish_reason_completes_the_response(call):
    events = [chunk(content="Hi"), call_chunk(0, call.text, call.name, call.id), DONE]
    written = events_in("responses", streamed("responses", "chat", events, tools=[PATCH_TOOL]))
    done = [each["item"] for each in written if each["type"] == "response.output_item.done"]
    assert written[-1]["type"] == "response.completed"
    assert written[-1]["response"]["output"] == done and len(done) == 2


def test_25_the_stop_reason_agrees_with_the_content():
    assert (
        heard("messages", "chat", answers.stream("chat", calling(LIMA, stop="end"))).stop == "call"
    )
    assert heard("messages", "chat", answers.stream("chat", calling(text="Hi"))).stop == "end"


@pytest.mark.parametrize(("client", "route"), clients.TRANSLATED_PAIRS)
def test_26_a_cut_stream_or_an_error_in_it_ends_in_an_error(client, route):
    begun = answers.stream(route, calling(LIMA))[:-4]
    for events in (begun, [*begun, event(error(route)), DONE]):
        written = streamed(client, route, events)
        assert "error" in events_in(client, written)[-1]
        assert b".done" not in written and b"_stop" not in written and DONE not in written


HALF = LIMA._replace(arguments='{"city": "Li')


@pytest.mark.parametrize(
    ("route", "events"),
    [
        ("chat", answers.stream("chat", calling(HALF, stop="length"))),
        ("messages", answers.stream("messages", calling(HALF, stop="length"))),
        ("chat", [call_chunk(0, HALF.text, "weather", "c1"), DONE]),
        ("chat", [call_chunk(0, '{"input": "*** B', "apply_patch", "c1"), DONE]),
        ("chat", answers.stream("chat", calling(HALF, HALF._replace(id="c2"), stop="length"))),
    ],
    ids=["chat", "messages", "no reason", "free text", "parallel"],
)
def test_26_half_a_call_is_never_finished(route, events):
    written = streamed("responses", route, events, tools=[PATCH_TOOL])
    assert b"output_item.done" not in written
    assert events_in("responses", written)[-1]["type"] == "response.incomplete"


@pytest.mark.parametrize(("call", "stop"), [(HALF, "length"), (LIMA, "call")])
def test_26_half_a_call_at_the_output_limit_is_cut_whatever_the_provider_says(call, stop):
    answer = calling(call)
    events = answers.stream("chat", answer)
    assert heard("messages", "chat", events, max_tokens=answer.tokens.output).stop == stop


def test_26_a_response_that_is_incomplete_for_any_reason_is_not_a_success():
    events = answers.stream("responses", Answer("Li", stop="length"))
    events[-1] = events[-1].replace(b"max_output_tokens", b"a_new_reason")
    assert heard("chat", "responses", events).stop == "length"


def test_26_a_call_cut_before_its_arguments_is_not_given_any():
    events = answers.stream("responses", calling(LIMA._replace(arguments=""), stop="length"))
    assert heard("chat", "responses", events).calls[0].arguments == ""


def test_27_usage_in_chats_last_chunk_reaches_the_closing_delta():
    written = streamed("messages", "chat", answers.stream("chat", Answer("Hi")))
    *_, closing, _ = events_in("messages", written)
    assert (closing["type"], closing["usage"]["output_tokens"]) == ("message_delta", 50)


@pytest.mark.parametrize(
    ("details", "counts"), [({"cached_tokens": 800}, (200, 800, 0)), (None, (1000, 0, 0))]
)
def test_28_cached_tokens_are_counted_once_and_as_integers(details, counts):
    usage = {"prompt_tokens": 1000, "completion_tokens": 5, "prompt_tokens_details": details}
    body = json.dumps(answers.whole("chat", Answer("Hi")) | {"usage": usage}).encode()
    translator, _ = translator_for("messages", "chat", request("messages", EASY))
    usage = json.loads(translator.translate_body(200, "application/json", body).body)["usage"]
    names = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    assert repr(tuple(map(usage.get, names))) == repr(counts)


def test_29_a_count_of_tokens_errs_high(gateway):
    code = "for (i = 0; i < n; i++) { total += x[i]; }\n" * 100
    count = gateway("chat").sdk("messages").count_tokens
    bare = count(model="auto", messages=[user(code)]).input_tokens
    assert bare > len(code) / 3
    assert count(model="auto", messages=[user(code)], tools=[tool("messages")]).input_tokens > bare


@pytest.mark.parametrize(("client", "route"), [("messages", "chat"), ("responses", "messages")])
def test_30_an_overflow_is_the_clients_own_error_whatever_its_status(gateway, client, route):
    gateway = gateway(route)
    gateway.provider.upstream.fails(500, "This model's maximum context length is 8192 tokens.")
    reply = gateway.ask(EASY, client)
    assert reply.status == 400
    if client == "messages":
        assert reply.json()["error"]["message"].startswith("prompt is too long")
    else:
        assert reply.json()["error"]["code"] == "context_length_exceeded"
