"""A request as far as routing cares: whose it is, what it says and what it needs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from routerlab.digests import digest
from routerlab.serve.routing import clients
from routerlab.text import is_inserted, message_words
from routerlab.wire.cached import cached_property
from routerlab.wire.parts import Message, ToolResult
from routerlab.wire.protocol import model_name
from routerlab.wire.translation.request import ClientRequest

ROUTE_HEADER = "x-routerlab-route"
MAX_LOOKUPS = 8  # how many of the latest turns, and of the latest handles, are looked up
# Words this short are a follow-up whatever they say. Longer ones are if they refer back.
MAX_BARE_FOLLOW_UP_BYTES = 24
MAX_FOLLOW_UP_CHARACTERS = 80
REFERS_BACK = re.compile(
    r"\b(yes|yeah|yep|no|ok|okay|sure|good|great|thanks|continue|proceed|ahead|go on|carry on"
    r"|keep going|again|same|instead|too|also|it|that|those|them|above|previous|option|rest)\b"
    r"|\b(this|these|one)\W*$|^(and|but|now|then|what about)\b",
    re.IGNORECASE,
)


class RoutingRequest:
    """One request, in any protocol.

    Args:
        account: Who sent it, as `digests.account` names the client's key.
        is_side_call: Treat it as a side call, whatever it says.
        is_forwarded: False if the client asks for the decision alone.

    Attributes:
        kind: "input" if it ends in new words from the user, "continuation" if it goes on from
            earlier ones, as after a tool call, and "side" if the client sends it for a purpose
            of its own, such as a title.
        sent: The request as the client sent it.
        content: Its system text, messages and tools.
        turns: The user's own words in each turn, oldest first.
        turn_starts: The index of the message that starts each turn.
        turn_keys: For the latest turns, latest first, a hash of all that had been said by then.
        handles: Its references to state that one provider holds, such as an earlier response.
        continues: The stored response or conversation that it adds to, if any.
        scope: Whose conversations it may continue.
        session: The client's id for its session, which sub-agents share.
        thread: The client's id for one agent's conversation within that session.
    """

    kind: Literal["input", "continuation", "side"]

    def __init__(
        self,
        sent: ClientRequest,
        headers: Mapping[str, str],
        account: str,
        *,
        is_side_call: bool = False,
        is_forwarded: bool = True,
    ) -> None:
        protocol, body = sent.protocol, sent.body
        self.sent, self.account = sent, account
        self.protocol, self.body, self.content = protocol, body, sent.content
        self.model = model_name(body)
        self.scope = account if is_forwarded else f"advice {account}"
        self.selected_route = headers.get(ROUTE_HEADER)
        self.session, self.thread = clients.session_and_thread(headers, body)
        self.user = clients.end_user(body)
        self.is_retry = clients.is_retry(headers)
        self.has_tools = bool(self.content.tools)
        self.handles = protocol.handles_in_request(body)[:MAX_LOOKUPS]

        self.continues = body.get("previous_response_id") or body.get("conversation")

        self.turns: list[str] = []
        self.turn_starts: list[int] = []
        texts_by_turn: list[list[str]] = [[]]  # in a thread: all the text that each turn added
        unanswered: Message | None = None  # the user's message, if nothing has followed it
        for index, message in enumerate(self.content.messages):
            role = message.role
            if self.thread and role in ("user", "assistant"):
                texts_by_turn[-1] += message.texts
            if role == "user" and (words := message_words(message)):
                self.turns.append(words)
                self.turn_starts.append(index)
                texts_by_turn.append([])
                unanswered = message
            elif role != "system" and (role != "user" or _has_tool_results(message)):
                unanswered = None

        if is_side_call or clients.is_side_call(self.content, headers, body, unanswered):
            self.kind = "side"
        else:
            self.kind = "continuation" if unanswered is None else "input"
        self.turn_keys = self._hash_turns(texts_by_turn[:-1] if self.thread else zip(self.turns))

    @property
    def words(self) -> str:
        """The user's latest words, or "" if there are none."""
        return self.turns[-1] if self.turns else ""

    @property
    def standalone_words(self) -> str:
        """The user's latest words that can be understood without those before them."""
        standalone = (words for words in reversed(self.turns) if not _needs_context(words))
        return next(standalone, self.turns[0])

    @property
    def latest_turn(self) -> str | None:
        """The key of the latest turn."""
        return self.turn_keys[0] if self.turn_keys else None

    @property
    def previous_turn(self) -> str | None:
        """The key of the turn before the latest."""
        return self.turn_keys[1] if len(self.turn_keys) > 1 else None

    @property
    def is_opening(self) -> bool:
        """Whether these are a conversation's first words."""
        return self.kind == "input" and len(self.turns) == 1 and not self.handles

    @property
    def ends_like_an_opening(self) -> bool:
        """Whether the request ends in the user's words, or in a prefilled start of the reply."""
        ends_in_prefill = any(each.role == "assistant" for each in self.content.messages[-1:])
        return self.kind == "input" or (self.kind == "continuation" and ends_in_prefill)

    @cached_property
    def has_history(self) -> bool:
        """Whether anything earlier comes with the latest words, if only as a summary."""
        return not self.is_opening or any(
            message.role in ("assistant", "tool") or any(map(is_inserted, message.texts))
            for message in self.content.messages
        )

    @property
    def is_follow_up(self) -> bool:
        """Whether the latest words, like "yes, do that", may only make sense after others."""
        return _needs_context(self.words) and self.has_history

    @property
    def is_standalone_question(self) -> bool:
        """Whether the latest words, however few, ask something and refer to nothing before them."""
        words = self.words
        return words.endswith("?") and len(words.split()) > 2 and not REFERS_BACK.search(words)

    @property
    def has_provider_state(self) -> bool:
        """Whether it needs something that only the model that last answered has or accepts.

        Signed reasoning is needed within its tool loop. At a new task it can be left behind.
        """
        in_loop = self.kind != "input" and any(part.signature for part in self.content.reasoning)
        return in_loop or bool(self.handles)

    def drop_history(self) -> None:
        """Free all but what the records need, once no other route can be tried."""
        _ = self.is_follow_up  # caches `has_history`, if the records will need it
        self.sent = ClientRequest(self.protocol, {"model": self.model})
        self.body, self.content = self.sent.body, self.sent.content
        self.turns[:-1] = [""] * (len(self.turns) - 1)

    def _hash_turns(self, texts_by_turn: Iterable[Sequence[str]]) -> list[str]:
        """Return the keys of the latest turns, latest first, and then that of the first turn.

        Each key includes the one before it. So two conversations that open alike part as soon as
        their words do, and words that come again after a compaction get a new key.
        """
        key = digest(self.scope, self.thread, self.continues)
        keys = []
        for texts in texts_by_turn:
            key = digest(key, *texts)
            keys.append(key)
        older, recent = keys[:-MAX_LOOKUPS], keys[-MAX_LOOKUPS:]
        return [*reversed(recent), *older[:1]]


def _has_tool_results(message: Message) -> bool:
    return any(isinstance(part, ToolResult) for part in message.parts)


def _needs_context(words: str) -> bool:
    """Tell whether some words are too few, or too vague, to be routed by themselves."""
    if len(words) > MAX_FOLLOW_UP_CHARACTERS:
        return False
    return len(words.encode()) <= MAX_BARE_FOLLOW_UP_BYTES or bool(REFERS_BACK.search(words))
