"""`collect`: everything is checked before the first call is paid for."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from routerlab.collecting.arguments import (
    check_models,
    check_run_limits,
    check_shared_fields,
    is_router,
)
from routerlab.collecting.caller import Caller
from routerlab.collecting.inputs import PreparedInput, prepare_inputs
from routerlab.collecting.judge import Judge
from routerlab.collecting.models import NamedModel
from routerlab.collecting.run import CollectionRun
from routerlab.collecting.scoring import ScoreFunction, by_reference
from routerlab.errors import RouterlabError
from routerlab.experiment.build import build_experiment
from routerlab.experiment.grid import Experiment
from routerlab.experiment.loading.tables.columns import Columns
from routerlab.experiment.rows.checks import MIN_INPUTS
from routerlab.experiment.rows.column_names import ROUTER_PREFIX
from routerlab.experiment.rows.failures import Errors, check_errors
from routerlab.experiment.rows.quoting import listed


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
        columns: Your column for a role, as for `load_experiment`.
        encoding: The encoding of a text file of inputs, if not UTF-8.

    Returns:
        An experiment whose `score` and `cost` are shaped (inputs, models).

    Here `url` is the base URL of a provider, such as "http://localhost:11434/v1".

    >>> inputs = [{"input": f"What is {n} plus 10?", "reference": n + 10} for n in range(10)]
    >>> models = {
    ...     "small": {"target": url, "price": (0.1, 0.4)},
    ...     "large": {"target": url, "price": (2.5, 10)},
    ... }
    >>> experiment = rl.collect(inputs, models, score="number", max_cost=1)
    >>> experiment.summary()["score"].to_dict()
    {'small': 0.5, 'large': 1.0}
    """
    check_errors(errors)
    items = prepare_inputs(inputs, columns or {}, encoding)
    check_models(models, len(items))
    limits = check_run_limits(max_cost, concurrency)
    routers = {name: model for name, model in models.items() if is_router(model)}
    fields = check_shared_fields(request)
    called = [
        NamedModel.from_argument(name, model, fields)
        for name, model in models.items()
        if name not in routers
    ]
    choices = {
        name: _router_choices(name, router, items, called) for name, router in routers.items()
    }
    judges = score.models if isinstance(score, Judge) else {}
    panel = [NamedModel.from_argument(name, judge, {}) for name, judge in judges.items()]
    if not (isinstance(score, Judge) or callable(score)):
        score = by_reference(str(score), [item.row for item in items])

    path = Path(file).expanduser()
    try:
        with Caller(path, [*called, *panel], limits.max_cost, limits.concurrency) as caller:
            run = CollectionRun(caller, called, score, panel)
            rows = run.results(items)
    except OSError as error:
        if error.filename is None or Path(error.filename) not in (path, *path.parents):
            raise  # the score function's own
        raise RouterlabError(
            f"Replies cannot be kept in {path}: {error.strerror}. Give another name with file=."
        ) from error
    if run.unfinished and len(items) - run.unfinished < MIN_INPUTS:
        raise RouterlabError(f"Routing needs at least {MIN_INPUTS} inputs. {run.notes(rows)[0]}")
    rows = rows.assign(
        **{ROUTER_PREFIX + name: rows["id"].map(own) for name, own in choices.items()}
    )
    experiment = build_experiment(rows, run.notes(rows), errors=errors)
    return replace(experiment, endpoints={model.name: model.route_keys for model in called})


def _router_choices(
    name: str, router: Any, items: Sequence[PreparedInput], models: Sequence[NamedModel]
) -> dict[str, str]:
    """Return the model that a router chooses for each id. The router makes no call of its own."""
    chosen = list(router.predict([item.row["input"] for item in items]))
    if absent := set(chosen) - {model.name for model in models}:
        raise RouterlabError(
            f"The router {name!r} chooses {listed(sorted(absent))}. Add each to models."
        )
    return {item.row["id"]: model for item, model in zip(items, chosen, strict=True)}
