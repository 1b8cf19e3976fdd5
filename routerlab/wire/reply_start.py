"""How a reply begins, which is enough to know it again when a client sends it back as history."""

import re
from collections.abc import Iterable

from routerlab.wire.history import read_message, read_parts
from routerlab.wire.parts import Part, ToolCall
from routerlab.wire.values import Json, first_text, objects

MAX_CHARACTERS = 200
MAX_SCANNED = 4000  # characters of one part, in which to find that many visible ones
# Only such events can add to a start. Reasoning, which may come first and be long, cannot.
EVENTS_WITH_CONTENT = re.compile(
    rb'"content": ?(?:"[^"]|\[)|"text|output_text|refusal\.|tool_|_call'
)


class ReplyStart:
    """A reply's first characters, and its first tool call if that comes within them.

    Reasoning and white space are left out, as clients drop the one and trim the other.
    """

    def __init__(self) -> None:
        self.text = ""
        self.is_full = False  # nothing that follows can change it

    def add(self, parts: Iterable[Part]) -> None:
        """Take in the reply's next parts, or pieces of them."""
        for part in parts:
            if self.is_full:
                return
            if isinstance(part, ToolCall):
                self.text, self.is_full = f"{self.text} {part.id}", True
            elif isinstance(part, str):
                visible = "".join(part[:MAX_SCANNED].split())
                self.text = (self.text + visible)[:MAX_CHARACTERS]
                self.is_full = len(self.text) == MAX_CHARACTERS


def read_event_parts(event: Json) -> tuple[Part, ...]:
    """Return the text that an event adds, or the tool call that it begins, in any protocol."""
    match event.get("type"):
        case "content_block_start":
            return read_parts(event.get("content_block"))
        case "content_block_delta":
            return read_parts(event.get("delta"))
        case "response.output_text.delta" | "response.refusal.delta":
            return (first_text(event.get("delta")),)
        case "response.output_item.added":
            return tuple(p for p in read_parts(event.get("item")) if isinstance(p, ToolCall))
    for choice in objects(event.get("choices")):
        if not choice.get("index") and isinstance(delta := choice.get("delta"), dict):
            return read_message(delta | {"role": "assistant"}).parts
    return ()
