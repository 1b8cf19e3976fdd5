"""One attempt at one route: what came back, and which of it may go on to the client."""

import re
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field

import aiohttp
from yarl import URL

from routerlab.config.schema import Route
from routerlab.digests import account, bare_keys
from routerlab.providers.model import MIN_SECRET_LENGTH
from routerlab.providers.prices import Price
from routerlab.serve.http.outgoing import RawHeaders
from routerlab.serve.upstream.call import ForwardedCall
from routerlab.wire.failures import Failure
from routerlab.wire.observer import ReplyObserver
from routerlab.wire.protocol import model_name
from routerlab.wire.streams import is_whole, without_usage
from routerlab.wire.translation.reply import ReplyTranslator
from routerlab.wire.values import Json

UNFORWARDED_HEADERS = re.compile(
    rb"connection|keep-alive|transfer-encoding|content-(length|encoding)|te|trailer|upgrade"
    rb"|server|date|set-cookie|alt-svc|strict-transport-security|x-kev-route"
    rb"|(proxy|access-control|x-routerlab)-.*"
)
# aiohttp raises ValueError for a header that cannot be sent.
CONNECTION_ERRORS = (aiohttp.ClientError, OSError, ValueError)


@dataclass
class Attempt:
    """One route's reply, read up to the point where it can be judged."""

    route: str
    cooldown_key: tuple[str, URL, str]  # the route, its URL, and the account that pays
    credentials: Mapping[str, str]  # the headers that say whose account pays
    secrets: list[bytes]
    reply: ReplyObserver
    usage_fields: Json  # added to the request, to learn what it costs
    model: str | None  # the id that is asked for
    price: Price | None
    translator: ReplyTranslator | None = None  # None if the route speaks the client's protocol
    left_out: Sequence[str] = ()  # the names of what a translation could not pass on
    untranslatable: str | None = None  # what kept the request from being sent at all
    content_type: str | None = None  # of a translated reply
    started: float = field(default_factory=time.monotonic)
    response: aiohttp.ClientResponse | None = None
    head: bytes = b""  # the body, or a stream's first events; nothing has gone to the client yet
    rest: AsyncIterator[bytes] | None = None  # a stream's later events, still unread
    status: int | None = None  # the provider's; None if no usable reply came
    translated_status: int | None = None
    failure: str | None = None  # why another route may be tried
    cause: Failure = Failure.UNAVAILABLE  # of that failure
    first_byte_seconds: float | None = None
    seconds: float = 0

    @property
    def is_stream(self) -> bool:
        """Whether more of the reply may follow `head`."""
        return self.rest is not None

    @property
    def is_complete(self) -> bool:
        """Whether a reply has been read to its end, with no error in it."""
        ended = self.rest is None or self.reply.is_complete
        return self.status is not None and ended and not self.reply.error

    @property
    def has_final_usage(self) -> bool:
        """Whether the reply's counts are all that it used, unlike those of a broken stream."""
        if self.rest is None and self.reply.usage.input_tokens:
            return True
        return self.is_complete and self.status == 200

    def headers_for_client(self) -> RawHeaders:
        """Return the provider's headers, without those that concern only its connection."""
        received = self.response.raw_headers if self.response else ()
        headers = [
            (name.lower(), self.redacted(value))
            for name, value in received
            if not UNFORWARDED_HEADERS.fullmatch(name.lower())
        ]
        if self.content_type is None:
            return headers
        others = [header for header in headers if header[0] != b"content-type"]
        return [(b"content-type", self.content_type.encode()), *others]

    async def later_events(self) -> AsyncIterator[bytes]:
        """Yield what follows `head`. A stream that breaks off always ends in an error event."""
        assert self.rest is not None
        reply, problem = self.reply, "it ended early"
        if reply.error:  # in `head`, but after the answer had begun
            self.failure = self.failure or "an error event"
        try:
            async for events in self.rest:
                if passed := self.observe(events):
                    yield passed
            if reply.is_complete:
                if self.translator and (ending := self.translator.finish()):
                    yield ending
                return
        except CONNECTION_ERRORS as error:
            problem = failure_reason(error)
        if not reply.has_ended:
            self.failure = self.failure or problem
            message = f"The stream from route {self.route!r} broke off: {problem}."
            yield (self.translator.fail if self.translator else reply.protocol.error_event)(message)

    def observe(self, events: bytes) -> bytes:
        """Take note of some events, and return the part of them that may go to the client."""
        if self.translator:
            events = self.translator.translate_events(events)
        else:
            self.reply.read_events(events)
        if self.reply.error:
            self.failure = self.failure or "an error event"
            events = self.redacted(events)
        elif self.usage_fields and any(self.reply.usage):
            events = without_usage(events)
        if is_whole(events) or not events:
            return events
        return events + b"\n\n" if self.reply.has_ended else b""

    def redacted(self, text: bytes) -> bytes:
        """Return a text without secrets, as providers quote a key that they refuse."""
        for secret in self.secrets:
            text = text.replace(secret, b"[redacted]")
        return text

    def close(self) -> None:
        """Stop the clock, and drop the connection unless it is back in the pool already."""
        self.seconds = time.monotonic() - self.started
        if self.response:
            self.response.close()


def _credentials(route: Route, call: ForwardedCall) -> Mapping[str, str]:
    """Return the headers that say whose account pays."""
    if (own := route.key_headers()) is not None:
        return own
    return call.keys if route.pass_client_key else {}


def prepare_attempt(name: str, route: Route, call: ForwardedCall) -> Attempt:
    """Return an attempt at a route, of which nothing has been sent yet."""
    assert route.url is not None
    credentials = _credentials(route, call)
    answers = call.body.get("n")
    reply = ReplyObserver(call.protocol, answers if isinstance(answers, int) else 1)
    secrets = {*bare_keys(credentials), *route.secrets}
    hidden = [secret.encode() for secret in secrets if len(secret) >= MIN_SECRET_LENGTH]
    usage_fields = call.protocol.fields_to_get_usage(call.body) if route.price else {}
    cooldown_key = (name, route.url, account(credentials))
    model = route.model or model_name(call.body)
    return Attempt(name, cooldown_key, credentials, hidden, reply, usage_fields, model, route.price)


def failure_reason(error: Exception) -> str:
    """Return why a connection failed, without the error's message, whose URL may hold a key."""
    return "a time-out" if isinstance(error, TimeoutError) else type(error).__name__
