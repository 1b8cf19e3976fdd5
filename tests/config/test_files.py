import json
import os

import pytest

from routerlab.config.files import find_config, load_config
from routerlab.errors import RouterlabError

ONE = "format: 1\ndefault_route: a\nroutes:\n  a: {target: 'http://localhost:1'%s}\n"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in [name for name in os.environ if name.startswith("KEV_ROUTER")]:
        monkeypatch.delenv(name)


@pytest.fixture
def load(tmp_path):
    def load(content, encoding="utf-8"):
        text = content if isinstance(content, str) else json.dumps(content, indent="\t")
        (tmp_path / "config").write_text(text, encoding)
        return load_config(tmp_path / "config")

    return load


def test_the_places_in_order(tmp_path, monkeypatch):
    with pytest.raises(RouterlabError, match="nothing to serve"):
        find_config()
    monkeypatch.setenv("KEV_ROUTER_TARGET_FAST", "http://localhost:1")
    assert find_config() is None
    places = ".config/kev-router/config.yaml kev-router.json kev-router.yaml named"
    for place in [*places.split(), "router/routerlab.yaml", "routerlab.yaml"]:
        if place == "named":  # found though it is missing, so that this is reported
            monkeypatch.setenv("KEV_ROUTER_CONFIG", place)
        else:
            (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / place).touch()
        assert find_config().resolve() == tmp_path / place


def test_kev_routers_variables_are_a_config(monkeypatch):
    monkeypatch.setenv("KEV_ROUTER_TARGET_CODE", "http://localhost:1")
    monkeypatch.setenv("KEV_ROUTER_MAX_STATE_CHARS", "2000")
    config = load_config(None)
    urls = {name: route.url and str(route.url) for name, route in config.routes.items()}
    assert urls == {"fast": None, "code": "http://localhost:1", "powerful": None}
    assert (config.default_route, config.complexity_route) == ("fast", "powerful")
    assert (config.decide, config.lowconf_min_confidence) == ("conversation", 0.5)
    assert (config.kev_url, config.max_state_chars) == ("http://127.0.0.1:8009/v1/systemone", 2000)


def test_every_form_of_kev_routers_file(load, monkeypatch, caplog):
    monkeypatch.setenv("THERE", "http://localhost:2")
    monkeypatch.setenv("PORT", "3")
    routes = {
        "a": {"target": "http://localhost:1", "note": "mine"},
        "b": {"target": {"type": "env", "env": "THERE", "fallback": "http://localhost:9"}},
        "c": {"target": {"type": "env", "env": "NOT_SET", "fallback": "http://localhost:$PORT"}},
        "d": {"target": {"type": "static", "url": "http://localhost:4"}, "multimodal": True},
        "e": {"target": "$NOT_SET", "model": "${PORT}b"},
    }
    keys = {"routes": routes, "kev_url": None, "listen_port": "$PORT", "kev": {"api_key_env": "K"}}
    config = load(keys)
    assert [route.url and route.url.port for route in config.routes.values()] == [1, 2, 3, 4, None]
    assert (config.default_route, config.complexity_route, config.listen_port) == ("a", None, 3)
    assert (config.routes["e"].model, config.routes["a"].multimodal) == ("3b", False)
    assert "ignoring the unknown keys ['note']" in caplog.text
    assert load(keys | {"default_model": "c"}).default_route == "c"


def test_the_clients_key_is_not_spread_over_providers(load):
    def routes(**second):
        targets = {"a": "https://one.example", "b": "https://two.example", "c": "http://localhost"}
        routes = {name: {"target": url} for name, url in targets.items()}
        return {"routes": routes | {"b": routes["b"] | second}}

    for unsettled in (routes(), routes(pass_client_key=True)):
        with pytest.raises(RouterlabError, match=r"one\.example, https://two\.example"):
            load(unsettled)
    for settled in (routes(api_key_env="KEY"), routes(pass_client_key=False)):
        assert [route.pass_client_key for route in load(settled).routes.values()] == [1, 0, 1]


def test_a_loaded_config_does_not_read_the_environment_or_the_disk(load, tmp_path, monkeypatch):
    def set_everything(value):
        monkeypatch.setenv("THERE", f"http://{value}.example")
        monkeypatch.setenv("STATE", f"redis://{value}.example")
        for name in ("KEY", "HEADER", "TOKEN"):
            monkeypatch.setenv(name, f"{value}-{name}")
        (tmp_path / "trained" / "router.json").write_text(value)

    (tmp_path / "trained").mkdir()
    route = {"target": "$THERE", "api_key_env": "KEY", "headers": {"x-gate": "$HEADER"}}
    keys = {"format": 1, "default_route": "a", "routes": {"a": route}, "router": "trained"}
    keys |= {"auth_token_env": "TOKEN", "state_url": "$STATE"}
    set_everything("first")
    fingerprint, config = load(keys).fingerprint, load(keys)
    set_everything("second")
    assert config.routes["a"].url.host == "first.example"
    assert config.state_address() == "redis://first.example"
    assert config.secrets == {"first-KEY", "first-HEADER", "first-TOKEN"}
    assert config.fingerprint == fingerprint != load(keys).fingerprint


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_format_1_as_windows_saves_it_has_its_own_defaults(load, encoding):
    config = load((ONE % "").replace("\n", "\r\n"), encoding)
    assert (config.decide, config.lowconf_min_confidence, config.kev_url) == ("turn", 0, None)
    assert not config.routes["a"].pass_client_key


@pytest.mark.parametrize(
    "content, named",
    [
        (ONE % ", relai: [a]", "routes.a.relai"),
        (ONE % ", relay: [b]", "routes.a.relay: 'b'"),
        (ONE % ", primary: b", "routes.a.primary"),
        (ONE % ", max_context_tokens: lots", "routes.a.max_context_tokens"),
        (ONE % ", api_key: SECRET", "api_key would store a secret"),
        (ONE % ", api_key: 'SECRET", "line 5"),
        (ONE % "" + "  a: {}", "line 5"),
        (ONE % "" + "router: r\nkev_url: http://localhost:2", "only one of"),
        ((ONE % "").replace("format: 1", "format: 2"), "format"),
        ("routes: [a, b]", "routes"),
        ("routes: {a: {api_key: SECRET}}", "api_key"),
        (ONE % "" + "kev_api_key_env: KEY", r"Use kev\.api_key_env"),
        ("kev_api_key_env: KEY", r"Use kev\.api_key_env"),
        (ONE % "" + "image_route: a", "image_route: there is no such key"),
        ("- a", "keys and values"),
    ],
)
def test_a_config_that_cannot_be_understood_names_the_key(load, content, named):
    with pytest.raises(RouterlabError, match=named) as caught:
        load(content)
    assert "SECRET" not in str(caught.value)


@pytest.mark.parametrize(
    "value, kept", [("false", None), ("off", None), ("no", None), ("true", ""), ("a.db", "a.db")]
)
def test_records_are_a_switch_or_a_path_beside_the_file(tmp_path, value, kept):
    file = tmp_path / "routerlab.yaml"
    file.write_text(f"{{format: 1, default_route: a, routes: {{a: {{}}}}, records: {value}}}")
    records = load_config(file).records
    assert (records and (records.path or "")) == (kept and tmp_path / kept)
