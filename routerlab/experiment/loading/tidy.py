"""From tables, long or wide, to rows under the names that the rest of the package uses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.columns import (
    USUAL_NAMES,
    Columns,
    check_columns,
    recognise,
    require,
    role_of,
    usage_field,
)
from routerlab.experiment.loading.costs import CURRENCY
from routerlab.experiment.loading.identity import DIGESTS
from routerlab.experiment.loading.inputs import as_labels, read_inputs
from routerlab.experiment.loading.match import is_among
from routerlab.experiment.loading.numbers import COUNTS, NUMBERS, TOKENS, currency, read_numbers
from routerlab.experiment.loading.outcomes import read_outcomes
from routerlab.experiment.loading.readers import promptfoo
from routerlab.experiment.loading.readers.frame import blank
from routerlab.experiment.loading.readers.records import with_fields
from routerlab.experiment.loading.requests import identify
from routerlab.experiment.loading.table import Table, listed
from routerlab.experiment.loading.usage import billed_costs, count_columns, token_counts
from routerlab.experiment.loading.wide import model_columns, roles_named_in

ROLES = [role for role in USUAL_NAMES if role not in ("reference", *COUNTS)]
LABELS = ("id", "model", "group", "variant", "task", "system")
BESIDE = ("system", "tools")  # parts of the request that are also kept as they are
IF_WIDE = " If each model has a column of scores, list those columns with models=[...]."


@dataclass(frozen=True)
class Layout:
    """What the user said about their tables."""

    columns: Columns
    models: Sequence[str] | None  # the only ones to read
    priced: Sequence[str]
    decimal: str | None
    scale: tuple[float, float] | None


class Tidied(NamedTuple):
    rows: pd.DataFrame  # one per result, with `error` set if the call failed
    input_column: str  # for messages
    unread: list[str]  # the models that `models=` left out


class Recognised(NamedTuple):
    """A table, with its column for each role, and in a wide table each model's columns."""

    table: Table
    found: dict[str, str]
    wide: dict[str, dict[str, str]]


def tidy(tables: Sequence[Table], layout: Layout) -> Tidied:
    """Return the results in these tables as one table."""
    for table in tables:
        promptfoo.refuse_csv(table)
    tables = list(map(with_fields, tables))
    per_model = {
        r for t in tables for r in roles_named_in(t.columns, layout.columns) if _is_wide(t)
    }
    check_columns({r: name for r, name in layout.columns.items() if r not in per_model}, tables)
    recognised = [_recognise(table, layout) for table in tables]
    if layout.models is None:
        _check_not_metrics(recognised)
    held = dict.fromkeys(model for one in recognised for model in _models(one))
    unread = [model for model in held if layout.models and not is_among(model, layout.models)]
    if len(unread) == len(held):
        unread = []  # so that the error can say what the results hold
    kept = [_without(one, unread) for one in recognised]
    rows = pd.concat((_rows(one, layout) for one in kept if one), ignore_index=True)
    return Tidied(rows, recognised[0].found["input"], unread)


def _is_wide(table: Table) -> bool:
    return "model" not in map(role_of, table.columns)


def _recognise(table: Table, layout: Layout) -> Recognised:
    found = recognise(table, layout.columns, ROLES)
    require("input", found, table)
    wide = {}
    if not found.keys() & {"model", "score"}:
        extra = [column for column in table.columns if column not in found.values()]
        wide = model_columns(extra, layout.models or layout.priced, layout.columns)
    if not wide:
        if table.name is None:
            require("model", found, table, IF_WIDE)
        require("score", found, table, "" if "model" in found else IF_WIDE)
    return Recognised(table, found, wide)


def _check_not_metrics(recognised: Sequence[Recognised]) -> None:
    """Refuse to take the metrics in one file per model for the models of wide tables."""
    seen: set[tuple[str, str]] = set()
    for table, found, wide in recognised:
        if table.name is None or not wide or any(len(own) > 1 for own in wide.values()):
            continue
        texts = set(table.frame[found["input"]].astype("str").dropna())
        results = {(name, text) for name in wide for text in texts}
        if len(results & seen) > len(results) / 2:
            scores = [own["score"] for own in wide.values()]
            raise RouterlabError(
                f"{table.place} has the inputs of another table, so each is taken for one model's "
                f"results, and each of {listed(scores)} could be the score. Choose one, as in "
                f"columns={{'score': {scores[0]!r}}}. If these columns are the models, and the "
                f"tables are repeated runs, give models={list(wide)}."
            )
        seen |= results


def _models(one: Recognised) -> list[str]:
    table, found, wide = one
    if "model" in found:
        return list(as_labels(table.frame[found["model"]]).dropna().unique())
    return list(wide) or [table.name or ""]


def _without(one: Recognised, models: Sequence[str]) -> Recognised | None:
    """Leave these models out before their cells are read, since those may be anything."""
    table, found, wide = one
    if models and all(model in models for model in _models(one)):
        return None
    frame = table.frame
    if models and "model" in found:
        frame = frame[~as_labels(frame[found["model"]]).isin(models)]
    kept = {model: own for model, own in wide.items() if model not in models}
    unused = {c for own in wide.values() for c in own.values()}
    unused -= {c for own in kept.values() for c in own.values()}
    return Recognised(replace(table, frame=frame.drop(columns=list(unused))), found, kept)


def _rows(one: Recognised, layout: Layout) -> pd.DataFrame:
    table, found, wide = one
    parts = {model: found | own for model, own in wide.items()} or {table.name or "": found}
    counts = count_columns(table, layout.columns)
    roles = {c: r for own in parts.values() for r, c in own.items() if r in (*NUMBERS, *COUNTS)}
    numbers = read_numbers(table, roles | counts, layout.decimal, layout.scale)
    used = [column for own in parts.values() for role, column in own.items() if role != "tools"]
    used += [column for column, role in counts.items() if role in TOKENS]
    taken = [role for role in (*ROLES, *TOKENS, *DIGESTS) if role not in BESIDE]
    shared = _labels(table, found) | table.extras(used, taken)
    frames = []
    for model, own in parts.items():
        own_counts = {column: role for role, column in own.items() if role in COUNTS}
        own_counts |= {column: role for column, role in counts.items() if role not in own}
        models = shared.get("model", pd.Series(model, table.frame.index))
        results = _results(table, own, numbers, own_counts)
        if "cost" not in layout.columns:
            results["cost"] = _costs(table, own.get("cost"), results["cost"], models)
        outcomes = read_outcomes(table, own, results)
        frames.append(pd.DataFrame({"model": models} | shared | results | outcomes))
    return pd.concat(frames)


def _labels(table: Table, found: Mapping[str, str]) -> dict[str, pd.Series]:
    frame, column = table.frame, found["input"]
    labels = {role: as_labels(frame[found[role]]) for role in LABELS if role in found}
    if "id" in labels and labels["id"].isna().all():
        del labels["id"]
    if "id" in labels and (empty := blank(frame[column])).any():
        # Next to an id, it is enough to type a text once.
        typed = frame[column].mask(empty).groupby(labels["id"]).transform("first")
        table = replace(table, frame=frame.assign(**{column: frame[column].mask(empty, typed)}))
    inputs = read_inputs(table, column)
    labels["input"] = inputs["input"]
    for role in labels.keys() & {"input", "model", "id"}:
        remedy = "Fill it in, or delete the row."
        if role == "input":
            remedy = f"Routing needs the user's words. {remedy}"
        table.refuse(frame[found[role]], labels[role].isna(), remedy)
    return labels | {
        str(name): cells for name, cells in identify(table, inputs["prompt"], found).items()
    }


def _results(
    table: Table,
    own: Mapping[str, str],
    numbers: Mapping[str, "pd.Series[float]"],
    counts: Mapping[str, str],
) -> dict[str, pd.Series]:
    index = table.frame.index
    results: dict[str, pd.Series] = {"score": numbers[own["score"]]}
    results["cost"] = numbers[own["cost"]] if "cost" in own else pd.Series(np.nan, index)
    tokens = token_counts(pd.DataFrame({c: numbers[c] for c in counts}, index), counts)
    results |= {role: tokens[role] for role in tokens.columns}
    if "latency" in own:
        results["latency"] = numbers[own["latency"]]
    if "cost" in own and (name := currency(table.frame[own["cost"]])):
        results[CURRENCY] = pd.Series(name, index)
    if "reply" in own:
        results["reply"] = table.frame[own["reply"]].astype("str")
    return results


def _costs(table: Table, column: str | None, cost: pd.Series, models: pd.Series) -> pd.Series:
    """Return the costs, with the bill in each row's usage object where that knows more."""
    if (billed := billed_costs(table, models)) is None:
        return cost
    if column is not None and usage_field(column):
        # A cell such as "$0.002" is a cost, and no number to `read_usage`.
        is_number = pd.to_numeric(table.frame[column], errors="coerce").notna()
        return billed.where(is_number | cost.isna(), cost)
    return cost.mask(cost.isna() | ((cost == 0) & (billed > 0)), billed)
