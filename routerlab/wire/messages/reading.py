"""Reading a Messages stream."""

from collections.abc import Iterable

from routerlab.wire.deltas import Arguments, Delta, StreamReader
from routerlab.wire.history import read_parts
from routerlab.wire.parts import Reasoning, ToolCall
from routerlab.wire.reply import read_stop_reason
from routerlab.wire.values import Json, dig, first_text


class MessagesStreamReader(StreamReader):
    def __init__(self) -> None:
        self._signature = ""  # of the open block; it may come in pieces
        self._is_in_call = False

    def read(self, event: Json) -> Iterable[Delta]:
        match event.get("type"):
            case "content_block_delta":
                return self._read_delta(event.get("delta"))
            case "content_block_start":
                return [*self.flush(), *self._read_start(event.get("content_block"))]
            case "content_block_stop":
                return self.flush()
            case "message_delta" if word := dig(event, "delta", "stop_reason"):
                self.stop_reason = read_stop_reason(word) or "finished"
        return ()

    def flush(self) -> Iterable[Delta]:
        signature, self._signature, self._is_in_call = self._signature, "", False
        return [Reasoning("", signature)] if signature else []

    def _read_start(self, block: object) -> Iterable[Delta]:
        for part in read_parts(block):
            if isinstance(part, Reasoning) and part.field == "thinking":
                self._signature = part.signature
                yield Reasoning(part.text)
            elif isinstance(part, ToolCall) and part.kind == "function":
                self._is_in_call = True
                yield part
            elif isinstance(part, str | Reasoning):
                yield part

    def _read_delta(self, delta: object) -> Iterable[Delta]:
        match dig(delta, "type"):
            case "text_delta":
                return (first_text(dig(delta, "text")),)
            case "thinking_delta":
                return (Reasoning(first_text(dig(delta, "thinking"))),)
            case "input_json_delta" if self._is_in_call:
                return (Arguments(first_text(dig(delta, "partial_json"))),)
            case "signature_delta":
                self._signature += first_text(dig(delta, "signature"))
        return ()
