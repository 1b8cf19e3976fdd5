"""The endpoint as a program: one process, or several workers on one socket."""

import functools
import logging
import os
import tempfile
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from routerlab.config.files import find_config, load_config
from routerlab.config.schema import Config
from routerlab.errors import RouterlabError
from routerlab.serve import server
from routerlab.serve.access import Access
from routerlab.serve.app import create_app
from routerlab.serve.decider import Decider
from routerlab.serve.endpoint import Endpoint
from routerlab.serve.metrics import SHARED_FOLDER
from routerlab.serve.revisions import Revisions

LOADING_WAIT_S = 10


def serve(given: str | None, host: str, port: int | None, workers: int) -> None:
    _start_logging()
    config = load_config(file := find_config(given))
    access = Access(config, host)
    if workers < 1:
        raise RouterlabError("--workers must be 1 or more.")
    if not config.state_address() and workers > 1:
        raise RouterlabError(
            "Workers that share no memory would move conversations between models. Add "
            "`state_url: redis://localhost:6379` to the config, naming a Valkey or Redis server."
        )
    # Workers load their own. Only a router has to be opened to say where it sends text.
    decider = _load(config) if workers == 1 or config.router else None
    with server.listen(host, config.listen_port if port is None else port) as listener:
        print(
            f"Serving {file or 'the environment'} at {server.base_url(listener)}",
            server.describe_decider(config, decider),
            *server.describe_routes(config),
            server.describe_records(config),
            sep="\n",
            flush=True,
        )
        if workers == 1:
            app = _app(config, file, access, decider)
            del decider  # a later revision can then free it
            uvicorn.Server(server.server_config(lambda: app)).run([listener])
            return
        del decider
        with tempfile.TemporaryDirectory(prefix="routerlab-metrics-") as folder:
            os.environ[SHARED_FOLDER] = folder
            make_app = functools.partial(_app, config, file, access, None)
            Multiprocess(server.server_config(make_app, workers), sockets=[listener]).run()


def _app(config: Config, file: Path | None, access: Access, decider: Decider | None) -> ASGIApp:
    _start_logging()
    return create_app(Endpoint(Revisions(config, decider or _load(config), file)), access)


def _load(config: Config) -> Decider:
    _ = config.fingerprint  # settled before the router is read, so that no export can slip between
    decider = Decider(config)
    # Wait for what takes a moment. A checkpoint may take minutes, and fails open meanwhile.
    decider.loaded.wait(0 if config.kev.checkpoint else LOADING_WAIT_S)
    return decider


def _start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("routerlab").setLevel(logging.INFO)
    # The logging HOWTO's way to stop collecting what the format does not show.
    logging._srcfile = None
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
