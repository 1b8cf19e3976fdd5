"""Each recipe of docs/providers.md reaches a strict stand-in for its provider."""

import os
import socket
import urllib.request
from typing import NamedTuple

import anthropic
import pytest
from aiohttp import web
from yarl import URL

import routerlab as rl
from tests.providers.recipes import RECIPES
from tests.serve.harness import Upstream
from tests.serve.replies import PATHS, PROTOCOLS

KEY = "the-routes-own-key"
BEARER, X_API_KEY, API_KEY = (
    {"authorization": f"Bearer {KEY}"},
    {"x-api-key": KEY},
    {"api-key": KEY},
)
CREDENTIAL_HEADERS = ("authorization", "x-api-key", "api-key", "cf-aig-authorization")
SDK_VERSION = anthropic.Anthropic(api_key=KEY).default_headers["anthropic-version"]
OPENAI = ["chat", "responses"]


class Documented(NamedTuple):
    """What a provider's own docs say that a call must have."""

    base: str
    protocols: list
    credentials: dict
    query: str = ""
    takes_sdk_version: bool = True


DOCUMENTED = {
    "openai": Documented("api.openai.com/v1", OPENAI, BEARER),
    "anthropic": Documented("api.anthropic.com/v1", ["messages"], X_API_KEY),
    "gemini": Documented("generativelanguage.googleapis.com/v1beta/openai", ["chat"], BEARER),
    "vertex": Documented(
        "aiplatform.googleapis.com/v1/projects/my-project/locations/global/endpoints/openapi",
        ["chat"],
        BEARER,
    ),
    "azure": Documented("my-resource.openai.azure.com/openai/v1", OPENAI, BEARER),
    "azure-dated": Documented(
        "my-resource.openai.azure.com/openai/deployments/my-deployment",
        ["chat"],
        API_KEY,
        "api-version=2024-10-21",
    ),
    "azure-claude": Documented(
        "my-resource.services.ai.azure.com/anthropic/v1", ["messages"], X_API_KEY
    ),
    "bedrock": Documented("bedrock-runtime.us-east-1.amazonaws.com/openai/v1", OPENAI, BEARER),
    "bedrock-claude": Documented(
        "bedrock-mantle.us-east-1.api.aws/anthropic/v1",
        ["messages"],
        X_API_KEY,
        takes_sdk_version=False,
    ),
    "openrouter": Documented("openrouter.ai/api/v1", PROTOCOLS, BEARER),
    "cloudflare": Documented(
        "gateway.ai.cloudflare.com/v1/my-account/my-gateway/anthropic/v1",
        ["messages"],
        X_API_KEY | {"cf-aig-authorization": "Bearer the-gateways-token"},
    ),
    "ollama": Documented("127.0.0.1/v1", PROTOCOLS, {}),
    "vllm": Documented("127.0.0.1/v1", PROTOCOLS, BEARER),
    "llama.cpp": Documented("127.0.0.1/v1", PROTOCOLS, {}),
}


def fault_in(seen, documented, model):
    """What the provider would object to in a call, or None."""
    url = URL(seen.path)
    place = seen.headers["host"].partition(":")[0] + url.path
    credentials = {name: seen.headers[name] for name in CREDENTIAL_HEADERS if name in seen.headers}
    version = "2023-06-01" if seen.protocol == "messages" else None
    is_from_sdk = seen.headers["user-agent"].startswith("Anthropic")
    if version and is_from_sdk and documented.takes_sdk_version:
        version = SDK_VERSION  # the client's own is passed on
    checks = {
        "URL": place in [documented.base + PATHS[each] for each in documented.protocols],
        "query": url.query_string == documented.query,
        "credentials": credentials == documented.credentials,
        "version": seen.headers.get("anthropic-version") == version,
        "model": seen.body["model"] == model,
    }
    return next((name for name, is_right in checks.items() if not is_right), None)


@pytest.fixture(scope="module")
def proxy():
    """One for all tests, as the endpoint remembers each URL's proxy."""
    yield (upstream := Upstream("Paris"))
    upstream.stop()


@pytest.fixture
def no_way_out(proxy, monkeypatch):
    """Sends every plain HTTP call for another host to the stand-in, and allows no name lookup."""
    for variable in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(variable)
    monkeypatch.setenv("http_proxy", proxy.origin)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert urllib.request.getproxies() == {"http": proxy.origin, "no": "127.0.0.1"}
    look_up = socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        assert host == "127.0.0.1"
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)


@pytest.fixture(params=sorted(RECIPES.keys() | DOCUMENTED.keys()))
def recipe(request, proxy, no_way_out, monkeypatch):
    """A route from the page that leads to the stand-in, which must find no fault in any call."""
    route, documented, faults = dict(RECIPES[request.param]), DOCUMENTED[request.param], []
    url = URL(route["target"])
    if url.host == "localhost":
        url = url.with_host("127.0.0.1").with_port(URL(proxy.origin).port)
    route["target"] = str(url.with_scheme("http"))
    if "api_key_env" in route:
        monkeypatch.setenv(route["api_key_env"], KEY)
    monkeypatch.setenv("CLOUDFLARE_TOKEN", "the-gateways-token")

    def strictly(seen):
        if fault := fault_in(seen, documented, route["model"]):
            faults.append((fault, seen.path))
            return web.json_response({"error": {"message": f"Wrong {fault}"}}, status=400)
        return proxy.answer(seen)

    proxy.script, proxy.seen = strictly, []
    yield route, documented
    assert not faults


def test_every_client_reaches_the_provider_in_one_call(recipe, proxy, endpoint):
    route, documented = recipe
    client = endpoint(only=route)
    for protocol in PROTOCOLS:
        proxy.seen.clear()
        assert [client.say(protocol), client.say(protocol, stream=True)] == ["Paris", "Paris"]
        is_native = protocol in documented.protocols
        assert [seen.protocol == protocol for seen in proxy.seen] == [is_native] * 2
    assert set(client.health()["protocols"]["only"]["speaks"]) == set(documented.protocols)


def test_collect_reaches_the_provider(recipe, proxy, tmp_path):
    inputs = [{"input": f"Question {n}", "reference": "Paris"} for n in range(8)]
    models = dict.fromkeys(["one", "two"], recipe[0] | {"price": (1, 2)})
    experiment = rl.collect(inputs, models, score="exact", file=tmp_path / "replies.jsonl")
    assert experiment.score.tolist() == [[1, 1]] * 8
    assert len(proxy.seen) == 16


@pytest.mark.parametrize("recipe", ["anthropic"], indirect=True)
def test_only_the_endpoint_asks_anthropic_to_cache(recipe, proxy, endpoint, tmp_path):
    tools = [{"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}]
    endpoint(only=recipe[0]).ask(tools=tools)
    rl.collect(
        [f"Question {n}" for n in range(8)],
        dict.fromkeys(["one", "two"], recipe[0] | {"price": (1, 2)}),
        score=lambda reply, row: 1,
        request={"tools": tools},
        file=tmp_path / "replies.jsonl",
    )
    assert ["cache_control" in seen.body for seen in proxy.seen] == [True] + [False] * 16
