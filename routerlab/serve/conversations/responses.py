"""Standing in for a provider's stored responses, where a route of another protocol gave them.

A client of Responses may name an earlier response, or one of its items, in place of sending it.
"""

import re
from typing import NamedTuple

from cachetools import TTLCache

from routerlab.serve.http.refusal import Refusal
from routerlab.wire.deltas import Envelope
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
        return body | {"input": [self._without_own_id(account, item) for item in items]}

    def _without_own_id(self, account: str, item: Json) -> Json:
        if not (own := OWN_ID.fullmatch(first_text(item.get("id")))):
            return item
        if item.keys() <= {"id", "type"}:  # a reference
            output = _items(self._find(account, own).output)
            item = next((each for each in output if each["id"] == own[0]), item)
        return {name: value for name, value in item.items() if name != "id"}

    def _find(self, account: str, own_id: re.Match[str]) -> KeptResponse:
        if kept := self._kept.get((account, own_id[1])):
            return kept
        raise Refusal(
            400,
            f"{own_id[0][:64]} is not found. It came from a route that does not speak Responses, "
            "and is kept only for an hour, by one process, unless `store` was false. Send the "
            "whole history in `input`.",
        )


def _items(text: bytes) -> list[Json]:
    items: list[Json] = parse_object(text)["items"]
    return items
