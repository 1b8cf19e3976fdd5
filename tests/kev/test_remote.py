import json
import pickle
import runpy
import subprocess
import sys
import threading

import numpy as np
import pytest

from routerlab import Kev, RouterlabError
from routerlab.kev import conversation_state, remote
from routerlab.kev.api import backend_of
from routerlab.kev.questions import APPLICABLE, COMPETENCE, COMPLEXITY, route_question
from tests.kev.servers import listening, system_one
from tests.kev.tiny import cases, close, tiny

CASE = cases()["four-questions"]
REQUEST = CASE["request"]


@pytest.fixture
def server():
    with system_one(tiny()) as running:
        yield running


def test_it_sends_the_request_in_order_with_the_bearer(server, monkeypatch):
    monkeypatch.setenv("KEV_KEY", "sesame\n")
    kev = Kev.load(f"{server.url}/api/alpha/decisions", api_key_env="KEV_KEY")
    assert kev.answer(REQUEST)["answers"] == close(CASE["answers"])
    (call,) = server.calls
    assert (call.path, call.headers["authorization"]) == ("/api/alpha/decisions", "Bearer sesame")
    assert call.body.decode() == json.dumps(REQUEST)
    assert "sesame" not in f"{kev!r}{backend_of(kev).to_stored()}{pickle.dumps(kev)}"


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/systemone"])
def test_a_base_url_is_enough_and_no_key_is_sent_unasked(server, path, monkeypatch):
    with listening(lambda call: (502, {}, {})) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        Kev.load(server.url + path).answer(REQUEST)
    assert (server.calls[0].path, proxy.calls) == ("/v1/systemone", [])
    assert "authorization" not in server.calls[0].headers


def test_each_provider_is_asked_for_its_own_model(server, monkeypatch):
    assert "jev-latest" in repr(Kev.load("https://api.typesafe.ai/v1/systemone"))
    monkeypatch.setitem(remote.LATEST_MODELS, "127.0.0.1", "jev-latest")
    assert Kev.load(server.url).answer(REQUEST)["model"] == "jev-latest"
    assert Kev.load(server.url, model="mine").answer(REQUEST)["model"] == "mine"
    assert Kev.load(server.url).answer(REQUEST | {"model": "named"})["model"] == "named"


def test_its_outputs_are_the_local_kevs(server):
    states = [f"Count to {n}" for n in range(9)]
    far, near = (
        list(backend_of(k).outputs(states, REQUEST["questions"]))
        for k in (Kev.load(server.url), tiny())
    )
    np.testing.assert_allclose(far, np.array(near)[:, : len(far[0])], atol=2e-4)


def test_other_weights_behind_one_url_get_another_fingerprint():
    serving = [tiny()]
    with listening(lambda call: (200, serving[-1].answer(json.loads(call.body)), {})) as server:
        before = backend_of(Kev.load(server.url)).fingerprint
        assert backend_of(Kev.load(server.url)).fingerprint == before
        serving.append(tiny("qwen3_5"))
        assert backend_of(Kev.load(server.url)).fingerprint != before


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (401, {"detail": "bad key sesame"}, r"401 \(bad key \[key\]\).*api_key_env"),
        (422, {"detail": [{"msg": "Field required", "input": "sesame"}]}, "Field required"),
        (429, {"error": {"message": "Slow down"}}, "429 .Slow down"),
        (307, {}, "307"),
        (502, b"<html>", "502 .Bad Gateway"),
        (200, b"<html>", "no proper answer"),
        (200, [], "no proper answer"),
        (200, {"answers": {}}, "no proper answer to q"),
        (200, {"answers": {"q": {"noul": 7}}}, "no proper answer to q"),
    ],
)
def test_a_bad_reply_is_named_without_secrets(status, body, cause, monkeypatch):
    monkeypatch.setenv("KEV_KEY", "sesame")
    with listening(lambda call: (status, body, {"location": "/elsewhere"})) as server:
        kev = Kev.load(f"{server.url}/v1/systemone?key=sesame", api_key_env="KEV_KEY")
        with pytest.raises(RouterlabError, match=cause) as caught:
            list(backend_of(kev).outputs(["Hello"], {"q": {"type": "noul"}}))
    assert "sesame" not in str(caught.value)
    assert len(server.calls) == 1


def test_a_silent_server_times_out():
    finished = threading.Event()
    with listening(lambda call: finished.wait() and (200, {}, {})) as server:
        with pytest.raises(RouterlabError, match="Timeout"):
            Kev.load(server.url, timeout=0.05).answer(REQUEST)
        finished.set()


def test_keys_stay_out_of_errors_and_exports(server):
    with pytest.raises(RouterlabError, match="variable UNSET_KEV_KEY holds no key"):
        Kev.load(server.url, api_key_env="UNSET_KEV_KEY")
    with pytest.raises(RouterlabError, match="variable in api_key_env holds no key"):
        Kev.load(server.url, api_key_env="sk-pasted-key")
    with pytest.raises(RouterlabError, match="holds no secrets"):
        backend_of(Kev.load(server.url.replace("//", "//me:sesame@"))).to_stored()


def test_a_url_needs_no_torch(server):
    script = (
        "import sys, routerlab as rl\n"
        "router = rl.KevRouter(rl.Kev.load(sys.argv[1]), {'only': 'All'})\n"
        "print(router.route('Hello').model, {'torch', 'transformers', 'pandas'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script, server.url]) == b"only set()\n"


@pytest.mark.slow
def test_requests_and_replies_fit_typesafes_own_schema(server, tmp_path):
    install = ["pip", "install", "--no-deps", "--target", tmp_path, "typesafe-sdk==0.7.6"]
    subprocess.run([sys.executable, "-m", *install], check=True)
    file = tmp_path / "typesafe_sdk" / "_schemas" / "models.py"
    wire = runpy.run_path(str(file))
    asked = {"route": route_question({"a": "One", "b": ""}), "complexity": COMPLEXITY}
    asked |= {"competence": COMPETENCE, "applicable": APPLICABLE}
    kev = Kev.load(server.url)
    state = conversation_state(kev, "Again", [{"user": "Hi", "assistant": "No"}]).state
    reply = kev.answer({"state": state, "questions": asked})
    for name in ("SystemOneRequest", "SystemOneResponse"):
        wire[name].model_rebuild(_types_namespace=wire)
    assert wire["SystemOneRequest"].model_validate_json(server.calls[0].body).state == state
    assert wire["SystemOneResponse"].model_validate(reply).answers.keys() == asked.keys()
