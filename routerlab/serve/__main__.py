"""python -m routerlab.serve [FILE or FOLDER] [--host H] [--port N]"""

import argparse
import contextlib
import logging
import sys

from routerlab.config.files import find_config, load_config
from routerlab.errors import RouterlabError
from routerlab.serve.access import Access
from routerlab.serve.decider import Decider
from routerlab.serve.endpoint import Revision
from routerlab.serve.server import (
    base_url,
    create_server,
    describe_decider,
    describe_routes,
    listen,
)

log = logging.getLogger("routerlab")

LOADING_WAIT_S = 10


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m routerlab.serve",
        description="Serve a router to clients of the OpenAI and Anthropic APIs.",
    )
    parser.add_argument(
        "config",
        nargs="?",
        help="a config file or an export's folder (default: ./routerlab.yaml, ./router/, "
        "then kev-router's files and variables)",
    )
    parser.add_argument("--host", default="127.0.0.1", help="off loopback, needs auth_token_env")
    parser.add_argument("--port", type=int, help="default: the config's listen_port, or 8323")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    log.setLevel(logging.INFO)
    try:
        with contextlib.suppress(KeyboardInterrupt):
            serve(arguments.config, arguments.host, arguments.port)
    except RouterlabError as error:
        sys.exit(str(error))


def serve(given: str | None, host: str, port: int | None) -> None:
    config = load_config(path := find_config(given))
    access = Access(config, host)
    decider = Decider(config)
    # Wait for what takes a moment. A checkpoint may take minutes, and fails open meanwhile.
    decider.loaded.wait(0 if config.kev.checkpoint else LOADING_WAIT_S)
    with listen(host, config.listen_port if port is None else port) as listener:
        heading = f"Serving {path or 'the environment'} at {base_url(listener)}"
        print(
            heading,
            describe_decider(config, decider),
            *describe_routes(config),
            sep="\n",
            flush=True,
        )
        create_server(Revision(config, decider), access).run([listener])


if __name__ == "__main__":
    main()
