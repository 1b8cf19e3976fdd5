"""What a client's `model` asks for, and the paths that are passed on without routing."""

import openai
import pytest
from aiohttp import web

import routerlab as rl
from tests.serve.harness import CUT, EASY, HARD, record_of, rows
from tests.serve.replies import tool_round, user

ROUTED = {"routed_models": ["auto", "large-1"]}
SESSION = {"x-routerlab-session": "one"}


def listed(client):
    return [model.id for model in openai.OpenAI(base_url=client.url, api_key="k").models.list()]


def test_without_routed_models_all_are_routed_and_only_auto_is_listed(serve):
    client = serve()
    assert client.ask(EASY, model="large").went == ("small", "router")
    assert listed(client) == ["auto"]


def test_every_listed_model_is_what_it_says(serve):
    client = serve(**ROUTED, spare={"target": {"type": "env", "env": "NOT_SET"}})
    went = {name: client.ask(f"{EASY} {name}", model=name).went for name in listed(client)}
    assert went == {
        "auto": ("small", "router"),
        "large-1": ("small", "router"),
        "small": ("small", "model"),
        "large": ("large", "model"),
    }


def test_a_routes_model_gets_that_route_even_in_the_control_group(serve, spare):
    client = serve(**ROUTED, control_share=1)
    assert client.ask(HARD, model="spare-1").went == ("spare", "model")
    assert client.asked == [] and spare.seen[0].body["model"] == "spare-1"


def test_any_other_model_goes_unchanged_to_the_default_provider(serve, large, spare, records):
    keys = {"request": {"temperature": 0}, "price": [1, 1], "relay": ["spare"]}
    client, body = serve(**ROUTED, large=keys), b'{"model": "other",  "messages": []}'
    reply = client.call("/v1/chat/completions", body)
    assert (reply.went, large.seen[0].raw) == (("large", "unrouted"), body)
    assert record_of(reply, records)["route"] is None
    assert [(row["model"], row["estimated_cost"]) for row in rows(records, "attempts")] == [
        ("other", None)
    ]
    assert rl.load_records(records).totals.conversations == 0

    large.fails(429)
    assert client.ask(HARD, model="other").status == 429 and not spare.seen
    large.script = large.answer
    assert client.ask(HARD).went == ("large", "router")  # the other model's limit is not its own


def test_other_models_can_be_kept_from_the_default_provider(serve, small, large):
    client = serve(**ROUTED, other_models="refuse")
    assert client.ask(EASY, model="other").status == 404
    assert client.call("/v1/embeddings", {"model": "embedder", "input": "Hi"}).status == 404
    assert not (small.seen or large.seen)
    assert client.ask(EASY, model="small").status == 200


def test_another_model_leaves_its_sessions_tool_loop_alone(serve):
    client = serve(**ROUTED)
    client.ask(EASY, headers=SESSION)
    client.ask(HARD, headers=SESSION, model="other")
    assert client.ask([user(EASY), *tool_round("chat")], headers=SESSION).went == ("small", "cache")


@pytest.fixture
def sdk(serve, monkeypatch):
    monkeypatch.setenv("LARGE_KEY", "large-key-123")
    client = serve(large={"api_key_env": "LARGE_KEY", "request": {"temperature": 0}})
    return openai.OpenAI(base_url=client.url, api_key="client-key-123", max_retries=0)


def test_embeddings_pass_to_the_default_or_the_named_route(sdk, small, large):
    for upstream in (small, large):
        upstream.replies({"data": [{"embedding": [0.5], "index": 0}], "model": upstream.name})
    asked = {"input": "Hi", "encoding_format": "float"}
    assert sdk.embeddings.create(model="embedder", **asked).model == "large"
    assert large.seen[0].body == {"model": "embedder", **asked}
    assert large.seen[0].headers["authorization"] == "Bearer large-key-123"
    header = {"x-routerlab-route": "small"}
    assert sdk.embeddings.create(model="embedder", extra_headers=header, **asked).model == "small"
    assert sdk.embeddings.create(model="small-1", **asked).model == "small"
    assert "authorization" not in small.seen[0].headers


def test_audio_passes_both_ways_byte_for_byte(sdk, small, large):
    sound = bytes(range(256)) * 2000
    small.replies({"text": "Hello"})
    assert sdk.audio.transcriptions.create(model="small-1", file=("a.wav", sound)).text == "Hello"
    assert sound in small.seen[0].raw and "boundary=" in small.seen[0].headers["content-type"]
    large.script = lambda seen: web.Response(body=sound, content_type="audio/mpeg")
    assert sdk.audio.speech.create(model="tts", voice="alloy", input="Hi").content == sound


def test_audio_that_breaks_off_does_not_look_whole(sdk, large):
    large.streams(b"RIFF", CUT)
    with pytest.raises(openai.APIConnectionError):
        sdk.audio.speech.create(model="tts", voice="alloy", input="Hi")


def test_the_tokens_of_embeddings_are_recorded(sdk, large, records):
    large.replies({"data": [{"embedding": [0.5]}], "usage": {"prompt_tokens": 5}})
    sdk.embeddings.create(model="embedder", input="Hi", encoding_format="float")
    (attempt,) = rows(records, "attempts")
    assert (attempt["model"], attempt["input_tokens"]) == ("embedder", 5)


def test_a_route_that_lacks_the_path_is_named_with_the_remedy(sdk, large):
    large.fails(404, "Not found")
    with pytest.raises(openai.NotFoundError, match=r"'large' does not serve.*x-routerlab-route"):
        sdk.embeddings.create(model="embedder", input="Hi")


def test_a_passed_call_keeps_the_key_secret(sdk, large):
    large.fails(401, "Wrong key large-key-123")
    with pytest.raises(openai.AuthenticationError, match=r"Wrong key \[redacted\]"):
        sdk.responses.input_tokens.count(model="gpt", input="Hi")
    assert large.seen[0].path == "/v1/responses/input_tokens"


@pytest.mark.parametrize(
    "path", ["/files", "/batches", "/embeddings/../files", "/audio/voices", "/responses/resp_1"]
)
def test_no_other_path_reaches_a_provider(serve, large, path):
    assert serve().call(f"/v1{path}", {"model": "large"}).status == 404 and not large.seen
