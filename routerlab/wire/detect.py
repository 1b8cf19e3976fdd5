"""Reading a request that does not say what protocol it is in."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from routerlab.wire.chat import CHAT
from routerlab.wire.messages import MESSAGES
from routerlab.wire.parts import Message
from routerlab.wire.protocol import Protocol
from routerlab.wire.request import Request
from routerlab.wire.responses import RESPONSES
from routerlab.wire.values import Json, objects

# A text from the user, or a list of messages in any protocol.
Prompt: TypeAlias = str | Sequence[Mapping[str, Any]]

PROTOCOLS = {protocol.name: protocol for protocol in (CHAT, MESSAGES, RESPONSES)}
ONLY_IN_MESSAGES = ("image", "tool_use", "tool_result", "thinking", "redacted_thinking")


def guess_protocol(body: Json) -> Protocol:
    """Return the protocol that a request's body seems to be in."""
    if "input" in body:
        return RESPONSES
    parts = (part for message in CHAT.history(body) for part in objects(message.get("content")))
    if "system" in body or any(part.get("type") in ONLY_IN_MESSAGES for part in parts):
        return MESSAGES
    return CHAT


def read_prompt(prompt: Prompt) -> Request:
    """Return the request that consists of one text, or of a list of messages.

    >>> read_prompt("Hi").digest == read_prompt([{"role": "user", "content": "Hi"}]).digest
    True
    """
    if isinstance(prompt, str):
        return Request(messages=[Message("user", (prompt,))])
    messages = [dict(message) for message in prompt if isinstance(message, Mapping)]
    return CHAT.read_request({"messages": messages})
