"""The endpoint's processes end, and free their port, whatever clients or the parent do."""

import contextlib
import json
import socket
import threading

import psutil
import pytest

from tests.serve import replies
from tests.serve.harness import EASY, HANG, command, wait_until
from tests.serve.test_limits import CHAT, bodies, start_upload
from tests.serve.test_sharing import state  # noqa: F401

EVENTS = replies.stream("chat", "hello")


def write_config(folder, provider, **keys):
    keys |= {"format": 1, "default_route": "a", "routes": {"a": {"target": provider.url}}}
    (folder / "routerlab.yaml").write_text(json.dumps(keys | {"records": False}))


def open_stream(client):
    return client.open(CHAT, replies.request("chat", EASY, stream=True))


def is_free(port):
    with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_sigterm_waits_for_streams_and_not_for_stuck_clients(tmp_path, small):
    write_config(tmp_path, small)
    with command(tmp_path, "--body-memory", "64") as client, contextlib.ExitStack() as stack:
        small.streams(*EVENTS[:2], done := threading.Event(), *EVENTS[2:])
        stream = stack.enter_context(contextlib.closing(open_stream(client))).getresponse()
        small.streams(*EVENTS[:2], *[b": " + b"x" * 2**20 + b"\n\n"] * 32, HANG)
        stack.enter_context(contextlib.closing(open_stream(client))).getresponse()  # never read
        half_sent = stack.enter_context(start_upload(client, 1000, b"{"))
        stack.enter_context(start_upload(client, 1000, b""))
        assert bodies(client)["limit_bytes"] == 64 * 2**20

        client.process.terminate()
        half_sent.settimeout(20)  # less than an upload's own time-out
        with contextlib.suppress(ConnectionResetError):
            assert half_sent.recv(1) == b""
        done.set()
        assert stream.read() == b"".join(EVENTS)
        client.process.wait(20)
        assert "Traceback" not in client.output()


@pytest.mark.parametrize("signal", ["kill", "terminate"])
def test_workers_free_the_port_finish_their_streams_and_end(tmp_path, small, state, signal):  # noqa: F811
    write_config(tmp_path, small, state_url=state.url)
    small.streams(*EVENTS[:2], done := threading.Event(), *EVENTS[2:])
    with (
        command(tmp_path, "--workers", "2") as client,
        contextlib.closing(open_stream(client)) as connection,
    ):
        stream = connection.getresponse()
        children = psutil.Process(client.process.pid).children()
        try:
            getattr(client.process, signal)()
            wait_until(lambda: is_free(client.port), seconds=30)
            done.set()
            assert stream.read() == b"".join(EVENTS)
            wait_until(lambda: all(map(has_ended, children)), seconds=30)
        finally:
            for child in children:
                with contextlib.suppress(psutil.NoSuchProcess):
                    child.kill()
