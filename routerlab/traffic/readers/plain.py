"""The plain form: a `request` and a `response`, each a body in any of the three protocols."""

from routerlab.traffic.call import LoggedCall
from routerlab.traffic.readers.contract import BadRecord
from routerlab.wire.detect import guess_protocol
from routerlab.wire.translation.request import ClientRequest
from routerlab.wire.values import Json

NAME = "the plain form"


def recognises(record: Json) -> bool:
    """Tell whether a record has a request's body."""
    return isinstance(record.get("request"), dict)


def read(record: Json) -> list[LoggedCall]:
    """Return the record's one call."""
    body, response = record["request"], record.get("response")
    if not isinstance(response, dict):
        raise BadRecord("no response")
    protocol = guess_protocol(body)
    call = LoggedCall(
        request=ClientRequest(protocol, body),
        reply=protocol.read_reply(response),
        model=body.get("model"),
        cost=record.get("cost"),
        latency=record.get("latency"),
        session=record.get("session"),
    )
    return [call]
