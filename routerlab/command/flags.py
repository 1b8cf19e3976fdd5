"""The command's flags. Most stand for the Python argument of the same name."""

import argparse
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

Flags = Mapping[str, dict[str, Any]]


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


LOADING: Flags = {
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
TRAFFIC: Flags = {
    "model": {"metavar": "MODEL", "help": "the logged model to replay"},
    "sample": {"metavar": "COUNT", "type": int, "help": "how many requests to keep"},
}
COLLECTING: Flags = {
    "file": {"metavar": "FILE", "help": "where replies are kept"},
    "max_cost": {"metavar": "USD", "type": float},
    "concurrency": {"metavar": "COUNT", "type": int},
    "adaptive": {"action": "store_true", "help": "stop calling models that have lost"},
    "dry_run": {"action": "store_true", "help": "only show the expected bill"},
}
SITUATION: Flags = {
    "current": {"metavar": "MODEL", "help": "the model in use"},
    "monthly_requests": {"metavar": "COUNT", "type": float},
    "tolerance": {"metavar": "LOSS", "type": float, "help": "of score; 0.02 is 2 points"},
    "protect": {"metavar": "COLUMN", "help": "each of whose values must stay within it"},
    "max_latency": {"metavar": "SECONDS", "type": float},
    "max_models": {"metavar": "COUNT", "type": int},
}
GROUPS = {
    "load_experiment": LOADING,
    "load_traffic": TRAFFIC,
    "collect": COLLECTING,
    "compare": SITUATION,
}


def make_parser() -> argparse.ArgumentParser:
    """Return the parser of the command line."""
    command = argparse.ArgumentParser(
        prog="python -m routerlab",
        description="Say which model, or which router, to run: from a log, or from results.",
    )
    work = command.add_mutually_exclusive_group(required=True)
    work.add_argument("results", nargs="*", default=[], help="files or folders of results")
    work.add_argument("--traffic", metavar="LOG", nargs="+", help="show where a log's money goes")
    work.add_argument("--notebooks", metavar="FOLDER", type=Path, help="copy the notebooks out")
    command.add_argument(
        "--replay",
        metavar="FILE",
        type=Path,
        help="try the log on the `models` of this YAML file, with its `judge` if it has one",
    )
    point = command.add_mutually_exclusive_group()
    point.add_argument("--budget", type=float, help="the most to spend per input")
    point.add_argument("--score", type=float, help="the score to keep, from 0 to 1")
    command.add_argument("--report", metavar="FILE", help="write an HTML page")
    command.add_argument("--save", metavar="FILE", help="keep the study, for rl.load_study")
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
    for function, flags in GROUPS.items():
        group = command.add_argument_group(f"arguments of routerlab.{function}")
        for name, settings in flags.items():
            group.add_argument(spelled(name), default=argparse.SUPPRESS, **settings)
    return command


def spelled(name: str) -> str:
    """Return the flag for a Python argument."""
    return f"--{name.replace('_', '-')}"


def given(arguments: argparse.Namespace, flags: Flags) -> dict[str, Any]:
    """Return those of these flags that were given, as Python's arguments."""
    options = {name: value for name, value in vars(arguments).items() if name in flags}
    return options | {name: dict(options[name]) for name in options.keys() & {"columns", "prices"}}


def with_flags(message: str) -> str:
    """Return a message that names Python's arguments, with how each is written here."""
    hints = [
        f"{spelled(name)} {settings.get('metavar', '')}".strip()
        for flags in GROUPS.values()
        for name, settings in flags.items()
        if re.search(rf"\b{name}=", message)
    ]
    hints += ["--traffic LOG"] if "rl.load_traffic" in message else []
    return "\nOn the command line: ".join([message, *hints])
