"""Bringing a request's messages into the form that every protocol can write."""

import base64
import binascii
import re
from collections.abc import Iterable, Sequence

from routerlab.wire.drafts import Untranslatable, split_data_url
from routerlab.wire.history import read_message, read_parts
from routerlab.wire.parts import (
    Document,
    Image,
    Message,
    OtherPart,
    Part,
    Reasoning,
    ToolCall,
    ToolResult,
)
from routerlab.wire.values import Json, dig, first_text

# It changes with every request, which would defeat another provider's prompt cache.
BILLING_LINE = re.compile(r"\Ax-anthropic-billing-header:[^\n]*\n*")
DOCUMENT_TYPES = ("document", "file", "input_file")
# What a provider's own tool did. The answer that followed holds what came of it.
BUILT_IN_STEPS = ("web_search_call", "file_search_call", "code_interpreter_call", "mcp_list_tools")
BUILT_IN_NOTE = "built-in tool calls"
MAX_DATA_URL_HEADER = 256


def plain_system(texts: Iterable[str]) -> list[str]:
    """Return the system texts that a model of any provider should get."""
    return [kept for text in texts if (kept := BILLING_LINE.sub("", text)).strip()]


def check_system_messages(history: Iterable[Json]) -> None:
    """Raise if the system messages that open a history hold more than the text that is kept."""
    for message in map(read_message, history):
        if message.role != "system":
            return
        if len(message.texts) < len(message.parts):
            raise Untranslatable("an image or a file in a system message")


def plain_messages(messages: Sequence[Message], left_out: set[str]) -> list[Message]:
    """Return the messages as a `Draft` has them, and add to `left_out` what they lose.

    An assistant's messages in a row become one, and each result moves up behind its call.
    """
    turns: list[tuple[str, list[Part]]] = []
    results_by_call: dict[str, list[Part]] = {}
    for message in messages:
        role = message.role
        if role not in ("user", "assistant", "system", "tool"):
            raise Untranslatable(f"a message of the role {role[:40]!r}")
        own: list[Part] = []
        for part in _plain_parts(message.parts, role, left_out):
            if not isinstance(part, ToolResult):
                own.append(part)
            elif (results := results_by_call.get(part.call_id)) is not None:
                results.append(part)
            else:  # its call has been trimmed away, and providers refuse a result without one
                own += ["The result of an earlier tool call:", *part.parts]
                role = "user"
        if not own:
            continue
        if role != "assistant":
            turns.append((role, own))
            continue
        # Each assistant's turn is followed by a place for its results, which may stay empty.
        if not turns or turns[-1][0] != "tool" or turns[-1][1]:
            turns += [("assistant", []), ("tool", [])]
        turns[-2][1].extend(own)
        for part in own:
            if isinstance(part, ToolCall):
                results_by_call[part.id] = turns[-1][1]
    return [Message(role, tuple(parts)) for role, parts in turns if parts]


def ends_with_reply(messages: Sequence[Message]) -> bool:
    """Tell whether the assistant is the last to say more than white space."""
    for message in reversed(messages):
        if any(not isinstance(part, str) or part.strip() for part in message.parts):
            return message.role == "assistant"
    return False


def _plain_parts(parts: Sequence[Part], role: str, left_out: set[str]) -> list[Part]:
    # The commonest kinds come first, as an agent's history has thousands of parts.
    plain: list[Part] = []
    for part in parts:
        if isinstance(part, str):
            if part:
                plain.append(part)
        elif isinstance(part, ToolResult) and role != "result":
            if role == "assistant":
                left_out.add(BUILT_IN_NOTE)
            else:
                inner = tuple(_plain_parts(part.parts, "result", left_out))
                plain.append(part if inner == part.parts else part._replace(parts=inner))
        elif isinstance(part, ToolCall) and part.kind == "built_in":
            left_out.add(BUILT_IN_NOTE)
        elif isinstance(part, ToolCall | Reasoning) and role == "assistant":
            plain.append(part)
        elif isinstance(part, Image) and role in ("user", "result"):
            plain.append(_checked_image(part))
        elif isinstance(part, OtherPart):
            plain += _read_other(part.value, role, left_out)
        else:
            raise Untranslatable(f"a {type(part).__name__} where the {role} speaks")
    return plain


def _checked_image(image: Image) -> Image:
    if not (image.media_type or image.source.startswith(("data:", "http://", "https://"))):
        raise Untranslatable("an image that was uploaded to one provider")
    if image.source.startswith("data:"):
        split_data_url(image.source[:MAX_DATA_URL_HEADER])  # raises unless it is base64
    return image


def _read_other(value: Json, role: str, left_out: set[str]) -> list[Part]:
    kind = first_text(value.get("type"), "item_reference")
    if kind in BUILT_IN_STEPS:
        left_out.add(BUILT_IN_NOTE)
        return []
    if role in ("user", "result"):
        if kind == "tool_reference":
            return [f"The tool {first_text(value.get('tool_name'))} can now be called."]
        if kind == "search_result":
            heading = [first_text(value.get("title")), first_text(value.get("source"))]
            return _plain_parts([*heading, *read_parts(value.get("content"))], role, left_out)
        if kind in DOCUMENT_TYPES:
            if dig(value, "citations", "enabled"):
                left_out.add("citations")
            return _plain_parts(_read_document(value), role, left_out) or [_read_file(value)]
    raise Untranslatable(f"content of the type {kind[:40]!r}")


def _read_document(value: Json) -> list[Part]:
    """Return the content of a document that is given as text, or nothing for any other."""
    source = value.get("source")
    if dig(source, "type") not in ("text", "content"):
        return []
    heading = [first_text(value.get("title")), first_text(value.get("context"))]
    return [*heading, *read_parts(dig(source, "data") or dig(source, "content"))]


def _read_file(value: Json) -> Part:
    fields = value.get("file") or value.get("source") or value
    name = first_text(dig(fields, "filename"), value.get("title"), "document.pdf")
    if url := first_text(dig(fields, "file_url"), dig(fields, "url")):
        return Document(url, name)
    data = first_text(dig(fields, "file_data"), dig(fields, "data"))
    if not data:
        raise Untranslatable("a file that was uploaded to one provider")
    inline = split_data_url(data) or (
        first_text(dig(fields, "media_type"), "application/pdf"),
        data,
    )
    if inline[0].startswith("text/"):  # as a file, most providers take only a PDF
        try:
            return f"{name}\n\n{base64.b64decode(inline[1]).decode()}"
        except (binascii.Error, ValueError):
            raise Untranslatable("a text file that is not UTF-8 in base64") from None
    return Document("data:{};base64,{}".format(*inline), name)
