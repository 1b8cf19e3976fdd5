"""The files in serve/, started as their first lines say, and a short fault run."""

import configparser
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from routerlab.config.files import load_config
from routerlab.config.schema import Config
from routerlab.serve.deciders.decider import Decider
from routerlab.serve.process.banner import LEAVES, describe_decider, describe_routes
from tests.serve.harness import EASY, HARD, command
from tests.serve.replies import assistant, kev_answer, user

ROOT = Path(__file__).parents[2]


def test_an_exported_router(tmp_path, small):
    env = os.environ | {"OLLAMA_URL": small.url}
    subprocess.run([sys.executable, ROOT / "serve/exported.py"], cwd=tmp_path, env=env, check=True)
    with command(tmp_path, "router") as client:
        assert client.ask("What is 12 + 7?").went[1] in ("router", "unfamiliar")
    assert small.seen[0].body["model"].startswith("smollm2:")


def test_a_kev_router_file(tmp_path, kev, small, spare, large):
    kev.replies(kev_answer("code"))
    text = (ROOT / "serve/kev-router.yaml").read_text()
    (tmp_path / "kev-router.yaml").write_text(f"{text}kev_url: {kev.url}/systemone\n")
    urls = {"FAST": small.url, "CODE": spare.url, "POWERFUL": large.url}
    env = {f"KEV_ROUTER_TARGET_{name}": url for name, url in urls.items()}
    with command(tmp_path, env=env, options=["-X", "importtime"]) as client:
        assert client.say("chat") == "spare"
        assert " torch\n" not in client.output() and " httpx2\n" in client.output()


def test_categories(tmp_path, kev, small, large):
    shutil.copy(ROOT / "serve/categories.yaml", tmp_path / "routerlab.yaml")
    env = {"KEV_URL": kev.url, "LOCAL_URL": small.url, "HOSTED_URL": large.url}
    session = {"x-routerlab-session": "outside the control group"}
    with command(tmp_path, env=env) as client:
        kev.replies(kev_answer("code"))
        assert client.ask(EASY, headers=session).went == ("code", "kev")
        kev.replies(kev_answer("code", competence={"score": 0.4}, applicable={"noul": 0.9}))
        later = client.ask([user(EASY), assistant(), user(HARD)], headers=session)
        assert later.went == ("code-primary", "kev")


def test_relay(tmp_path, small, spare, large):
    env = {"LOCAL_URL": small.url, "SPARE_URL": spare.url, "HOSTED_URL": large.url}
    with command(
        tmp_path, ROOT / "serve/relay.yaml", env=env | {"OPENROUTER_API_KEY": "k"}
    ) as client:
        assert client.say("chat") == "small"
        small.stop()
        assert (client.say("chat"), client.say("messages")) == ("spare", "spare")
        spare.stop()
        assert client.say("messages") == "large"
    assert large.seen[0].headers["authorization"] == "Bearer k"


@pytest.mark.parametrize("name", ["categories.yaml", "kev-router.yaml", "relay.yaml"])
def test_ollama_routes_have_its_default_window(name, monkeypatch):
    monkeypatch.setenv("KEV_URL", "http://localhost:1")  # only loaded, and never called
    routes = load_config(ROOT / "serve" / name).routes.values()
    assert {route.max_context_tokens for route in routes if ":11434" in route.shown_url} == {4096}


def test_the_systemd_units_command(tmp_path, small):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(ROOT / "serve/routerlab.service")
    _, *module, folder = unit["Service"]["ExecStart"].split()
    assert module == ["-m", "routerlab.serve"]
    (place := tmp_path / folder.lstrip("/")).mkdir(parents=True)
    (place / "routerlab.yaml").write_text((ROOT / "serve/relay.yaml").read_text())
    env = dict.fromkeys(["LOCAL_URL", "SPARE_URL", "HOSTED_URL"], small.url)
    with command(tmp_path, place, env=env) as client:
        assert client.say("chat") == "small"


def test_the_start_says_what_leaves_the_machine():
    routes = {"here": {"target": "http://localhost:1"}, "far": {"target": "https://u:pw@a.example"}}
    keys = {"routes": routes, "default_route": "here", "kev_url": "https://b.example/x?key=pw"}
    config = Config.check(keys, "the test")
    lines = [*describe_routes(config), describe_decider(config, Decider(config))]
    assert [LEAVES in line for line in lines] == [False, True, True]
    assert "pw" not in str(lines)


def test_a_short_fault_run():
    program = [sys.executable, "-m", "benchmarks.faults", "--requests", "400"]
    result = subprocess.run(program, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
