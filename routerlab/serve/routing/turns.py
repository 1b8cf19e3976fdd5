"""The earlier turns as kev sees them: words, answers, and tools by name and status.

System prompts, reasoning, and the arguments and results of tools are left out.
"""

from collections.abc import Iterator

from routerlab.serve.routing.ask import Ask
from routerlab.text import message_words
from routerlab.wire.parts import Message, ToolCall, ToolResult
from routerlab.wire.values import Json, valid_unicode

MAX_TURNS = 8
SKETCH_CHARACTERS = 240


def earlier_turns(ask: Ask) -> list[Json]:
    """Oldest first, without the latest, which is still to be answered."""
    turns: list[list[Message]] = []
    for message in ask.request.messages:
        if message_words(message):
            # A message can hold both the last turn's tool results and the next turn's words.
            if turns:
                turns[-1].append(message)
            turns.append([message])
        elif turns:
            turns[-1].append(message)
    return [_turn(messages) for messages in turns[-MAX_TURNS - 1 : -1]]


def sketch(turn: Json) -> Json:
    """Enough of a long turn to tell what a follow-up is about, though not to rate it."""
    return {key: turn[key][:SKETCH_CHARACTERS] for key in ("user", "assistant")}


def _turn(messages: list[Message]) -> Json:
    replies = (message for message in messages if message.role == "assistant")
    answer = "\n".join(text for reply in replies for text in reply.texts)
    turn: Json = {"user": message_words(messages[0]), "assistant": valid_unicode(answer)}
    return turn | ({"tools": tools} if (tools := [*dict.fromkeys(_tools(messages))]) else {})


def _tools(messages: list[Message]) -> Iterator[str]:
    parts = [part for message in messages for part in message.parts]
    failed = {part.call_id: part.is_error for part in parts if isinstance(part, ToolResult)}
    for part in parts:
        if isinstance(part, ToolCall):
            status = {None: "", True: ": failed", False: ": ok"}[failed.get(part.id)]
            yield valid_unicode(part.name) + status
