"""Reading a Chat Completions stream, in which parallel tool calls may be interleaved."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from routerlab.wire.deltas import Arguments, Delta, StreamReader
from routerlab.wire.history import read_parts, read_thought_signature
from routerlab.wire.parts import Reasoning, ToolCall
from routerlab.wire.reply import read_stop_reason
from routerlab.wire.values import Json, dig, dump_json, first_text, is_json_object, objects


@dataclass
class GrowingCall:
    """A tool call whose pieces are still coming."""

    id: str = ""
    name: str = ""
    signature: Reasoning | None = None
    pieces: list[str] = field(default_factory=list)  # of its arguments
    pieces_sent: int | None = None  # None until the call has been announced
    pieces_checked: int = 0

    def unsent(self) -> Iterator[Delta]:
        """Yield what has come of the call since this was last asked."""
        if self.pieces_sent is None:
            if self.signature:
                yield self.signature
            yield ToolCall(self.id, self.name, "")
        yield from map(Arguments, self.pieces[self.pieces_sent or 0 :])
        self.pieces_sent = len(self.pieces)

    def has_become_whole(self) -> bool:
        """Tell whether the pieces since this was last asked have completed the arguments."""
        new, self.pieces_checked = self.pieces[self.pieces_checked :], len(self.pieces)
        return "".join(new).rstrip().endswith("}") and is_json_object("".join(self.pieces))


class ChatStreamReader(StreamReader):
    """Passes on one call at a time. What comes while a call is unfinished waits behind it."""

    def __init__(self) -> None:
        self._waiting: deque[GrowingCall | str | Reasoning] = deque()
        self._calls: dict[object, GrowingCall] = {}  # by the provider's index

    def read(self, event: Json) -> Iterable[Delta]:
        for choice in objects(event.get("choices"))[:1]:
            if isinstance(delta := choice.get("delta"), dict):
                self._read_delta(delta)
            if self.stop_reason != "refusal" and (word := choice.get("finish_reason")):
                self.stop_reason = read_stop_reason(word) or "finished"
        return self._release(is_last=False)

    def flush(self) -> Iterable[Delta]:
        return self._release(is_last=True)

    def _read_delta(self, delta: Json) -> None:
        if reasoning := first_text(delta.get("reasoning_content"), delta.get("reasoning")):
            self._waiting.append(Reasoning(reasoning))
        if content := delta.get("content"):
            self._waiting += (p for p in read_parts(content) if isinstance(p, str | Reasoning))
        if refusal := first_text(delta.get("refusal")):
            self._waiting.append(refusal)
            self.stop_reason = "refusal"
        for piece in objects(delta.get("tool_calls")):
            self._read_call(piece)

    def _read_call(self, piece: Json) -> None:
        index = piece["index"] if isinstance(piece.get("index"), int) else None
        call_id, name = first_text(piece.get("id")), first_text(dig(piece, "function", "name"))
        call = self._calls.get(index)
        # Some servers give every call the same index, or none.
        is_another = bool(call and call.name and name) and (
            call_id != call.id if call and call_id else index is None
        )
        if call is None or is_another:
            self._calls[index] = call = GrowingCall()
            self._waiting.append(call)
        call.id, call.name = call.id or call_id, call.name or name
        call.signature = call.signature or read_thought_signature(piece)
        if arguments := dig(piece, "function", "arguments"):
            is_text = isinstance(arguments, str)
            call.pieces.append(arguments if is_text else dump_json(arguments).decode())

    def _release(self, *, is_last: bool) -> list[Delta]:
        released: list[Delta] = []
        while self._waiting:
            first = self._waiting[0]
            if not isinstance(first, GrowingCall):
                released.append(first)
            else:
                if first.name:
                    released += first.unsent()
                is_followed = bool(first.name) and len(self._waiting) > 1
                if not (is_last or (is_followed and first.has_become_whole())):
                    break
            self._waiting.popleft()
        return released
