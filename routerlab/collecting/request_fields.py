"""The request that each row of a table stands for, with its tools, output format and options."""

import contextlib
import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from routerlab.collecting.resending import find_obstacle, for_resending
from routerlab.errors import RouterlabError
from routerlab.experiment.loading.tables.cells import as_text, parse_cell
from routerlab.experiment.loading.tables.columns import Columns, role_of
from routerlab.experiment.loading.tables.table import Table
from routerlab.wire.chat import CHAT
from routerlab.wire.detect import Prompt, guess_protocol
from routerlab.wire.dialect import Dialect
from routerlab.wire.drafts import Untranslatable
from routerlab.wire.messages import MESSAGES
from routerlab.wire.protocol import Protocol
from routerlab.wire.request import OUTPUT_LIMITS, output_limit
from routerlab.wire.responses import RESPONSES
from routerlab.wire.translation.options import SHARED
from routerlab.wire.translation.request import ClientRequest
from routerlab.wire.values import Json, as_builtin, dig, objects

BODY_COLUMNS = ("request", "body", "params")  # the last two as in batch files
# Any row may have these fields.
DEFINITIONS = ("tools", "response_format", "tool_choice")
# Only a row that is a request's body has the others. In any other row they may be mere labels.
ONLY_IN_MESSAGES = ("stop_sequences", "thinking", "output_config", "output_format")
ONLY_IN_RESPONSES = ("instructions", "text", "previous_response_id")
OPTIONS = (
    *(*OUTPUT_LIMITS, *SHARED, "top_k", "seed", "frequency_penalty", "presence_penalty"),
    *("parallel_tool_calls", "verbosity", "reasoning", "mcp_servers", "web_search_options"),
)
OBJECT_FIELDS = (
    *("response_format", "thinking", "output_config", "output_format", "text", "reasoning"),
    "web_search_options",
)
TEXT_FIELDS = ("instructions", "previous_response_id", "stop")


def unpack_bodies(table: Table, columns: Columns) -> tuple[Table, Columns]:
    """Return a table of whole bodies with a column for each field, and those columns' roles."""
    if "input" in columns or any(role_of(c) == "input" and "." not in c for c in table.columns):
        return table, columns
    for parent in BODY_COLUMNS:
        frame = table.frame
        if parent in frame:
            bodies = [cell if isinstance(cell, dict) else {} for cell in _cells(frame, parent)]
            fields = pd.DataFrame(bodies, frame.index, dtype=object).add_prefix(f"{parent}.")
            frame = frame.drop(columns=parent).join(fields)
        for name in ("messages", "input"):
            if (column := f"{parent}.{name}") in frame:
                roles = [role for role in ("system", "tools") if f"{parent}.{role}" in frame]
                found = {"input": column} | {role: f"{parent}.{role}" for role in roles}
                return replace(table, frame=frame), {**found, **columns}
    return table, columns


def row_requests(
    table: Table, found: Mapping[str, str], prompts: pd.Series, systems: list[str]
) -> list[ClientRequest]:
    """Return each row's request, in the protocol in which the row is written.

    Args:
        found: The column of each role.
        prompts: Each row's input, as a text or as chat messages.
    """
    parent, dot, input_name = found["input"].rpartition(".")
    names = (*DEFINITIONS, *OPTIONS, *ONLY_IN_MESSAGES, *ONLY_IN_RESPONSES)
    columns = {name: parent + dot + name for name in names} | {"tools": found.get("tools", "")}
    cells = {name: _cells(table.frame, column) for name, column in columns.items()}
    values = {name: [_field_value(name, cell) for cell in own] for name, own in cells.items()}
    for name in DEFINITIONS:
        _refuse_broken_json(table, columns[name], values[name])

    requests = []
    inputs = list(table.frame[found["input"]].astype(object)) if input_name == "input" else []
    for position, (prompt, system) in enumerate(zip(prompts, systems, strict=True)):
        fields = {name: own[position] for name, own in values.items() if own[position] is not None}
        if "tools" not in fields:
            fields.pop("tool_choice", None)
        if inputs and _is_responses_body(inputs[position], fields, parent in BODY_COLUMNS):
            request = _responses_request(inputs[position], system, fields)
        elif input_name == "messages":
            request = _request_with_messages(prompt, system, fields)
        else:
            own = {name: fields[name] for name in DEFINITIONS if name in fields}
            request = ClientRequest(CHAT, {"messages": _chat_messages(prompt, system), **own})
        if obstacle := find_obstacle(request):
            raise RouterlabError(
                f"In {table.place}, {table.unit} {table.frame.index[position]} cannot be sent. "
                f"Remove such requests, as they {obstacle}."
            )
        requests.append(_with_chat_tools(request) if request.protocol is CHAT else request)
    return requests


def _cells(frame: pd.DataFrame, column: str) -> list[Any]:
    """Return a column's values, with objects restored that were saved as text or as columns."""
    if column in frame:
        return [_from_cell(cell) for cell in frame[column].astype(object)]
    prefix = f"{column}."
    inner = (name.removeprefix(prefix) for name in frame.columns if name.startswith(prefix))
    keys = dict.fromkeys(name.partition(".")[0] for name in inner)
    fields = {key: _cells(frame, prefix + key) for key in keys}
    return [
        {key: own[position] for key, own in fields.items() if own[position] is not None} or None
        for position in range(len(frame))
    ]


def _from_cell(cell: object) -> Any:
    """Return a cell as a JSON value, or None if it is empty."""
    value = as_builtin(parse_cell(cell))
    return value if isinstance(value, dict | list) or as_text(value) else None


def _without_filler(value: Any) -> Any:
    """Undo Parquet, which gives each object the fields of all, and turns integers into floats."""
    if isinstance(value, list):
        return list(map(_without_filler, value))
    if isinstance(value, dict):
        kept = (key for key in value if value[key] is not None or key == "default")
        return {key: _without_filler(value[key]) for key in kept}
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _field_value(name: str, value: Any) -> object:
    """Return the value of a request's field, or None if the cell is empty or only a label."""
    value = _without_filler(value)
    if name in ("tools", "mcp_servers"):
        return objects(value) or None
    if name in OBJECT_FIELDS:
        return value if isinstance(value, dict) else None
    if isinstance(value, str) and name not in TEXT_FIELDS:
        with contextlib.suppress(ValueError):
            # A CSV holds a number or a truth value as text.
            return _without_filler(json.loads(value.lower()))
    return value


def _refuse_broken_json(table: Table, column: str, values: list[object]) -> None:
    """Raise for a cell that was meant as JSON and is none, so that it is not dropped unseen."""
    if column in table.frame:
        cells = table.frame[column]
        is_unread = pd.Series([not isinstance(value, dict | list) for value in values], cells.index)
        table.refuse_cells(
            cells,
            is_unread & cells.astype("str").str.contains("{", regex=False),
            "It cannot be sent. Write it as the JSON of a request, or rename the column.",
        )


def _is_responses_body(given: object, fields: Json, is_in_a_body: bool) -> bool:
    """Tell whether a row's `input` is that of Responses. Most tables just call their prompts so."""
    items = objects(_from_cell(given))
    parts = [part for item in items for part in objects(item.get("content"))]
    return bool(
        (is_in_a_body and "instructions" in fields)
        or fields.keys() & {"max_output_tokens", "text", "previous_response_id"}
        or any("type" in item for item in items if any("role" in each for each in items))
        or any(str(part.get("type")).startswith("input_") for part in parts)
        or ("response_format" not in fields and _tools_protocol(fields) is RESPONSES)
    ) and not any(part.get("type") in ("text", "input_audio") for part in parts)


def _responses_request(given: object, system: str, fields: Json) -> ClientRequest:
    body = {"input": _without_filler(objects(_from_cell(given))) or as_text(given)} | fields
    return for_resending(
        ClientRequest(RESPONSES, {"instructions": system} | body if system.strip() else body)
    )


def _request_with_messages(prompt: Prompt, system: str, fields: Json) -> ClientRequest:
    """Return the request of a row with `messages`, which is Chat Completions or Messages."""
    fields = {name: value for name, value in fields.items() if name not in ONLY_IN_RESPONSES}
    body: Json = {"messages": _chat_messages(prompt, "")} | fields
    is_messages = (
        guess_protocol(body) is MESSAGES
        or fields.keys() & {*ONLY_IN_MESSAGES}
        or (_tools_protocol(fields) is MESSAGES and output_limit(fields))
    )
    if not is_messages:
        return ClientRequest(CHAT, body | {"messages": _chat_messages(prompt, system)})
    if not output_limit(body):  # which this protocol requires
        body["max_tokens"] = Dialect().default_output_limit
    return ClientRequest(MESSAGES, body | {"system": system} if system.strip() else body)


def _chat_messages(prompt: Prompt, system: str) -> list[Mapping[str, Any]]:
    """Return a prompt as chat messages, after the system message if there is one."""
    turns = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    return [{"role": "system", "content": system}, *turns] if system.strip() else [*turns]


def _tools_protocol(fields: Json) -> Protocol:
    """Return the protocol in whose shape the tools are written."""
    tools = fields.get("tools", [])
    if all(dig(tool, "function") or dig(tool, "custom") for tool in tools):
        return CHAT
    return MESSAGES if any("input_schema" in tool for tool in tools) else RESPONSES


def _with_chat_tools(request: ClientRequest) -> ClientRequest:
    """Return a request of Chat Completions with its tools in that protocol's shape."""
    protocol = _tools_protocol(request.body)
    if protocol is CHAT:
        return request
    given: Json = {
        name: request.body[name] for name in ("tools", "tool_choice") if name in request.body
    }
    try:
        written = ClientRequest(protocol, given).translate(CHAT, Dialect()).body
    except Untranslatable as problem:
        raise RouterlabError(f"An input has {problem}, which cannot be sent. Remove it.") from None
    others = {name: value for name, value in request.body.items() if name not in given}
    return ClientRequest(CHAT, others | {name: written[name] for name in given if name in written})
