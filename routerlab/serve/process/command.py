"""The endpoint as a program: one process, or several workers on one socket."""

import functools
import gc
import logging
import os
import tempfile
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from routerlab.config.files import find_config, load_config
from routerlab.config.schema import Config
from routerlab.errors import RouterlabError
from routerlab.serve.app import create_app
from routerlab.serve.deciders.decider import Decider
from routerlab.serve.http.access import Access
from routerlab.serve.http.budget import MIB, MIN_BYTES, default_body_memory
from routerlab.serve.process.banner import describe_decider, describe_records, describe_routes
from routerlab.serve.process.listening import base_url, listen, server_config
from routerlab.serve.process.stopping import Supervisor, stop_with_parent
from routerlab.serve.revisions import Revisions
from routerlab.serve.services import Services
from routerlab.serve.telemetry.metrics import FOLDER_VARIABLE

LOADING_WAIT_S = 10
OBJECTS_PER_COLLECTION = 20_000
LOG_FORMAT = "%(asctime)s %(message)s"


def serve(
    config_path: str | None, host: str, port: int | None, workers: int, body_mib: int | None = None
) -> None:
    """Serve until told to stop. The arguments are those of the command line."""
    _start_logging()
    file = find_config(config_path)
    config = load_config(file)
    access = Access(config, host)
    if workers < 1:
        raise RouterlabError("--workers must be 1 or more.")
    memory = body_memory(body_mib, workers)
    if not config.state_address() and workers > 1:
        raise RouterlabError(
            "Workers that share no memory would move conversations between models. Add "
            "`state_url: redis://localhost:6379` to the config, naming a Valkey or Redis server."
        )
    # Workers load their own. Only a router has to be opened to say where it sends text.
    decider = _load_decider(config) if workers == 1 or config.router else None
    with listen(host, config.listen_port if port is None else port) as listener:
        print(describe_start(file, base_url(listener), config, decider), flush=True)
        if workers == 1:
            app = _build_app(config, file, access, decider, memory)
            del decider  # a later revision can then free it
            uvicorn.Server(server_config(lambda: app)).run([listener])
            return
        del decider
        with tempfile.TemporaryDirectory(prefix="routerlab-metrics-") as folder:
            os.environ[FOLDER_VARIABLE] = folder
            make_app = functools.partial(_worker_app, config, file, access, memory)
            Supervisor(server_config(make_app, workers), sockets=[listener]).run()


def body_memory(body_mib: int | None, workers: int = 1) -> int:
    """Return the bytes that each process may use for bodies, given the value of --body-memory."""
    if body_mib is None:
        return default_body_memory(workers)
    if body_mib * MIB < MIN_BYTES:
        raise RouterlabError(f"--body-memory must be {MIN_BYTES // MIB} or more.")
    return body_mib * MIB


def describe_start(file: Path | None, url: str, config: Config, decider: Decider | None) -> str:
    """Return the lines that the user sees once the endpoint listens."""
    serving = f"Serving {file or 'the environment'} at {url}"
    facts = [describe_decider(config, decider), *describe_routes(config), describe_records(config)]
    return "\n".join([serving, *facts])


def _build_app(
    config: Config, file: Path | None, access: Access, decider: Decider | None, memory: int
) -> ASGIApp:
    # Requests leave no cycles, and at Python's default pace looking for some slows them by a tenth.
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    return create_app(
        Services(Revisions(config, decider or _load_decider(config), file), memory), access
    )


def _worker_app(config: Config, file: Path | None, access: Access, memory: int) -> ASGIApp:
    _start_logging()
    stop_with_parent()
    return _build_app(config, file, access, None, memory)


def _load_decider(config: Config) -> Decider:
    decider = Decider(config)
    # Wait for what takes a moment. A checkpoint may take minutes, and fails open meanwhile.
    decider.loaded.wait(0 if config.kev.checkpoint else LOADING_WAIT_S)
    return decider


def _start_logging() -> None:
    logging.basicConfig(format=LOG_FORMAT)
    logging.getLogger("routerlab").setLevel(logging.INFO)
    # The logging HOWTO's way to stop collecting what the format does not show.
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
