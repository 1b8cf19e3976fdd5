"""`python -m routerlab RESULTS [--export FOLDER]`: load, compare and export from a shell."""

import argparse
import shlex
import sys
from pathlib import Path
from typing import Any

import routerlab as rl
from routerlab.lab.notebooks import copy_notebooks


def make_parser() -> argparse.ArgumentParser:
    command = argparse.ArgumentParser(
        prog="python -m routerlab",
        description="Say whether routing between models would pay on these results.",
    )
    work = command.add_mutually_exclusive_group(required=True)
    work.add_argument("results", nargs="*", default=[], help="files or folders of results")
    work.add_argument("--notebooks", metavar="FOLDER", type=Path, help="copy the notebooks out")
    point = command.add_mutually_exclusive_group()
    point.add_argument("--budget", type=float, help="the most to spend per input")
    point.add_argument("--score", type=float, help="the score to keep, from 0 to 1")
    command.add_argument("--report", metavar="FILE", help="write an HTML page")
    command.add_argument("--export", metavar="FOLDER", help="save for python -m routerlab.serve")
    command.add_argument("--with-encoder", action="store_true", help="export for use offline")
    command.add_argument(
        "--endpoint",
        metavar="MODEL=URL",
        type=model_and_url,
        action="append",
        default=[],
        help="where an exported model is served; may be repeated",
    )
    loading = command.add_argument_group("loading", "the arguments of routerlab.load_experiment")
    for name, settings in LOADING.items():
        loading.add_argument(f"--{name}", default=argparse.SUPPRESS, **settings)
    return command


def model_and_url(argument: str) -> tuple[str, str]:
    model, url = argument.split("=", 1)
    return model, url


def role_and_column(argument: str) -> tuple[str, str | None]:
    role, name = argument.split("=", 1)
    return role, name or None


def numbers(argument: str) -> tuple[float, ...]:
    return tuple(map(float, argument.split(",")))


def model_and_price(argument: str) -> tuple[str, object]:
    model, given = argument.rsplit("=", 1)
    if given.endswith("/call"):
        return model, {"call": float(given.removesuffix("/call"))}
    if "," in given:
        return model, numbers(given)
    try:
        return model, float(given)
    except ValueError:
        return model, given


LOADING: dict[str, dict[str, Any]] = {
    "columns": {"metavar": "ROLE=[COLUMN]", "type": role_and_column, "action": "append"},
    "prices": {
        "metavar": "MODEL=IN,OUT|USD/call|LISTED_NAME",
        "type": model_and_price,
        "action": "append",
    },
    "models": {"metavar": "MODEL", "action": "append"},
    "variant": {"metavar": "NUMBER|TEXT", "action": "append"},
    "scale": {"metavar": "WORST,BEST", "type": numbers},
    "errors": {"metavar": "missing|fail"},
    "decimal": {"metavar": "MARK"},
    "encoding": {"metavar": "NAME"},
    "sheet": {"metavar": "NAME"},
}


def load(arguments: argparse.Namespace) -> "rl.Experiment":
    """Load the results, as the flags say."""
    options = {name: value for name, value in vars(arguments).items() if name in LOADING}
    options |= {name: dict(options[name]) for name in options.keys() & {"columns", "prices"}}
    try:
        return rl.load_experiment(arguments.results, **options)
    except rl.RouterlabError as error:
        # The message names Python's arguments, so say how each is written here.
        flags = [f"--{n} {flag['metavar']}" for n, flag in LOADING.items() if f"{n}=" in str(error)]
        raise rl.RouterlabError("\nOn the command line: ".join([str(error), *flags])) from error


def compare(arguments: argparse.Namespace) -> None:
    """Print the verdict, and write any report and export."""
    study = rl.compare(load(arguments))
    print(study.choose(budget=arguments.budget, score=arguments.score).verdict)
    if arguments.report:
        print(f"\nThe report is in {study.report(arguments.report)}.")
    if arguments.export:
        endpoints, with_encoder = dict(arguments.endpoint), arguments.with_encoder
        print(f"\n{study.export(arguments.export, endpoints, with_encoder=with_encoder).export}")


def notebooks(folder: Path) -> None:
    """Copy the notebooks out, and say how to open them."""
    if differing := copy_notebooks(folder):
        print("These are edited or older, and are kept. Move one away to get today's version:")
        print(*(f"  {file}" for file in differing), sep="\n")
    first = folder / "notebooks" / "01-explore.ipynb"
    print(f"Open the notebooks with: jupyter lab {shlex.quote(str(first))}")


def main() -> None:
    arguments = make_parser().parse_args()
    try:
        if arguments.notebooks:
            notebooks(arguments.notebooks.expanduser())
        else:
            compare(arguments)
    except rl.RouterlabError as error:
        sys.exit(f"routerlab: {error}")


if __name__ == "__main__":
    main()
