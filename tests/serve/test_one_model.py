"""One mapping describes a model for `collect`, `export`, `serve` and the config."""

import pytest
from aiohttp import web
from yarl import URL

import routerlab as rl
from routerlab.config.files import load_config
from routerlab.providers.names import model_id
from routerlab.serve.background import serve_in_background
from tests import samples
from tests.serve import replies
from tests.serve.harness import EASY, Client, rows, wait_until

INPUTS = [{"input": text, "reference": "large"} for text in samples.texts(10)]
SELECT_SMALL = {"x-routerlab-route": "small"}


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SMALL_KEY", "key-for-small")
    monkeypatch.setenv("GATE", "secret-for-the-gate")


@pytest.fixture
def models(small, large):
    return {
        "small": {
            "target": small.url,
            "model": "qwen3:0.6b",
            "api_key_env": "SMALL_KEY",
            "headers": {"X-Gate-Token": "Bearer $GATE", "X-Team": "search"},
            "request": {"seed": 1, "max_tokens": 50},
            "params": {"drop": ["top_p"]},
            "max_context_tokens": 4096,
            "price": (1, 2),
        },
        "large": {"target": large.url, "price": "openai/gpt-4o"},
    }


def fitted(models, **options):
    return rl.KNNRouter(k=3).fit(rl.collect(INPUTS, models, score="exact", **options))


def routes_of(export):
    return load_config(export.folder / "routerlab.yaml").routes


def test_the_endpoint_calls_a_model_as_collect_did(models, small, start, records):
    router = fitted(models, request={"top_p": 1})
    collected = small.seen[0]
    clients = [
        start(load_config(rl.save_router(router, folder, endpoints).folder / "routerlab.yaml"))
        for folder, endpoints in (("implied", None), ("given", models))
    ]
    with serve_in_background(router, records=records) as server:
        for client in (*clients, Client(server.url)):
            client.ask(collected.body["messages"], headers=SELECT_SMALL, top_p=1)
            assert small.seen[-1].body == collected.body
            for name in ("authorization", "x-gate-token", "x-team"):
                assert small.seen[-1].headers[name] == collected.headers[name]
    assert collected.headers["x-gate-token"] == "Bearer secret-for-the-gate"
    assert rows(records, "attempts")[0]["estimated_cost"] == pytest.approx(25e-6)


def test_an_export_holds_prices_and_no_secret(models, large, tmp_path):
    models["large"]["target"] = f"{large.url}?key=secret-in-the-url"
    export = rl.save_router(fitted(models), "router")
    prices = {name: route.price.cost(1e6, 0) for name, route in routes_of(export).items()}
    assert prices == {"small": 1, "large": 2.5}
    assert "GATE" in str(export) and "ROUTERLAB_TARGET_LARGE" in str(export)
    written = b"".join(file.read_bytes() for file in export.folder.rglob("*") if file.is_file())
    assert b"secret-" not in written and b"key-for" not in written


def test_credentials_do_not_follow_a_route_to_another_origin(models, spare):
    router = fitted(models)
    rl.save_router(router, "router")
    for endpoints in ({"small": spare.url}, None):
        moved = routes_of(rl.save_router(router, "router", endpoints))["small"]
        assert (str(moved.url), moved.api_key_env, moved.headers) == (spare.url, None, {})
        assert (moved.model, moved.price.input) == ("qwen3:0.6b", 1)


def test_nor_do_they_reach_a_route_that_the_user_has_moved(models, small, spare):
    plain = models | {"small": {"target": small.url, "price": 0}}
    file = rl.save_router(fitted(plain), "router").folder / "routerlab.yaml"
    file.write_text(file.read_text().replace(small.url, spare.url))
    moved = routes_of(rl.save_router(fitted(models), "router"))["small"]
    assert (str(moved.url), moved.api_key_env, moved.headers) == (spare.url, None, {})


@pytest.mark.parametrize(
    "headers", [{"Authorization": "Bearer SECRET"}, {"x-a": "SECRET\r\nx-b: 1"}, {"Host": "SECRET"}]
)
def test_a_header_that_is_a_secret_or_cannot_be_sent_is_refused(models, small, headers):
    models["small"]["headers"] = headers
    with pytest.raises(rl.RouterlabError, match="headers") as error:
        fitted(models)
    assert "SECRET" not in str(error.value) and not small.seen


@pytest.mark.parametrize("protocol", replies.PROTOCOLS)
def test_a_routes_output_limit_takes_each_protocols_name(serve, small, protocol):
    serve(small={"request": {"max_tokens": 50}}).ask(EASY, protocol, max_completion_tokens=9)
    limits = {key: value for key, value in small.seen[0].body.items() if "max_" in key}
    assert limits == {"max_output_tokens" if protocol == "responses" else "max_tokens": 50}


@pytest.mark.parametrize(
    ("given", "served"),
    [("", "/v1"), ("", ""), ("/v1/acct/openai", "/v1/acct/openai"), ("/openai", "/openai/v1")],
)
def test_a_base_url_leads_to_one_place(models, small, serve, given, served):
    def script(seen):
        is_served = seen.path == f"{served}/chat/completions"
        return small.answer(seen) if is_served else web.Response(status=404)

    small.script, models["small"]["target"] = script, small.origin + given
    assert rl.collect(INPUTS, models, score="exact").missing == {}
    client = serve(small={"target": small.origin + given})
    assert [client.say("chat") for _ in range(3)] == ["small"] * 3
    assert sum(seen.path != f"{served}/chat/completions" for seen in small.seen) <= 2


@pytest.mark.parametrize(
    ("name", "host", "expected"),
    [
        ("openai:gpt-4o", "api.openai.com", "gpt-4o"),
        ("openai:gpt-4o", "openrouter.ai", "openai/gpt-4o"),
        ("anthropic:messages:claude-x", "proxy.example", "claude-x"),
        ("ollama:chat:qwen3:0.6b", "localhost", "qwen3:0.6b"),
        ("openai/gpt-4o", "api.openai.com", "gpt-4o"),
        ("openai/gpt-4o", "openrouter.ai", "openai/gpt-4o"),
        ("openrouter/openai/gpt-4o", "openrouter.ai", "openai/gpt-4o"),
        ("openrouter/auto", "openrouter.ai", "openrouter/auto"),
        ("mistral:7b", "localhost", "mistral:7b"),
    ],
)
def test_a_label_is_not_sent_as_the_models_id(name, host, expected):
    assert model_id(name, URL(f"https://{host}/v1")) == expected


def test_an_export_gives_a_labelled_model_its_id():
    results = samples.table(samples.texts(8), [[0, 1]] * 8, (1, 2), ["openai:gpt-4o-mini", "b"])
    export = rl.save_router(rl.KNNRouter(k=3).fit(rl.load_experiment(results)), "router")
    assert routes_of(export)["openai:gpt-4o-mini"].model == "gpt-4o-mini"


def test_routers_that_are_served_from_memory_have_their_own_revision_ids(models):
    router, ids = fitted(models), set()
    for weight in (0, 1):
        with serve_in_background(router.at(cost_weight=weight)) as server:
            ids.add(Client(server.url).ask().headers["x-routerlab-revision"])
    assert len(ids) == 2


def test_retention_in_a_copy_of_a_config_spares_the_originals_records(
    small, start, records, tmp_path
):
    text = f"format: 1\ndefault_route: a\nroutes: {{a: {{target: '{small.url}'}}}}\n"
    asked = []
    for name in ("original.yaml", "copy.yaml"):
        (file := tmp_path / name).write_text(f"{text}records: {{path: {records}}}")
        asked.append(start(load_config(file), file=file).ask().id)
    rows(records, count=2)
    file.write_text(f"{text}records: {{path: {records}, retention_days: 0.000000001}}")
    wait_until(lambda: len(rows(records)) == 1)
    assert rows(records)[0]["id"] == asked[0]
