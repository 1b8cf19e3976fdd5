import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import routerlab as rl
from routerlab.config.files import load_config
from tests import samples

LOCAL = "http://localhost:11434/v1"


def fitted(**scores):
    """Models from the cheapest to the priciest, each with one score on every input."""
    prices = range(1, len(scores) + 1)
    results = samples.table(samples.texts(8), [[*scores.values()]] * 8, prices, list(scores))
    return rl.KNNRouter().fit(rl.load_experiment(results))


def config_of(folder):
    return load_config(Path(folder) / "routerlab.yaml")


def edit(folder, old, new):
    file = folder / "routerlab.yaml"
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


def test_an_export_can_be_moved_reopened_and_saved_at_another_point(tmp_path):
    router = rl.KNNRouter(k=5).fit(rl.load_experiment(samples.two_topics()))
    export = rl.save_router(router, tmp_path / "my router", {"small": LOCAL})
    assert f"python -m routerlab.serve '{os.fspath(export)}'" in str(export)
    assert "ROUTERLAB_TARGET_LARGE" in str(export) and "TARGET_SMALL" not in str(export)
    moved = Path(shutil.move(export, tmp_path / "moved"))
    assert rl.load_router(moved).route(samples.HARD) == router.route(samples.HARD)
    assert not any(b"recipe" in file.read_bytes() for file in moved.rglob("*.*"))

    before = (moved / "routerlab.yaml").read_text()
    rl.save_router(rl.load_router(moved).at(cost_weight=9), moved)
    assert rl.load_router(moved).route(samples.HARD).model == "small"
    assert (moved / "routerlab.yaml").read_text() == before


def test_the_default_scores_best_and_relays_lead_only_upward(tmp_path):
    config = config_of(rl.save_router(fitted(a=0.5, b=0.2, c=0.9, d=0.5), tmp_path))
    assert config.default_route == "c"
    relays = {name: "".join(route.relay) for name, route in config.routes.items()}
    assert relays == {"a": "c", "b": "acd", "c": "", "d": "c"}


def test_each_remote_origin_has_a_key_of_its_own(tmp_path):
    endpoints = {
        "a": LOCAL,
        "b": "https://api.openai.com/v1",
        "c": "https://my-host.example/v1",
        "d": {"target": "https://my-host.example/other", "model": "d:latest"},
        "e": "https://my.host.example/v1",
        "f": {"target": "https://openrouter.ai/api/v1", "api_key_env": "MINE"},
    }
    export = rl.save_router(fitted(**dict.fromkeys(endpoints, 1)), tmp_path, endpoints)
    host = "ROUTERLAB_KEY_MY_HOST_EXAMPLE"
    keys = [route.api_key_env for route in config_of(export).routes.values()]
    assert keys == [None, "OPENAI_API_KEY", host, host, f"{host}_2", "MINE"]
    assert all(key in str(export) for key in keys[1:])


@pytest.mark.parametrize(
    "endpoints, message",
    [
        ({"typo": LOCAL}, r"'typo'.*\['a', 'b'\]"),
        (LOCAL, "must map each"),
        ({"a": "localhost:11434"}, "http://"),
        ({"a": {"target": LOCAL, "modle": "x"}}, "routes.a.modle"),
        ({"a": {"target": LOCAL, "relay": ["nowhere"]}}, "nowhere"),
        ({"a": "https://me:SECRET@host.example"}, "no secret"),
        ({"a": {"target": {"url": "https://host.example?api_key=SECRET"}}}, "no secret"),
        ({"a": {"target": LOCAL, "api_key": "SECRET"}}, "api_key_env"),
        ({"a": {"target": LOCAL, "api_key_env": "sk-SECRET"}}, "not the secret"),
        ({"a": {"target": LOCAL, "api_key_env": "gsk_SECRET1234567890abcdefgh"}}, "not the secret"),
    ],
)
def test_bad_endpoints_are_refused_and_nothing_is_written(tmp_path, endpoints, message):
    with pytest.raises(rl.RouterlabError, match=message) as caught:
        rl.save_router(fitted(a=0, b=1), tmp_path / "router", endpoints)
    assert "SECRET" not in str(caught.value) and not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["notes.txt", "routerlab.yaml"])
def test_a_folder_that_holds_something_else_is_refused(tmp_path, name):
    (tmp_path / name).write_text("mine")
    for place in (tmp_path, tmp_path / name):
        with pytest.raises(rl.RouterlabError, match="Choose a"):
            rl.save_router(fitted(a=0, b=1), place)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_exporting_again_keeps_edits_and_comments(tmp_path):
    endpoints = {"a": LOCAL, "b": "https://api.openai.com/v1"}
    rl.save_router(fitted(a=0, b=1), tmp_path, endpoints)
    edit(tmp_path, 'model: "a"', "model: qwen  # the small one\n    multimodal: false")
    edit(tmp_path, "11434", "9999")
    edit(tmp_path, "OPENAI_API_KEY", "WORK_KEY")
    edit(tmp_path, "routes:", "# Ask Sam first.\nlisten_port: 9000\nroutes:")
    edited = (tmp_path / "routerlab.yaml").read_text()
    for again in (endpoints, None):
        rl.save_router(fitted(a=0, b=1), tmp_path, again)
        assert (tmp_path / "routerlab.yaml").read_text() == edited

    config = config_of(rl.save_router(fitted(a=1, b=0), tmp_path, {"b": "https://openrouter.ai"}))
    assert (config.default_route, config.routes["b"].relay) == ("a", ("a",))
    assert (config.routes["a"].model, config.routes["b"].api_key_env) == (
        "qwen",
        "OPENROUTER_API_KEY",
    )
    assert "# the small one" in (tmp_path / "routerlab.yaml").read_text()


def test_exporting_again_follows_a_changed_set_of_models(tmp_path):
    rl.save_router(fitted(a=0.1, b=0.9, c=0.5, d=0.2, e=0.3), tmp_path, {"a": LOCAL, "b": LOCAL})
    edit(tmp_path, 'model: "d"', 'model: "d"  # keep this note')
    config = config_of(rl.save_router(fitted(a=0.1, new=0.8), tmp_path))
    assert (config.default_route, config.routes["a"].relay) == ("new", ("new",))
    assert str(config.routes["a"].url) == LOCAL
    assert "# keep this note" in (tmp_path / "routerlab.yaml").read_text()
    rl.save_router(fitted(a=0.1, b=0.9, c=0.5), clean := tmp_path / "clean")
    assert list(config_of(rl.save_router(fitted(a=0.1, new=0.8), clean)).routes) == ["a", "new"]


def test_a_broken_edit_is_reported_and_kept(tmp_path):
    rl.save_router(fitted(a=0, b=1), tmp_path)
    edit(tmp_path, "routes:", "routes: [")
    with pytest.raises(rl.RouterlabError, match="line"):
        rl.save_router(fitted(a=0, c=1), tmp_path)
    assert "routes: [" in (tmp_path / "routerlab.yaml").read_text()


NAMES = st.sampled_from(["null", "true", "1.0", "<<", "a-b", "a.b", "key", "$HOME", "x" * 300])


@given(st.lists(NAMES | st.text(min_size=1), min_size=2, max_size=4, unique_by=str.strip))
def test_model_names_are_any_text(names):
    router = fitted(**{name.strip() or "blank": 1 for name in names})
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(2):
            routes = config_of(rl.save_router(router, folder)).routes
            assert [route.model for route in routes.values()] == list(routes) == list(router.models)
            assert len({route.target.env for route in routes.values()}) == len(names)


def test_after_a_switch_of_vendor_other_models_requests_do_not_follow(tmp_path):
    study = rl.compare(rl.load_experiment(samples.two_topics(20)), current="large")
    study.choose(model="small").export(tmp_path, {"small": LOCAL})
    assert config_of(tmp_path).other_models == "refuse"
    rl.save_router(rl.load_router(tmp_path), tmp_path)
    assert config_of(tmp_path).other_models == "refuse"
    study.choose(model="large").export(tmp_path)
    assert config_of(tmp_path).other_models == "pass"
    study.choose(model="small").export(tmp_path, {"small": LOCAL, "large": LOCAL})
    assert config_of(tmp_path).other_models == "pass"


def test_the_model_in_use_is_routed_unless_the_user_says_otherwise(tmp_path):
    experiment = rl.load_experiment(samples.two_topics(20))

    def export(current):
        study = rl.compare(experiment, {"knn": rl.KNNRouter()}, current=current)
        study.export(tmp_path, {"large": {"target": LOCAL, "model": "large-1"}})
        return config_of(tmp_path).routed_models

    assert export(None) is None
    assert export("large") == ("auto", "large-1")
    rl.save_router(rl.load_router(tmp_path), tmp_path)
    assert config_of(tmp_path).routed_models == ("auto", "large-1")
    assert export("small") == ("auto", "small")
    edit(tmp_path, "[auto, small]", "[mine]")
    assert export("large") == ("mine",)
    with pytest.raises(rl.RouterlabError, match=r"Name one of \['small', 'large'\]"):
        export("huge")
