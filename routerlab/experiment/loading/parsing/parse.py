"""Turning tables, long or wide, into one row for each call, with routerlab's column names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.parsing.call_status import read_call_status
from routerlab.experiment.loading.parsing.numbers import find_currency, read_numbers
from routerlab.experiment.loading.parsing.prompts import read_inputs
from routerlab.experiment.loading.parsing.request_digests import DIGEST_COLUMNS, digest_requests
from routerlab.experiment.loading.parsing.token_counts import (
    billed_costs,
    count_columns,
    token_counts,
)
from routerlab.experiment.loading.parsing.wide_tables import model_columns, roles_named_in
from routerlab.experiment.loading.tables.cells import as_labels, is_among, is_blank
from routerlab.experiment.loading.tables.columns import (
    USUAL_NAMES,
    Columns,
    check_columns,
    find_roles,
    require_role,
    role_of,
    usage_field,
)
from routerlab.experiment.loading.tables.nested import with_nested_fields
from routerlab.experiment.loading.tables.table import Table
from routerlab.experiment.rows.column_names import (
    COUNT_COLUMNS,
    CURRENCY,
    NUMBER_COLUMNS,
    PROPENSITY,
    TOKEN_COLUMNS,
)
from routerlab.experiment.rows.quoting import listed

SINGLE_COLUMN_ROLES = [role for role in USUAL_NAMES if role not in ("reference", *COUNT_COLUMNS)]
LABEL_ROLES = ("id", "model", "group", "variant", "task", "system")
NUMERIC_ROLES = {*NUMBER_COLUMNS, *COUNT_COLUMNS}
# A user's other column may not keep one of these names. `system` and `tools` stay as they are.
RESERVED_NAMES = {*SINGLE_COLUMN_ROLES, *TOKEN_COLUMNS, *DIGEST_COLUMNS} - {"system", "tools"}
WIDE_TABLE_HINT = " If each model has a column of scores, list those columns with models=[...]."


@dataclass(frozen=True)
class ParseOptions:
    """The arguments of `load_experiment` that say what a table's cells mean."""

    columns: Columns
    models: Sequence[str] | None  # the only ones to read
    priced: Sequence[str]  # the models that `prices=` names
    decimal: str | None
    scale: tuple[float, float] | None


class ParsedResults(NamedTuple):
    """The rows of all the tables, and what later steps need for their messages."""

    rows: pd.DataFrame  # one per result, with `error` set if the call failed
    input_column: str  # for messages
    unread: list[str]  # the models that `models=` left out


class RecognisedTable(NamedTuple):
    """A table, with its column for each role, and in a wide table each model's columns."""

    table: Table
    found: dict[str, str]  # by role
    wide: dict[str, dict[str, str]]  # by model and role; empty for a long table


def parse_tables(tables: Sequence[Table], options: ParseOptions) -> ParsedResults:
    """Return the results in these tables as one table."""
    tables = list(map(with_nested_fields, tables))
    _check_named_columns(tables, options.columns)
    recognised = [_recognise(table, options) for table in tables]
    if options.models is None:
        _check_not_metrics(recognised)
    all_models = dict.fromkeys(model for one in recognised for model in _model_names(one))
    unread = [
        model for model in all_models if options.models and not is_among(model, options.models)
    ]
    if len(unread) == len(all_models):
        unread = []  # so that the error can say what the results hold
    kept = [_without_models(one, unread) for one in recognised]
    rows = pd.concat((_parse_table(one, options) for one in kept if one), ignore_index=True)
    return ParsedResults(rows, recognised[0].found["input"], unread)


def _check_named_columns(tables: Sequence[Table], columns: Columns) -> None:
    """Raise if `columns=` names no column, nor a part of each model's column in a wide table."""
    wide_tables = [table for table in tables if "model" not in map(role_of, table.columns)]
    per_model = {role for table in wide_tables for role in roles_named_in(table.columns, columns)}
    check_columns({role: name for role, name in columns.items() if role not in per_model}, tables)


def _recognise(table: Table, options: ParseOptions) -> RecognisedTable:
    """Find the table's column for each role, and raise if a necessary one is missing."""
    found = find_roles(table, options.columns, SINGLE_COLUMN_ROLES)
    require_role("input", found, table)
    wide = {}
    if not found.keys() & {"model", "score"}:
        extra = [column for column in table.columns if column not in found.values()]
        wide = model_columns(extra, options.models or options.priced, options.columns)
    if not wide:
        if table.name is None:
            require_role("model", found, table, WIDE_TABLE_HINT)
        require_role("score", found, table, "" if "model" in found else WIDE_TABLE_HINT)
    return RecognisedTable(table, found, wide)


def _check_not_metrics(recognised: Sequence[RecognisedTable]) -> None:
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


def _model_names(recognised: RecognisedTable) -> list[str]:
    """Return the names of the models whose results a table holds."""
    table, found, wide = recognised
    if "model" in found:
        return list(as_labels(table.frame[found["model"]]).dropna().unique())
    return list(wide) or [table.name or ""]


def _without_models(recognised: RecognisedTable, models: Sequence[str]) -> RecognisedTable | None:
    """Return the table without these models' cells, which may be anything; None if none is left."""
    table, found, wide = recognised
    if models and all(model in models for model in _model_names(recognised)):
        return None
    frame = table.frame
    if models and "model" in found:
        frame = frame[~as_labels(frame[found["model"]]).isin(models)]
    kept = {model: own for model, own in wide.items() if model not in models}
    unused = {c for own in wide.values() for c in own.values()}
    unused -= {c for own in kept.values() for c in own.values()}
    return RecognisedTable(replace(table, frame=frame.drop(columns=list(unused))), found, kept)


def _parse_table(recognised: RecognisedTable, options: ParseOptions) -> pd.DataFrame:
    """Return one table's results, with one row for each input and model."""
    table, found, wide = recognised
    if wide:
        columns_by_model = {model: found | own for model, own in wide.items()}
    else:
        columns_by_model = {table.name or "": found}
    claimed = [pair for own in columns_by_model.values() for pair in own.items()]
    counts = count_columns(table, options.columns)

    # All numbers are read together, because one column may show the decimal mark of the others.
    numeric = {column: role for role, column in claimed if role in NUMERIC_ROLES}
    numbers = read_numbers(table, numeric | counts, options.decimal, options.scale)

    used = [column for role, column in claimed if role != "tools"]
    used += [column for column, role in counts.items() if role in TOKEN_COLUMNS]
    shared = _input_columns(table, found) | table.other_columns(used, taken=RESERVED_NAMES)

    frames = []
    for model, own in columns_by_model.items():
        own_counts = {column: role for role, column in own.items() if role in COUNT_COLUMNS}
        own_counts |= {column: role for column, role in counts.items() if role not in own}
        models = shared.get("model", pd.Series(model, table.frame.index))
        results = _result_columns(table, own, numbers, own_counts)
        if "cost" not in options.columns:
            results["cost"] = _with_billed_costs(table, own.get("cost"), results["cost"], models)
        status = read_call_status(table, own, results)
        frames.append(pd.DataFrame({"model": models} | shared | results | status))
    return pd.concat(frames)


def _input_columns(table: Table, found: Mapping[str, str]) -> dict[str, pd.Series]:
    """Return the columns that say what was asked: its labels, its text and its digests."""
    frame, column = table.frame, found["input"]
    labels = {role: as_labels(frame[found[role]]) for role in LABEL_ROLES if role in found}
    if "id" in labels and labels["id"].isna().all():
        del labels["id"]
    if "id" in labels and (empty := is_blank(frame[column])).any():
        # Next to an id, it is enough to type a text once.
        typed = frame[column].mask(empty).groupby(labels["id"]).transform("first")
        table = replace(table, frame=frame.assign(**{column: frame[column].mask(empty, typed)}))
    inputs = read_inputs(table, column)
    labels["input"] = inputs["input"]
    for role in labels.keys() & {"input", "model", "id"}:
        remedy = "Fill it in, or delete the row."
        if role == "input":
            remedy = f"Routing needs the user's words. {remedy}"
        table.refuse_cells(frame[found[role]], labels[role].isna(), remedy)
    digests = digest_requests(table, inputs["prompt"], found)
    return labels | {str(name): cells for name, cells in digests.items()}


def _result_columns(
    table: Table,
    own: Mapping[str, str],
    numbers: Mapping[str, "pd.Series[float]"],
    counts: Mapping[str, str],
) -> dict[str, pd.Series]:
    """Return one model's score, cost, tokens, latency and reply. `own` has its column by role."""
    index = table.frame.index
    results: dict[str, pd.Series] = {"score": numbers[own["score"]]}
    results["cost"] = numbers[own["cost"]] if "cost" in own else pd.Series(np.nan, index)
    tokens = token_counts(pd.DataFrame({c: numbers[c] for c in counts}, index), counts)
    results |= {role: tokens[role] for role in tokens.columns}
    results |= {role: numbers[own[role]] for role in ("latency", PROPENSITY) if role in own}
    if PROPENSITY in own:
        chance = results[PROPENSITY]
        table.refuse_cells(
            table.frame[own[PROPENSITY]],
            (chance > 1) | ((chance == 0) & results["score"].notna()),
            "A propensity is the chance that this model was picked for this input: above 0, and at "
            "most 1. If this column is something else, give columns={'propensity': None}.",
        )
    if "cost" in own and (name := find_currency(table.frame[own["cost"]])):
        results[CURRENCY] = pd.Series(name, index)
    if "reply" in own:
        results["reply"] = table.frame[own["reply"]].astype("str")
    return results


def _with_billed_costs(
    table: Table, column: str | None, cost: pd.Series, models: pd.Series
) -> pd.Series:
    """Return the costs, with the bill in each row's usage object where that knows more."""
    if (billed := billed_costs(table, models)) is None:
        return cost
    if column is not None and usage_field(column):
        # A cell such as "$0.002" is a cost, and no number to `read_usage`.
        is_number = pd.to_numeric(table.frame[column], errors="coerce").notna()
        return billed.where(is_number | cost.isna(), cost)
    return cost.mask(cost.isna() | ((cost == 0) & (billed > 0)), billed)
