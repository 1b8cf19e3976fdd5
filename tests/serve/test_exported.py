"""An exported router, served by the command and from a notebook."""

import asyncio
import re
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai
import pytest

import routerlab as rl
from routerlab.serve.background import serve_in_background
from tests import samples
from tests.real_model import MODEL, real_model  # noqa: F401
from tests.serve import replies
from tests.serve.harness import Client, command, text_of, wait_until


@pytest.fixture(scope="module")
def router():
    return rl.KNNRouter(k=5, cost_weight=0.1).fit(rl.load_experiment(samples.two_topics()))


@pytest.fixture
def endpoints(small, large):
    return {"small": small.url, "large": large.origin}


@pytest.fixture
def folder(router, endpoints, tmp_path):
    rl.save_router(router, tmp_path / "router", endpoints)
    return tmp_path


def test_the_command_decides_as_the_notebook_did_and_imports_little(router, folder):
    texts = [samples.EASY, samples.HARD, "Qui a peint la Joconde ?", samples.EASY * 2000]
    with command(folder, options=["-X", "importtime"]) as client:
        for text in texts:
            decision, wrapped = router.route(text), f"<system-reminder>x</system-reminder>{text}"
            fields = client.ask(wrapped).route
            assert (fields["route"], fields["source"]) == (decision.model, decision.source)
            assert fields["confidence"] == round(decision.confidence, 2)
        for protocol in replies.PROTOCOLS:
            assert client.say(protocol, samples.EASY) == "small"
            assert client.say(protocol, samples.HARD, stream=True) == "large"
        output = client.output()
    assert output.count("source=") == 10 and "recipe" not in output and "client-key" not in output
    imported = set(re.findall(r"^import time:.*\| +(\w+)", output, re.MULTILINE))
    heavy = {"torch", "pandas", "sklearn", "altair", "IPython", "ipywidgets", "jupyter_core"}
    assert "onnxruntime" in imported and not imported & heavy


def test_a_real_model_answers_the_openai_client(router, tmp_path, real_model):  # noqa: F811
    rl.save_router(router, tmp_path / "router", {"small": {"target": real_model, "model": MODEL}})
    body = replies.request("chat", samples.EASY, max_tokens=8, temperature=0)
    with command(tmp_path) as client:
        reply = client.sdk("chat").with_raw_response.create(**body)
        streamed = "".join(map(text_of, client.sdk("chat").create(**body, stream=True)))
    direct = Client(real_model).sdk("chat").create(**body | {"model": MODEL})
    assert '"route": "small"' in reply.headers["x-kev-route"]
    assert reply.parse().choices[0].message.content == direct.choices[0].message.content
    assert streamed.strip() == direct.choices[0].message.content.strip() != ""


@pytest.mark.parametrize("pattern", ["router.json", "arrays-*"])
def test_a_corrupted_router_fails_open_and_health_says_why(folder, pattern):
    file = next(folder.glob(f"router/trained/{pattern}"))
    file.write_bytes(file.read_bytes()[:100])
    with command(folder, "router") as client:
        reply, health = client.ask(samples.EASY), client.health()
    assert (reply.status, reply.went) == (200, ("large", "fail-open"))
    assert health["decider"]["state"] == "broken" and "damaged" in health["decider"]["problem"]
    assert health["stats"]["fail_open"] == 1


def test_sigterm_lets_a_stream_finish(folder, small):
    first, *rest = replies.stream("chat", "the end")
    small.streams(first, go := threading.Event(), *rest)
    with command(folder) as client, ThreadPoolExecutor() as threads:
        answer = threads.submit(client.say, "chat", samples.EASY, stream=True)
        wait_until(lambda: small.seen)
        client.process.send_signal(signal.SIGTERM)
        wait_until(lambda: not listening(client.port))
        go.set()
        assert answer.result() == "the end"
        client.process.wait(60)


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize(
    "arguments, message",
    [(["missing.yaml"], "missing.yaml cannot be read"), (["--host", "0.0.0.0"], "auth_token_env")],
)
def test_the_command_refuses_in_one_message(folder, arguments, message):
    program = [sys.executable, "-m", "routerlab.serve", *arguments, "--port", "0"]
    result = subprocess.run(program, cwd=folder, capture_output=True, text=True, timeout=120)
    assert result.returncode == 1 and message in result.stderr and "Traceback" not in result.stderr


def test_a_notebook_serves_from_inside_its_event_loop(router, endpoints, tmp_path, monkeypatch):
    async def cell():
        with serve_in_background(router, endpoints) as server:
            assert server.url in repr(server) and endpoints["small"] in repr(server)
            client = Client(server.url)
            assert client.ask(samples.EASY).went == ("small", "router")
            with pytest.raises(rl.RouterlabError, match="Cannot listen"):
                serve_in_background(router, endpoints, client.port)
        server.stop()
        assert not listening(client.port) and "Stopped" in repr(server)
        serve_in_background(router, endpoints, client.port).stop()

    monkeypatch.chdir(tmp_path)
    asyncio.run(cell())
    assert not list(tmp_path.iterdir())


def test_both_sdks_read_the_list_of_models(serve):
    url = serve(routed_models=["auto"]).url
    for sdk, base_url in ((openai.OpenAI, url), (anthropic.Anthropic, url.removesuffix("/v1"))):
        models = sdk(base_url=base_url, api_key="unused").models.list()
        assert [model.id for model in models] == ["auto", "small", "spare", "large"]


def test_a_model_may_have_any_name(small, tmp_path):
    name = 'модель "1"\n$HOME: {x}'
    results = samples.two_topics().replace({"model": {"small": name}})
    rl.save_router(rl.KNNRouter(k=5).fit(rl.load_experiment(results)), tmp_path, {name: small.url})
    with command(tmp_path) as client:
        assert client.ask(samples.EASY).route["model"] == small.seen[0].body["model"] == name
        assert client.metric("decisions", route=name) == 1
