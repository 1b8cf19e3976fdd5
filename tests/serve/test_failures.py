"""Which failures are relayed past, and which of them keep other requests away from a route."""

import threading

import pytest

from tests.case_files import case
from tests.serve import replies
from tests.serve.harness import CUT, EASY, text_of
from tests.serve.replies import PROTOCOLS, SPOKEN, event, stream
from tests.serve.test_relay import tried

RELAYING = {"primary": "large"}


def refusal(status, message, **more):
    return {"status": status, "body": {"error": {"message": message, **more}}}


ABOUT_THE_ROUTE = [
    *case("out-of-credit/replies"),
    refusal(400, "You have reached your specified API usage limits."),
    refusal(403, "Your team has used all available credits"),
    refusal(400, "API key not valid. Please pass a valid API key."),
    refusal(498, "Flex tier capacity exceeded"),
    refusal(403, "Your account may not use this model"),
]
OVERFLOWS = [
    "Please reduce the length of the messages or completion.",
    "The input token count (9000) exceeds the maximum number of tokens allowed (8000).",
    "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096.",
    "prompt token count of 9000 exceeds the limit of 8000",
    "Input tokens exceed the configured limit of 272000 tokens.",
    "the request exceeds the available context size, try increasing it",
    "Input is too long for requested model.",
    "The decoder prompt (length 9000) is longer than the maximum model length of 8000.",
    "Prompt exceeds max length",
    "too many tokens: total number of tokens in the prompt cannot exceed 4081",
]
ABOUT_ONE_REQUEST = [
    *case("overflow-wordings/replies"),
    *(refusal(400, message) for message in OVERFLOWS),
    refusal(400, "Provider returned error", metadata={"raw": "prompt is too long"}),
    refusal(500, "context size has been exceeded"),
    refusal(413, "Request too large on tokens per minute (TPM)", code="rate_limit_exceeded"),
    refusal(402, "This request requires more credits, or fewer max_tokens."),
    refusal(403, "This model requires moderation, and your input was flagged"),
    refusal(403, "Denied", metadata={"reasons": ["violence"], "flagged_input": "credit balance"}),
    refusal(400, "It is no longer supported", code="model_decommissioned"),
]


def next_tries(client, small, given):
    """The routes tried for a request that is refused, and for a good one after it."""
    small.replies(given["body"], given["status"])
    refused = client.ask()
    small.script = small.answer
    return refused.status, tried(refused), tried(client.ask("Another easy question"))


@pytest.mark.parametrize("given", ABOUT_THE_ROUTE, ids=str)
def test_a_failure_of_the_route_relays_and_cools(serve, small, given, monkeypatch):
    monkeypatch.setattr("routerlab.serve.upstream.cooldowns.BACKOFF_S", [600])
    assert next_tries(serve(small=RELAYING), small, given) == (200, ["small", "large"], ["large"])


@pytest.mark.parametrize("given", ABOUT_ONE_REQUEST, ids=str)
def test_a_failure_of_one_request_relays_and_turns_no_other_away(serve, small, given):
    assert next_tries(serve(small=RELAYING), small, given) == (200, ["small", "large"], ["small"])


@pytest.mark.parametrize(
    "given",
    [
        refusal(400, "messages: roles must alternate"),
        refusal(400, "The prompt triggered the content management policy", code="content_filter"),
        {"status": 422, "body": {"detail": [{"msg": "Field required", "input": "credit balance"}]}},
    ],
    ids=str,
)
def test_a_bad_request_goes_back_to_its_client(serve, small, given):
    expected = (given["status"], ["small"], ["small"])
    assert next_tries(serve(small=RELAYING), small, given) == expected


@pytest.mark.parametrize("given", case("out-of-credit/replies"), ids=str)
def test_a_client_that_pays_for_itself_hears_that_its_credit_is_gone(serve, small, given):
    small.replies(given["body"], given["status"])
    client = serve(small=RELAYING | {"pass_client_key": True})
    assert client.ask(headers={"x-api-key": "mine"}).status == given["status"]


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("ending", ["error", "cut", "clean"])
@pytest.mark.parametrize("opening", ["comment", "ping", "announcement"])
def test_a_stream_that_fails_before_its_answer_relays(serve, small, protocol, opening, ending):
    openings = {
        "comment": [b": PROCESSING\n\n"],
        "ping": [event({"type": "ping"})],
        "announcement": stream(protocol, "hi")[: SPOKEN[protocol] - 1],
    }
    endings = {"error": [event(replies.error(protocol))], "cut": [CUT], "clean": []}
    small.streams(*openings[opening], *endings[ending])
    reply = serve(small=RELAYING).ask(EASY, protocol, stream=True)
    assert reply.content == b"".join(stream(protocol, "large"))


def test_a_chat_stream_that_is_done_before_any_answer_relays(serve, small):
    small.streams(b": ping\n\n", b"data: [DONE]\n\n")
    assert serve(small=RELAYING).say("chat", stream=True) == "large"


def test_a_chat_stream_whose_first_choice_is_an_error_relays(serve, small):
    failed = {"choices": [{"index": 0, "delta": {"content": ""}, "finish_reason": "error"}]}
    small.streams(stream("chat", "hi")[0], event(failed), b"data: [DONE]\n\n")
    assert serve(small=RELAYING).say("chat", stream=True) == "large"


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_an_answer_flows_as_soon_as_it_begins(serve, small, protocol):
    events, heard = stream(protocol, "hi"), threading.Event()
    small.streams(*events[: SPOKEN[protocol]], heard, *events[SPOKEN[protocol] :])
    request = replies.request(protocol, EASY, stream=True)
    for each in serve(small=RELAYING).sdk(protocol).create(**request):
        if text_of(each) == "hi":
            heard.set()
    assert heard.is_set()


def test_pings_are_held_only_for_a_while(serve, small, monkeypatch):
    monkeypatch.setattr("routerlab.serve.upstream.sending.MAX_HOLD_S", 0.01)
    small.streams(*[b": PROCESSING\n\n"] * 20, go := threading.Event(), *stream("chat", "hi"))
    request = replies.request("chat", EASY, stream=True)
    response = serve(small=RELAYING).open("/v1/chat/completions", request).getresponse()
    assert response.readline() == b": PROCESSING\n"
    go.set()
    assert response.read().endswith(b"[DONE]\n\n")
