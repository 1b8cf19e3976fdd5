"""Fuzzes the stream parser and the codecs. CI does not run this; what it finds becomes a test.

From the top of the repository, with atheris and orjson installed:

    python -m tests.wire.fuzz streams -max_total_time=60

The other targets are `requests` and `replies`. Further arguments are libFuzzer's.
"""

import json
import random
import sys
import tempfile
from itertools import pairwise, permutations
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["routerlab"]):
    from routerlab.wire.streams import read_event, split_events
    from routerlab.wire.values import parse_object
    from tests.wire import translating

from tests.serve.replies import PROTOCOLS, image, request, tool_round, user
from tests.translation import answers

PAIRS = list(permutations(PROTOCOLS, 2))
CALLS = answers.Call("c1", "read", {"a": [1]}), answers.Call("c2", "patch", {"input": "x"})
ANSWER = answers.calling(*CALLS, text="Hé", reasoning="Hm")
TOOLS = [{"name": "read", "input_schema": {"type": "object"}}, {"type": "custom", "name": "patch"}]
ODD_VALUES = [
    None,
    True,
    0,
    -1,
    2**70,
    1.5,
    "",
    " ",
    "\ud83d",
    "data:,",
    [],
    {},
    [{}],
    [[]],
    [None],
]
ENDINGS = (b"data: [DONE]", b"event: message_stop", b"event: response.completed")
ENDINGS += (b"event: response.incomplete", b"event: response.failed", b"event: error")


def question(client):
    return request(client, "Hi", tools=TOOLS[:1] if client == "messages" else TOOLS)


def fuzz_requests(client, route, choice, data):
    dialect = translating.DIALECTS[choice % len(translating.DIALECTS)]
    translating.check_any_request(client, route, parse_object(data), dialect)


def fuzz_replies(client, route, choice, data):
    body = question(client) | {"stream": bool(choice % 2)}
    translator, _ = translating.translator_for(client, route, body)
    reply = translator.translate_body(200 if choice > 20 else 400, "application/json", data)
    if reply.content_type == "application/json":
        assert ("error" in json.loads(reply.body)) or reply.status == 200
    else:
        check_stream(reply.body)


def fuzz_streams(client, route, choice, data):
    cuts = [*range(0, len(data), choice + 1), len(data)]
    chunks = [data[start:end] for start, end in pairwise(cuts)]
    regrouped = translating.regrouped(chunks)
    assert b"".join(regrouped).rstrip() == data.rstrip()
    assert data_in(regrouped) == data_in([data.rstrip()]) or data != data.rstrip(b" \t\v\f")
    check_stream(translating.translate_stream(client, route, question(client), chunks))


def data_in(runs):
    events = (read_event(event)[1] for run in runs for event in split_events(run))
    return [data.strip() for data in events if data and data.strip()]


def check_stream(written):
    """Assert that every event is JSON, and that the last one alone ends the stream."""
    events = written.removesuffix(b"\n\n").split(b"\n\n")
    ends = [event.startswith((*ENDINGS, b'data: {"error"')) for event in events]
    assert ends[-1] and sum(ends) == 1
    for data in data_in([written]):
        assert data == b"[DONE]" or isinstance(json.loads(data), dict)


def seed_request(client):
    file = {"type": "document", "source": {"media_type": "text/plain", "data": "SGk="}}
    reply = answers.whole(client, ANSWER)
    said = reply.get("output") or [reply.get("choices", [{}])[0].get("message") or reply]
    history = [user([image(client), file]), *tool_round(client), *said, user("Go on.")]
    schema = {"type": "json_schema", "schema": {"type": "object", "properties": {"a": {}}}}
    options = {
        "chat": {"response_format": schema, "reasoning_effort": "low", "tool_choice": "required"},
        "messages": {"output_config": {"format": schema}, "thinking": {"type": "enabled"}},
        "responses": {"text": {"format": schema}, "tool_choice": {"name": "read"}},
    }
    return request(client, history, tools=TOOLS, temperature=1, **options[client])


def seed(target, client, route):
    if target == "streams":
        return b"".join(answers.stream(route, ANSWER))
    value = seed_request(client) if target == "requests" else answers.whole(route, ANSWER)
    return json.dumps(value).encode()


def places(value):
    """Yield each container in a JSON value with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def mutate(data, max_size, seed):
    """Change one value in a line of JSON, since most changes to its bytes only break the syntax."""
    chance, lines = random.Random(seed), data[2:].split(b"\n")
    at = chance.choice([at for at, line in enumerate(lines) if b"{" in line] or [0])
    field, brace, rest = lines[at].partition(b"{")
    value = parse_object(brace + rest)
    if not value or chance.random() < 0.3:
        return atheris.Mutate(data, max_size)
    found = list(places(value))
    (holder, key), (other, other_key) = chance.choice(found), chance.choice(found)
    holder[key] = json.loads(
        json.dumps(chance.choice([other[other_key], chance.choice(ODD_VALUES)]))
    )
    if chance.random() < 0.2:
        del holder[key]
    lines[at] = field + json.dumps(value).encode()
    return (data[:2] + b"\n".join(lines))[:max_size]


def main(target, *options):
    fuzz = {"requests": fuzz_requests, "replies": fuzz_replies, "streams": fuzz_streams}[target]

    def run(data):
        if len(data) > 2:  # the first two bytes choose the protocols and the settings
            fuzz(*PAIRS[data[0] % len(PAIRS)], data[1], data[2:])

    with tempfile.TemporaryDirectory() as corpus:
        for number, pair in enumerate(PAIRS):
            Path(corpus, str(number)).write_bytes(bytes([number, 100]) + seed(target, *pair))
        arguments = [target, corpus, "-max_len=8192", f"-artifact_prefix={tempfile.gettempdir()}/"]
        atheris.Setup([*arguments, *options], run, custom_mutator=mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
