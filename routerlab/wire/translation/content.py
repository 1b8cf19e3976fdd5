"""Turning what a model writes into what its client gets, whatever the protocol of either."""

import re
from collections.abc import Iterable, Iterator

from routerlab.wire.deltas import Arguments, Delta
from routerlab.wire.parts import Reasoning, ToolCall
from routerlab.wire.reply import StopReason, is_cut_call
from routerlab.wire.translation.request import PLAIN_CALL_ID, ClientRequest, Translated
from routerlab.wire.translation.tools import short_hash
from routerlab.wire.values import dig


class ClientContent:
    """Makes one reply's calls into calls to the client's own tools, and hides unwanted reasoning.

    Attributes:
        has_dropped_call: Whether a call was never passed on, as the model did not finish it.
    """

    def __init__(self, request: ClientRequest, translated: Translated, reply_id: str) -> None:
        self.has_dropped_call = False
        self._tools, self._reply_id = translated.tools, reply_id
        self._used_ids = set(translated.call_ids)
        self._needs_plain_ids = request.protocol.name == "messages"
        self._shows_reasoning = _shows_reasoning(request)
        # A free text is known only from its call's whole arguments, so those are held.
        self._held_call: ToolCall | None = None
        self._held_pieces: list[str] = []

    def convert(self, deltas: Iterable[Delta]) -> Iterator[Delta]:
        """Yield the client's deltas for the model's next ones."""
        for delta in deltas:
            if self._held_call:
                if isinstance(delta, Arguments):
                    self._held_pieces.append(delta.text)
                    continue
                yield from self.flush("tool_call")
            if not isinstance(delta, ToolCall):
                if self._shows_reasoning or not isinstance(delta, Reasoning):
                    yield delta
            elif self._tools.is_free_text(delta):
                self._held_call = delta
            else:
                yield self._restore(delta)

    def flush(self, stop_reason: StopReason | None) -> Iterator[Delta]:
        """Yield the call that is held, if there is one and the model has finished it."""
        call, arguments = self._held_call, "".join(self._held_pieces)
        self._held_call, self._held_pieces = None, []
        if call is None:
            return
        call = call._replace(arguments=arguments or call.arguments)
        if is_cut_call(call, stop_reason):
            self.has_dropped_call = True
        else:
            yield self._restore(call)

    def _restore(self, call: ToolCall) -> ToolCall:
        """Return a call to the client's own tool, with an id that any later model will accept."""
        call_id = call.id
        is_refused = self._needs_plain_ids and not re.fullmatch(PLAIN_CALL_ID, call_id)
        if is_refused or not call_id or call_id in self._used_ids:
            call_id = "call_" + short_hash(f"{self._reply_id} {len(self._used_ids)}")
        self._used_ids.add(call_id)
        return self._tools.restore(call._replace(id=call_id))


def _shows_reasoning(request: ClientRequest) -> bool:
    # A client of Messages that asks for no thinking takes the first block for the answer. In a
    # tool loop the reasoning must reach it all the same, to come back with the results.
    if request.protocol.name != "messages" or request.content.tools:
        return True
    return dig(request.body, "thinking", "type") not in (None, "disabled")
