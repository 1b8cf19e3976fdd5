"""Following a reply as it passes: whether it has begun, failed or ended, and what it used."""

from routerlab.wire.failures import read_error
from routerlab.wire.protocol import Protocol, model_name
from routerlab.wire.reply_start import EVENTS_WITH_CONTENT, ReplyStart, read_event_parts
from routerlab.wire.streams import read_event, split_events
from routerlab.wire.usage import Usage, read_usage
from routerlab.wire.values import Json, dig, objects, parse_object

DONE = b"[DONE]"
NO_ANSWER = "the reply holds no answer"


class ReplyObserver:
    """What is known of a reply so far. Of its text, it keeps only the start.

    Args:
        answers: How many answers the request asked for, as Chat's `n` does.
    """

    def __init__(self, protocol: Protocol, answers: int = 1) -> None:
        self.protocol = protocol
        self.usage = Usage()
        self.model: str | None = None
        self.error: str | None = None
        self.handles: list[str] = []  # to state that the provider holds
        self.start = ReplyStart()
        self.has_begun = False  # some of the answer has come, and before any error
        self.has_ended = False  # its last event has come
        self._unfinished_answers = answers
        self._reported_usage: Json = {}

    @property
    def is_complete(self) -> bool:
        """Whether a stream may end here."""
        return self.has_ended or (self._unfinished_answers <= 0 and not self.error)

    def take_handles(self) -> list[str]:
        """Return the handles that have come since the last call."""
        handles, self.handles = self.handles, []
        return handles

    def read_body(self, body: bytes) -> None:
        """Take in a reply that was not streamed."""
        data = parse_object(body)
        self._read_metadata(data)
        self.start.add(self.protocol.read_output(data)[0])
        if body.lstrip().startswith(b"<") or not data.get("choices", True):
            self.error = self.error or NO_ANSWER

    def read_events(self, events: bytes) -> None:
        """Take in the next whole events of a stream."""
        if self._is_worth_reading(events):
            for event in split_events(events):
                if self._is_worth_reading(event):
                    self._read_event(event)

    def _is_worth_reading(self, events: bytes) -> bool:
        if not self.has_begun or (not self.start.is_full and EVENTS_WITH_CONTENT.search(events)):
            return True
        return bool(self.protocol.notable.search(events)) or DONE in events

    def _read_event(self, event: bytes) -> None:
        name, text = read_event(event)
        if text is None:
            return
        data = parse_object(text)
        self._read_metadata(data)
        self.start.add(read_event_parts(data))
        if name == b"error":
            self.error = self.error or read_error(text) or "an error"
        if not (self.has_begun or self.error or self.protocol.is_preamble(data)):
            self.has_begun = True
        signal = self.protocol.signal(name, data)
        if signal == "last" or (self.protocol.name == "chat" and text.strip() == DONE):
            self.has_ended = True
            if not self.has_begun:
                self.error = self.error or NO_ANSWER
        elif signal == "answered":
            self._unfinished_answers -= 1

    def _read_metadata(self, data: Json) -> None:
        self.error = self.error or self.protocol.error_in(data)
        self.handles += self.protocol.handles_in_reply(data)
        # Groq and Moonshot put a stream's usage in places of their own.
        unusual = [data.get("x_groq"), *objects(data.get("choices"))[:1]]
        for holder in filter(None, (data, data.get("message"), data.get("response"), *unusual)):
            self.model = self.model or model_name(holder)
            if isinstance(usage := dig(holder, "usage"), dict):
                self._reported_usage = _merge_usage(self._reported_usage, usage)
                self.usage = read_usage(self._reported_usage)


def _merge_usage(earlier: Json, later: Json) -> Json:
    """Return the later counts, but keep an earlier one where the later event gives 0 or none."""
    return later | {name: count for name, count in earlier.items() if not later.get(name)}
