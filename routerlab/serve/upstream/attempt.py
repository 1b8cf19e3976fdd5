"""One attempt at one route: what is sent, and whether what came back counts as a failure."""

import asyncio
import functools
import re
import time
import traceback
import urllib.request
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field

import aiohttp
from yarl import URL

from routerlab.config.schema import Route
from routerlab.digests import account, bare_keys
from routerlab.providers.addresses import call_url, is_wrong_path
from routerlab.providers.model import MIN_SECRET_LENGTH
from routerlab.serve.http.body import encode
from routerlab.wire.failures import Failure, classify_failure, read_error
from routerlab.wire.messages import COUNT_TOKENS
from routerlab.wire.observer import ReplyObserver
from routerlab.wire.protocol import Protocol
from routerlab.wire.streams import is_whole, whole_events, without_usage
from routerlab.wire.values import Json

CONNECT_TIMEOUT_S = 10
FITS_A_SOCKET = 2**14  # bytes that can be sent without the other side reading any
MAX_HOLD_S = 30  # for the events before an answer; clients and proxies drop a silent connection
MAX_HELD_BYTES = 2**22  # Responses repeats the request's tools and instructions in those events
OWN_HEADERS = {"content-type": "application/json", "accept-encoding": "identity"}
ACCOUNT_FAILURES = (Failure.UNAUTHORIZED, Failure.OUT_OF_CREDIT)
SENT_ON = re.compile(
    r"accept|user-agent|idempotency-key|http-referer|originator|openai-beta|traceparent"
    r"|(session|thread)[-_]id|x-(request-id|app|title|session-id|session-affinity)"
    r"|(anthropic|x-claude-code|x-codex|x-openai|x-opencode|x-stainless)-.*"
)
NOT_SENT_BACK = re.compile(
    rb"connection|keep-alive|transfer-encoding|content-(length|encoding)|te|trailer|upgrade"
    rb"|server|date|set-cookie|alt-svc|strict-transport-security|x-kev-route"
    rb"|(proxy|access-control|x-routerlab)-.*"
)
BROKEN = (aiohttp.ClientError, OSError, ValueError)  # the last is a header that cannot be sent


@dataclass(slots=True)
class Call:
    """The client's request, as far as it may be passed on."""

    protocol: Protocol
    path: str  # below /v1
    query: str
    headers: Mapping[str, str]
    keys: Mapping[str, str]  # the client's credentials, by header
    body: Json
    raw: bytes
    read_timeout_s: float


@dataclass
class Attempt:
    """One route's reply, read up to the point where it can be judged."""

    route: str
    line: tuple[str, URL, str]  # route, place and paying account: what cools down after a failure
    paying: Mapping[str, str]  # the headers that say so
    secrets: list[bytes]
    reply: ReplyObserver
    added: Json  # to the request, to learn what it costs
    started: float = field(default_factory=time.monotonic)
    response: aiohttp.ClientResponse | None = None
    head: bytes = b""  # the body, or a stream's first events; nothing has gone to the client yet
    rest: AsyncIterator[bytes] | None = None
    status: int | None = None  # None if no usable reply came
    failure: str | None = None  # why another route may be tried
    cause: Failure = Failure.UNAVAILABLE  # of that failure
    first_byte_seconds: float | None = None
    seconds: float = 0

    @property
    def whole(self) -> bool:
        """Whether a reply has been read to its end, with no error in it."""
        ended = self.rest is None or self.reply.is_complete
        return self.status is not None and ended and not self.reply.error

    @property
    def has_final_usage(self) -> bool:
        """Whether the reply's counts are all that it used, unlike those of a broken stream."""
        if self.rest is None and self.reply.usage.input_tokens:
            return True
        return self.whole and self.status == 200

    def headers(self) -> list[tuple[bytes, bytes]]:
        received = self.response.raw_headers if self.response else ()
        length = [] if self.rest else [(b"content-length", b"%d" % len(self.head))]
        return length + [
            (name.lower(), self.redacted(value))
            for name, value in received
            if not NOT_SENT_BACK.fullmatch(name.lower())
        ]

    async def events(self) -> AsyncIterator[bytes]:
        """What follows `head`. A stream that breaks off ends in an error, never in silence."""
        assert self.rest is not None
        reply, problem = self.reply, "it ended early"
        if reply.error:  # in `head`, but after the answer had begun
            self.failure = self.failure or "an error event"
        try:
            async for events in self.rest:
                if passed := self.read(events):
                    yield passed
            if reply.is_complete:
                return
        except BROKEN as error:
            problem = _reason(error)
        if not reply.has_ended:
            self.failure = self.failure or problem
            message = f"The stream from route {self.route!r} broke off: {problem}."
            yield reply.protocol.error_event(message)

    def read(self, events: bytes) -> bytes:
        """The part of some events that may go to the client."""
        self.reply.read_events(events)
        if self.reply.error:
            self.failure = self.failure or "an error event"
            events = self.redacted(events)
        elif self.added and any(self.reply.usage):
            events = without_usage(events)
        if is_whole(events):
            return events
        return events + b"\n\n" if self.reply.has_ended else b""

    def redacted(self, text: bytes) -> bytes:
        """Providers quote a key that they refuse."""
        for secret in self.secrets:
            text = text.replace(secret, b"[redacted]")
        return text

    def close(self) -> None:
        """A finished connection is back in the pool by now. This drops an unfinished one."""
        self.seconds = time.monotonic() - self.started
        if self.response:
            self.response.close()


def sent_on(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if SENT_ON.fullmatch(name)}


def open_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),  # under most servers' 5 s
        cookie_jar=aiohttp.DummyCookieJar(),  # or one client's cookies would go with another's call
    )


def credentials(route: Route, call: Call) -> Mapping[str, str]:
    """The headers that say whose account pays."""
    if (own := route.key_headers(call.protocol)) is not None:
        return own
    return call.keys if route.pass_client_key else {}


def prepare(name: str, route: Route, call: Call) -> Attempt:
    assert route.url is not None
    paying = credentials(route, call)
    answers = call.body.get("n")
    reply = ReplyObserver(call.protocol, answers if isinstance(answers, int) else 1)
    secrets = {*bare_keys(paying), *route.secrets}
    hidden = [secret.encode() for secret in secrets if len(secret) >= MIN_SECRET_LENGTH]
    added = call.protocol.fields_to_get_usage(call.body) if route.price else {}
    return Attempt(name, (name, route.url, account(paying)), paying, hidden, reply, added)


async def make(
    attempt: Attempt, route: Route, call: Call, session: aiohttp.ClientSession, *, can_relay: bool
) -> None:
    """Send the call, and read the reply until it is known whether it has failed."""
    try:
        response = await _send(attempt, route, call, session)
        if response.status == 200 and _is_stream(response.content_type, call):
            await _read_stream_head(attempt, response, can_relay)
        else:
            attempt.head = await response.read()
            attempt.reply.read_body(attempt.head)
    except BROKEN as error:
        attempt.failure = _reason(error)
        # A failed connection leaves its frames in a cycle, which would keep the body in memory.
        for each in (error, error.__cause__ or error):
            traceback.clear_frames(each.__traceback__)
        error.__traceback__ = None
        return
    if (response.status == 200 and not attempt.head) or response.status > 599:
        attempt.failure = "no proper reply"
        return
    attempt.status, attempt.first_byte_seconds = response.status, time.monotonic() - attempt.started
    if attempt.reply.error or not response.ok:
        attempt.head = attempt.redacted(attempt.head)
    if not response.ok or (attempt.reply.error and not attempt.reply.has_begun):
        _note_refusal(attempt, response.status, uses_client_key=attempt.paying is call.keys)


async def _send(
    attempt: Attempt, route: Route, call: Call, session: aiohttp.ClientSession
) -> aiohttp.ClientResponse:
    """Return the response, once its headers have come."""
    assert route.url is not None
    is_counting = call.path == COUNT_TOKENS
    body = route.adapt_body(call.body | attempt.added, call.protocol, add_fields=not is_counting)
    content = call.raw if body == call.body else encode(body)
    headers = {**call.headers, **attempt.paying, **route.extra_headers, **OWN_HEADERS}
    for base in (candidates := route.base_urls.to_try(call.protocol.name)):
        sending = session.post(
            call_url(base, call.path, call.query),
            data=content,
            headers=headers,
            allow_redirects=False,
            proxy=_proxy(route.url) if route.remote else None,
            timeout=_timeout(call.read_timeout_s),
        )
        if len(content) < FITS_A_SOCKET:
            attempt.response = response = await sending
        else:  # aiohttp's clock for reading starts only once the upstream has taken the whole body
            async with asyncio.timeout(CONNECT_TIMEOUT_S + call.read_timeout_s):
                attempt.response = response = await sending
        if response.status == 200:
            route.base_urls.confirm(call.protocol.name, base)
        if not is_wrong_path(response.status) or base is candidates[-1]:
            break
        response.close()
    return response


async def _read_stream_head(
    attempt: Attempt, response: aiohttp.ClientResponse, can_relay: bool
) -> None:
    """Read a stream's first events. While another route could take over, wait for the answer."""
    attempt.rest = whole_events(response.content.iter_any())
    reply, head = attempt.reply, bytearray()
    async for events in attempt.rest:
        head += attempt.read(events)
        is_settled = reply.has_begun or reply.error or reply.has_ended
        waited = time.monotonic() - attempt.started
        if is_settled or not can_relay or waited > MAX_HOLD_S or len(head) > MAX_HELD_BYTES:
            break
    else:
        head.clear()  # it ended before any answer
    attempt.head = bytes(head)


def _note_refusal(attempt: Attempt, status: int, *, uses_client_key: bool) -> None:
    """Work out why a provider refused, and mark the attempt as failed if another may do better."""
    message = attempt.reply.error if status == 200 else read_error(attempt.head)
    attempt.cause = cause = classify_failure(status, message or "")
    if 400 <= status < 500 and status != 429:
        is_clients_account = uses_client_key and cause in ACCOUNT_FAILURES
        # Only a 403 says that this provider forbids what another may allow.
        is_bad_request = cause is Failure.BAD_REQUEST or (
            cause is Failure.FLAGGED and status != 403
        )
        if is_clients_account or is_bad_request:
            return
    if cause is Failure.TOO_LARGE:
        attempt.failure = "overflow"
    else:
        attempt.failure = "an error under status 200" if status == 200 else f"status {status}"


def _is_stream(content_type: str, call: Call) -> bool:
    unlabelled = content_type in ("text/plain", "application/octet-stream")
    return content_type == "text/event-stream" or (unlabelled and bool(call.body.get("stream")))


def _reason(error: Exception) -> str:
    # Its message would hold the URL, and that may hold a key.
    return "a time-out" if isinstance(error, TimeoutError) else type(error).__name__


@functools.lru_cache(16)
def _timeout(read_s: float) -> aiohttp.ClientTimeout:
    longest = CONNECT_TIMEOUT_S + read_s  # for a name's lookup and all its addresses
    return aiohttp.ClientTimeout(connect=longest, sock_connect=CONNECT_TIMEOUT_S, sock_read=read_s)


@functools.lru_cache(256)
def _proxy(url: URL) -> str | None:
    bypassed = urllib.request.proxy_bypass(url.host or "")
    return None if bypassed else urllib.request.getproxies().get(url.scheme)
