"""`collect`: everything is checked before the first call is paid for."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from routerlab.collecting.caller import Caller
from routerlab.collecting.judge import Judge
from routerlab.collecting.models import NamedModel
from routerlab.collecting.prompts import Item, read_items
from routerlab.collecting.run import Run
from routerlab.collecting.scoring import (
    ScoreFunction,
    by_reference,
)
from routerlab.errors import RouterlabError
from routerlab.experiment.grid import ROUTER, Experiment
from routerlab.experiment.loading.build import MIN_INPUTS, MIN_MODELS, build_experiment
from routerlab.experiment.loading.columns import Columns
from routerlab.experiment.loading.failures import Errors, check_errors
from routerlab.experiment.loading.table import listed
from routerlab.providers.model import check_request_fields
from routerlab.wire.values import Json


def collect(
    inputs: Any,
    models: Mapping[str, Any],
    *,
    score: str | ScoreFunction | Judge,
    file: str | os.PathLike[str] = "replies.jsonl",
    max_cost: float = 10.0,
    concurrency: int = 8,
    request: Mapping[str, Any] | None = None,
    errors: Errors = "missing",
    columns: Columns | None = None,
    encoding: str | None = None,
) -> Experiment:
    """Run every input through every model, and score the replies.

    Each reply is written to `file` as it arrives, and is never paid for again. So run this once
    more to resume, to add a model or inputs, or to score another way.

    Args:
        inputs: A list of texts, chat messages or dicts; a DataFrame; or a file. Optional columns
            are `id`, `group`, `system` and `reference`, and any others are kept.
        models: By name: a base URL; a mapping with `target` (the URL) and any other key of a
            route, such as `model`, `api_key_env`, `price` and `request`; or a fitted router over
            the other models. Addresses and prices come along to an export.
        score: "exact", "contains" or "number", to compare with `reference`; a function of the
            reply and the input's row that returns 0 to 1, or None; or a `Judge`.
        max_cost: In USD, for all the calls in `file`, those of earlier runs and of judges too.
        concurrency: How many calls may be under way.
        request: More fields for every request but the judges', such as `{"max_tokens": 200}`.
        errors: Whether a failed call is "missing", or counts as a "fail" and scores zero.
        columns: Your column for a role, as for `load_experiment`. So is `encoding`.
    """
    check_errors(errors)
    items = read_items(inputs, columns or {}, encoding)
    _check_plan(items, models, max_cost, concurrency)
    routers = {name: model for name, model in models.items() if hasattr(model, "predict")}
    fields = _shared_fields(request)
    called = [NamedModel.from_given(n, m, fields) for n, m in models.items() if n not in routers]
    choices = {name: _choices(name, router, items, called) for name, router in routers.items()}
    judges = score.models if isinstance(score, Judge) else {}
    panel = [NamedModel.from_given(name, judge, {}) for name, judge in judges.items()]
    if not (isinstance(score, Judge) or callable(score)):
        score = by_reference(str(score), [item.row for item in items])

    path = Path(file).expanduser()
    try:
        with Caller(path, [*called, *panel], float(max_cost), int(concurrency)) as caller:
            run = Run(caller, called, score, panel)
            rows = run.results(items)
    except OSError as error:
        if error.filename is None or Path(error.filename) not in (path, *path.parents):
            raise  # the score function's own
        raise RouterlabError(
            f"Replies cannot be kept in {path}: {error.strerror}. Give another name with file=."
        ) from error
    if run.unfinished and len(items) - run.unfinished < MIN_INPUTS:
        raise RouterlabError(f"Routing needs at least {MIN_INPUTS} inputs. {run.notes(rows)[0]}")
    rows = rows.assign(**{ROUTER + name: rows["id"].map(own) for name, own in choices.items()})
    experiment = build_experiment(rows, run.notes(rows), errors=errors)
    return replace(experiment, endpoints={model.name: model.keys for model in called})


def _shared_fields(request: Mapping[str, Any] | None) -> Json:
    try:
        return check_request_fields(request or {})
    except ValueError as error:
        raise RouterlabError(f"request cannot be used: {error}.") from None


def _check_plan(
    items: Sequence[Item], models: object, max_cost: object, concurrency: object
) -> None:
    if not isinstance(models, Mapping) or not all(isinstance(name, str) for name in models):
        raise RouterlabError("models maps each model's name to its base URL, or to a mapping.")
    fixed = sum(not hasattr(model, "predict") for model in models.values())
    if fixed < MIN_MODELS or len(items) < MIN_INPUTS:
        raise RouterlabError(
            f"Routing needs at least {MIN_MODELS} models and {MIN_INPUTS} distinct inputs, and "
            f"there are {fixed} and {len(items)}. Add more."
        )
    if not isinstance(max_cost, Real) or not float(max_cost) >= 0:
        raise RouterlabError(f"max_cost is {max_cost!r}. Give an amount in USD, or math.inf.")
    if not isinstance(concurrency, Integral) or int(concurrency) < 1:
        raise RouterlabError(f"concurrency is {concurrency!r}. Give a whole number, 1 or more.")


def _choices(
    name: str, router: Any, items: Sequence[Item], models: Sequence[NamedModel]
) -> dict[str, str]:
    """The router's model for each id. It gets that model's result, and makes no call."""
    chosen = list(router.predict([item.row["input"] for item in items]))
    if absent := set(chosen) - {model.name for model in models}:
        raise RouterlabError(
            f"The router {name!r} chooses {listed(sorted(absent))}. Add each to models."
        )
    return {item.row["id"]: model for item, model in zip(items, chosen, strict=True)}
