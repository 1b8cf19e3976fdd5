"""The tools, output format and options that a table of inputs gives each request."""

import contextlib
import json

import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.tables.cells import as_text, parse_cell
from routerlab.experiment.loading.tables.table import Table
from routerlab.wire.chat import CHAT
from routerlab.wire.dialect import Dialect
from routerlab.wire.drafts import Untranslatable
from routerlab.wire.messages import MESSAGES
from routerlab.wire.request import OUTPUT_LIMITS
from routerlab.wire.responses import RESPONSES
from routerlab.wire.translation.options import SHARED
from routerlab.wire.translation.request import ClientRequest
from routerlab.wire.values import Json, as_builtin, objects

# Beside a column `messages`, these are the request's. Beside any other, they may be mere labels.
OPTION_COLUMNS = (*OUTPUT_LIMITS[:2], *SHARED, "seed", "parallel_tool_calls")


def request_fields(table: Table, tools_column: str | None, has_options: bool) -> list[Json]:
    """Return each row's tools, output format and options, as Chat Completions spells them."""
    names = ("response_format", "tool_choice", *(OPTION_COLUMNS if has_options else ()))
    columns = {name: name for name in names if name in table.frame}
    if tools_column:
        columns["tools"] = tools_column
    rows: list[Json] = [{} for _ in range(len(table.frame))]
    for name, column in columns.items():
        cells = table.frame[column]
        values = [_field_value(name, cell) for cell in cells.astype(object)]
        is_unreadable = pd.Series([value is None for value in values], cells.index)
        table.refuse_cells(
            cells,
            is_unreadable & cells.astype("str").str.contains("{", regex=False),
            "It cannot be sent. Write it as the JSON of a request, or rename the column.",
        )
        for fields, value in zip(rows, values, strict=True):
            if value is not None:
                fields[name] = value
    return list(map(_with_chat_tools, rows))


def _field_value(name: str, cell: object) -> object:
    """Return a cell as the value of a request's field, or None if it is empty or only a label."""
    value = as_builtin(parse_cell(cell))
    if name == "tools":
        return objects(value) or None
    if name == "response_format":
        return value if isinstance(value, dict) else None
    if isinstance(value, dict | list | bool):
        return value
    text = as_text(value).strip()
    with contextlib.suppress(ValueError):
        if name != "stop":
            return json.loads(text.lower())  # a number or a truth value, which a CSV holds as text
    return (value if name == "stop" and isinstance(value, str) else text) or None


def _with_chat_tools(fields: Json) -> Json:
    """Return the fields with their tools in the shape that Chat Completions has for them."""
    tools = fields.get("tools", [])
    if not tools:
        return {name: value for name, value in fields.items() if name != "tool_choice"}
    if all("function" in tool or "custom" in tool for tool in tools):
        return fields
    protocol = MESSAGES if any("input_schema" in tool for tool in tools) else RESPONSES
    definitions: Json = {name: fields[name] for name in ("tools", "tool_choice") if name in fields}
    try:
        body = ClientRequest(protocol, definitions).translate(CHAT, Dialect()).body
    except Untranslatable as problem:
        raise RouterlabError(f"An input has {problem}, which cannot be sent. Remove it.") from None
    others = {name: value for name, value in fields.items() if name not in definitions}
    return others | {name: body[name] for name in definitions if name in body}
