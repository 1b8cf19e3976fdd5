"""What holds of any request and any reply in translation."""

import json
import random
import sys
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from routerlab.wire.detect import PROTOCOLS
from routerlab.wire.values import parse_object
from tests.serve.replies import assistant, request, user
from tests.translation import answers, clients
from tests.translation.answers import Answer, Call, Tokens, call_chunk, calling, chunk
from tests.translation.providers import refusal
from tests.wire import translating
from tests.wire.mutations import rich_request, with_one_change
from tests.wire.strategies import json_values
from tests.wire.translating import translate, translate_stream

pairs = pytest.mark.parametrize(("client", "route"), clients.TRANSLATED_PAIRS)
AWKWARD = ["data: [DONE]\n\n", '"error"', "\r\n", "é☀😀\u2028", "}", "\\"]
texts = st.lists(st.text(max_size=5) | st.sampled_from(AWKWARD), max_size=3).map("".join)
words = texts.map(lambda text: f"w{text}")
arguments = st.dictionaries(texts, texts | st.integers(-9, 9) | st.none(), max_size=2)
calls = st.lists(arguments, max_size=3).map(
    lambda given: tuple(Call(f"c{at}", "weather", each) for at, each in enumerate(given))
)
counts = st.integers(0, 1000)


@st.composite
def any_answer(draw):
    made = draw(calls)
    stop = "call" if made else draw(st.sampled_from(["end", "length", "filter"]))
    read, written, thought = draw(counts), draw(counts), draw(counts)
    tokens = Tokens(read + written + 1 + draw(counts), thought + 1, read, written, thought)
    return Answer(draw(texts), made, draw(texts), stop, tokens)


@st.composite
def any_request(draw, protocol):
    """A request with only what all three protocols have."""
    history = []
    for turn in range(draw(st.integers(0, 2))):
        made = [call._replace(id=f"{call.id}_{turn}") for call in draw(calls)]
        history.append(user([clients.text(protocol, draw(words)), clients.image(protocol)]))
        if made:
            said = answers.whole(protocol, calling(*made, text=draw(words)))
            history += clients.as_history(protocol, said)
            history += clients.results(protocol, *((call.id, draw(words)) for call in made))
        history.append(assistant(draw(words)))
    history.append(user(draw(words)))
    keys = {"tools": [clients.tool(protocol)], "temperature": draw(st.floats(0, 1))}
    keys[PROTOCOLS[protocol].output_limit_field] = draw(st.integers(16, 9999))
    if protocol == "chat":
        history.insert(0, {"role": "system", "content": draw(words)})
    else:
        keys["system" if protocol == "messages" else "instructions"] = draw(words)
    return request(protocol, history, **keys)


def meaning(protocol, body):
    content = PROTOCOLS[protocol].read_request(body)
    texts = [part for part in content.parts() if isinstance(part, str)]
    return content.digest, content.system, texts  # a digest overlooks white space


def question(client):
    return request(client, "Hi", tools=[clients.tool(client)])


@pairs
@settings(max_examples=20)
@given(data=st.data())
def test_a_request_survives_a_round_trip(client, route, data):
    body = data.draw(any_request(client))
    there = translate(client, route, body)
    back = translate(route, client, there.body)
    assert (refusal(route, there.body), refusal(client, back.body)) == (None, None)
    assert there.left_out == back.left_out == []
    assert meaning(client, body) == meaning(route, there.body) == meaning(client, back.body)


@pairs
@settings(max_examples=20)
@given(
    answer=any_answer(),
    cuts=st.lists(st.integers(0, 3000), max_size=20),
    newline=st.sampled_from([b"\n", b"\r\n", b"\r"]),
)
def test_a_reply_survives_whole_or_streamed(client, route, answer, cuts, newline):
    stream = b"".join(answers.stream(route, answer)).replace(b"\n", newline)
    chunks = [stream[start:end] for start, end in pairwise([0, *sorted(cuts), None])]
    written = translate_stream(client, route, question(client), chunks)
    assert clients.understood(client, clients.final_reply(client, written)) == answer

    # Some servers stream when they were not asked to, and some do not when they were.
    whole = json.dumps(answers.whole(route, answer)).encode()
    for content_type, body in [("application/json", whole), ("text/event-stream", stream)]:
        for keys in ({}, {"stream": True, "stream_options": {"include_usage": True}}):
            translator, _ = translating.translator_for(client, route, question(client) | keys)
            written = translator.translate_body(200, content_type, body).body
            reply = clients.final_reply(client, written) if keys else json.loads(written)
            assert clients.understood(client, reply) == answer


@pytest.mark.parametrize("route", PROTOCOLS)
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_a_stream_that_comes_byte_by_byte_after_a_byte_order_mark(route, newline):
    client, answer = "chat" if route == "messages" else "messages", Answer("é😀", reasoning="☀")
    events = answers.stream(route, answer)[1 if route == "chat" else 0 :]  # content comes first
    stream = b"\xef\xbb\xbf" + b"".join(events).replace(b"\n", newline)
    written = translate_stream(client, route, question(client), [bytes([b]) for b in stream])
    assert clients.understood(client, clients.final_reply(client, written)) == answer


@pairs
def test_a_truncated_stream_never_looks_like_success(client, route):
    answer = calling(Call("c1", "weather", {"city": "Lima"}), text="A", reasoning="B")
    events = answers.stream(route, answer)
    stream = b"".join(events)
    # A Chat stream is complete at its finish_reason, since some servers send nothing more.
    complete = len(b"".join(events[:-2] if route == "chat" else events).rstrip())
    boundaries = [len(b"".join(events[:count])) for count in range(len(events) + 1)]
    near_boundaries = (at + offset for at in boundaries for offset in range(-3, 8))
    for length in {*range(0, complete, 17), *near_boundaries} & {*range(complete)}:
        written = translate_stream(client, route, question(client), [stream[:length]])
        last = written.rstrip().rpartition(b"data: ")[2]
        assert "error" in json.loads(last), length


ODD = json_values(
    "role content type text source data url image_url file file_data name id call_id tool_use_id "
    "input output arguments function tool_calls tools schema properties effort budget_tokens",
    "user assistant tool system image document tool_use tool_result function_call custom namespace "
    "function_call_output reasoning thinking object data:, data:text/plain;base64,A",
)
FIELDS = [
    "messages",
    "input",
    "tools",
    "tool_choice",
    "thinking",
    "text",
    "response_format",
    "stop",
]


@settings(max_examples=150)
@given(
    pair=st.sampled_from(clients.TRANSLATED_PAIRS),
    fields=st.dictionaries(st.sampled_from(FIELDS), ODD | st.lists(ODD, max_size=3), max_size=2),
    dialect=st.sampled_from(translating.DIALECTS),
)
def test_any_body_is_translated_or_refused_and_check_says_which(pair, fields, dialect):
    translating.check_any_request(*pair, question(pair[0]) | fields, dialect)


@pairs
def test_a_valid_body_with_a_few_changes_is_translated_or_refused(client, route):
    chance = random.Random(0)
    for dialect in translating.DIALECTS * 10:
        body = rich_request(client)
        for _ in range(4):
            body = with_one_change(body, chance)
            translating.check_any_request(client, route, body, dialect)


def work(step):
    """The number of calls that a step makes, with one more for each byte of JSON that it parses."""
    total = 0

    def count(frame, event, _):
        nonlocal total
        is_parsing = event == "call" and frame.f_code is parse_object.__code__
        total += len(frame.f_locals["text"]) if is_parsing else 1

    sys.setprofile(count)
    try:
        step()
    finally:
        sys.setprofile(None)
    return total


def many_calls(size):
    return calling(*(Call(f"c{number}", "weather", {}) for number in range(size)))


def assert_linear(prepare):
    small, large = (work(prepare(size)) for size in (40, 320))
    assert large < 9 * small


@pairs
def test_work_grows_in_step_with_the_calls_in_a_reply_or_a_history(client, route):
    def reply(size):
        events = answers.stream(route, many_calls(size))
        return lambda: translate_stream(client, route, question(client), events)

    def history(size):
        made = many_calls(size)
        wide = clients.as_history(client, answers.whole(client, made))
        wide += clients.results(client, *((call.id, "Sunny") for call in made.calls))
        long = [assistant(), user("More.")] * size
        tools = [clients.tool(client, f"tool{number}") for number in range(size)]
        body = request(client, [user("Hi"), *wide, *long], tools=tools)
        return lambda: translate(client, route, body)

    assert_linear(reply)
    assert_linear(history)


@pytest.mark.parametrize("is_interleaved", [False, True])
def test_work_grows_in_step_with_the_pieces_of_a_call(is_interleaved):
    def reply(size):
        events = [call_chunk(0, '{"code": "', "weather", "c1")]
        events += [call_chunk(1, "{}", "weather", "c2")] if is_interleaved else []
        events += [call_chunk(0, "if (ready) { go(); }")] * size
        events += [call_chunk(0, '"}'), chunk("tool_calls")]
        return lambda: translate_stream("messages", "chat", question("messages"), events)

    assert_linear(reply)
