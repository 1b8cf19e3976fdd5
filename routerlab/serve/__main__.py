"""The command line of `python -m routerlab.serve`."""

import argparse
import contextlib
import sys

from routerlab.errors import RouterlabError
from routerlab.serve.process.command import serve
from routerlab.serve.process.launcher import launch
from routerlab.serve.process.threaded import HOST


def main() -> None:
    parser = _parser()
    words = sys.argv[1:]
    own_count = words.index("--") if "--" in words else len(words)
    arguments, command = parser.parse_args(words[:own_count]), words[own_count + 1 :]
    if "--" in words and not command:
        parser.error("give a command after --, such as claude")
    if command and (arguments.host != HOST or arguments.workers != 1):
        parser.error("a command gets an endpoint of its own, so leave out --host and --workers")
    config, port, body_mib = arguments.config, arguments.port, arguments.body_memory
    try:
        if command:
            sys.exit(launch(command, config, port or 0, body_mib))
        with contextlib.suppress(KeyboardInterrupt):
            serve(config, arguments.host, port, arguments.workers, body_mib)
    except RouterlabError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:  # before the command had started
        sys.exit(130)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m routerlab.serve",
        usage="%(prog)s [config] [options] [-- command ...]",
        description="Serve a router to clients of the OpenAI and Anthropic APIs.",
        epilog="With a command, such as `-- claude`, `-- codex`, `-- opencode` or `-- python "
        "app.py`, run it against the endpoint, and end with what was routed where and its cost.",
    )
    parser.add_argument(
        "config",
        nargs="?",
        help="a config file or an export's folder (default: ./routerlab.yaml, ./router/, "
        "then kev-router's files and variables)",
    )
    parser.add_argument("--host", default=HOST, help="off loopback, needs auth_token_env")
    parser.add_argument(
        "--port",
        type=int,
        help="default: the config's listen_port, or 8323; with a command, a free one",
    )
    parser.add_argument("--workers", type=int, default=1, help="processes; several need state_url")
    parser.add_argument(
        "--body-memory",
        type=int,
        metavar="MIB",
        help="for requests' bodies, in each process (default: 2048, or less if memory is short)",
    )
    return parser


if __name__ == "__main__":
    main()
