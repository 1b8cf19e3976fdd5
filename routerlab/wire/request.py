"""A request to a model, in no protocol's shape."""

import hashlib
import json
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from routerlab.wire.cached import cached_property
from routerlab.wire.parts import (
    Document,
    Image,
    Message,
    OtherPart,
    Part,
    Reasoning,
    ToolCall,
    ToolKind,
    ToolResult,
)
from routerlab.wire.tokens import TOKENS_PER_IMAGE, estimate_json_tokens, estimate_tokens
from routerlab.wire.values import Json, valid_unicode

OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
GENEROUS_FACTOR = 1.5  # code and JSON take nearer three characters a token than four
TOKENS_PER_MESSAGE = 8
DATA_URL_PREFIX = re.compile(r"^data:[^,]*,")


class Tool(NamedTuple):
    name: str  # for a built-in tool that has none, its type
    description: str
    parameters: object  # a function's JSON schema, or the settings of any other tool
    kind: ToolKind = "function"
    is_strict: bool = False
    namespace: str = ""

    @property
    def schema(self) -> Json:
        """A function's parameters as an object's schema, which some providers insist on."""
        given = self.parameters if isinstance(self.parameters, dict) else {}
        if given.get("type") == "object" and "properties" in given:
            return given
        return given | {"type": "object", "properties": given.get("properties", {})}


class OutputFormat(NamedTuple):
    """The JSON that a reply must be."""

    schema: Json | None  # None is any object
    name: str = "output"
    is_strict: bool = False
    description: str = ""

    @property
    def heading(self) -> Json:
        """Its name, and its description if it has one."""
        return {"name": self.name} | ({"description": self.description} if self.description else {})


@dataclass(frozen=True)
class Request:
    """What a model is asked. A protocol's `read_request` makes one from a body."""

    system: Sequence[str] = ()  # the texts before the conversation; later ones are messages
    messages: Sequence[Message] = ()
    tools: Sequence[Tool] = ()
    output_format: OutputFormat | None = None
    # As Chat Completions has them, except for `max_output_tokens` and a tool choice of {"name": N}.
    options: Mapping[str, object] = field(default_factory=dict)

    def parts(self) -> Iterator[Part]:
        """Yield every part of every message, and the parts inside tool results."""
        for message in self.messages:
            for part in message.parts:
                yield part
                if isinstance(part, ToolResult):
                    yield from part.parts

    @cached_property
    def image_count(self) -> int:
        return sum(isinstance(part, Image) for part in self.parts())

    @cached_property
    def reasoning(self) -> list[Reasoning]:
        """The reasoning in the history, oldest first."""
        replies = (message for message in self.messages if message.role == "assistant")
        return [part for each in replies for part in each.parts if isinstance(part, Reasoning)]

    @cached_property
    def estimated_tokens(self) -> float:
        """The size of the input, from the lengths of its texts."""
        definitions = [*self.system, *self._definitions()]
        return estimate_json_tokens(definitions) + sum(map(estimate_message_tokens, self.messages))

    def generous_token_count(self) -> int:
        """Return a count that errs high, as an agent that is told too few compacts too late."""
        schemas = estimate_tokens(json.dumps([tool.parameters for tool in self.tools]))
        framing = TOKENS_PER_MESSAGE * (len(self.messages) + 1)
        return math.ceil(GENEROUS_FACTOR * (self.estimated_tokens + schemas)) + framing

    @cached_property
    def digest(self) -> str:
        """Sixteen hex digits that are equal only for equal requests.

        The protocol, the ids of tool calls, and how a program saved the texts make no difference.
        """
        system = [_normalise(text) for text in self.system if text.strip()]
        turns = [
            ("tool" if isinstance(part, ToolResult) else message.role, _identify(part))
            for message in self.messages
            for part in message.parts
            if part != ""
        ]
        settings = [*self._definitions(), dict(self.options)]
        match turns:
            case [("user", str(text))] if not system and not any(settings):
                return text_digest(text)
        return text_digest(json.dumps([system, turns, settings], sort_keys=True, default=str))

    def _definitions(self) -> list[object]:
        """Return the tools and the output's schema, as far as every protocol has them."""
        tools = [[tool.name, tool.description, tool.parameters] for tool in self.tools]
        wanted = self.output_format
        return [tools, wanted and (wanted.schema or {"type": "object"})]


def text_digest(text: str) -> str:
    """Return the digest of the smallest request, which is one text from the user."""
    return hashlib.sha256(_normalise(text).encode()).hexdigest()[:16]


def estimate_message_tokens(message: Message) -> float:
    """Estimate a message's tokens from the lengths of its parts."""
    return sum(map(_estimate_part_tokens, message.parts))


def output_limit(fields: Mapping[str, object]) -> int:
    """Return the most tokens that a body's fields let the model write, or 0 if they do not say."""
    limits = (fields.get(name) for name in OUTPUT_LIMITS)
    return max((limit for limit in limits if isinstance(limit, int)), default=0)


def _estimate_part_tokens(part: Part) -> float:
    match part:
        case str():
            return estimate_tokens(part)
        case Image() | Document():
            return TOKENS_PER_IMAGE
        case Reasoning():
            return estimate_tokens(part.text)
        case ToolCall():
            return estimate_json_tokens([part.name, part.arguments])
        case ToolResult():
            return sum(map(_estimate_part_tokens, part.parts))
        case OtherPart():
            return estimate_json_tokens(part.value)


def _identify(part: Part) -> object:
    """Return what makes a part the same as another, as a JSON value."""
    match part:
        case str():
            return _normalise(part)
        case Image():
            return {"image": DATA_URL_PREFIX.sub("", part.source)}
        case Document():
            return {"document": part.url}
        case Reasoning():
            return {"reasoning": _normalise(part.text)}
        case ToolCall():
            return {"call": part.name, "arguments": part.parsed_arguments()}
        case ToolResult():
            return {"result": list(map(_identify, part.parts))}
        case OtherPart():
            return {key: value for key, value in part.value.items() if key != "cache_control"}


def _normalise(text: str) -> str:
    composed = unicodedata.normalize("NFC", valid_unicode(text))
    return composed.replace("\r\n", "\n").replace("\xa0", " ").strip()
