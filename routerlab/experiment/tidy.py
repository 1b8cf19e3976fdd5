"""From one table, long or wide, to rows under the names that the rest of the package uses."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from routerlab.experiment.columns import USUAL_NAMES, Columns, plain, recognise, require
from routerlab.experiment.costs import CURRENCY
from routerlab.experiment.inputs import as_labels, read_inputs
from routerlab.experiment.numbers import FAILED, NUMBERS, TOKENS, UNKNOWN, currency, read_numbers
from routerlab.experiment.table import Table
from routerlab.experiment.wide import model_columns

ROLES = [role for role in USUAL_NAMES if role not in ("reference", "system")]
LABELS = ("id", "model", "group", "variant", "task", "system")
NO_ERROR = (*UNKNOWN, "false", "no", "ok", "0", "200")
BROKEN = r"(?!no)(\w+[ _])?(error(ed)?|timed?.?out|rate.?limit\w*|cancell?ed)(:.*)?|[45]\d\d( .*)?"
IF_WIDE = " If each model has a column of scores, list those columns with models=[...]."


@dataclass(frozen=True)
class Layout:
    """What the user said about their tables."""

    columns: Columns
    models: Iterable[str]
    decimal: str | None
    scale: tuple[float, float] | None


def tidy(table: Table, layout: Layout) -> pd.DataFrame:
    """One row per result. `digest` stands for its input, and `error` is set if the call failed."""
    found = recognise(table, layout.columns, ROLES)
    require("input", found, table)
    extra = [column for column in table.columns if column not in found.values()]
    wide = {} if found.keys() & {"model", "score"} else model_columns(extra, layout.models)
    if not wide:
        if table.name is None:
            require("model", found, table, IF_WIDE)
        require("score", found, table, "" if "model" in found else IF_WIDE)

    parts = {model: found | own for model, own in wide.items()} or {table.name or "": found}
    roles = {c: role for own in parts.values() for role, c in own.items() if role in NUMBERS}
    numbers = read_numbers(table, roles, layout.decimal, layout.scale)
    used = [column for own in parts.values() for column in own.values()]
    shared = _labels(table, found) | table.extras(used, taken=[*ROLES, "digest"])
    return pd.concat(
        pd.DataFrame({"model": model} | shared | _results(table, own, numbers))
        for model, own in parts.items()
    )


def _labels(table: Table, found: Mapping[str, str]) -> dict[str, pd.Series]:
    frame = table.frame
    labels = {role: as_labels(frame[found[role]]) for role in LABELS if role in found}
    inputs = read_inputs(table, found["input"])[["input", "digest"]]
    if "id" in labels and labels["id"].isna().all():
        del labels["id"]
    if "id" in labels and inputs["input"].isna().any():
        # Next to an id, it is enough to type a text once.
        inputs["digest"] = inputs["digest"].where(inputs["input"].notna())
        inputs = inputs.fillna(inputs.groupby(labels["id"]).transform("first"))
    labels |= {"input": inputs["input"], "digest": inputs["digest"]}
    for role in labels.keys() & {"input", "model", "id"}:
        remedy = "Fill it in, or delete the row."
        if role == "input":
            remedy = f"Routing needs the user's words. {remedy}"
        table.refuse(frame[found[role]], labels[role].isna(), remedy)
    return labels


def _results(
    table: Table, own: Mapping[str, str], numbers: Mapping[str, "pd.Series[float]"]
) -> dict[str, pd.Series]:
    results: dict[str, pd.Series] = {
        role: numbers[column] for role, column in own.items() if role in NUMBERS
    }
    results.setdefault("cost", pd.Series(np.nan, table.frame.index))
    if "cost" in own and (name := currency(table.frame[own["cost"]])):
        results[CURRENCY] = pd.Series(name, table.frame.index)
    if "reply" in own:
        results["reply"] = table.frame[own["reply"]].astype("str")
    error = pd.Series(None, table.frame.index, dtype="str")
    if "error" in own:
        error = as_labels(table.frame[own["error"]])
        error = error.mask(error.str.lower().isin(NO_ERROR))
        table.refuse(
            table.frame[own["error"]],
            error.str.fullmatch(r"-?[0-9]*[.,][0-9]+"),
            "That could be a measurement, not a failed call. If so, give columns={'error': None}.",
        )
    if not pd.api.types.is_numeric_dtype(scores := table.frame[own["score"]]):
        words = as_labels(scores)
        error = error.fillna(words.where(words.str.lower().isin(FAILED)))
    for column in table.frame:
        if plain(column) in ("status", "statuscode", "httpstatus"):
            words = as_labels(table.frame[column])
            models = table.frame.get(own.get("model"), pd.Series("", words.index))
            error = error.fillna(words.where(_failed(words.str.lower(), results, models)))
    if "reply" in results:
        # LLMRouter keeps a failed call as a wrong reply of no tokens.
        tokens = results.get("total_tokens", results.get("output_tokens"))
        failed = results["reply"].str.match("(API )?ERROR:") & (tokens is None or ~(tokens > 0))
        error = error.fillna(results["reply"].where(failed))
    return results | ({"error": error} if error.notna().any() else {})


def _failed(
    status: "pd.Series[str]", results: Mapping[str, pd.Series], models: pd.Series
) -> "pd.Series[bool]":
    """A status of "failed" may also mean a wrong answer, which leaves a cost, tokens or a reply."""
    traces = pd.DataFrame(results).reindex(columns=["cost", *TOKENS, "reply"])
    answered = (traces.pop("reply").astype("str").str.len() > 0) | (traces > 0).any(axis="columns")
    failed = status.str.fullmatch("fail(ed|ure)?") & ~answered
    if status.str.fullmatch("pass(ed)?").any():
        failed &= answered.groupby(models).transform("any")
    return failed | status.str.fullmatch(BROKEN)
