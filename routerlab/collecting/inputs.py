"""The inputs to run, from a list, a DataFrame or a file."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from routerlab.collecting.models import Messages
from routerlab.errors import RouterlabError
from routerlab.experiment.loading.parsing.prompts import read_inputs
from routerlab.experiment.loading.readers.contract import ReadOptions
from routerlab.experiment.loading.readers.sources import read_tables
from routerlab.experiment.loading.tables.cells import as_labels, as_text
from routerlab.experiment.loading.tables.columns import (
    Columns,
    check_columns,
    find_roles,
    require_role,
)
from routerlab.experiment.loading.tables.table import Table
from routerlab.wire.detect import Prompt, read_prompt

INPUT_ROLES = ("input", "id", "group", "reference", "system")


class PreparedInput(NamedTuple):
    """One input: its columns, and the messages that are sent for it."""

    row: dict[str, Any]  # `id`, `input` as the user's words, and their other columns
    messages: Messages


def prepare_inputs(inputs: Any, columns: Columns, encoding: str | None) -> list[PreparedInput]:
    """Return the distinct inputs, ordered by digest so that a run cut short is a fair sample."""
    if not isinstance(inputs, pd.DataFrame | str | os.PathLike):
        if isinstance(inputs, Mapping) or not isinstance(inputs, Iterable):
            raise RouterlabError("inputs must be a list of prompts, a DataFrame or a file's path.")
        inputs = pd.DataFrame(
            [one if isinstance(one, Mapping) else {"input": one} for one in inputs], dtype=object
        )
    tables = read_tables(inputs, ReadOptions(columns, encoding))
    check_columns(columns, tables)
    rows = pd.concat((_rows(table, columns) for table in tables), ignore_index=True)
    rows = rows.drop_duplicates(["id", "digest"]).sort_values(["digest", "id"])
    if len(clashing := rows["id"][rows["id"].duplicated()]):
        raise RouterlabError(
            f"The id {clashing.iloc[0]!r} names several inputs. Correct the ids, or give "
            "columns={'id': None} to ignore them."
        )
    records: list[Any] = rows.drop(columns=["prompt", "digest"]).to_dict("records")
    return [PreparedInput(row, own) for row, own in zip(records, rows["prompt"], strict=True)]


def _rows(table: Table, columns: Columns) -> pd.DataFrame:
    """Return a table's inputs, each with its messages, digest, id and other columns."""
    found = find_roles(table, columns, INPUT_ROLES)
    require_role("input", found, table)
    frame, rows = table.frame, read_inputs(table, found["input"])
    if "system" in found:
        rows["system"] = frame[found["system"]].astype(object).map(as_text)
    chats = list(map(_messages, rows["prompt"], rows.get("system", [""] * len(rows))))
    rows["prompt"] = pd.Series(chats, rows.index, dtype=object)
    rows["digest"] = [read_prompt(chat).digest for chat in chats]
    rows["id"] = as_labels(frame[found["id"]]) if "id" in found else rows["digest"]
    for role in found.keys() & {"input", "id"}:
        table.refuse_cells(frame[found[role]], rows[role].isna(), "Fill it in, or delete the row.")
    if "group" in found:
        rows["group"] = as_labels(frame[found["group"]])
    if "reference" in found:
        rows["reference"] = frame[found["reference"]]
    return rows.assign(**table.other_columns(found.values(), taken=[*rows.columns, *INPUT_ROLES]))


def _messages(prompt: Prompt, system: str) -> Messages:
    """Return a prompt as chat messages, after the system message if there is one."""
    turns = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    return [{"role": "system", "content": system}, *turns] if system.strip() else [*turns]
