"""The inputs to run, from a list, a DataFrame or a file."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from routerlab.collecting.request_fields import row_requests, unpack_bodies
from routerlab.errors import RouterlabError
from routerlab.experiment.loading.parsing.prompts import read_inputs
from routerlab.experiment.loading.readers.contract import ReadOptions
from routerlab.experiment.loading.readers.logs import refuse_log
from routerlab.experiment.loading.readers.sources import read_tables
from routerlab.experiment.loading.tables.cells import as_labels, as_text
from routerlab.experiment.loading.tables.columns import (
    Columns,
    check_columns,
    find_roles,
    require_role,
)
from routerlab.experiment.loading.tables.table import Table
from routerlab.text import latest_words
from routerlab.traffic.call import LoggedCall
from routerlab.wire.history import read_parts
from routerlab.wire.reply import Reply
from routerlab.wire.responses import RESPONSES
from routerlab.wire.translation.request import ClientRequest
from routerlab.wire.values import as_builtin, objects

INPUT_ROLES = ("input", "id", "group", "reference", "system", "tools")


class PreparedInput(NamedTuple):
    """One input: its columns, and the request that is sent for it."""

    row: dict[str, Any]  # `id`, `input` as the user's words, and their other columns
    request: ClientRequest
    logged: LoggedCall | None = None  # the call in a log that it replays

    @property
    def logged_reply(self) -> Reply:
        """The reply to compare with. Only an input from a log has one."""
        assert self.logged
        return self.logged.reply


def prepare_inputs(inputs: Any, columns: Columns, encoding: str | None) -> list[PreparedInput]:
    """Return the distinct inputs, ordered by digest so that a run cut short is a fair sample."""
    if "input" not in columns:
        refuse_log(inputs)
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
    return list(map(PreparedInput, records, rows["prompt"]))


def _rows(table: Table, columns: Columns) -> pd.DataFrame:
    """Return a table's inputs, each with its request (`prompt`), digest, id and the rest."""
    table, columns = unpack_bodies(table, columns)
    found = find_roles(table, columns, INPUT_ROLES)
    require_role("input", found, table)
    frame, rows = table.frame, read_inputs(table, found["input"])
    if "system" in found:
        rows["system"] = frame[found["system"]].astype(object).map(_system_text)
    systems = list(rows.get("system", [""] * len(rows)))
    requests = row_requests(table, found, rows["prompt"], systems)
    found.pop("tools", None)  # the column is kept too
    for number, request in zip(rows.index, requests, strict=True):
        if request.protocol is RESPONSES:  # its items are no chat messages
            rows.loc[number, "input"] = latest_words(request.content) or None
    rows["prompt"] = pd.Series(requests, rows.index, dtype=object)
    rows["digest"] = [request.content.digest for request in requests]
    rows["id"] = as_labels(frame[found["id"]]) if "id" in found else rows["digest"]
    for role in found.keys() & {"input", "id"}:
        table.refuse_cells(frame[found[role]], rows[role].isna(), "Fill it in, or delete the row.")
    if "group" in found:
        rows["group"] = as_labels(frame[found["group"]])
    if "reference" in found:
        rows["reference"] = frame[found["reference"]]
    taken = {*rows.columns, *INPUT_ROLES} - {"tools"}
    return rows.assign(**table.other_columns(found.values(), taken))


def _system_text(cell: object) -> str:
    """Return a system prompt, which Messages may hold as a list of blocks."""
    if blocks := objects(as_builtin(cell)):
        return "\n\n".join(part for part in read_parts(blocks) if isinstance(part, str))
    return as_text(cell)
