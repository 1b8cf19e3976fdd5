"""What the command does, step by step."""

import argparse
from collections.abc import Iterable
from typing import Any

from pydantic import Field
from ruamel.yaml import YAML

import routerlab as rl
from routerlab.command.flags import COLLECTING, LOADING, SITUATION, TRAFFIC, given, spelled
from routerlab.config.files import read_keys
from routerlab.providers.settings import Settings

SHARED_WITH_TRAFFIC = ("columns", "prices", "encoding")  # of the flags for loading results
OUTPUTS = ("budget", "score", "report", "save", "export")


class ReplayFile(Settings):
    """The file that `--replay` names. Without a judge, replies are scored as "same"."""

    models: dict[str, Any]
    judge: dict[str, Any] = Field(default_factory=dict)
    rubric: str | None = None
    request: dict[str, Any] | None = None


def run(arguments: argparse.Namespace) -> None:
    """Do what the arguments ask for, and print the outcome."""
    if experiment := replay(arguments) if arguments.traffic else load(arguments):
        advise(experiment, arguments)


def load(arguments: argparse.Namespace) -> "rl.Experiment":
    """Load the results, as the flags say."""
    _refuse(arguments, ["replay", *TRAFFIC, *COLLECTING], "is for a log. Name it with --traffic.")
    return rl.load_experiment(arguments.results, **given(arguments, LOADING))


def replay(arguments: argparse.Namespace) -> "rl.Experiment | None":
    """Show where a log's money goes, and replay it if a file of models is given."""
    _refuse(arguments, LOADING.keys() - SHARED_WITH_TRAFFIC, "is for results. Leave it out.")
    if not arguments.replay:
        _refuse(arguments, [*COLLECTING, *SITUATION, *OUTPUTS], "needs --replay FILE, with models.")
    path = arguments.replay and arguments.replay.expanduser()
    file = path and ReplayFile.check(read_keys(path, YAML(typ="safe", pure=True).load), path)
    if file and file.rubric and not file.judge:
        raise rl.RouterlabError(f"{path} has a rubric and no judge. Add one, or remove the rubric.")
    traffic = rl.load_traffic(arguments.traffic, **given(arguments, {**LOADING, **TRAFFIC}))
    print(traffic, end="\n\n", flush=True)
    if not file:
        return None
    score = rl.Judge(file.rubric or rl.Judge.rubric, file.judge) if file.judge else "same"
    options = given(arguments, COLLECTING)
    collected = rl.collect(traffic, file.models, score=score, request=file.request, **options)
    return collected if isinstance(collected, rl.Experiment) else None


def advise(experiment: "rl.Experiment", arguments: argparse.Namespace) -> None:
    """Print the verdict, and write any report, study and export."""
    study = rl.compare(experiment, **given(arguments, SITUATION))
    print(study.choose(budget=arguments.budget, score=arguments.score).verdict)
    if arguments.report:
        print(f"\nThe report is in {study.report(arguments.report)}.")
    if arguments.save:
        print(f"\nThe study is in {study.save(arguments.save)}.")
    if arguments.export:
        endpoints, with_encoder = dict(arguments.endpoint), arguments.with_encoder
        print(f"\n{study.export(arguments.export, endpoints, with_encoder=with_encoder).export}")


def _refuse(arguments: argparse.Namespace, names: Iterable[str], problem: str) -> None:
    """Raise if one of these flags was given, as it would have no effect."""
    for name in sorted(names):
        if getattr(arguments, name, None) is not None:
            raise rl.RouterlabError(f"{spelled(name)} {problem}")
