"""Messages and the parts that they are made of, in no protocol's shape."""

import contextlib
import json
from typing import Literal, NamedTuple, Self, TypeAlias, get_args

from routerlab.wire.values import Json, dump_json

# A function takes JSON, a free-text tool takes one text, and a built-in tool is the provider's own.
ToolKind: TypeAlias = Literal["function", "free_text", "built_in"]
# The field in which a provider issued a signature, and expects it back.
SignatureField: TypeAlias = Literal[
    "thinking", "redacted_thinking", "encrypted_content", "thought_signature"
]
CARRIED_PREFIX = "routerlab:"


class Image(NamedTuple):
    source: str  # a URL, base64 data, or the id of an uploaded file
    media_type: str = ""  # set if the source is base64 data
    detail: str = ""

    @property
    def url(self) -> str:
        """The source, with base64 data as a `data:` URL."""
        return f"data:{self.media_type};base64,{self.source}" if self.media_type else self.source


class Document(NamedTuple):
    """A file such as a PDF. Only a translation looks into one; until then it is an `OtherPart`."""

    url: str  # on the web, or a `data:` URL
    name: str


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: object  # JSON text or a parsed value, whichever the protocol sends
    kind: ToolKind = "function"
    namespace: str = ""

    def parsed_arguments(self) -> object:
        """Return the arguments as a value. Text that is not JSON stays text."""
        if isinstance(self.arguments, str):
            with contextlib.suppress(ValueError, RecursionError):
                return json.loads(self.arguments)
        return self.arguments

    def arguments_text(self) -> str:
        """Return the arguments as text. A function that was given none gets `{}`."""
        if self.kind == "free_text":
            return self.arguments if isinstance(self.arguments, str) else ""
        if isinstance(self.arguments, str):
            return self.arguments if self.arguments.strip() else "{}"
        return dump_json({} if self.arguments is None else self.arguments).decode()


class ToolResult(NamedTuple):
    call_id: str
    parts: "tuple[Part, ...]"
    is_error: bool | None = None  # only Messages says


class Reasoning(NamedTuple):
    """A model's thinking. With a signature, its provider accepts it back and others do not."""

    text: str
    signature: str = ""
    field: SignatureField = "thinking"
    is_carried: bool = False  # the signature came back from a client of another protocol

    @classmethod
    def read(cls, text: str, signature: str, field: SignatureField) -> Self:
        """Return reasoning with the signature found in a field, which may be a carried one."""
        if signature.startswith(CARRIED_PREFIX):
            _, origin, inner = (*signature.split(":", 2), "")[:3]
            for known in get_args(SignatureField):
                if origin == known:
                    return cls(text, inner, known, is_carried=True)
        return cls(text, signature, field)

    @property
    def carried_signature(self) -> str:
        """The signature for a client of another protocol to send back, marked with its field."""
        return f"{CARRIED_PREFIX}{self.field}:{self.signature}"


class OtherPart(NamedTuple):
    """Audio, a document, or anything else that routing does not look into."""

    value: Json


Part: TypeAlias = str | Image | Document | ToolCall | ToolResult | Reasoning | OtherPart


class Message(NamedTuple):
    role: str  # "system", "user", "assistant" or "tool", unless the client made one up
    parts: tuple[Part, ...]

    @property
    def texts(self) -> list[str]:
        """The message's own texts, without those in tool results or reasoning."""
        return [part for part in self.parts if isinstance(part, str)]
