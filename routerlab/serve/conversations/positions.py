"""Telling apart conversations that have no session id, and in which the users said the same.

Each request leaves a position: how far its conversation has come, and how it was answered. The
next request of that conversation holds the same history and that answer, and so finds it again.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from itertools import islice, takewhile
from operator import attrgetter
from typing import NamedTuple

from routerlab.digests import digest
from routerlab.wire.cached import cached_property
from routerlab.wire.parts import Image, Message, ToolCall, ToolResult
from routerlab.wire.reply_start import ReplyStart
from routerlab.wire.request import Request

# A history is compared by samples, so that the work does not grow with its size.
SAMPLED_MESSAGES = 6  # at each end
SAMPLED_PARTS = 8
SAMPLED_CHARACTERS = 100  # at each end
HASH_LENGTH = 12  # hex digits; only those who said the same words are ever compared


class Position(NamedTuple):
    """Where one conversation stands. It holds hashes, and no text."""

    id: str  # also the key of the conversation's state
    time: float
    length: int  # of the history, in messages
    history: str  # this field and the other texts below are hashes
    system: str
    system_start: str  # of its first line, which outlasts a change of date or of git status
    is_first: bool  # the conversation began with this request
    reply: str = ""  # empty while it is unknown
    sent_back: str = ""  # the reply as the next request had it; empty until that has come

    @property
    def version(self) -> tuple[float, bool, bool]:
        """A value that grows with each change to a position."""
        return self.time, bool(self.sent_back), bool(self.reply)


class Evidence(IntEnum):
    """What shows that a request continues a position, from the weakest to the strongest."""

    NONE = 0
    SAME_EARLIER_REPLY = 1
    SAME_HISTORY = 2
    SAME_LATEST_REPLY = 3
    EXACT = 4


class History:
    """A request's messages, as they compare with positions."""

    def __init__(self, request: Request) -> None:
        self.messages = request.messages
        self.system = _short_hash(*request.system)
        first_line = "".join(request.system[:1])[:SAMPLED_CHARACTERS].partition("\n")[0]
        self.system_start = _short_hash(re.sub(r"\d+", "", first_line))
        self._prefix_hashes: dict[int, str] = {}
        self._reply_hashes: dict[int, str] = {}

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

    @cached_property
    def last_reply(self) -> str:
        """The hash of the latest reply, or "" if there is none."""
        return "" if self.last_reply_at is None else self._hash_of_reply_at(self.last_reply_at)

    @property
    def hash(self) -> str:
        """The hash of the whole history."""
        return self._hash_of_first(len(self.messages))

    def position(self, name: str, now: float, *, is_first: bool) -> Position:
        """Return the position at which this request leaves its conversation."""
        length = len(self.messages)
        return Position(name, now, length, self.hash, self.system, self.system_start, is_first)

    def includes(self, position: Position) -> bool:
        """Tell whether this history begins with the whole history of a position."""
        length = position.length
        return length <= len(self.messages) and self._hash_of_first(length) == position.history

    def is_next(self, position: Position) -> bool:
        """Tell whether this could be the request for which a position is waiting."""
        # A request that sent back another reply than the position's own has taken it by mistake.
        is_mistaken = position.reply == self.last_reply and position.sent_back != position.reply
        is_waiting = not position.sent_back or is_mistaken
        return is_waiting and position.length == self.last_reply_at and self.includes(position)

    def contradicts(self, position: Position) -> bool:
        """Tell whether a position's conversation has gone on from another reply than this one's."""
        is_other = self.last_reply not in (position.reply, position.sent_back)
        return is_other and bool(position.sent_back) and position.length == self.last_reply_at

    def possible_exact_matches(self, positions: Iterable[Position]) -> list[Position]:
        """Return the positions that got this history's latest reply, or are further on than it."""
        reply, start = self.last_reply, self.last_reply_at or 0
        return [each for each in positions if each.reply == reply or each.length > start]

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

    def _evidence(self, position: Position, is_same_system: bool) -> Evidence:
        if not self.includes(position):
            # Agents rewrite old messages, but leave the latest reply as it was.
            is_same_reply = position.reply and position.reply == self.last_reply
            return Evidence.SAME_LATEST_REPLY if is_same_reply else Evidence.NONE
        reply = self._hash_of_reply_at(position.length)
        if position.length < (self.last_reply_at or 0):
            is_same_reply = reply in (position.reply, position.sent_back)
            return Evidence.SAME_EARLIER_REPLY if is_same_reply else Evidence.NONE
        if position.length == self.last_reply_at:
            return Evidence.EXACT if reply == position.reply else Evidence.SAME_HISTORY
        # The same request has come again.
        return Evidence.EXACT if is_same_system else Evidence.SAME_HISTORY

    def _hash_of_first(self, length: int) -> str:
        if length not in self._prefix_hashes:
            first = self.messages[: min(length, SAMPLED_MESSAGES)]
            last = self.messages[max(len(first), length - SAMPLED_MESSAGES) : length]
            self._prefix_hashes[length] = _short_hash(*map(_sample_message, [*first, *last]))
        return self._prefix_hashes[length]

    def _hash_of_reply_at(self, index: int) -> str:
        if index not in self._reply_hashes:
            start, later = ReplyStart(), self.messages[index : index + SAMPLED_PARTS]
            for message in takewhile(lambda message: message.role == "assistant", later):
                start.add(message.parts)
            self._reply_hashes[index] = reply_hash(start)
        return self._reply_hashes[index]


def latest_of_each_kind(positions: Iterable[Position]) -> Iterable[Position]:
    """Return, of the positions that differ only in their id and time, the latest."""
    return {each[2:]: each for each in sorted(positions, key=attrgetter("time"))}.values()


def reply_hash(start: ReplyStart) -> str:
    """Return what a position keeps of a reply."""
    return _short_hash(start.text)


def _short_hash(*parts: object) -> str:
    return digest(*parts)[:HASH_LENGTH]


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
