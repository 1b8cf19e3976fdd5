"""A table of prompts and replies, with a row for each call."""

import re

from routerlab.experiment.loading.readers.totals import TOTALS
from routerlab.experiment.loading.tables.cells import ERROR_TEXT, as_prompt, as_text, parse_cell
from routerlab.traffic.call import LoggedCall
from routerlab.traffic.readers.contract import BadRecord
from routerlab.traffic.readers.logged_response import read_response
from routerlab.traffic.readers.roles import build_call, cells_by_role, has_failed
from routerlab.wire.chat import CHAT
from routerlab.wire.detect import guess_protocol
from routerlab.wire.history import read_message
from routerlab.wire.reply import Reply, read_stop_reason
from routerlab.wire.translation.request import ClientRequest
from routerlab.wire.values import Json, dig, dump_json, objects

NAME = "a table of prompts and replies"
SPEND_ROLES = {"cost", "usage", "input_tokens"}
TOTAL = re.compile(rf"\s*(?:grand )?(?:{TOTALS}):?\s*", re.IGNORECASE)
_ERROR_TEXT = re.compile(ERROR_TEXT)


def recognises(record: Json) -> bool:
    """Tell whether a record has a prompt, or else a model and what it used."""
    roles = cells_by_role(record).keys()
    return bool(roles & {"input", "request"} or ("model" in roles and roles & SPEND_ROLES))


def read(record: Json) -> list[LoggedCall]:
    """Return the row's one call."""
    cells = cells_by_role(record)
    if cells.get("reply") is None and not (cells.keys() & SPEND_ROLES or has_failed(cells)):
        raise BadRecord("no reply")
    if "reply" not in cells and any(TOTAL.fullmatch(as_text(cell)) for cell in cells.values()):
        raise BadRecord("a row of totals")
    return [build_call(record, _read_request(cells), _read_reply(cells))]


def _read_request(cells: Json) -> ClientRequest | None:
    if not (prompt := as_prompt(cells.get("input", cells.get("request")))):
        return None
    messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else list(prompt)
    body: Json = {"messages": messages}
    if tools := objects(parse_cell(cells.get("tools"))):
        body["tools"] = tools
    protocol = guess_protocol(body)
    if system := as_text(cells.get("system")):
        opening = {"messages": [{"role": "system", "content": system}, *messages]}
        body |= opening if protocol is CHAT else {"system": system}
    return ClientRequest(protocol, body)


def _read_reply(cells: Json) -> Reply:
    """Read a cell that holds a reply's text, its message, or the provider's whole response."""
    cell = cells.get("reply")
    parsed = parse_cell(cell)
    # A model's own JSON may have any field, so only these show that a provider wrote it.
    is_response = isinstance(parsed, dict) and {"model", "usage", "object"} & parsed.keys()
    if (is_response or not isinstance(cell, str)) and (response := read_response(parsed)):
        return response[1]
    stop_reason = read_stop_reason(cells.get("stop_reason"))
    if dig(parsed, "role") == "assistant":
        return Reply(read_message(parsed).parts, stop_reason)
    text = dump_json(cell).decode() if isinstance(cell, dict | list) else as_text(cell)
    if _ERROR_TEXT.match(text):
        return Reply(error="the reply is an error message")
    return Reply([text] if text else [], stop_reason)
