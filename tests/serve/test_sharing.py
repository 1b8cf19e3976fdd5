"""Workers and replicas that share conversations through a real Valkey or Redis."""

import contextlib
import json
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import redis

from routerlab import RouterlabError
from routerlab.serve.conversations import store
from routerlab.serve.routing.state import Choice
from tests.serve import replies
from tests.serve.crowd import Crowd
from tests.serve.harness import EASY, HARD, command, rows, wait_until
from tests.serve.replies import assistant, kev_answer, tool_round, user


class StateServer:
    def __init__(self, folder):
        program = shutil.which("valkey-server") or shutil.which("redis-server")
        assert program, "Install one with: sudo apt-get install redis-server"
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"redis://:state-password@127.0.0.1:{self.port}"
        self._command = [program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self._command += ["--dir", folder, "--requirepass", "state-password"]
        self.start()

    def start(self):
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        wait_until(self._listening)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def _listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.fixture
def state(tmp_path):
    yield (server := StateServer(tmp_path))
    server.stop()


def looped(words):
    return [user(words), *tool_round("chat")]


def test_replicas_share_conversations_and_provider_state(serve, state):
    one, other = serve(state_url=state.url), serve(state_url=state.url.replace("redis", "valkey"))
    first = one.ask(HARD)
    later = other.ask(looped(HARD))
    assert (later.went, later.conversation) == (("large", "cache"), first.conversation)
    one.ask(EASY, "responses", stream=True)
    bound = other.ask(HARD, "responses", previous_response_id="resp_small")
    assert bound.went == ("small", "cache") and other.asked == []
    assert other.ask(looped(HARD), headers={"x-api-key": "stranger"}).went[1] == "router"


def test_replicas_tell_apart_those_who_open_alike(serve, state, small, spare, large):
    keys = {"state_url": state.url, "control_share": 0.3, "small": {"relay": ["spare"]}}
    Crowd([serve(**keys), serve(**keys)], small, spare, large, seed=0).talk(users=12, requests=120)


def test_the_positions_in_the_server_are_bounded(serve, state, monkeypatch):
    monkeypatch.setattr(store, "MAX_POSITIONS", 3)
    one, other = serve(state_url=state.url), serve(state_url=state.url)
    latest = [one.ask("Hi") for _ in range(9)][-1]
    with redis.Redis.from_url(state.url) as server:
        assert [server.hlen(key) for key in server.scan_iter(_type="hash")] == [3]
        assert all(server.ttl(key) > 0 for key in server.scan_iter())
    later = other.ask([user("Hi"), assistant("small"), user(EASY)])
    assert later.conversation == latest.conversation


def test_conversations_stored_without_positions_go_on(serve, state):
    """The file holds what commit c0b4c2d stored for some requests, and how it answered them."""
    before = json.loads(Path(__file__).with_name("stored_state.json").read_text())
    with redis.Redis.from_url(state.url) as server:
        server.mset(before["stored"])
    client = serve(state_url=state.url, small={"relay": ["spare"]})
    for old in before["requests"]:
        history, protocol = old["history"], old["protocol"]
        for more in (tool_round(protocol), tool_round(protocol), [assistant(), user(HARD + "!")]):
            history = history + more
            reply = client.ask(history, protocol, old["headers"], **old["keys"])
            went = (old["route"], "cache") if more == tool_round(protocol) else ("large", "router")
            assert (reply.went, reply.conversation) == (went, old["conversation"])


def test_the_shared_state_wins_over_a_replicas_own_older_one(serve, state):
    one, other = serve(state_url=state.url), serve(state_url=state.url)
    session = {"x-routerlab-session": "s"}
    one.ask(EASY, headers=session)
    other.ask([user(EASY), assistant(), user(HARD)], headers=session)
    assert one.ask(tool_round("chat"), headers=session).went == ("large", "cache")


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["gone", "frozen"])
def test_requests_are_answered_without_the_server(serve, state, fault, caplog):
    one, other = serve(state_url=state.url), serve(state_url=state.url)
    one.ask(HARD)
    state.process.send_signal(fault)
    assert one.ask(looped(HARD)).went == ("large", "cache")
    assert one.ask(EASY).went == ("small", "router")
    health = one.health()["conversations"]
    assert health["state"] == "failing" and "password" not in f"{health}{caplog.text}"

    state.stop()
    state.start()
    wait_until(lambda: one.ask() and one.health()["conversations"]["state"] == "shared")
    one.ask(words := f"{HARD} And why now?")
    assert other.ask(looped(words)).went == ("large", "cache")


def test_workers_share_stages_counts_records_and_revisions(tmp_path, state, records, kev, small):
    routes = {name: {"target": small.url} for name in ("regular", "primary")}
    routes["regular"] |= {"criteria": "All", "primary": "primary"}
    keys = {"format": 1, "kev_url": kev.url, "default_route": "regular", "routes": routes}
    keys |= {"state_url": "$STATE_URL", "records": records.name}
    (file := tmp_path / "routerlab.yaml").write_text(json.dumps(keys))
    kev.replies(kev_answer("regular", competence={"score": 0}))

    with command(tmp_path, "--workers", "2", env={"STATE_URL": state.url}) as client:

        def serving():
            children = psutil.Process(client.process.pid).children()
            return [child for child in children if "spawn_main" in " ".join(child.cmdline())]

        @contextlib.contextmanager
        def only(worker):
            (resting,) = set(workers) - {worker}
            resting.suspend()
            yield
            resting.resume()

        workers = wait_until(lambda: len(found := serving()) == 2 and found)
        rows(records, "revisions", 2)
        turns = [[user(EASY)], looped(EASY), [*looped(EASY), assistant(), user(HARD)]]
        went = []
        for worker, history in zip(workers * 2, turns, strict=False):
            with only(worker):
                went.append(client.ask(history).went)
        assert went == [("regular", "kev"), ("regular", "cache"), ("primary", "kev")]
        assert len({row["conversation"] for row in rows(records, count=3)}) == 1

        file.write_text(json.dumps(keys | {"cache_ttl_s": 5}))
        newest = rows(records, "revisions", 4)[-1]["id"]
        for worker in workers:
            with only(worker):
                health = client.health()
                assert client.metric("requests", status="200") == 3
            assert (health["stats"]["routed"], health["stats"]["cache_hits"]) == (2, 1)
            assert health["revision"]["id"] == newest
        client.ask()
        client.process.terminate()
        assert client.process.wait(60) == 0 and not any(each.is_running() for each in workers)
        assert len(rows(records)) == 4 and "state-password" not in client.output()


@pytest.mark.parametrize(
    "url", ["$UNSET_URL", "localhost:6379", "redis://:hunter22@localhost:port"]
)
def test_a_state_url_that_is_none_stops_the_start(serve, url):
    with pytest.raises(RouterlabError, match="state_url must be") as refusal:
        serve(state_url=url)
    assert "hunter22" not in str(refusal.value)


def test_workers_without_shared_state_are_refused(tmp_path):
    (tmp_path / "routerlab.yaml").write_text("{format: 1, default_route: a, routes: {a: {}}}")
    program = [sys.executable, "-m", "routerlab.serve", "--port", "0", "--workers", "2"]
    result = subprocess.run(program, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert result.returncode == 1 and "state_url" in result.stderr


def test_streams_keep_flowing_while_the_decider_thinks(serve, small):
    thinking, decided = threading.Event(), threading.Event()

    def advise(text):
        if text == HARD:
            thinking.set()
            while not decided.is_set():
                sum(range(1000))  # pure Python, which competes for the interpreter
        return Choice("small", "router")

    client = serve(advise, kev_timeout_s=300)
    first, *rest = replies.stream("chat", "flowing")
    small.streams(first, thinking, *rest)
    with ThreadPoolExecutor() as threads:
        stream = threads.submit(client.say, "chat", stream=True)
        wait_until(lambda: small.seen)
        slow = threads.submit(client.ask, HARD, stream=True)
        try:
            assert stream.result(60) == "flowing" and not slow.done()
        finally:
            decided.set()
    assert slow.result().went == ("small", "router")
