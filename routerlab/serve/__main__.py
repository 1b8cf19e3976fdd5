"""The command line of `python -m routerlab.serve`."""

import argparse
import contextlib
import sys

from routerlab.errors import RouterlabError
from routerlab.serve.process.command import serve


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
    parser.add_argument("--workers", type=int, default=1, help="processes; several need state_url")
    parser.add_argument(
        "--body-memory",
        type=int,
        metavar="MIB",
        help="for requests' bodies, in each process (default: 2048, or less if memory is short)",
    )
    arguments = parser.parse_args()
    try:
        with contextlib.suppress(KeyboardInterrupt):
            serve(
                arguments.config,
                arguments.host,
                arguments.port,
                arguments.workers,
                arguments.body_memory,
            )
    except RouterlabError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
