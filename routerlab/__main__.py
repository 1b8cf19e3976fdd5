"""`python -m routerlab`: from a log or from results to advice and an export."""

import shlex
import sys
from pathlib import Path

from routerlab.command.flags import make_parser, with_flags
from routerlab.errors import RouterlabError
from routerlab.lab.notebooks import FIRST_NOTEBOOK, copy_notebooks


def notebooks(folder: Path) -> None:
    """Copy the notebooks out, and say how to open them."""
    if differing := copy_notebooks(folder):
        print("These are edited or older, and are kept. Move one away to get today's version:")
        print(*(f"  {file}" for file in differing), sep="\n")
    first = folder / "notebooks" / FIRST_NOTEBOOK
    print(f"Open the notebooks with: jupyter lab {shlex.quote(str(first))}")


def main() -> None:
    arguments = make_parser().parse_args()
    try:
        if arguments.notebooks:
            notebooks(arguments.notebooks.expanduser())
        else:
            from routerlab.command.steps import run  # the rest needs no other package

            run(arguments)
    except RouterlabError as error:
        sys.exit(f"routerlab: {with_flags(str(error))}")


if __name__ == "__main__":
    main()
