"""The earlier turns as kev sees them: words, answers, and tools by name and status.

System prompts, reasoning, and the arguments and results of tools are left out.
"""

from collections.abc import Iterator

from routerlab.serve.routing.request import RoutingRequest
from routerlab.text import message_words
from routerlab.wire.parts import Message, ToolCall, ToolResult
from routerlab.wire.values import Json, valid_unicode

MAX_TURNS = 8
SHORT_TURN_CHARACTERS = 240


def earlier_turns(request: RoutingRequest) -> list[Json]:
    """Return the turns before the one that is still to be answered, oldest first."""
    turns: list[list[Message]] = []
    for message in request.content.messages:
        if message_words(message):
            # A message can hold both the last turn's tool results and the next turn's words.
            if turns:
                turns[-1].append(message)
            turns.append([message])
        elif turns:
            turns[-1].append(message)
    answered = turns[:-1]
    return [_describe_turn(messages) for messages in answered[-MAX_TURNS:]]


def shorten_turn(turn: Json) -> Json:
    """Return enough of a long turn to tell what a follow-up is about, though not to rate it."""
    return {key: turn[key][:SHORT_TURN_CHARACTERS] for key in ("user", "assistant")}


def _describe_turn(messages: list[Message]) -> Json:
    replies = (message for message in messages if message.role == "assistant")
    answer = "\n".join(text for reply in replies for text in reply.texts)
    turn: Json = {"user": message_words(messages[0]), "assistant": valid_unicode(answer)}
    if distinct_tools := list(dict.fromkeys(_describe_tool_calls(messages))):
        turn["tools"] = distinct_tools
    return turn


def _describe_tool_calls(messages: list[Message]) -> Iterator[str]:
    parts = [part for message in messages for part in message.parts]
    failed = {part.call_id: part.is_error for part in parts if isinstance(part, ToolResult)}
    for part in parts:
        if isinstance(part, ToolCall):
            status = {None: "", True: ": failed", False: ": ok"}[failed.get(part.id)]
            yield valid_unicode(part.name) + status
