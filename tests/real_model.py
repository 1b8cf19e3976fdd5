"""A real model behind a real server. Import `real_model` into a test module or a conftest."""

import atexit
import contextlib
import functools
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="session")
def real_model():
    """The base URL, with /v1, of `transformers serve` running MODEL."""
    return _start()


# pytest sets a fixture up once for each module that imports it, and one server is enough.
@functools.cache
def _start():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    program = Path(sys.executable).with_name("transformers")
    options = f"--host 127.0.0.1 --port {port} --device cpu --dtype float32".split()
    with tempfile.TemporaryFile("w+") as log:
        server = subprocess.Popen([program, "serve", MODEL, *options], stdout=log, stderr=log)
        atexit.register(server.wait)
        atexit.register(server.kill)
        while server.poll() is None:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                return f"http://127.0.0.1:{port}/v1"
            time.sleep(0.1)
        log.seek(0)
        pytest.fail(f"transformers serve did not start:\n{log.read()}")
