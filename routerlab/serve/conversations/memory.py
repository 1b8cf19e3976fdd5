"""Finding the conversation that a request belongs to, and remembering where it leaves it."""

import time

from routerlab.config.schema import Config
from routerlab.digests import digest
from routerlab.serve.conversations.positions import (
    Evidence,
    History,
    Position,
    latest_of_each_kind,
    reply_hash,
)
from routerlab.serve.conversations.store import StateStore
from routerlab.serve.routing import reasoning
from routerlab.serve.routing.request import RoutingRequest
from routerlab.serve.routing.state import ConversationState
from routerlab.serve.upstream.attempt import Attempt
from routerlab.wire.reply_start import ReplyStart


class ConversationMemory:
    """One request's access to a conversation that has a session id, or a response's id.

    Call `recall`, then `note_decision`, and then note the reply before the client is sent it,
    as the client may answer at once. Every key is private to one client's account.
    """

    is_borrowed = False  # what `recall` found is from an earlier request that opened the same way

    def __init__(self, store: StateStore, request: RoutingRequest) -> None:
        self._store, self._request = store, request
        self._thread_keys = _thread_keys(request)
        self._awaits_reply_start = False

    async def recall(self) -> ConversationState | None:
        """Return what is remembered of the request's conversation."""
        request = self._request
        # An earlier turn may be all that compaction has kept of the past, so the thread knows
        # better. Without tools, though, the thread may last have heard from an unmarked side call.
        surer_than_thread = 1 if request.has_tools or request.kind != "input" else 2
        return await self._store.first(
            [
                *self._handle_keys(request.handles),
                *request.turn_keys[:surer_than_thread],
                *self._thread_keys,
                *request.turn_keys[surer_than_thread:],
            ]
        )

    async def note_decision(
        self, state: ConversationState, recalled: ConversationState | None
    ) -> None:
        """Remember the state in which the decision leaves the conversation."""
        self._state = state
        may_be_rewound = self._request.thread and self._request.kind == "input"
        if state != recalled or may_be_rewound:
            await self.save(state)

    async def note_reply(self, attempt: Attempt, config: Config) -> None:
        """Remember what a reply shows so far: who answered, how completely, and its handles."""
        is_good = attempt.status == 200 and not attempt.failure
        before = self._state
        state = before.answered_by(
            attempt.route, config, time.time(), is_complete=is_good and attempt.is_complete
        )
        request = self._request
        if request.content.reasoning:  # there is none any more, once a stream has begun
            count = reasoning.count_foreign(request, before, attempt.route, config)
            state = state._replace(foreign_reasoning=reasoning.mark_foreign(request, count))
        self._state = state
        was_complete = before.stage and before.stage.is_complete  # a stream can break off late
        if state != before and (is_good or was_complete):
            await self.save(state)
        handles = attempt.reply.take_handles()
        if is_good and request.body.get("conversation"):
            handles += request.handles
        if handles and not attempt.translator:  # whose client never sees the provider's
            await self._store.put(self._handle_keys(handles), state)
        await self._note_reply_start(attempt)

    async def note_events(self, attempt: Attempt, config: Config) -> None:
        """Remember what a stream's latest events add. Most add nothing."""
        if attempt.reply.handles or (self._state.stage and attempt.reply.is_complete):
            await self.note_reply(attempt, config)
        elif self._awaits_reply_start:
            await self._note_reply_start(attempt)

    async def save(self, state: ConversationState) -> None:
        """Replace what is remembered. A side call leaves it as it is."""
        if self._request.kind != "side":
            await self._store.put(self._keys_to_write(), state)

    def drop_history(self) -> None:
        """Free the request's messages, once no other route can be tried."""
        self._request.drop_history()

    async def _note_reply_start(self, attempt: Attempt) -> None:
        start = (attempt.translator or attempt.reply).start
        is_known = attempt.status == 200 and (start.is_full or attempt.is_complete)
        if self._awaits_reply_start and is_known:
            self._awaits_reply_start = False
            await self._save_reply_start(start)

    async def _save_reply_start(self, start: ReplyStart) -> None:
        """Remember how the reply began, if that is how the next request will be recognised."""

    def _keys_to_write(self) -> list[str]:
        return self._request.turn_keys[:1] + self._thread_keys[:1]

    def _handle_keys(self, handles: list[str]) -> list[str]:
        return [digest("handle", self._request.scope, handle) for handle in handles]


class UnnamedConversationMemory(ConversationMemory):
    """One request's access to a conversation that is known by its history alone.

    The positions of all who have said the same words by some turn form a group in the store.
    """

    def __init__(self, store: StateStore, request: RoutingRequest, request_id: str) -> None:
        super().__init__(store, request)
        self._history, self._position_id = History(request.content), request_id
        self._group = self._group_key(turns_ago=0)
        self._opening_key = digest(self._group, self._history.hash, self._history.system)
        self._is_first = False

    async def recall(self) -> ConversationState | None:
        request = self._request
        keys = self._handle_keys(request.handles)
        if position := await self._find_position():
            keys.append(position.id)
        if not request.is_opening:
            keys += request.turn_keys  # servers that keep no positions store a state under these
        if state := await self._store.first(keys):
            return state
        self._is_first, self.is_borrowed = True, request.kind != "side"
        return await self._store.first([self._opening_key, *request.turn_keys[:1]])

    async def note_decision(
        self, state: ConversationState, recalled: ConversationState | None
    ) -> None:
        self._state = state
        if self._request.kind != "side":
            self._position = self._history.position(
                self._position_id, time.time(), is_first=self._is_first
            )
            self._awaits_reply_start = True
            await self.save(state)
            await self._store.put_position(self._group, self._position)

    def drop_history(self) -> None:
        super().drop_history()
        del self._history

    async def _save_reply_start(self, start: ReplyStart) -> None:
        answered = self._position._replace(reply=reply_hash(start))
        await self._store.put_position(self._group, answered)

    def _keys_to_write(self) -> list[str]:
        return [self._position_id, self._opening_key] if self._is_first else [self._position_id]

    def _group_key(self, turns_ago: int) -> str:
        """Return the key of the positions of all who had said the same words by that turn."""
        request = self._request
        turn_key = request.turn_keys[turns_ago : turns_ago + 1]  # none before the first words
        return digest("positions", request.scope, request.user, *turn_key)

    async def _find_position(self) -> Position | None:
        """Return where this request's conversation stood, and mark that it has gone on."""
        request, history = self._request, self._history
        if history.last_reply_at is None and request.kind != "side" and len(request.turns) < 2:
            return None
        # Look first as far back as the turn of the latest reply, where it nearly always is.
        last_reply_at = history.last_reply_at or 0
        turns_since_reply = sum(start > last_reply_at for start in request.turn_starts[-2:])
        all_turns = range(len(request.turn_keys) + 1)  # the last is the time before any words
        for turns in (all_turns[: turns_since_reply + 1], all_turns[turns_since_reply + 1 :]):
            groups = {turns_ago: self._group_key(turns_ago) for turns_ago in turns}
            stored = await self._store.positions(list(groups.values()))
            if found := self._best_position(dict(zip(turns, stored, strict=True))):
                turns_ago, position = found
                if request.kind != "side" and history.is_next(position):
                    await self._continue_from(groups[turns_ago], position)
                return position
        return None

    def _best_position(self, by_turn: dict[int, list[Position]]) -> tuple[int, Position] | None:
        """Return the position that is likeliest to be this request's, and how many turns ago."""
        history = self._history
        # Among a crowd that said the same, few can match exactly, and nearly always one does.
        for narrow in (history.possible_exact_matches, list):
            candidates = [
                (turns_ago, position)
                for turns_ago, positions in by_turn.items()
                for position in latest_of_each_kind(narrow(positions))
                if self._may_be_own(position, turns_ago)
            ]
            best = max(candidates, key=lambda each: history.likeness(each[1]), default=None)
            if best and history.likeness(best[1])[0] == Evidence.EXACT:
                break
        return best

    def _may_be_own(self, position: Position, turns_ago: int) -> bool:
        request, history = self._request, self._history
        if history.contradicts(position):
            return False
        if turns_ago == 0 and request.ends_like_an_opening:
            # An opening can hold examples or a prefill, and then others send the very same.
            is_same_opening = position.is_first and position.length == len(history.messages)
            return history.includes(position) and not is_same_opening
        if turns_ago < len(request.turn_keys):
            return True
        # Before any words, only the history can show it: an image, say.
        is_before_words = all(position.length <= start for start in request.turn_starts[:1])
        return is_before_words and history.includes(position)

    async def _continue_from(self, group: str, position: Position) -> None:
        reply = self._history.last_reply
        if group == self._group and position.reply in (reply, ""):
            self._position_id = position.id  # a tool loop keeps one position, however long it runs
        await self._store.put_position(group, position._replace(sent_back=reply))


def open_memory(
    store: StateStore, request: RoutingRequest, request_id: str, config: Config
) -> ConversationMemory:
    """Return the memory for one request."""
    if not (
        config.is_routed(request.model)
        or config.route_named(request.model)
        or request.selected_route
    ):
        # A request for some other model is no part of a routed conversation, whatever its session.
        return ConversationMemory(StateStore(), request)
    if request.thread or request.continues:
        return ConversationMemory(store, request)
    return UnnamedConversationMemory(store, request, request_id)


def _thread_keys(request: RoutingRequest) -> list[str]:
    """Return the keys of a request's thread, which outlive a rewritten history. Its own is first.

    A thread has one key for requests with tools and one for those without. An agent's unmarked
    side calls carry no tools, so they cannot overwrite the state of its real work.
    """
    if not request.thread:
        return []
    if request.kind == "input":
        with_tools = [request.has_tools]
    elif request.kind == "continuation":
        with_tools = [request.has_tools, not request.has_tools]
    else:
        with_tools = [True, False]
    return [digest("thread", request.scope, request.thread, each) for each in with_tools]
