"""A call as bytes, which take far less memory than its parsed request."""

import pickle
from dataclasses import replace
from typing import NamedTuple, cast

from routerlab.traffic.call import LoggedCall
from routerlab.traffic.privacy import without_secrets
from routerlab.wire.translation.request import ClientRequest
from routerlab.wire.values import dump_json, parse_object

BYTES_PER_VALUE = 120  # what Python spends on a field or an item, beside its text
BYTES_PER_CALL = 2000
EMOJI_START = b"\xf0"  # one such character makes Python keep four bytes for each of a text's


class PackedCall(NamedTuple):
    """A call without its secrets. Every call that is kept comes through here."""

    body: bytes  # of the request, as JSON
    rest: bytes  # a pickle that never leaves this run

    @property
    def unpacked_size(self) -> int:
        """An estimate that errs high of the bytes that the call takes once it is unpacked."""
        body = self.body
        values = body.count(b",") - body.count(b", ") + 2 * body.count(b'{"')
        text = len(body) * (4 if EMOJI_START in body else 2) + 4 * len(self.rest)
        return text + BYTES_PER_VALUE * values + BYTES_PER_CALL


def pack(call: LoggedCall) -> PackedCall:
    """Return a call as bytes."""
    call = without_secrets(call)
    request = call.request
    rest = pickle.dumps((request and request.protocol, replace(call, request=None)))
    return PackedCall(dump_json(request.body) if request else b"", rest)


def unpack(packed: PackedCall) -> LoggedCall:
    """Return the call that was packed."""
    protocol, call = pickle.loads(packed.rest)
    request = ClientRequest(protocol, parse_object(packed.body)) if protocol else None
    return cast(LoggedCall, replace(call, request=request))
