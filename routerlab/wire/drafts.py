"""A request on its way into a protocol, and what becomes of the things that do not fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from routerlab.wire.dialect import Dialect
from routerlab.wire.parts import Message
from routerlab.wire.request import OutputFormat, Tool
from routerlab.wire.schemas import allows_strict_mode
from routerlab.wire.values import Json


class Untranslatable(Exception):
    """A request needs something that a protocol cannot express. The message names that thing."""


@dataclass
class Draft:
    """What a protocol's `write_request` is given: a request in the form that all three share.

    Attributes:
        messages: Each assistant's message that calls tools is followed by one of the role "tool",
            with the results. No part is empty, and none is an `OtherPart`.
        tools: Functions alone, under names that every provider accepts.
        options: The writer takes out those that it writes. The rest are then left out or refused.
        left_out: The names of what the model will not get, to which the writer may add.
    """

    system: Sequence[str]
    messages: Sequence[Message]
    tools: Sequence[Tool]
    output_format: OutputFormat | None
    options: dict[str, Any]
    dialect: Dialect
    is_streamed: bool
    left_out: set[str]

    def take(self, *names: str) -> Json:
        """Take these options out, and return those that were set."""
        return {name: self.options.pop(name) for name in names if name in self.options}

    def can_be_strict(self, is_wanted: bool, schema: Json) -> bool:
        """Tell whether to ask OpenAI's protocols for strict mode, and note where that cannot be."""
        is_possible = is_wanted and allows_strict_mode(schema)
        if is_wanted and not is_possible:
            self.left_out.add("strict")
        return is_possible


def split_data_url(url: str) -> tuple[str, str] | None:
    """Return the media type and the base64 data of a `data:` URL, or None for any other."""
    if not url.startswith("data:"):
        return None
    header, _, data = url.partition(",")
    if not header.endswith(";base64"):
        raise Untranslatable("a data: URL that is not base64")
    return header.removeprefix("data:").partition(";")[0], data
