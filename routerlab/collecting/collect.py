"""`collect`: everything is checked before the first call is paid for."""

import os
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack, overload

import pandas as pd

from routerlab.collecting.adaptive import Race
from routerlab.collecting.arguments import (
    check_fields_fit,
    check_models,
    check_run_limits,
    check_shared_fields,
    is_router,
)
from routerlab.collecting.budget import Budget
from routerlab.collecting.caller import Caller
from routerlab.collecting.inputs import PreparedInput, prepare_inputs
from routerlab.collecting.judge import Judge
from routerlab.collecting.models import NamedModel
from routerlab.collecting.panel import PairwisePanel, Panel, RatingPanel
from routerlab.collecting.plan import Plan, make_plan
from routerlab.collecting.prompt_cache import cache_notes
from routerlab.collecting.replay import cost_factor, prepare_replay, same_notes
from routerlab.collecting.replies_file import StoredCalls
from routerlab.collecting.run import CollectionRun, still_running
from routerlab.collecting.scoring import ReplyScorer, ScoreFunction, make_scorer
from routerlab.errors import RouterlabError
from routerlab.experiment.build import build_experiment
from routerlab.experiment.grid import Experiment
from routerlab.experiment.loading.tables.columns import Columns
from routerlab.experiment.rows.checks import MIN_INPUTS
from routerlab.experiment.rows.column_names import JUDGED_AGAINST, ROUTER_PREFIX
from routerlab.experiment.rows.failures import Errors, check_errors
from routerlab.experiment.rows.quoting import listed
from routerlab.progress import announce
from routerlab.traffic.kinds import find_kinds
from routerlab.traffic.traffic import Traffic


class CollectOptions(TypedDict, total=False):
    """The arguments of `collect` that make no difference to the type of its result."""

    file: str | os.PathLike[str]
    max_cost: float
    concurrency: int
    request: Mapping[str, Any] | None
    adaptive: bool
    errors: Errors
    columns: Columns | None
    encoding: str | None


@overload
def collect(
    inputs: Any,
    models: Mapping[str, Any],
    *,
    score: str | ScoreFunction | Judge,
    dry_run: Literal[False] = False,
    **options: Unpack[CollectOptions],
) -> Experiment: ...
@overload
def collect(
    inputs: Any,
    models: Mapping[str, Any],
    *,
    score: str | ScoreFunction | Judge,
    dry_run: Literal[True],
    **options: Unpack[CollectOptions],
) -> Plan: ...
@overload
def collect(
    inputs: Any,
    models: Mapping[str, Any],
    *,
    score: str | ScoreFunction | Judge,
    dry_run: bool,
    **options: Unpack[CollectOptions],
) -> Experiment | Plan: ...
def collect(
    inputs: Any,
    models: Mapping[str, Any],
    *,
    score: str | ScoreFunction | Judge,
    file: str | os.PathLike[str] = "replies.jsonl",
    max_cost: float = 10.0,
    concurrency: int = 8,
    request: Mapping[str, Any] | None = None,
    adaptive: bool = False,
    dry_run: bool = False,
    errors: Errors = "missing",
    columns: Columns | None = None,
    encoding: str | None = None,
) -> Experiment | Plan:
    """Send every request to every model, and score the replies. No tool is ever run.

    It first shows the expected bill, the time, and the hosts that will receive the text. Each reply
    is written to `file` as it arrives, and is never paid for again. So run this once more to
    resume, to add a model or inputs, or to score another way.

    Args:
        inputs: The result of `load_traffic`, whose logged model takes part and is not called. Or a
            list of texts, chat messages or dicts; a DataFrame; or a file. Optional columns are
            `id`, `group`, `system`, `tools`, `response_format` and `reference`. Others are kept.
            A row may also be the whole body of a request, in any protocol.
        models: By name: a base URL; a mapping with `target` (the URL) and any other key of a
            route, such as `model`, `api_key_env`, `price` and `request`; or a fitted router over
            the other models. Addresses and prices come along to an export.
        score: "same", for giving the logged reply's answer; a `Judge`; "exact", "contains" or
            "number", to compare with `reference`; or a function of the reply and the input's row
            that returns 0 to 1, or None.
        max_cost: In USD, for all the calls in `file`, those of earlier runs and of judges too.
        concurrency: How many calls may be under way.
        request: More fields for every request but the judges', such as `{"max_tokens": 200}`.
        adaptive: Stop calling a model once it has clearly lost on every kind of request.
        dry_run: Only show and return the plan. It needs no key, and sends nothing.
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
    >>> rl.collect(inputs, models, score="number", dry_run=True).calls
    20
    >>> experiment = rl.collect(inputs, models, score="number", max_cost=1)
    >>> experiment.summary()["score"].to_dict()
    {'small': 0.5, 'large': 1.0}
    """
    check_errors(errors)
    limits, fields = check_run_limits(max_cost, concurrency), check_shared_fields(request)
    replay = prepare_replay(inputs, models) if isinstance(inputs, Traffic) else None
    items = replay.items if replay else prepare_inputs(inputs, columns or {}, encoding)
    logged_model = replay.model if replay else None
    check_models(models, len(items), logged_model)
    check_fields_fit(fields, (item.request for item in items))
    routers = {name: model for name, model in models.items() if is_router(model)}
    called = [
        NamedModel.from_argument(name, model, fields)
        for name, model in models.items()
        if name not in routers and name != logged_model
    ]
    names = {logged_model, *(model.name for model in called)}
    choices = {name: _router_choices(name, each, items, names) for name, each in routers.items()}
    judges = _judges(score)
    paid = [*called, *judges]
    # A router's row needs a result for each of its choices.
    protected = {logged_model, *(name for own in choices.values() for name in own.values())}
    scorer = _scorer(score, judges, items)
    panel = scorer if isinstance(scorer, Panel) else None
    race = Race(_with_kinds(items), sorted(filter(None, names)), protected) if adaptive else None

    path = Path(file).expanduser()
    with _naming_the_file(path):
        stored = StoredCalls.read(path)
    plan = make_plan(
        items,
        still_running(race, items, called, scorer, stored.answers) if race else called,
        panel,
        stored.answers,
        concurrency=limits.concurrency,
        cost_left=limits.max_cost - Budget(limits.max_cost, stored.calls, paid).spent,
        adaptive=adaptive,
    )
    del stored
    if not dry_run:
        for model in paid:
            model.check_secrets()
    if plan.calls or dry_run:
        announce(str(plan))
    if dry_run:
        return plan

    with _naming_the_file(path), Caller(path, paid, limits.max_cost, limits.concurrency) as caller:
        run = CollectionRun(caller, called, scorer, race)
        rows = run.results(items)
    notes = run.notes(rows)
    if run.unfinished and len(items) - run.unfinished < MIN_INPUTS:
        raise RouterlabError(f"Routing needs at least {MIN_INPUTS} inputs. {notes[0]}")
    if panel:
        notes += tuple(panel.own_reply_notes({logged_model, *(m.model.model for m in called)}))
    rows = rows.assign(
        **{ROUTER_PREFIX + name: rows["id"].map(own) for name, own in choices.items()}
    )
    endpoints = {model.name: model.route_keys for model in called}
    if replay:
        endpoints[replay.model] = replay.route_keys
        notes += (*replay.notes, *cache_notes(rows, replay.model, called))
        notes += tuple(same_notes(replay)) if score == "same" else ()
        rows = rows.assign(**{JUDGED_AGAINST: replay.model}) if panel else rows
    experiment = build_experiment(rows, notes, errors=errors)
    return replace(
        experiment,
        endpoints=endpoints,
        current=logged_model,
        monthly_requests=replay.monthly_requests if replay else None,
        cost_factor=cost_factor(replay, experiment) if replay else 1.0,
        requests={item.row["id"]: item.request.body for item in items},
        ratings_file=path.absolute().with_suffix(".ratings.jsonl") if replay and panel else None,
    )


def _judges(score: object) -> list[NamedModel]:
    given = score.models if isinstance(score, Judge) else {}
    return [NamedModel.from_argument(name, model, {}) for name, model in given.items()]


def _scorer(
    score: str | ScoreFunction | Judge, judges: list[NamedModel], items: Sequence[PreparedInput]
) -> ReplyScorer | Panel:
    if not isinstance(score, Judge):
        return make_scorer(score, items)
    return (PairwisePanel if items[0].logged else RatingPanel)(score.rubric, judges)


def _with_kinds(items: Sequence[PreparedInput]) -> pd.DataFrame:
    """Return the inputs' columns, with each one's kind of request. A log's have that already."""
    inputs = pd.DataFrame([item.row for item in items])
    if items[0].logged:
        return inputs
    return inputs.assign(found_kind=find_kinds([item.request.content for item in items]))


@contextmanager
def _naming_the_file(path: Path) -> Iterator[None]:
    """Turn an error about the file of replies into one that names the remedy."""
    try:
        yield
    except OSError as error:
        if error.filename is None or Path(error.filename) not in (path, *path.parents):
            raise  # the score function's own
        raise RouterlabError(
            f"Replies cannot be kept in {path}: {error.strerror}. Give another name with file=."
        ) from error


def _router_choices(
    name: str, router: Any, items: Sequence[PreparedInput], models: Set[str | None]
) -> dict[str, str]:
    """Return the model that a router chooses for each id. The router makes no call of its own."""
    chosen = list(router.predict([item.row["input"] for item in items]))
    if absent := set(chosen) - models:
        raise RouterlabError(
            f"The router {name!r} chooses {listed(sorted(absent))}. Add each to models."
        )
    return {item.row["id"]: model for item, model in zip(items, chosen, strict=True)}
