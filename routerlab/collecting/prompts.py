"""The inputs to run, from a list, a DataFrame or a file."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from routerlab.collecting.models import Messages
from routerlab.errors import RouterlabError
from routerlab.experiment.loading.columns import Columns, check_columns, recognise, require
from routerlab.experiment.loading.inputs import as_labels, as_text, read_inputs
from routerlab.experiment.loading.readers import Reading, read
from routerlab.experiment.loading.table import Table
from routerlab.wire.detect import Prompt, read_prompt

ROLES = ("input", "id", "group", "reference", "system")


class Item(NamedTuple):
    row: dict[str, Any]  # `id`, `input` as the user's words, and their other columns
    messages: Messages


def read_items(inputs: Any, columns: Columns, encoding: str | None) -> list[Item]:
    """In an order that is as good as random, so that a run cut short leaves a fair sample."""
    if not isinstance(inputs, pd.DataFrame | str | os.PathLike):
        if isinstance(inputs, Mapping) or not isinstance(inputs, Iterable):
            raise RouterlabError("inputs must be a list of prompts, a DataFrame or a file's path.")
        inputs = pd.DataFrame(
            [one if isinstance(one, Mapping) else {"input": one} for one in inputs], dtype=object
        )
    tables = read(inputs, Reading(columns, encoding))
    check_columns(columns, tables)
    rows = pd.concat((_rows(table, columns) for table in tables), ignore_index=True)
    rows = rows.drop_duplicates(["id", "digest"]).sort_values(["digest", "id"])
    if len(clashing := rows["id"][rows["id"].duplicated()]):
        raise RouterlabError(
            f"The id {clashing.iloc[0]!r} names several inputs. Correct the ids, or give "
            "columns={'id': None} to ignore them."
        )
    records: list[Any] = rows.drop(columns=["prompt", "digest"]).to_dict("records")
    return [Item(row, own) for row, own in zip(records, rows["prompt"], strict=True)]


def _rows(table: Table, columns: Columns) -> pd.DataFrame:
    found = recognise(table, columns, ROLES)
    require("input", found, table)
    frame, rows = table.frame, read_inputs(table, found["input"])
    if "system" in found:
        rows["system"] = frame[found["system"]].astype(object).map(as_text)
    chats = list(map(_messages, rows["prompt"], rows.get("system", [""] * len(rows))))
    rows["prompt"] = pd.Series(chats, rows.index, dtype=object)
    rows["digest"] = [read_prompt(chat).digest for chat in chats]
    rows["id"] = as_labels(frame[found["id"]]) if "id" in found else rows["digest"]
    for role in found.keys() & {"input", "id"}:
        table.refuse(frame[found[role]], rows[role].isna(), "Fill it in, or delete the row.")
    if "group" in found:
        rows["group"] = as_labels(frame[found["group"]])
    if "reference" in found:
        rows["reference"] = frame[found["reference"]]
    return rows.assign(**table.extras(found.values(), taken=[*rows.columns, *ROLES]))


def _messages(prompt: Prompt, system: str) -> Messages:
    turns = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    return [{"role": "system", "content": system}, *turns] if system.strip() else [*turns]
