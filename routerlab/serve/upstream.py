"""One attempt at one route: what is sent, and whether what came back counts as a failure."""

import asyncio
import base64
import functools
import re
import time
import urllib.request
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import aiohttp
from yarl import URL

from routerlab.config.schema import Route
from routerlab.serve.body import body_for
from routerlab.serve.digests import account, bare_keys
from routerlab.serve.events import Reading, is_whole, whole_events, without_usage
from routerlab.serve.protocols import Json, Protocol

CONNECT_TIMEOUT_S = 10
FITS_A_SOCKET = 2**14  # bytes that can be sent without the other side reading any
SHORTEST_SECRET = 8  # a shorter placeholder, such as "none", is also an ordinary word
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
OVERFLOW = re.compile(
    rb"context[ _](length|window|size|limit)|(prompt|input) is too long|too many (input )?tokens"
    rb"|exceeds the maximum number of tokens|maximum (prompt|model) length",
    re.IGNORECASE,
)
BROKEN = (aiohttp.ClientError, OSError, ValueError)  # the last is a header that cannot be sent


class Call(NamedTuple):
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
    reading: Reading
    added: Json  # to the request, to learn what it costs
    started: float = field(default_factory=time.monotonic)
    response: aiohttp.ClientResponse | None = None
    head: bytes = b""  # the body, or a stream's first events; nothing has gone to the client yet
    rest: AsyncIterator[bytes] | None = None
    status: int | None = None  # None if no usable reply came
    failure: str | None = None  # why another route may be tried
    first_byte_seconds: float | None = None
    seconds: float = 0

    @property
    def whole(self) -> bool:
        """Whether a reply has been read to its end, with no error in it."""
        ended = self.rest is None or self.reading.answered
        return self.status is not None and ended and not self.reading.failed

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
        reading, problem = self.reading, "it ended early"
        if reading.failed:  # in `head`, but after the answer had begun
            self.failure = self.failure or "an error event"
        try:
            async for events in self.rest:
                if passed := self.read(events):
                    yield passed
            if reading.answered:
                return
        except BROKEN as error:
            problem = _reason(error)
        if not reading.ended:
            self.failure = self.failure or problem
            message = f"The stream from route {self.route!r} broke off: {problem}."
            yield reading.protocol.error_event(message)

    def read(self, events: bytes) -> bytes:
        """The part of some events that may go to the client."""
        self.reading.read_events(events)
        if self.reading.failed:
            self.failure = self.failure or "an error event"
            events = self.redacted(events)
        elif self.added and self.reading.usage:
            events = without_usage(events)
        if is_whole(events):
            return events
        return events + b"\n\n" if self.reading.ended else b""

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
    if route.api_key_env:
        return call.protocol.key_headers(route.key) if route.key else {}
    if route.url and (route.url.user or route.url.password):
        login = f"{route.url.user or ''}:{route.url.password or ''}"
        return {"authorization": f"Basic {base64.b64encode(login.encode()).decode()}"}
    return call.keys if route.pass_client_key else {}


def prepare(name: str, route: Route, call: Call) -> Attempt:
    assert route.url is not None
    paying = credentials(route, call)
    answers = call.body.get("n")
    reading = Reading(call.protocol, answers if isinstance(answers, int) else 1)
    secrets = (*bare_keys(paying), route.url.password or "", *route.url.query.values())
    hidden = [secret.encode() for secret in secrets if len(secret) >= SHORTEST_SECRET]
    added = call.protocol.asking_for_usage(call.body) if route.price else {}
    return Attempt(name, (name, route.url, account(paying)), paying, hidden, reading, added)


async def make(attempt: Attempt, route: Route, call: Call, session: aiohttp.ClientSession) -> None:
    assert route.url is not None
    own = {"content-type": "application/json", "accept-encoding": "identity"}
    try:
        sending = session.post(
            address(route.url, call.path, call.query),
            data=body_for(route, call.body, call.raw, attempt.added),
            headers={**call.headers, **attempt.paying, **own},
            allow_redirects=False,
            proxy=_proxy(route.url) if route.remote else None,
            timeout=_timeout(call.read_timeout_s),
        )
        if len(call.raw) < FITS_A_SOCKET:
            attempt.response = response = await sending
        else:  # aiohttp's clock for reading starts only once the upstream has taken the whole body
            async with asyncio.timeout(CONNECT_TIMEOUT_S + call.read_timeout_s):
                attempt.response = response = await sending
        if response.status == 200 and _is_stream(response.content_type, call):
            attempt.rest = whole_events(response.content.iter_any())
            attempt.head = attempt.read(await anext(attempt.rest, b""))
        else:
            attempt.head = await response.read()
            attempt.reading.read_body(attempt.head)
    except BROKEN as error:
        attempt.failure = _reason(error)
        return
    if (response.status == 200 and not attempt.head) or response.status > 599:
        attempt.failure = "no proper reply"
        return
    attempt.status, attempt.first_byte_seconds = response.status, time.monotonic() - attempt.started
    attempt.failure = _failure(attempt, response.status, own_key=attempt.paying is not call.keys)
    if attempt.reading.failed or not response.ok:
        attempt.head = attempt.redacted(attempt.head)


def _is_stream(content_type: str, call: Call) -> bool:
    unlabelled = content_type in ("text/plain", "application/octet-stream")
    return content_type == "text/event-stream" or (unlabelled and bool(call.body.get("stream")))


def _failure(attempt: Attempt, status: int, *, own_key: bool) -> str | None:
    if status in (404, 408, 429) or status >= 500 or (own_key and status in (401, 403)):
        return f"status {status}"
    if status in (400, 413, 422) and OVERFLOW.search(attempt.head):
        return "overflow"
    if status == 200 and attempt.reading.failed_first:
        return "overflow" if OVERFLOW.search(attempt.head) else "an error under status 200"
    return None


def _reason(error: Exception) -> str:
    # Its message would hold the URL, and that may hold a key.
    return "a time-out" if isinstance(error, TimeoutError) else type(error).__name__


@functools.lru_cache(16)
def _timeout(read_s: float) -> aiohttp.ClientTimeout:
    longest = CONNECT_TIMEOUT_S + read_s  # for a name's lookup and all its addresses
    return aiohttp.ClientTimeout(connect=longest, sock_connect=CONNECT_TIMEOUT_S, sock_read=read_s)


@functools.lru_cache(256)
def address(base: URL, path: str, query: str) -> URL:
    """A base URL works with or without its version, as in /v1, /api/v1 or /v1beta/openai."""
    root = base.raw_path.rstrip("/")
    root = re.sub(r"(/v\d\w*)/(chat/completions|messages|responses)$", r"\1", root)
    if not re.search(r"/v\d+((alpha|beta)\d*)?(/openai)?$|/deployments/[^/]+$", root):
        root += "/v1"
    query = "&".join(filter(None, [base.raw_query_string, query]))
    return URL(f"{base.origin()}{root}{path}{'?' * bool(query)}{query}", encoded=True)


@functools.lru_cache(256)
def _proxy(url: URL) -> str | None:
    bypassed = urllib.request.proxy_bypass(url.host or "")
    return None if bypassed else urllib.request.getproxies().get(url.scheme)
