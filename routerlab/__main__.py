"""`python -m routerlab RESULTS [--export FOLDER]`: load, compare and export from a shell."""

import argparse
import sys

import routerlab as rl


def parser() -> argparse.ArgumentParser:
    command = argparse.ArgumentParser(
        prog="python -m routerlab",
        description="Say whether routing between models would pay on these results.",
    )
    command.add_argument("results", help="a file with one row per input and model")
    point = command.add_mutually_exclusive_group()
    point.add_argument("--budget", type=float, help="the most to spend per input")
    point.add_argument("--score", type=float, help="the score to keep, from 0 to 1")
    command.add_argument("--report", metavar="FILE", help="write an HTML page")
    command.add_argument("--export", metavar="FOLDER", help="save for python -m routerlab.serve")
    command.add_argument(
        "--endpoint",
        metavar="MODEL=URL",
        type=endpoint,
        action="append",
        default=[],
        help="where an exported model is served; may be repeated",
    )
    return command


def endpoint(argument: str) -> tuple[str, str]:
    model, url = argument.split("=", 1)
    return model, url


def main() -> None:
    arguments = parser().parse_args()
    try:
        study = rl.compare(rl.load_experiment(arguments.results))
        print(study.choose(budget=arguments.budget, score=arguments.score).verdict)
        if arguments.report:
            print(f"\nThe report is in {study.report(arguments.report)}.")
        if arguments.export:
            print(f"\n{study.export(arguments.export, dict(arguments.endpoint)).export}")
    except rl.RouterlabError as error:
        sys.exit(f"routerlab: {error}")


if __name__ == "__main__":
    main()
