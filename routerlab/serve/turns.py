"""The earlier turns as kev sees them: words, answers, and tools by name and status.

System prompts, reasoning, and the arguments and results of tools are left out.
"""

from collections.abc import Iterator

from routerlab.serve.ask import Ask
from routerlab.serve.protocols import Json, dig, objects
from routerlab.text import content_texts, message_words

MOST_TURNS = 8
SKETCH_CHARACTERS = 240


def earlier_turns(ask: Ask) -> list[Json]:
    """Oldest first, without the latest, which is still to be answered."""
    turns: list[list[Json]] = []
    for message in ask.protocol.history(ask.body):
        if message_words(message):
            # A message can hold both the last turn's tool results and the next turn's words.
            if turns:
                turns[-1].append(message)
            turns.append([message])
        elif turns:
            turns[-1].append(message)
    return [_turn(messages) for messages in turns[-MOST_TURNS - 1 : -1]]


def sketch(turn: Json) -> Json:
    """Enough of a long turn to tell what a follow-up is about, though not to rate it."""
    return {key: turn[key][:SKETCH_CHARACTERS] for key in ("user", "assistant")}


def _turn(messages: list[Json]) -> Json:
    replies = (each.get("content") for each in messages if each.get("role") == "assistant")
    answer = "\n".join(text for reply in replies for text in content_texts(reply))
    turn: Json = {"user": message_words(messages[0]), "assistant": _clean(answer)}
    return turn | ({"tools": tools} if (tools := [*dict.fromkeys(_tools(messages))]) else {})


def _tools(messages: list[Json]) -> Iterator[str]:
    parts = [
        part
        for message in messages
        for part in (message, *objects(message.get("content")), *objects(message.get("tool_calls")))
    ]
    # Only Messages says outright whether a tool failed.
    failed = {
        str(part.get("tool_use_id")): part["is_error"] for part in parts if "is_error" in part
    }
    for part in parts:
        name = dig(part, "function", "name") or ("role" not in part and part.get("name"))
        if isinstance(name, str):
            status = failed.get(str(part.get("id")))
            yield _clean(name) + ("" if status is None else ": failed" if status else ": ok")


def _clean(text: str) -> str:
    return text.encode(errors="replace").decode()  # a lone surrogate is fatal to tokenizers
