"""`python -m routerlab`: from a log or from results to advice and an export."""

import sys

from routerlab.command.flags import make_parser, with_flags
from routerlab.errors import RouterlabError


def main() -> None:
    arguments = make_parser().parse_args()
    from routerlab.command.steps import run  # so that --help is quick

    try:
        run(arguments)
    except RouterlabError as error:
        sys.exit(f"routerlab: {with_flags(str(error))}")


if __name__ == "__main__":
    main()
