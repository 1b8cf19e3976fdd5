"""Reading a Chat Completions stream, in which parallel tool calls may be interleaved."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from routerlab.wire.deltas import Arguments, Delta, StreamReader
from routerlab.wire.history import read_parts, read_thought_signature
from routerlab.wire.parts import Reasoning, ToolCall
from routerlab.wire.reply import is_cut_call, read_stop_reason
from routerlab.wire.values import Json, dig, dump_json, first_text, is_json_object, objects


@dataclass
class GrowingCall:
    """A tool call whose pieces are still coming."""

    id: str = ""
    name: str = ""
    signature: Reasoning | None = None
    pieces: list[str] = field(default_factory=list)  # of its arguments
    pieces_sent: int | None = None  # None until the call has been announced
    is_interleaved: bool = False  # something else began before it was whole

    def unsent(self) -> Iterator[Delta]:
        """Yield what has come of the call since this was last asked."""
        if self.pieces_sent is None:
            if self.signature:
                yield self.signature
            yield ToolCall(self.id, self.name, "")
        yield from map(Arguments, self.pieces[self.pieces_sent or 0 :])
        self.pieces_sent = len(self.pieces)

    def so_far(self) -> ToolCall:
        """Return the call with the arguments that have come."""
        return ToolCall(self.id, self.name, "".join(self.pieces))

    def is_whole(self) -> bool:
        """Tell whether the arguments that have come are a whole object."""
        return is_json_object("".join(self.pieces))

    def is_continued_by(self, piece: Json) -> bool:
        """Tell whether a piece with its index is its own. Some servers give all calls one index."""
        if not (self.name and dig(piece, "function", "name")):
            return True
        if call_id := first_text(piece.get("id")):
            return call_id == self.id
        if piece.get("index") is None:
            return False
        begins_object = first_text(dig(piece, "function", "arguments")).startswith("{")
        return not (begins_object and self.is_whole())


class ChatStreamReader(StreamReader):
    """Passes on one call at a time. What comes while a call is unfinished waits for the end."""

    def __init__(self) -> None:
        self._waiting: deque[GrowingCall | str | Reasoning] = deque()
        self._calls: dict[object, GrowingCall] = {}  # by the provider's index

    def read(self, event: Json) -> Iterable[Delta]:
        for choice in objects(event.get("choices"))[:1]:
            if isinstance(delta := choice.get("delta"), dict):
                self._read_delta(delta)
            if self.stop_reason != "refusal" and (word := choice.get("finish_reason")):
                self.stop_reason = read_stop_reason(word) or "finished"
        return self._release()

    def flush(self) -> Iterable[Delta]:
        while self._waiting:
            first = self._waiting.popleft()
            if not isinstance(first, GrowingCall):
                yield first
            elif first.name:
                yield from first.unsent()
                if first.pieces and is_cut_call(first.so_far(), self.stop_reason):
                    return  # with a part after it, the half call would pass for a whole one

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
        if call is None or not call.is_continued_by(piece):
            self._calls[index] = call = GrowingCall()
            self._waiting.append(call)
        call.id, call.name = call.id or call_id, call.name or name
        call.signature = call.signature or read_thought_signature(piece)
        if arguments := dig(piece, "function", "arguments"):
            is_text = isinstance(arguments, str)
            call.pieces.append(arguments if is_text else dump_json(arguments).decode())

    def _release(self) -> list[Delta]:
        released: list[Delta] = []
        while self._waiting:
            first = self._waiting[0]
            if isinstance(first, GrowingCall):
                if not first.name:
                    break
                released += first.unsent()
                if len(self._waiting) == 1:
                    break
                # Parsing it anew after each piece would take quadratic time.
                first.is_interleaved = first.is_interleaved or not first.is_whole()
                if first.is_interleaved:
                    break
            else:
                released.append(first)
            self._waiting.popleft()
        return released
