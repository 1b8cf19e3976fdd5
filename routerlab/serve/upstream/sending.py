"""Sending a call to one route, and reading its reply until it is known whether that has failed."""

import asyncio
import functools
import time
import traceback
import urllib.request
from collections.abc import Mapping

import aiohttp
from yarl import URL

from routerlab.config.schema import Route
from routerlab.providers.addresses import Address, call_url
from routerlab.providers.calls import WEB_PAGE, CallSearch, PreparedCall
from routerlab.providers.model import key_header
from routerlab.serve.upstream.attempt import CONNECTION_ERRORS, Attempt, failure_reason
from routerlab.serve.upstream.call import ForwardedCall
from routerlab.wire.drafts import Untranslatable
from routerlab.wire.failures import Failure, classify_failure, read_error
from routerlab.wire.observer import ReplyObserver
from routerlab.wire.streams import whole_events
from routerlab.wire.translation.reply import EVENT_STREAM, JSON, ReplyTranslator, WholeReply
from routerlab.wire.values import dump_json

CONNECT_TIMEOUT_S = 10
SOCKET_BUFFER_BYTES = 2**14  # bytes that can be sent without the other side reading any
MAX_HOLD_S = 30  # for the events before an answer; clients and proxies drop a silent connection
MAX_HELD_BYTES = 2**22  # Responses repeats the request's tools and instructions in those events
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
        if call.asks_a_model:
            response = await _send_request(attempt, route, call, session)
        else:
            response = await _send_as_it_is(attempt, route, call, session)
        translated = await _read_head(attempt, response, call, can_relay)
    except Untranslatable as problem:
        attempt.failure, attempt.cause = "untranslatable", Failure.BAD_REQUEST
        attempt.untranslatable = str(problem)
        return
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
    if translated:
        attempt.translated_status, attempt.content_type, body = translated
        attempt.head = body if translated.status == 200 else attempt.redacted(body)


async def _send_request(
    attempt: Attempt, route: Route, call: ForwardedCall, session: aiohttp.ClientSession
) -> aiohttp.ClientResponse:
    """Send a model's request in a protocol that it speaks, and return the response's start."""
    assert call.request is not None
    search = CallSearch(
        route,
        call.request,
        foreign_reasoning=call.foreign_reasoning.get(attempt.route, 0),
        own_protocol_fields=attempt.usage_fields,
    )
    calls = iter(search)
    first: tuple[PreparedCall, aiohttp.ClientResponse, bytes] | None = None

    def write_next() -> tuple[PreparedCall, bytes] | None:
        if (prepared := next(calls, None)) is None:
            return None
        is_unchanged = call.raw_body and prepared.body == call.body
        return prepared, call.raw_body if is_unchanged else dump_json(prepared.body)

    while written := await call.run(write_next):
        prepared, content = written
        path = prepared.address.protocol.path
        response = await _post(attempt, route, call, session, prepared.address, path, content)
        error = read_error(attempt.head) if attempt.head else ""
        if search.is_settled(prepared, response.status, response.content_type, error):
            break
        if first is None or first[0].address.protocol is prepared.address.protocol:
            first = prepared, response, attempt.head
    else:
        if first and search.found_no_path:  # the client's own protocol has the plainest error
            prepared, response, attempt.head = first
            attempt.response = response
    if prepared.translated:
        attempt.reply, attempt.usage_fields = ReplyObserver(prepared.address.protocol), {}
        attempt.left_out = prepared.left_out
        attempt.translator = ReplyTranslator(
            call.request, prepared.translated, attempt.reply, attempt.model or ""
        )
    return response


async def _send_as_it_is(
    attempt: Attempt, route: Route, call: ForwardedCall, session: aiohttp.ClientSession
) -> aiohttp.ClientResponse:
    """Send a call that is never translated. A provider may lack its path, so it teaches nothing."""
    content = call.raw_body
    if call.is_token_count and call.request:
        dialect = route.dialects.of(attempt.model or "")
        body = call.request.in_own_protocol(dialect, call.foreign_reasoning.get(attempt.route, 0))
        body = route.adapt_body(body, call.protocol, fields={})
        content = content if body == call.body else dump_json(body)
    for addresses in route.addresses.to_try(call.protocol, has_key=bool(route.key)):
        for address in addresses:
            response = await _post(attempt, route, call, session, address, call.path, content)
            if response.status not in (401, 403):
                break
        if response.status not in (404, 405):
            break
    return response


async def _post(
    attempt: Attempt,
    route: Route,
    call: ForwardedCall,
    session: aiohttp.ClientSession,
    address: Address,
    path: str,
    content: bytes,
) -> aiohttp.ClientResponse:
    """Return the response, once its headers have come. An error's body is read into `head`."""
    assert route.url is not None
    if attempt.response:
        attempt.response.close()
    is_translated = address.protocol is not call.protocol
    credentials = route.key_headers(address.key_header) if route.key else attempt.credentials
    if is_translated and credentials is call.keys:
        credentials = _client_key_in(address.key_header, call.keys)
    headers = {**call.headers_for(address.protocol), **(credentials or {}), **route.extra_headers}
    sending = session.post(
        call_url(address.base, path, "" if is_translated else call.query),
        data=content,
        headers=headers | {"content-type": call.content_type, "accept-encoding": "identity"},
        allow_redirects=False,
        proxy=_proxy(route.url) if route.remote else None,
        timeout=_timeout(call.read_timeout_s),
    )
    if len(content) < SOCKET_BUFFER_BYTES:
        attempt.response = await sending
    else:  # aiohttp's clock for reading starts only once the upstream has taken the whole body
        async with asyncio.timeout(CONNECT_TIMEOUT_S + call.read_timeout_s):
            attempt.response = await sending
    may_be_answer = attempt.response.status == 200 and attempt.response.content_type != WEB_PAGE
    attempt.head = b"" if may_be_answer else await attempt.response.read()
    return attempt.response


def _client_key_in(header: str, keys: Mapping[str, str]) -> Mapping[str, str]:
    """Return a client's key in the header that a provider of another protocol expects."""
    key = keys.get("x-api-key") or keys.get("authorization", "").rpartition(" ")[2]
    return key_header(header, key) if key else {}


async def _read_head(
    attempt: Attempt, response: aiohttp.ClientResponse, call: ForwardedCall, can_relay: bool
) -> WholeReply | None:
    """Read as much as shows whether a call has failed. Return a whole reply's translation."""
    translator, is_ok = attempt.translator, response.status == 200
    if is_ok and not call.asks_a_model and response.content_type != JSON:
        attempt.rest = response.content.iter_any()  # audio, say, which is passed on unread
        attempt.head = await anext(attempt.rest, b"")
    elif (
        is_ok
        and _is_stream(response.content_type, call)
        and (not translator or translator.is_streamed)
    ):
        attempt.content_type = EVENT_STREAM if translator else None
        await _read_stream_head(attempt, response, can_relay)
    else:
        attempt.head = attempt.head or (await response.read() if is_ok else b"")
        if translator:
            return translator.translate_body(response.status, response.content_type, attempt.head)
        attempt.reply.read_body(attempt.head)
    return None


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
    return content_type == EVENT_STREAM or (is_unlabelled and bool(call.body.get("stream")))


@functools.lru_cache(16)
def _timeout(read_s: float) -> aiohttp.ClientTimeout:
    longest = CONNECT_TIMEOUT_S + read_s  # for a name's lookup and all its addresses
    return aiohttp.ClientTimeout(connect=longest, sock_connect=CONNECT_TIMEOUT_S, sock_read=read_s)


@functools.lru_cache(256)
def _proxy(url: URL) -> str | None:
    bypassed = urllib.request.proxy_bypass(url.host or "")
    return None if bypassed else urllib.request.getproxies().get(url.scheme)
