"""kev as the decider: behind a URL, in process, and as kev-router's users know it."""

import asyncio
import json
import shutil
import threading

import pytest

import routerlab as rl
from routerlab.config.files import load_config
from routerlab.config.schema import Config
from routerlab.kev.questions import COMPLEXITY, route_question
from routerlab.serve.deciders.backend import DeciderBackend
from routerlab.serve.deciders.decider import Decider
from routerlab.serve.routing.decision import Advice
from routerlab.serve.routing.state import Choice
from tests.kev.tiny import VECTORS, tiny
from tests.serve import replies
from tests.serve.harness import EASY, HANG, HARD, command, wait_until
from tests.serve.replies import assistant, kev_answer, user

COMPLEX = (0, 0, 0.5, 0.5)


@pytest.fixture
def kev_router(start, tmp_path, kev, small, spare, large):
    """Starts an endpoint from a file without `format`."""

    def kev_router(fast=None, **keys):
        routes = {
            "fast": {"target": small.origin, "criteria": "Facts"} | (fast or {}),
            "code": {"target": spare.url, "criteria": "Code", "max_context_tokens": 2000},
            "powerful": {"target": large.url, "criteria": "Design", "model": "big"},
        }
        routes["powerful"] |= {"multimodal": True, "max_context_tokens": 9000}
        file = tmp_path / "kev-router.json"
        file.write_text(json.dumps({"kev_url": f"{kev.url}/systemone", "routes": routes} | keys))
        return start(load_config(file))

    return kev_router


def counted(client):
    return {name: count for name, count in client.health()["stats"].items() if count}


def test_the_same_question_header_and_counters(kev_router, kev, spare, monkeypatch):
    monkeypatch.setenv("KEV_KEY", "kev-key-123")
    kev.replies(kev_answer("code", 0.876))
    client = kev_router(kev={"api_key_env": "KEV_KEY"})
    reply = client.ask(text := EASY * 140, headers={"authorization": "Bearer mine"}, model="own")
    assert list(reply.route.items()) == [
        *{"route": "code", "target": spare.url, "model": None}.items(),
        *{"confidence": 0.88, "complexity": 0.1, "source": "kev"}.items(),
    ]
    asked = kev.seen[0]
    assert (asked.body["model"], asked.body["state"]) == ("kev-latest", text[:6000])
    assert list(asked.body["questions"]) == ["model_route", "complexity"]
    assert asked.body["questions"]["model_route"]["criteria"]["powerful"] == "Design"
    assert asked.headers["authorization"] == "Bearer kev-key-123"
    assert (spare.seen[0].headers["authorization"], spare.seen[0].body["model"]) == (
        "Bearer mine",
        "own",
    )

    client.ask(HARD)
    assert client.ask([user(HARD), assistant(), user(EASY)]).went == ("code", "cache")
    assert len(kev.seen) == 2 and counted(client) == {"routed": 2, "cache_hits": 1}


@pytest.mark.parametrize(
    "answer, keys, route, counter",
    [
        (kev_answer("code", 0.5), {}, "code", None),
        (kev_answer("code", 0.49), {}, "fast", "lowconf_demoted"),
        (kev_answer("code", 0.9, (0, 0, 0.51, 0.49)), {}, "code", None),
        (kev_answer("code", 0.9, COMPLEX), {}, "powerful", "upgraded"),
        (kev_answer("code", 0.1, COMPLEX), {}, "powerful", "upgraded"),
        (
            kev_answer("fast", 0.9, (0, 0.5, 0.5, 0)),
            {"complexity_threshold": 2},
            "powerful",
            "upgraded",
        ),
        ({"answers": {"model_route": {"choice": "code", "confidence": 1}}}, {}, "code", None),
        (kev_answer("code", 0.1, COMPLEX), {"format": 1, "default_route": "fast"}, "code", None),
        (kev_answer("fast", 0.1, (0.7, 0.1, 0.2, 0)), {"fast": {"primary": "code"}}, "fast", None),
        (
            kev_answer("fast", 0.9, (0.7, 0.09, 0.21, 0)),
            {"fast": {"primary": "code"}},
            "code",
            "upgraded",
        ),
        (
            {"answers": {"model_route": {"choice": "fast"}}},
            {"fast": {"primary": "code"}},
            "code",
            "upgraded",
        ),
    ],
)
def test_the_thresholds(kev_router, kev, answer, keys, route, counter):
    kev.replies(answer)
    client = kev_router(**keys)
    assert client.ask().went == (route, "kev")
    assert counted(client) == dict.fromkeys(filter(None, ["routed", counter]), 1)


@pytest.mark.parametrize(
    "fault",
    [
        lambda kev: kev.stop(),
        lambda kev: kev.fails(500, f"Could not read {EASY}"),
        lambda kev: kev.streams(HANG),
        lambda kev: kev.streams(b"<html>"),
        lambda kev: kev.replies({"answers": {"model_route": []}}),
        lambda kev: kev.replies(kev_answer("nowhere")),
        lambda kev: kev.replies(kev_answer("code", "high")),
        lambda kev: kev.replies(kev_answer("code", float("nan"))),
    ],
)
def test_kev_that_is_down_slow_or_wrong_fails_open(kev_router, kev, fault):
    fault(kev)
    client = kev_router(kev_timeout_s=0.5)
    reply = client.ask()
    assert (reply.status, reply.went) == (200, ("fast", "fail-open"))
    assert (reply.route["confidence"], reply.route["complexity"]) == (0, None)
    assert counted(client) == {"fail_open": 1}
    decider = client.health()["decider"]
    assert decider["state"] == "failing" and "Peru" not in decider["problem"]


@pytest.mark.parametrize("lifetime, later", [(600, ("fast", "cache")), (0, ("code", "kev"))])
def test_failing_open_is_remembered_for_its_own_time(kev_router, kev, lifetime, later):
    kev.fails()
    client = kev_router(fail_cache_ttl_s=lifetime)
    client.ask()
    kev.replies(kev_answer("code"))
    assert client.ask().went == later


def test_images_and_overflow_are_checked_on_a_cache_hit_too(kev_router, kev):
    kev.replies(kev_answer("fast"))
    client, picture = kev_router(fast={"max_context_tokens": 100}), user([replies.image("chat")])
    reply = client.ask([user(HARD), picture])
    assert (reply.went, reply.route["confidence"], kev.seen) == (("powerful", "image"), 1, [])
    assert client.ask().went == ("fast", "kev")
    assert client.ask([user(EASY), assistant(), picture]).went == ("powerful", "image")
    assert client.ask([user(EASY), assistant("x" * 999), user("Go")]).went == (
        "powerful",
        "overflow",
    )


def test_only_routes_with_criteria_are_offered(kev_router, kev):
    kev.replies(kev_answer("fast"))
    client = kev_router(fast={"criteria": None}, format=1, default_route="code")
    assert client.ask().went == ("code", "fail-open")
    assert list(kev.seen[0].body["questions"]["model_route"]["criteria"]) == ["code", "powerful"]


def test_kev_in_process_decides_as_it_does_in_a_notebook(kev_router, tmp_path):
    shutil.copytree(VECTORS / "qwen3", tmp_path / "tiny")
    keys = {"kev": {"checkpoint": "tiny/checkpoint", "precision": "float32"}, "kev_url": None}
    client = kev_router(**keys, format=1, default_route="fast")
    question = route_question({"fast": "Facts", "code": "Code", "powerful": "Design"})
    questions = {"model_route": question, "complexity": COMPLEXITY}
    expected = tiny().answer({"state": EASY, "questions": questions})["answers"]
    fields = client.ask().route
    assert (fields["route"], fields["source"]) == (expected["model_route"]["choice"], "kev")
    assert fields["complexity"] == pytest.approx(expected["complexity"]["score"], abs=1e-3)


def test_an_exported_kev_router_sends_nothing_to_its_kev_at_start(tmp_path, kev, small, large):
    answer = kev_answer("small")
    answer["answers"]["model_route"]["probabilities"] = {"small": 0.9, "large": 0.1}
    kev.replies(answer)
    router = rl.KevRouter(rl.Kev.load(kev.url), routes={"small": "Facts", "large": "Design"})
    rl.save_router(router, tmp_path / "router", {"small": small.url, "large": large.url})
    kev.seen.clear()
    with command(tmp_path) as client:
        assert not kev.seen and f"kev at {kev.url}/systemone decides" in client.output()
        assert client.ask().went == ("small", "router")


def test_a_decider_that_is_loading_fails_open():
    def load(config):
        loaded.wait()
        return DeciderBackend(lambda words, history, rate: Advice(Choice("b", "router")), threads=1)

    loaded, keys = threading.Event(), {"routes": {"a": {}, "b": {}}, "default_route": "a"}
    decider = Decider(Config.check(keys | {"router": "."}, "the test"), load)
    assert asyncio.run(decider.advise(EASY)).choice == Choice("a", "fail-open")
    assert decider.health()["state"] == "loading"
    loaded.set()
    wait_until(decider.loaded.is_set)
    assert asyncio.run(decider.advise(EASY)).choice == Choice("b", "router")
    decider.close()


def test_it_starts_from_kev_routers_variables_alone(tmp_path, small):
    env = {"KEV_ROUTER_TARGET_FAST": small.url, "HOME": str(tmp_path)}
    with command(tmp_path, env=env) as client:
        assert client.health()["routes"] == {"fast": small.url, "code": None, "powerful": None}
        # The header keeps this test away from kev's usual port.
        assert client.ask(headers={"x-routerlab-route": "fast"}).status == 200
        assert "kev at http://127.0.0.1:8009/v1/systemone decides" in client.output()
