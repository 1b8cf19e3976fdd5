"""Fuzzes the stream parser and the codecs. CI does not run this; what it finds becomes a test.

From the top of the repository, with atheris installed beside the tests' own packages:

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

from tests.serve.replies import PROTOCOLS, request
from tests.translation import answers, clients
from tests.wire.mutations import ANSWER, rich_request, tools, with_one_change

PAIRS = list(permutations(PROTOCOLS, 2))
ENDINGS = (b"data: [DONE]", b"event: message_stop", b"event: response.completed")
ENDINGS += (b"event: response.incomplete", b"event: response.failed", b"event: error")


def question(client):
    return request(client, "Hi", tools=tools(client))


def fuzz_requests(client, route, choice, data):
    dialect = translating.DIALECTS[choice % len(translating.DIALECTS)]
    translating.check_any_request(client, route, parse_object(data), dialect)


def fuzz_replies(client, route, choice, data):
    body = question(client) | {"stream": bool(choice % 2)}
    translator, _ = translating.translator_for(client, route, body)
    reply = translator.translate_body(200 if choice > 20 else 400, "application/json", data)
    if reply.status != 200:
        assert json.loads(reply.body)["error"]["message"]
    elif reply.content_type == "application/json":
        clients.REPLY_TYPES[client].model_validate(json.loads(reply.body), strict=True)
    else:
        check_stream(client, reply.body)


def fuzz_streams(client, route, choice, data):
    cuts = [*range(0, len(data), choice + 1), len(data)]
    chunks = [data[start:end] for start, end in pairwise(cuts)]
    regrouped = translating.regrouped(chunks)
    assert b"".join(regrouped).rstrip() == data.rstrip()
    assert data_in(regrouped) == data_in([data])
    check_stream(client, translating.translate_stream(client, route, question(client), chunks))


def data_in(runs):
    events = (read_event(event)[1] for run in runs for event in split_events(run))
    return [data.strip() for data in events if data and data.strip()]


def check_stream(client, written):
    """Assert that every event is of the SDK's type, and that only the last ends the stream."""
    events = written.removesuffix(b"\n\n").split(b"\n\n")
    ends = [event.startswith((*ENDINGS, b'data: {"error"')) for event in events]
    assert ends[-1] and sum(ends) == 1
    for data in data_in([written]):
        event = {} if data == b"[DONE]" else json.loads(data)
        # The SDK's type lacks the calls to free-text tools that OpenAI streams in Chat Completions.
        is_untyped = "error" in event or event.get("type") == "ping" or b'"custom"' in data
        if event and not is_untyped:
            clients.EVENT_TYPES[client].validate_python(event, strict=True)


def seed(target, client, route):
    if target == "streams":
        return b"".join(answers.stream(route, ANSWER))
    value = rich_request(client) if target == "requests" else answers.whole(route, ANSWER)
    return json.dumps(value).encode()


def mutate(data, max_size, seed):
    """Change one value in a line of JSON, since most changes to its bytes only break the syntax."""
    chance, lines = random.Random(seed), data[2:].split(b"\n")
    at = chance.choice([at for at, line in enumerate(lines) if b"{" in line] or [0])
    field, brace, rest = lines[at].partition(b"{")
    value = parse_object(brace + rest)
    if not value or chance.random() < 0.3:
        return atheris.Mutate(data, max_size)
    lines[at] = field + json.dumps(with_one_change(value, chance)).encode()
    return (data[:2] + b"\n".join(lines))[:max_size]


def main(target, *options):
    fuzz = {"requests": fuzz_requests, "replies": fuzz_replies, "streams": fuzz_streams}[target]

    def run(data):
        if len(data) > 2:  # the first two bytes choose the protocols and the settings
            fuzz(*PAIRS[data[0] % len(PAIRS)], data[1], data[2:])

    with tempfile.TemporaryDirectory() as corpus:
        for number, pair in enumerate(PAIRS):
            Path(corpus, str(number)).write_bytes(bytes([number, 100]) + seed(target, *pair))
        arguments = [target, corpus, f"-artifact_prefix={tempfile.gettempdir()}/"]
        arguments += ["-max_len=8192", "-reduce_inputs=0"]  # or the rich seeds soon wear away
        atheris.Setup([*arguments, *options], run, custom_mutator=mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
