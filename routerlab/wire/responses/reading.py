"""Reading a Responses reply, whole or as a stream."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from routerlab.wire.deltas import Arguments, Delta, StreamReader
from routerlab.wire.history import read_message, read_messages
from routerlab.wire.parts import Part, Reasoning, ToolCall
from routerlab.wire.reply import StopReason, read_stop_reason
from routerlab.wire.values import Json, dig, first_text, objects

LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
TEXT_DELTAS = ("response.output_text.delta", "response.refusal.delta")
REASONING_DELTAS = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")


def read_output(body: Json) -> tuple[list[Part], StopReason | None]:
    """Return what the model wrote in a response, and why it stopped."""
    items = objects(body.get("output"))
    parts = [part for message in read_messages(items) for part in message.parts]
    contents = (part for item in items for part in objects(item.get("content")))
    if any(part.get("type") == "refusal" for part in contents):
        return parts, "refusal"
    status, reason = body.get("status"), dig(body, "incomplete_details", "reason")
    if reason or status == "incomplete":
        return parts, read_stop_reason(reason) or "length"
    if status == "completed" and any(isinstance(part, ToolCall) for part in parts):
        return parts, "tool_call"
    return parts, read_stop_reason(status)


@dataclass(eq=False)
class GrowingItem:
    """One item of the output, with its deltas that have not been passed on yet."""

    unsent: list[Delta] = field(default_factory=list)
    is_announced: bool = False  # as a tool call
    has_content: bool = False
    is_done: bool = False


class ResponsesStreamReader(StreamReader):
    """Passes on one item at a time. Content that came in no delta is taken from the whole item."""

    def __init__(self) -> None:
        self._items: dict[int, GrowingItem] = {}  # by output index
        self._waiting: deque[GrowingItem] = deque()
        self._index = 0  # for events that give none

    def read(self, event: Json) -> Iterable[Delta]:
        kind, text = event.get("type"), first_text(event.get("delta"))
        if kind in TEXT_DELTAS:
            self._add(event, text)
        elif kind in REASONING_DELTAS:
            self._add(event, Reasoning(text))
        elif kind == "response.function_call_arguments.delta" and self._item(event).is_announced:
            self._add(event, Arguments(text))
        elif kind == "response.reasoning_summary_part.added" and self._item(event).has_content:
            self._add(event, Reasoning("\n\n"))
        elif kind == "response.output_item.added":
            if "output_index" not in event:
                self._index = len(self._items)
            self._announce(self._item(event), event.get("item"))
        elif kind == "response.output_item.done":
            self._complete(self._item(event), event.get("item"))
        elif kind in LAST_EVENTS and isinstance(response := event.get("response"), dict):
            self._read_response({"status": str(kind).removeprefix("response.")} | response)
        return self._release()

    def flush(self) -> Iterable[Delta]:
        for item in self._waiting:
            item.is_done = True
        return self._release()

    def _item(self, event: Json) -> GrowingItem:
        if isinstance(index := event.get("output_index"), int):
            self._index = index
        if self._index not in self._items:
            self._items[self._index] = GrowingItem()
            self._waiting.append(self._items[self._index])
        return self._items[self._index]

    def _add(self, event: Json, delta: Delta) -> None:
        item = self._item(event)
        item.has_content = True
        if item.is_done and item not in self._waiting:  # a server that numbers its items wrongly
            self._waiting.append(item)
        item.unsent.append(delta)

    def _announce(self, item: GrowingItem, fields: object) -> None:
        for part in _parts(fields):
            if isinstance(part, ToolCall) and part.kind == "function" and not item.is_announced:
                item.is_announced = True
                item.unsent.append(part._replace(arguments=""))

    def _complete(self, item: GrowingItem, fields: object) -> None:
        if item.is_done:
            return
        self._announce(item, fields)
        for part in _parts(fields):
            if isinstance(part, Reasoning):
                item.unsent.append(part._replace(text="") if item.has_content else part)
            elif isinstance(part, str) and not item.has_content:
                item.unsent.append(part)
            elif isinstance(part, ToolCall) and item.is_announced and not item.has_content:
                # A call that was cut before its arguments must not get "{}" for them.
                item.unsent.append(Arguments(part.arguments_text() if part.arguments else ""))
        item.is_done = True

    def _read_response(self, response: Json) -> None:
        self.stop_reason = read_output(response)[1] or "finished"
        output = objects(response.get("output"))
        # Indexes can be trusted only if the stream has announced every item, or none.
        if len(self._items) in (0, len(output)):
            for index, fields in enumerate(output):
                self._complete(self._item({"output_index": index}), fields)

    def _release(self) -> list[Delta]:
        released: list[Delta] = []
        while self._waiting:
            first = self._waiting[0]
            released += first.unsent
            first.unsent = []
            if not first.is_done:
                break
            self._waiting.popleft()
        return released


def _parts(item: object) -> Iterator[Part]:
    if isinstance(item, dict):
        yield from read_message(item).parts
