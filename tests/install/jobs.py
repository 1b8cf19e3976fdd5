"""What an installed routerlab must be able to do. Its providers and clients are the tests' own."""

import contextlib
import json
import re
import shutil
import signal
import subprocess
from pathlib import Path

from ruamel.yaml import YAML

from tests.install.environments import FULL, run, variables
from tests.serve.harness import Client, Upstream, rows, wait_until
from tests.serve.replies import PROTOCOLS, kev_answer
from tests.serve.test_sharing import StateServer

FIXTURES = FULL / "tests/fixtures"


@contextlib.contextmanager
def upstream(name):
    server = Upstream(name)
    try:
        yield server
    finally:
        server.stop()


@contextlib.contextmanager
def serving(command, folder, **options):
    """Run an endpoint on a free port and yield its client. It must then stop on SIGTERM."""
    log = folder / "endpoint.log"
    options = {"cwd": folder, "env": variables()} | options
    with log.open("w") as file:
        process = subprocess.Popen([*command, "--port", "0"], stdout=file, stderr=file, **options)

    def port():
        assert process.poll() is None, log.read_text()
        return re.search(r"^Serving .*:(\d+)/v1\n", log.read_text(), re.MULTILINE)

    try:
        yield Client(f"http://127.0.0.1:{wait_until(port)[1]}/v1")
        process.terminate()
        assert process.wait(60) in (0, -signal.SIGTERM)
        assert "Traceback" not in log.read_text()
    finally:
        process.kill()
        process.wait()
        print(log.read_text())


def write_config(folder, provider, **keys):
    """Write a config whose two routes lead to this provider."""
    routes = {name: {"target": provider.url, "criteria": name} for name in ("small", "large")}
    folder.mkdir(exist_ok=True)
    config = {"format": 1, "default_route": "large", "routes": routes} | keys
    YAML().dump(config, folder / "routerlab.yaml")
    return folder


def stored_decisions(kind):
    """Return the model that the stored export of this kind chooses for each of some texts."""
    decisions = json.loads((FIXTURES / "export-1.json").read_text())[kind]["decisions"]
    return {text: each["model"] for text, each in decisions.items() if each["source"] == "router"}


def check_main_job(python, folder):
    with upstream("small") as provider:
        output = run(python, Path(__file__).with_name("main_job.py"), provider.url, cwd=folder)
    found = json.loads(output.splitlines()[-1])
    assert Path(found["home"]).is_relative_to(folder)
    assert found["collected"] == [[1, 1]] * 8
    assert found["loaded"] == [[0, 1]] * 8
    assert found["by_other_encoder"] == "b"
    assert found["served"] == found["saved"]
    assert found["kev"] == "code"
    assert "<svg" in (folder / "report.html").read_text()


def check_endpoint(python, folder):
    command = [python, "-m", "routerlab.serve"]
    with upstream("provider") as provider:
        for kind in ("blend", "knn"):
            _check_export(command, folder / kind, provider, kind)
        _check_relay(command, folder / "relay", provider)
        _check_workers_with_a_remote_kev(command, folder / "workers", provider)


def _check_export(command, folder, provider, kind):
    shutil.copytree(FIXTURES / f"export-1-{kind}", folder)
    write_config(folder, provider, router="trained", records=False, kev_timeout_s=60)
    with serving(command, folder) as client:
        wait_until(lambda: client.ask("Have you loaded?").went[1] != "fail-open")
        for text, model in stored_decisions(kind).items():
            assert client.ask(text).went == (model, "router")


def _check_relay(command, folder, provider):
    with upstream("broken") as broken:
        broken.fails()
        routes = {"large": {"target": broken.url, "relay": ["spare"]}}
        routes["spare"] = {"target": provider.url, "model": "gpt-4o"}
        write_config(folder, provider, routes=routes, records="records.sqlite")
        with serving(command, folder) as client:
            for protocol in PROTOCOLS:
                assert client.say(protocol) == client.say(protocol, stream=True) == "provider"
    assert broken.seen and len(rows(folder / "records.sqlite", count=6)) == 6


def _check_workers_with_a_remote_kev(command, folder, provider):
    with upstream("kev") as kev, contextlib.ExitStack() as stack:
        kev.replies(kev_answer("small"))
        stack.callback((state := StateServer(folder.parent)).stop)
        keys = {"kev_url": kev.url, "state_url": state.url, "records": "records.sqlite"}
        write_config(folder, provider, kev_timeout_s=60, **keys)
        with serving([*command, "--workers", "2"], folder) as client:
            rows(folder / "records.sqlite", "revisions", count=2)  # both workers have started
            for protocol in PROTOCOLS:
                assert client.ask(f"A question in {protocol}?", protocol).went == ("small", "kev")
            wait_until(lambda: client.metric("requests", status="200") == 3)
            assert not client.health()["conversations"].get("problem")
    assert len(rows(folder / "records.sqlite", count=3)) == 3
