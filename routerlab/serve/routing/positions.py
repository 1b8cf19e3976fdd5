"""Telling apart conversations that have no session id, and in which the users said the same.

Each request leaves a position: how far its conversation has come, and how it was answered. The
next request of that conversation holds the same history and that answer, and so finds it again.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice, takewhile
from typing import NamedTuple

from routerlab.digests import digest
from routerlab.wire.parts import Image, Message, ToolCall, ToolResult
from routerlab.wire.reply_start import ReplyStart
from routerlab.wire.request import Request

# A history is compared by samples, so that the work does not grow with its size.
SAMPLED_MESSAGES = 6  # at each end
SAMPLED_PARTS = 8
SAMPLED_CHARACTERS = 100  # at each end
MARK_LENGTH = 12  # hex digits; only those who said the same words are ever compared


class Position(NamedTuple):
    """Where one conversation stands. It holds hashes, and no text."""

    id: str  # also the key of the conversation's pin
    time: float
    length: int  # of the history, in messages
    history: str
    system: str
    system_start: str  # which outlasts a change of date or of git status
    is_first: bool  # the conversation began with this request
    reply: str = ""  # empty while it is unknown
    sent_back: str = ""  # the reply as the next request had it; empty until that has come

    @property
    def version(self) -> tuple[float, bool, bool]:
        """A value that grows with each change to a position."""
        return self.time, bool(self.sent_back), bool(self.reply)


class History:
    """A request's messages, as they compare with positions."""

    def __init__(self, request: Request) -> None:
        self.messages = request.messages
        self.system = _mark(*request.system)
        first_line = "".join(request.system[:1])[:SAMPLED_CHARACTERS].partition("\n")[0]
        self.system_start = _mark(re.sub(r"\d+", "", first_line))
        self._prefixes: dict[int, str] = {}
        self._replies: dict[int, str] = {}

    @cached_property
    def last_reply_at(self) -> int | None:
        """Where the latest reply begins. In Responses it may take several messages."""
        start = None
        for index in reversed(range(len(self.messages))):
            if self.messages[index].role == "assistant":
                start = index
            elif start is not None:
                break
        return start

    @property
    def last_reply(self) -> str:
        return "" if self.last_reply_at is None else self._reply(self.last_reply_at)

    @property
    def mark(self) -> str:
        return self._prefix(len(self.messages))

    def position(self, name: str, now: float, *, is_first: bool) -> Position:
        """Return the position at which this request leaves its conversation."""
        length = len(self.messages)
        return Position(name, now, length, self.mark, self.system, self.system_start, is_first)

    def includes(self, position: Position) -> bool:
        """Tell whether this history begins with the whole history of a position."""
        length = position.length
        return length <= len(self.messages) and self._prefix(length) == position.history

    def is_next(self, position: Position) -> bool:
        """Tell whether this could be the request for which a position is waiting."""
        is_waiting = not position.sent_back or (
            position.reply == self.last_reply != position.sent_back
        )
        return is_waiting and position.length == self.last_reply_at and self.includes(position)

    def contradicts(self, position: Position) -> bool:
        """Tell whether a position's conversation has gone on from another reply than this one's."""
        is_other = self.last_reply not in (position.reply, position.sent_back)
        return is_other and bool(position.sent_back) and position.length == self.last_reply_at

    def likeness(self, position: Position) -> tuple[float, ...]:
        """Return a value that is highest for the position of this request's own conversation.

        The system prompt only breaks ties, because agents change theirs as they go.
        """
        is_same_system = position.system == self.system
        return (
            self._evidence(position, is_same_system),
            is_same_system,
            position.system_start == self.system_start,
            self.is_next(position),
            position.length,
            position.time,
        )

    def _evidence(self, position: Position, is_same_system: bool) -> int:
        if not self.includes(position):
            # Agents rewrite old messages, but leave the latest reply as it was.
            return 3 if position.reply and position.reply == self.last_reply else 0
        reply = self._reply(position.length)
        if position.length < (self.last_reply_at or 0):
            return 1 if reply in (position.reply, position.sent_back) else 0
        if position.length == self.last_reply_at:
            return 4 if reply == position.reply else 2
        return 4 if is_same_system else 2  # the same request again

    def _prefix(self, length: int) -> str:
        if length not in self._prefixes:
            first = self.messages[: min(length, SAMPLED_MESSAGES)]
            last = self.messages[max(len(first), length - SAMPLED_MESSAGES) : length]
            self._prefixes[length] = _mark(*map(_sample_message, [*first, *last]))
        return self._prefixes[length]

    def _reply(self, index: int) -> str:
        if index not in self._replies:
            start, later = ReplyStart(), self.messages[index : index + SAMPLED_PARTS]
            for message in takewhile(lambda message: message.role == "assistant", later):
                start.add(message.parts)
            self._replies[index] = reply_mark(start)
        return self._replies[index]


def reply_mark(start: ReplyStart) -> str:
    """Return what a position keeps of a reply."""
    return _mark(start.text)


def _mark(*parts: object) -> str:
    return digest(*parts)[:MARK_LENGTH]


def _sample_message(message: Message) -> str:
    # The user's words are compared whole elsewhere, and what agents wrap around them may change.
    parts = [p for p in message.parts if message.role == "assistant" or not isinstance(p, str)]
    return " ".join(islice(_samples(parts), 2 * SAMPLED_PARTS))


def _samples(parts: Sequence[object]) -> Iterator[str]:
    for part in parts:
        match part:
            case str():
                yield f"{part[:SAMPLED_CHARACTERS]}{len(part)}{part[-SAMPLED_CHARACTERS:]}"
            case Image():
                yield from _samples([part.source])
            case ToolCall():
                values = part.arguments.values() if isinstance(part.arguments, dict) else ()
                yield from _samples([part.id, part.name, part.arguments, *values])
            case ToolResult():
                yield from _samples(part.parts)
