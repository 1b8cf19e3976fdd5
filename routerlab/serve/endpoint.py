"""One request from end to end: read it, decide, relay, remember."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Send

from routerlab.config.schema import Config
from routerlab.serve.ask import Ask
from routerlab.serve.body import parse, read_body
from routerlab.serve.decide import Pin, Plan, decide, questions
from routerlab.serve.decider import Decider
from routerlab.serve.digests import account, digest
from routerlab.serve.metrics import Exchange, Metrics
from routerlab.serve.pins import Pins
from routerlab.serve.protocols import MESSAGES, Json, Protocol, guess_protocol
from routerlab.serve.refusal import Refusal
from routerlab.serve.relay import Relay
from routerlab.serve.upstream import SENT_ON, Attempt, Call

COUNT_TOKENS = f"{MESSAGES.path}/count_tokens"


@dataclass(frozen=True)
class Revision:
    """A config with its decider. A request keeps the one that it met on arrival."""

    config: Config
    decider: Decider


class Endpoint:
    relay: Relay  # there while running, as it belongs to an event loop

    def __init__(self, revision: Revision) -> None:
        self.revision = revision
        self.pins = Pins()
        self.metrics = Metrics()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self.relay = Relay()
        try:
            yield
        finally:
            self.revision.decider.close()
            await self.relay.close()

    async def advise(self, request: Request) -> Json:
        """The decision alone. Its conversations are kept apart from those that are forwarded."""
        revision, exchange = self.revision, Exchange()
        body = parse(await read_body(request))
        owner = digest("advice", account(request.state.keys))
        ask = Ask(guess_protocol(body), request.state.headers, body, owner=owner)
        plan = await self._decide(ask, revision, exchange)
        await self._remember(ask, plan.answered_by(plan.routes[0]))
        return plan.fields(revision.config, plan.routes[0]) | {"relay": plan.routes[1:]}

    async def forward(self, protocol: Protocol, path: str, request: Request, send: Send) -> None:
        revision, exchange = self.revision, Exchange()
        try:
            call = await _read_call(protocol, path, request, revision.config)
            async with _until_client_leaves(request.receive):
                await self._forward(call, request, revision, exchange, send)
        except Refusal as refusal:
            exchange.status = refusal.status
            response = error_response(protocol, refusal)
            response.raw_headers += _route_headers(exchange, revision.config)
            await response(request.scope, request.receive, send)
        finally:
            self.metrics.finished(exchange)

    async def _forward(
        self, call: Call, request: Request, revision: Revision, exchange: Exchange, send: Send
    ) -> None:
        counting = call.path == COUNT_TOKENS
        ask = Ask(
            call.protocol, request.state.headers, call.body, owner=account(call.keys), side=counting
        )
        plan = await self._decide(ask, revision, exchange)
        # Another model's count would be the wrong answer.
        names = plan.routes[:1] if counting else plan.routes
        routes = {name: revision.config.routes[name] for name in names}
        async with self.relay.send(call, routes, exchange.attempts, cool=not counting) as attempt:
            exchange.status, pin = attempt.status, plan.answered_by(attempt.route)
            if attempt.status == 200 and not attempt.failure:
                await self._remember(ask, pin)
            headers = attempt.headers() + _route_headers(exchange, revision.config)
            await send(
                {"type": "http.response.start", "status": attempt.status, "headers": headers}
            )
            async for chunk, more in _chunks(attempt):
                # Before the client can learn a handle, the endpoint must know whose it is.
                if handles := attempt.reading.take_handles():
                    await self.pins.put(ask.handle_keys(handles), pin)
                await send({"type": "http.response.body", "body": chunk, "more_body": more})

    async def _decide(self, ask: Ask, revision: Revision, exchange: Exchange) -> Plan:
        config, now = revision.config, time.time()
        pin = await self.pins.first(ask.keys)
        if pin and not {pin.choice.route, pin.served} <= config.routes.keys():
            pin = None
        texts = questions(ask, pin, config, now)
        advice = {text: await revision.decider.advise(text) for text in texts}
        exchange.plan = plan = decide(ask, pin, advice, config, now)
        self.metrics.decided(exchange, ask.kind)
        if plan.pin != pin:
            await self._remember(ask, plan.pin)
        return plan

    async def _remember(self, ask: Ask, pin: Pin) -> None:
        if ask.kind != "side":
            await self.pins.put(ask.turn_keys[:1] + ask.thread_keys[:1], pin)


def error_response(protocol: Protocol, refusal: Refusal) -> Response:
    body = json.dumps(protocol.error_body(refusal.status, str(refusal)))
    return Response(body, refusal.status, media_type="application/json")


async def _read_call(protocol: Protocol, path: str, request: Request, config: Config) -> Call:
    raw = await read_body(request)
    headers = {
        name: value for name, value in request.state.headers.items() if SENT_ON.fullmatch(name)
    }
    query, keys = request.scope["query_string"].decode("latin-1"), request.state.keys
    return Call(protocol, path, query, headers, keys, parse(raw), raw, config.read_timeout_s)


def _route_headers(exchange: Exchange, config: Config) -> list[tuple[bytes, bytes]]:
    if not exchange.plan:
        return []
    tried = [attempt.route for attempt in exchange.attempts]
    fields = exchange.plan.fields(config, tried[-1] if tried else exchange.plan.routes[0])
    return [(b"x-kev-route", _header(fields)), (b"x-routerlab-tried", _header(tried))]


def _header(value: object) -> bytes:
    return json.dumps(value).encode()


async def _chunks(attempt: Attempt) -> AsyncIterator[tuple[bytes, bool]]:
    """The reply's pieces, each with whether more will follow."""
    yield attempt.head, attempt.rest is not None
    if attempt.rest is not None:
        async for events in attempt.events():
            yield events, True
        yield b"", False


@asynccontextmanager
async def _until_client_leaves(receive: Receive) -> AsyncIterator[None]:
    """Stop the work inside when the client hangs up, so that no provider goes on charging."""

    async def watch(deadline: asyncio.Timeout) -> None:
        await receive()  # the body has been read, so this can only be the disconnect
        deadline.reschedule(0)

    with suppress(TimeoutError):
        async with asyncio.timeout(None) as deadline:
            watcher = asyncio.create_task(watch(deadline))
            try:
                yield
            finally:
                watcher.cancel()
