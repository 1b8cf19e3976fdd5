"""What a request is, as far as routing cares: whose it is, what it says and what it needs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from routerlab.digests import digest
from routerlab.serve.routing import clients
from routerlab.text import is_inserted, message_words
from routerlab.wire.cached import cached_property
from routerlab.wire.parts import Message, ToolResult
from routerlab.wire.protocol import Protocol, model_name
from routerlab.wire.request import Request
from routerlab.wire.values import Json

ROUTE_HEADER = "x-routerlab-route"
KEYS_LOOKED_UP = 8
REFERRING = re.compile(
    r"\b(yes|yeah|yep|no|ok|okay|sure|good|great|thanks|continue|proceed|ahead|go on|carry on"
    r"|keep going|again|same|instead|too|also|it|that|those|them|above|previous|option|rest)\b"
    r"|\b(this|these|one)\W*$|^(and|but|now|then|what about)\b",
    re.IGNORECASE,
)


class Ask:
    """One request.

    Its `kind` is "input" when it ends in new words from the user, "continuation" when it goes on
    from earlier ones, as after a tool call, and "side" when it is the client's own errand.
    """

    kind: Literal["input", "continuation", "side"]

    def __init__(
        self,
        protocol: Protocol,
        headers: Mapping[str, str],
        body: Json,
        owner: str,
        *,
        side: bool = False,
        forwarded: bool = True,
    ) -> None:
        self.protocol, self.body, self.owner = protocol, body, owner
        self.request = protocol.read_request(body)
        self.scope = owner if forwarded else f"advice {owner}"  # whose memory it may use
        self.selected = headers.get(ROUTE_HEADER)
        self.session, self.thread = clients.names(headers, body)
        self.user = clients.end_user(body)
        self.is_retry = clients.is_retry(headers)
        self.tools = bool(self.request.tools)
        self.handles = protocol.handles_in_request(body)[:KEYS_LOOKED_UP]

        self.turns: list[str] = []  # the user's own words, oldest first
        self.turn_starts: list[int] = []  # the indexes of their messages
        said: list[list[str]] = [[]]  # in a thread: all the text that each turn added
        self.kind = "continuation"
        latest: Message | None = None
        for index, message in enumerate(self.request.messages):
            role = message.role
            if self.thread and role in ("user", "assistant"):
                said[-1] += message.texts
            if role == "user" and (words := message_words(message)):
                self.turns.append(words)
                self.turn_starts.append(index)
                said.append([])
                self.kind, latest = "input", message
            elif role != "system" and (role != "user" or _has_results(message)):
                self.kind, latest = "continuation", None
        if side or clients.is_side_call(self.request, headers, body, latest):
            self.kind = "side"
        self.turn_keys = self._turn_keys(said[:-1] if self.thread else zip(self.turns))
        self.thread_keys = self._thread_keys() if self.thread else []

    def drop_history(self) -> None:
        """Free all but what the records need, once no other route can be tried."""
        _ = self.follow_up  # settles `has_past`, if the records will need it
        self.body, self.request = {"model": model_name(self.body)}, Request()
        self.turns[:-1] = [""] * (len(self.turns) - 1)

    @property
    def words(self) -> str:
        return self.turns[-1] if self.turns else ""

    @property
    def opens(self) -> bool:
        """Whether these are a conversation's first words."""
        return self.kind == "input" and len(self.turns) == 1 and not self.handles

    @property
    def may_open(self) -> bool:
        """Whether the request ends as a first one does: in the user's words, or in a prefill."""
        ends_in_prefill = any(each.role == "assistant" for each in self.request.messages[-1:])
        return self.kind == "input" or (self.kind == "continuation" and ends_in_prefill)

    @cached_property
    def has_past(self) -> bool:
        """Whether anything earlier comes with the latest words, if only as a summary."""
        return not self.opens or any(
            message.role in ("assistant", "tool") or any(map(is_inserted, message.texts))
            for message in self.request.messages
        )

    @property
    def is_whole_question(self) -> bool:
        """Whether the latest words, however few, ask something and refer to nothing before them."""
        words = self.words
        return words.endswith("?") and len(words.split()) > 2 and not REFERRING.search(words)

    @property
    def subject(self) -> str:
        """The latest words that can be understood alone."""
        return next((words for words in reversed(self.turns) if not _leans(words)), self.turns[0])

    @property
    def follow_up(self) -> bool:
        """Whether the latest words, like "yes, do that", may only make sense after others."""
        return _leans(self.words) and self.has_past

    # The keys under which a conversation is remembered. Each is private to one client's key.

    def _turn_keys(self, steps: Iterable[Sequence[str]]) -> list[str]:
        """One per turn, latest first, each standing for all that the user had said by then.

        So two conversations that open alike part as soon as their words do, and words that
        come again after a compaction are not taken for the earlier ones.
        """
        key = digest(self.scope, self.thread, self.body.get("previous_response_id"))
        keys = [key := digest(key, *texts) for texts in steps]
        return keys[: -KEYS_LOOKED_UP - 1 : -1] + keys[:-KEYS_LOOKED_UP][:1]

    def _thread_keys(self) -> list[str]:
        """These outlive a history that was rewritten. The first is where this request belongs.

        An agent's unmarked errands carry no tools, so they cannot overwrite its main line.
        """
        lines = [self.tools] if self.kind == "input" else [self.tools, not self.tools]
        if self.kind == "side":
            lines.sort(reverse=True)
        return [digest("thread", self.scope, self.thread, line) for line in lines]

    def handle_keys(self, handles: list[str]) -> list[str]:
        return [digest("handle", self.scope, handle) for handle in handles]

    @property
    def keys(self) -> list[str]:
        """Where to look for this request's conversation, the surest first."""
        # An earlier turn may be all that compaction has kept of the past, so the thread knows
        # better. Without tools, though, the thread may last have heard from an unmarked errand.
        sure = 1 if self.tools or self.kind != "input" else 2
        turns, thread = self.turn_keys, self.thread_keys
        return self.handle_keys(self.handles) + turns[:sure] + thread + turns[sure:]


def _has_results(message: Message) -> bool:
    return any(isinstance(part, ToolResult) for part in message.parts)


def _leans(words: str) -> bool:
    return len(words) <= 80 and (len(words.encode()) <= 24 or bool(REFERRING.search(words)))
