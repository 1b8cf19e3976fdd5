"""Finding the conversation that a request belongs to, and remembering where it leaves it."""

import time

from routerlab.digests import digest
from routerlab.serve.routing.ask import Ask
from routerlab.serve.routing.choices import Pin
from routerlab.serve.routing.pins import Pins
from routerlab.serve.routing.positions import History, Position, reply_mark
from routerlab.wire.reply_start import ReplyStart


class Memory:
    """The memory of a conversation that its client names, by a session id or a response's id."""

    is_borrowed = False  # what `recall` found is from an earlier request that opened the same way
    awaits_reply = False

    def __init__(self, pins: Pins, ask: Ask) -> None:
        self._pins, self._ask = pins, ask

    async def recall(self) -> Pin | None:
        """Return what is remembered of the request's conversation."""
        return await self._pins.first(self._ask.keys)

    async def begin(self, pin: Pin, recalled: Pin | None) -> None:
        """Remember what has been decided for the request."""
        ask = self._ask
        if pin != recalled or (ask.thread and ask.kind == "input"):  # it may have been rewound
            await self.update(pin)

    async def update(self, pin: Pin) -> None:
        """Replace what is remembered. A side call leaves it as it is."""
        if self._ask.kind != "side":
            await self._pins.put(self._keys_to_write(), pin)

    async def note_reply(self, start: ReplyStart) -> None:
        """Remember how the reply began, if that is how the next request will be known."""

    def drop_history(self) -> None:
        """Free the request's messages, once no other route can be tried."""
        self._ask.drop_history()

    def _keys_to_write(self) -> list[str]:
        return self._ask.turn_keys[:1] + self._ask.thread_keys[:1]


class UnnamedMemory(Memory):
    """The memory of a conversation that is known by its history alone."""

    def __init__(self, pins: Pins, ask: Ask, nonce: str) -> None:
        super().__init__(pins, ask)
        self._history, self._name = History(ask.request), nonce
        self._place = self._place_of_turn(0)
        self._opening_key = digest(self._place, self._history.mark, self._history.system)
        self._is_first = False

    async def recall(self) -> Pin | None:
        ask = self._ask
        own = await self._find_position()
        keys = ask.handle_keys(ask.handles) + ([own.id] if own else [])
        # Servers that keep no positions store a pin under the words alone.
        if pin := await self._pins.first(keys + ([] if ask.opens else ask.turn_keys)):
            return pin
        self._is_first, self.is_borrowed = True, ask.kind != "side"
        return await self._pins.first([self._opening_key, *ask.turn_keys[:1]])

    async def begin(self, pin: Pin, recalled: Pin | None) -> None:
        if self._ask.kind != "side":
            self._position = self._history.position(
                self._name, time.time(), is_first=self._is_first
            )
            self.awaits_reply = True
            await self.update(pin)
            await self._pins.put_position(self._place, self._position)

    async def note_reply(self, start: ReplyStart) -> None:
        self.awaits_reply = False
        await self._pins.put_position(self._place, self._position._replace(reply=reply_mark(start)))

    def drop_history(self) -> None:
        super().drop_history()
        del self._history

    def _keys_to_write(self) -> list[str]:
        return [self._name, self._opening_key] if self._is_first else [self._name]

    def _place_of_turn(self, turns_ago: int) -> str:
        """Return the key of the positions of all who had said the same words by that turn."""
        ask = self._ask
        return digest("positions", ask.scope, ask.user, *ask.turn_keys[turns_ago : turns_ago + 1])

    async def _find_position(self) -> Position | None:
        """Return where this request's conversation stood, and mark that it has gone on."""
        ask, history = self._ask, self._history
        if history.last_reply_at is None and ask.kind != "side" and len(ask.turns) < 2:
            return None
        turns = range(len(ask.turn_keys) + 1)  # the last is the time before any words
        recent = 1 + sum(start > (history.last_reply_at or 0) for start in ask.turn_starts[-2:])
        for group in (turns[:recent], turns[recent:]):
            places = [self._place_of_turn(turns_ago) for turns_ago in group]
            found = [
                (place, position)
                for turns_ago, place, positions in zip(
                    group, places, await self._pins.positions(places), strict=True
                )
                for position in positions
                if self._may_be_own(position, turns_ago)
            ]
            if found:
                place, position = max(found, key=lambda each: history.likeness(each[1]))
                if ask.kind != "side" and history.is_next(position):
                    await self._go_on_from(place, position)
                return position
        return None

    def _may_be_own(self, position: Position, turns_ago: int) -> bool:
        ask, history = self._ask, self._history
        if history.contradicts(position):
            return False
        if turns_ago == 0 and ask.may_open:
            # An opening can hold examples or a prefill, and then others send the very same.
            is_same_opening = position.is_first and position.length == len(history.messages)
            return history.includes(position) and not is_same_opening
        if turns_ago < len(ask.turn_keys):
            return True
        # Before any words, only the history can show it: an image, say.
        is_wordless = all(position.length <= start for start in ask.turn_starts[:1])
        return is_wordless and history.includes(position)

    async def _go_on_from(self, place: str, position: Position) -> None:
        reply = self._history.last_reply
        if place == self._place and position.reply in (reply, ""):
            self._name = position.id  # a tool loop keeps one position, however long it runs
        await self._pins.put_position(place, position._replace(sent_back=reply))


def open_memory(pins: Pins, ask: Ask, nonce: str) -> Memory:
    """Return the memory for one request. `nonce` is a name that no other request has."""
    if ask.thread or ask.body.get("previous_response_id"):
        return Memory(pins, ask)
    return UnnamedMemory(pins, ask, nonce)
