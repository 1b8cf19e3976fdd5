"""Standing in for a provider's stored responses, where a route of another protocol gave them.

A client of Responses may name an earlier response, or one of its items, in place of sending it.
"""

import re
from typing import NamedTuple

from cachetools import TTLCache

from routerlab.serve.http.refusal import Refusal
from routerlab.wire.deltas import Envelope
from routerlab.wire.parts import Reasoning
from routerlab.wire.reply import Reply
from routerlab.wire.responses import RESPONSES
from routerlab.wire.translation.reply import OWN_ID_PATTERN, ReplyTranslator
from routerlab.wire.translation.request import ClientRequest
from routerlab.wire.values import Json, dump_json, first_text, parse_object

MAX_BYTES = 64 * 2**20
LIFETIME_S = 3600
OWN_ID = re.compile(rf"[a-z]+_({OWN_ID_PATTERN})\d*")  # an item's ends in its index
OWN_ID_IN_BODY = re.compile(rf"_{OWN_ID_PATTERN}".encode())


class KeptResponse(NamedTuple):
    """A request's input and its reply's output, each as the JSON of `{"items": [...]}`."""

    input: bytes
    output: bytes


class KeptResponses:
    """The latest translated responses that clients let be stored, in this process's memory."""

    def __init__(self) -> None:
        self._kept: TTLCache[tuple[str, str], KeptResponse] = TTLCache(
            MAX_BYTES, LIFETIME_S, getsizeof=lambda kept: sum(map(len, kept))
        )

    def expect(
        self, account: str, request: ClientRequest, translator: ReplyTranslator | None
    ) -> int:
        """Keep a translated response as soon as it has ended. Return the bytes held until then."""
        if (
            not translator
            or request.protocol is not RESPONSES
            or request.body.get("store") is False
        ):
            return 0
        given = dump_json({"items": RESPONSES.history(request.body)})

        def keep(reply: Reply, envelope: Envelope) -> None:
            output = RESPONSES.write_reply(reply, envelope)["output"]
            kept = KeptResponse(given, dump_json({"items": output}))
            if sum(map(len, kept)) <= MAX_BYTES:
                self._kept[account, envelope.id] = kept

        translator.when_finished(keep)
        return len(given)

    def fill_in(self, account: str, body: Json) -> Json:
        """Return a body with the responses and items of ours that it names written out.

        Our items lose their ids, which a provider would look for in vain.
        """
        items = RESPONSES.history(body)
        if previous := OWN_ID.fullmatch(first_text(body.get("previous_response_id"))):
            kept = self._find(account, previous)
            items = [*_items(kept.input), *_items(kept.output), *items]
            body = {name: value for name, value in body.items() if name != "previous_response_id"}
        elif not any(OWN_ID.fullmatch(first_text(item.get("id"))) for item in items):
            return body
        items = self._resolve_references(account, items)
        return body | {"input": [_without_own_id(item) for item in items]}

    def _resolve_references(self, account: str, items: list[Json]) -> list[Json]:
        """Return the items, with each reference to one of ours replaced by that item."""
        known: dict[str, Json] = {}  # by id
        resolved = []
        for item in items:
            own_id = OWN_ID.fullmatch(first_text(item.get("id")))
            if own_id and item.keys() <= {"id", "type"}:
                if own_id[0] not in known:
                    output = _items(self._find(account, own_id).output)
                    known |= {each["id"]: each for each in output}
                if own_id[0] not in known:
                    raise _not_found(own_id[0])
                item = known[own_id[0]]
            resolved.append(item)
        return resolved

    def _find(self, account: str, own_id: re.Match[str]) -> KeptResponse:
        if kept := self._kept.get((account, own_id[1])):
            return kept
        raise _not_found(own_id[0])


def _without_own_id(item: Json) -> Json:
    if not OWN_ID.fullmatch(first_text(item.get("id"))):
        return item
    item = {name: value for name, value in item.items() if name != "id"}
    if item.get("type") == "reasoning" and not item.get("encrypted_content"):
        # The client has dropped the mark that keeps it from a provider that would refuse it.
        item["encrypted_content"] = Reasoning("").carried_signature
    return item


def _not_found(own_id: str) -> Refusal:
    return Refusal(
        400,
        f"{own_id[:64]} is not found. It came from a route that does not speak Responses, and is "
        "kept only for an hour, by one process, unless `store` was false. Send the whole history "
        "in `input`.",
    )


def _items(text: bytes) -> list[Json]:
    items: list[Json] = parse_object(text)["items"]
    return items
