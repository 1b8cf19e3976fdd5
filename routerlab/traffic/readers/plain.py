"""The plain form: a `request` and a `response`, each a body in any of the three protocols."""

from routerlab.experiment.loading.tables.cells import parse_cell
from routerlab.traffic.call import LoggedCall
from routerlab.traffic.readers.contract import BadRecord
from routerlab.traffic.readers.logged_response import read_response
from routerlab.traffic.readers.roles import build_call, cells_by_role, has_failed
from routerlab.wire.chat import CHAT
from routerlab.wire.detect import guess_protocol
from routerlab.wire.messages import MESSAGES
from routerlab.wire.protocol import Protocol
from routerlab.wire.reply import Reply
from routerlab.wire.translation.request import ClientRequest
from routerlab.wire.values import Json, dig, objects

NAME = "the plain form"
OTHER_WORK = ("list", "embedding")  # the `object` of a response that is no model's answer


def recognises(record: Json) -> bool:
    """Tell whether a record has a request's body, or a response's and no prompt."""
    cells = cells_by_role(record)
    request = cells.get("request")
    if isinstance(request, str):
        return request.lstrip().startswith("{")
    return isinstance(request, dict) or (
        "input" not in cells and isinstance(cells.get("reply"), dict)
    )


def read(record: Json) -> list[LoggedCall]:
    """Return the record's one call."""
    cells = cells_by_role(record)
    body, response = parse_cell(cells.get("request")), parse_cell(cells.get("reply"))
    if isinstance(body, str):
        raise BadRecord("a request that is not JSON")
    # A log of HTTP keeps each body beside its headers or its status.
    has_error_status = isinstance(response, dict) and _has_error_status(response)
    body, response = _unwrap(body), _unwrap(response)
    if dig(response, "object") in OTHER_WORK:
        return []
    protocol, reply = read_response(response) or (None, None)
    if has_error_status or (reply is None and has_failed(cells)):
        reply = Reply(error="the status is an error")
    elif reply is None:
        reply = _read_bare_reply(response)
    request = ClientRequest(_protocol(body, protocol), body) if isinstance(body, dict) else None
    return [build_call(record, request, reply)]


def _has_error_status(response: Json) -> bool:
    """Tell whether a response has an HTTP status of 400 or more."""
    status = response.get("status_code") or response.get("status")
    return isinstance(status, int) and status >= 400


def _unwrap(message: object) -> object:
    return parse_cell(dig(message, "body")) or message


def _read_bare_reply(response: object) -> Reply:
    """Return the reply of a log that kept only its text."""
    if not response:
        raise BadRecord("no response")
    if not isinstance(response, str) or response.lstrip().startswith('{"id"'):
        raise BadRecord("a response in no known protocol")
    return Reply([response])


def _protocol(body: Json, of_response: Protocol | None) -> Protocol:
    """Return a request's protocol. A simple one fits two, so its response decides."""
    guess = guess_protocol(body)
    if guess is not CHAT or of_response is not MESSAGES:
        return guess
    has_chat_roles = any(m.get("role") not in ("user", "assistant") for m in CHAT.history(body))
    has_chat_tools = any("function" in tool for tool in objects(body.get("tools")))
    return CHAT if has_chat_roles or has_chat_tools or "response_format" in body else MESSAGES
