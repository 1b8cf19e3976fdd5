"""Sending a call to one route, and reading its reply until it is known whether that has failed."""

import asyncio
import functools
import time
import traceback
import urllib.request

import aiohttp
from yarl import URL

from routerlab.config.schema import Route
from routerlab.providers.addresses import call_url, is_wrong_path
from routerlab.serve.http.body import encode
from routerlab.serve.upstream.attempt import CONNECTION_ERRORS, Attempt, failure_reason
from routerlab.serve.upstream.call import ForwardedCall
from routerlab.wire.failures import Failure, classify_failure, read_error
from routerlab.wire.streams import whole_events

CONNECT_TIMEOUT_S = 10
SOCKET_BUFFER_BYTES = 2**14  # bytes that can be sent without the other side reading any
MAX_HOLD_S = 30  # for the events before an answer; clients and proxies drop a silent connection
MAX_HELD_BYTES = 2**22  # Responses repeats the request's tools and instructions in those events
OWN_HEADERS = {"content-type": "application/json", "accept-encoding": "identity"}
ACCOUNT_FAILURES = (Failure.UNAUTHORIZED, Failure.OUT_OF_CREDIT)


def open_session() -> aiohttp.ClientSession:
    """Return the pool of connections that all calls to providers share."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),  # under most servers' 5 s
        cookie_jar=aiohttp.DummyCookieJar(),  # or one client's cookies would go with another's call
    )


async def run_attempt(
    attempt: Attempt,
    route: Route,
    call: ForwardedCall,
    session: aiohttp.ClientSession,
    *,
    can_relay: bool,
) -> None:
    """Send the call, and read the reply until it is known whether it has failed."""
    try:
        response = await _send(attempt, route, call, session)
        if response.status == 200 and _is_stream(response.content_type, call):
            await _read_stream_head(attempt, response, can_relay)
        else:
            attempt.head = await response.read()
            attempt.reply.read_body(attempt.head)
    except CONNECTION_ERRORS as error:
        attempt.failure = failure_reason(error)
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
        _note_provider_error(
            attempt, response.status, uses_client_key=attempt.credentials is call.keys
        )


async def _send(
    attempt: Attempt, route: Route, call: ForwardedCall, session: aiohttp.ClientSession
) -> aiohttp.ClientResponse:
    """Return the response, once its headers have come."""
    assert route.url is not None
    body = call.body | attempt.usage_fields
    body = route.adapt_body(body, call.protocol, add_fields=not call.is_token_count)
    content = call.raw_body if body == call.body else encode(body)
    headers = {**call.headers, **attempt.credentials, **route.extra_headers, **OWN_HEADERS}
    for base in (candidates := route.base_urls.to_try(call.protocol.name)):
        sending = session.post(
            call_url(base, call.path, call.query),
            data=content,
            headers=headers,
            allow_redirects=False,
            proxy=_proxy(route.url) if route.remote else None,
            timeout=_timeout(call.read_timeout_s),
        )
        if len(content) < SOCKET_BUFFER_BYTES:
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
        head += attempt.observe(events)
        has_outcome = reply.has_begun or reply.error or reply.has_ended
        waited = time.monotonic() - attempt.started
        if has_outcome or not can_relay or waited > MAX_HOLD_S or len(head) > MAX_HELD_BYTES:
            break
    else:
        head.clear()  # it ended before any answer
    attempt.head = bytes(head)


def _note_provider_error(attempt: Attempt, status: int, *, uses_client_key: bool) -> None:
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


def _is_stream(content_type: str, call: ForwardedCall) -> bool:
    is_unlabelled = content_type in ("text/plain", "application/octet-stream")
    return content_type == "text/event-stream" or (is_unlabelled and bool(call.body.get("stream")))


@functools.lru_cache(16)
def _timeout(read_s: float) -> aiohttp.ClientTimeout:
    longest = CONNECT_TIMEOUT_S + read_s  # for a name's lookup and all its addresses
    return aiohttp.ClientTimeout(connect=longest, sock_connect=CONNECT_TIMEOUT_S, sock_read=read_s)


@functools.lru_cache(256)
def _proxy(url: URL) -> str | None:
    bypassed = urllib.request.proxy_bypass(url.host or "")
    return None if bypassed else urllib.request.getproxies().get(url.scheme)
