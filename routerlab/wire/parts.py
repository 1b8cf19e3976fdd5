"""Messages and the parts that they are made of, in no protocol's shape."""

import contextlib
import json
from typing import NamedTuple, TypeAlias

from routerlab.wire.values import Json


class Image(NamedTuple):
    source: str  # a URL, base64 data, or the id of an uploaded file


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: object  # JSON text or a parsed value, whichever the protocol sends

    def parsed_arguments(self) -> object:
        """Return the arguments as a value. Text that is not JSON stays text."""
        if isinstance(self.arguments, str):
            with contextlib.suppress(ValueError, RecursionError):
                return json.loads(self.arguments)
        return self.arguments


class ToolResult(NamedTuple):
    call_id: str
    parts: "tuple[Part, ...]"
    is_error: bool | None = None  # only Messages says


class Reasoning(NamedTuple):
    text: str
    is_signed: bool = False  # by the model that wrote it, so that other models refuse it


class OtherPart(NamedTuple):
    """Audio, a document, or anything else that routerlab does not look into."""

    value: Json


Part: TypeAlias = str | Image | ToolCall | ToolResult | Reasoning | OtherPart


class Message(NamedTuple):
    role: str  # "system", "user", "assistant" or "tool", unless the client made one up
    parts: tuple[Part, ...]

    @property
    def texts(self) -> list[str]:
        """The message's own texts, without those in tool results or reasoning."""
        return [part for part in self.parts if isinstance(part, str)]
