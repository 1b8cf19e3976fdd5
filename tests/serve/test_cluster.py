"""Conversations that are shared through a real Valkey or Redis cluster."""

import contextlib
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from tests.serve.harness import HARD, wait_until
from tests.serve.replies import tool_round, user

SLOTS = 16_384
PASSWORD = "state-password"


def start_node(stack, folder):
    """Start one node that knows no other. Return its client and its two ports."""
    program = shutil.which("valkey-server") or shutil.which("redis-server")
    assert program, "Install one with: sudo apt-get install redis-server"
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as b:
        port, bus = one.getsockname()[1], b.getsockname()[1]
    settings = {"bind": "127.0.0.1", "port": port, "cluster-port": bus, "cluster-enabled": "yes"}
    settings |= {"cluster-config-file": f"{port}.conf", "save": "", "requirepass": PASSWORD}
    arguments = [str(word) for name, value in settings.items() for word in (f"--{name}", value)]
    process = subprocess.Popen([program, *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    stack.enter_context(process)
    stack.callback(process.kill)

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_until(is_listening)
    return stack.enter_context(redis.Redis("127.0.0.1", port, password=PASSWORD)), port, bus


@pytest.fixture(params=[1, 2], ids=["one node", "two nodes"])
def cluster(request, tmp_path):
    """Yield the URL of a cluster's first node, and a client for each node."""
    with contextlib.ExitStack() as stack:
        nodes = [start_node(stack, tmp_path) for _ in range(request.param)]
        (_, port, bus), share = nodes[0], SLOTS // len(nodes)
        clients = [client for client, _, _ in nodes]
        for place, client in enumerate(clients):
            client.execute_command("CLUSTER ADDSLOTSRANGE", place * share, (place + 1) * share - 1)
            client.execute_command("CLUSTER MEET", "127.0.0.1", port, bus)
        wait_until(lambda: all(each.cluster("INFO")["cluster_state"] == "ok" for each in clients))
        yield f"redis://:{PASSWORD}@127.0.0.1:{port}", clients


def test_replicas_share_conversations_through_a_cluster(serve, cluster, caplog):
    url, nodes = cluster
    one, other = serve(state_url=url), serve(state_url=url)

    def converse(number):
        words, session = f"{HARD} {number}", {"x-routerlab-session": str(number)}
        first = one.ask(words, headers=session)
        later = other.ask([user(words), *tool_round("chat")], headers=session)
        return later.went == (first.route["route"], "cache")

    with ThreadPoolExecutor(8) as threads:
        assert all(threads.map(converse, range(24)))
    assert other.asked == [] and "state_url" not in caplog.text
    for node in nodes:
        assert {key[:12] for key in node.scan_iter()} == {b"routerlab:1:"}
