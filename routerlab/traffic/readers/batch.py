"""The input and output files of OpenAI's and Anthropic's batches, which `custom_id` joins."""

from routerlab.traffic.call import LoggedCall
from routerlab.traffic.readers.contract import BadRecord, HalfCall
from routerlab.traffic.readers.logged.calls import FAILED
from routerlab.traffic.readers.logged.values import as_object
from routerlab.traffic.readers.roles import read_timestamp
from routerlab.wire.chat import CHAT
from routerlab.wire.detect import PROTOCOLS
from routerlab.wire.failures import describe_error
from routerlab.wire.messages import MESSAGES
from routerlab.wire.protocol import Protocol, model_name
from routerlab.wire.reply import Reply
from routerlab.wire.responses import RESPONSES
from routerlab.wire.translation.request import ClientRequest
from routerlab.wire.values import Json, dig, first_text

NAME = "batch files"


def recognises(record: Json) -> bool:
    """Tell whether a record is a line of a batch's requests or results."""
    if "custom_id" not in record:
        return False
    is_request = as_object(record.get("body") or record.get("params"))
    is_anthropic_result = "type" in as_object(record.get("result"))
    is_openai_result = first_text(record.get("id")).startswith("batch_req")
    has_openai_response = "status_code" in as_object(record.get("response"))
    is_result = is_anthropic_result or is_openai_result or has_openai_response
    return bool(is_request or is_result) and "request" not in record


def read(record: Json) -> list[HalfCall]:
    """Return the half of a call that a line holds."""
    call: LoggedCall | None
    if "params" in record:
        call = _read_request(MESSAGES, as_object(record["params"]))
    elif "body" in record:
        url = first_text(record.get("url"), CHAT.path)
        protocol = next((each for each in PROTOCOLS.values() if url.endswith(each.path)), None)
        call = _read_request(protocol, as_object(record["body"])) if protocol else None
    elif "result" in record:
        call = _read_anthropic_result(as_object(record["result"]))
    else:
        call = _read_openai_result(record)
    return [HalfCall(str(record["custom_id"]), call)] if call else []


def _read_request(protocol: Protocol, body: Json) -> LoggedCall:
    request = ClientRequest(protocol, body)
    if not protocol.history(body):
        raise BadRecord("a batch's request has no messages")
    return LoggedCall(request=request, reply=Reply(), model=model_name(body), is_batched=True)


def _read_anthropic_result(result: Json) -> LoggedCall:
    if result.get("type") == "succeeded":
        reply = MESSAGES.read_reply(as_object(result.get("message")))
    else:  # errored, canceled or expired
        reason = first_text(describe_error(result.get("error")), result.get("type"), FAILED)
        reply = Reply(error=reason)
    return LoggedCall(request=None, reply=reply, is_batched=True)


def _read_openai_result(record: Json) -> LoggedCall | None:
    body = as_object(dig(as_object(record.get("response")), "body"))
    if "choices" in body:
        reply = CHAT.read_reply(body)
    elif "output" in body:
        reply = RESPONSES.read_reply(body)
    elif error := record.get("error") or body.get("error"):
        reply = Reply(error=describe_error(error) or FAILED)
    elif body:  # an embedding or a moderation
        return None
    else:
        raise BadRecord("a batch's result has neither a reply nor an error")
    created = read_timestamp(body.get("created", body.get("created_at")))
    return LoggedCall(request=None, reply=reply, timestamp=created, is_batched=True)
