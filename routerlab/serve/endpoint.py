"""One request from end to end: read it, decide, relay, remember, record."""

import asyncio
import functools
import json
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.responses import Response
from starlette.types import Send

from routerlab.digests import account
from routerlab.errors import RouterlabError
from routerlab.records import store
from routerlab.records.recorder import Recorder
from routerlab.serve.http.budget import Claim
from routerlab.serve.http.incoming import Incoming
from routerlab.serve.http.intake import Intake
from routerlab.serve.http.refusal import Refusal
from routerlab.serve.reload import Revisions
from routerlab.serve.routing.ask import Ask
from routerlab.serve.routing.choices import Pin, Plan
from routerlab.serve.routing.decide import decide, open_case, questions
from routerlab.serve.routing.memory import Memory, open_memory
from routerlab.serve.routing.pins import Pins, SharedPins
from routerlab.serve.telemetry import recording
from routerlab.serve.telemetry.exchange import Exchange
from routerlab.serve.telemetry.metrics import STATS, Metrics
from routerlab.serve.upstream.attempt import Attempt, Call, sent_on
from routerlab.serve.upstream.relay import Relay
from routerlab.wire.detect import guess_protocol
from routerlab.wire.messages import COUNT_TOKENS
from routerlab.wire.protocol import Protocol
from routerlab.wire.values import Json

Headers = list[tuple[bytes, bytes]]
DROPPED = "records_dropped"


class Endpoint:
    relay: Relay  # there while running, as it belongs to an event loop

    def __init__(self, revisions: Revisions, body_memory: int) -> None:
        self.revisions, self.metrics = revisions, Metrics()
        self.intake = Intake(body_memory)
        address = revisions.current.config.state_address()
        self.pins = SharedPins(address) if address else Pins()
        self.recorder: Recorder | None = None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        config = self.revisions.current.config
        self.relay = Relay()
        if config.records:
            path = (config.records.path or store.default_path()).expanduser().absolute()
            self.recorder = Recorder(path, lambda: self.metrics.count(DROPPED))
        watching = asyncio.create_task(self._record_revisions())
        try:
            yield
        finally:
            watching.cancel()
            self.intake.close()
            self.revisions.current.decider.close()
            if self.recorder:
                self.recorder.close()
            await self.relay.close()
            await self.pins.close()

    def health(self) -> Json:
        (config, decider, _), events = self.revisions.current, self.metrics.events()
        records = self.recorder.health() if self.recorder else {"state": "off", "problem": None}
        return {
            "ok": True,  # requests are being answered, if only by the default route
            "routes": {name: route.shown_url for name, route in config.routes.items()},
            "stats": {name: events.get(name, 0) for name in STATS},
            "decider": decider.health(),
            "revision": self.revisions.health(),
            "records": records | {"dropped": events.get(DROPPED, 0)},
            "conversations": self.pins.health(),
            "bodies": self.intake.health(),
        }

    async def feedback(self, request: Incoming) -> None:
        """Unlike a request's own record, this is on disk before it is acknowledged."""
        with self.intake.claim() as claim:
            body = (await self.intake.read(request, claim)).fields
            row = recording.feedback_row(body, account(request.keys))
            del body
        if not self.recorder:
            raise Refusal(409, "This endpoint keeps no records. Set `records` in its config.")
        try:
            await asyncio.to_thread(store.write, self.recorder.path, [row])
        except RouterlabError as error:
            raise Refusal(503, f"The feedback is not saved, so send it again. {error}") from None

    async def advise(self, request: Incoming) -> Response:
        """The decision alone. Its conversations are kept apart from those that are forwarded."""
        with self.intake.claim() as claim:
            return await self._advise(request, claim)

    async def _advise(self, request: Incoming, claim: Claim) -> Response:
        exchange = Exchange(self.revisions.current, "/route")
        config, body = exchange.revision.config, (await self.intake.read(request, claim)).fields
        owner = account(request.keys)
        ask = await self.intake.run(
            claim.size,
            lambda: Ask(guess_protocol(body), request.headers, body, owner, forwarded=False),
        )
        memory = open_memory(self.pins, ask, exchange.id)
        plan = await self._decide(ask, memory, exchange, claim)
        first, *relay = plan.routes
        await memory.update(plan.pin.answered_by(first, config, time.time(), whole=True))
        exchange.status = 200
        self._record(exchange, request)
        fields = json.dumps(plan.fields(config, first) | {"relay": relay})
        response = Response(fields, media_type="application/json")
        response.raw_headers += _ids(exchange)
        return response

    async def forward(self, protocol: Protocol, path: str, request: Incoming, send: Send) -> None:
        exchange, claim = Exchange(self.revisions.current, path), self.intake.claim()
        try:
            raw, body, _ = await self.intake.read(request, claim)
            headers, patience = sent_on(request.headers), exchange.revision.config.read_timeout_s
            call = Call(protocol, path, request.query, headers, request.keys, body, raw, patience)
            del raw, body  # so that the call can let go of them
            await request.unless_it_leaves(self._forward(call, request, exchange, claim, send))
        except Refusal as refusal:
            exchange.status = refusal.status
            response = error_response(protocol, refusal)
            response.raw_headers += _own_headers(exchange)
            await response(request.scope, request.receive, send)
        finally:
            claim.shrink(0)
            self.metrics.finished(exchange)
            self._record(exchange, request)

    async def _forward(
        self, call: Call, request: Incoming, exchange: Exchange, claim: Claim, send: Send
    ) -> None:
        config, counting = exchange.revision.config, call.path == COUNT_TOKENS
        owner = account(call.keys)
        ask = await self.intake.run(
            claim.size, lambda: Ask(call.protocol, request.headers, call.body, owner, side=counting)
        )
        memory = open_memory(self.pins, ask, exchange.id)
        plan = await self._decide(ask, memory, exchange, claim)
        # Another model's count would be the wrong answer.
        routes = {name: config.routes[name] for name in plan.routes[: 1 if counting else None]}
        async with self.relay.send(call, routes, exchange.attempts, cool=not counting) as attempt:
            exchange.status = attempt.status
            pin = await self._note(ask, memory, plan.pin, attempt, exchange)
            await _note_start(memory, attempt)
            headers = attempt.headers() + _own_headers(exchange)
            await send(
                {"type": "http.response.start", "status": attempt.status, "headers": headers}
            )
            await send(_piece(attempt.head, more=attempt.rest is not None))
            if attempt.rest is not None:
                # A stream can take minutes, and its body will not be sent again.
                call.body, call.raw = {}, b""
                memory.drop_history()
                claim.shrink(sum(map(sys.getsizeof, {ask.words, *exchange.advice})))
                async for events in attempt.events():
                    if attempt.reply.handles or (pin.stage and attempt.reply.is_complete):
                        pin = await self._note(ask, memory, pin, attempt, exchange)
                    await _note_start(memory, attempt)
                    await send(_piece(events, more=True))
                await send(_piece(b"", more=False))

    async def _decide(self, ask: Ask, memory: Memory, exchange: Exchange, claim: Claim) -> Plan:
        (config, decider, _), exchange.ask = exchange.revision, ask
        pin = await memory.recall()
        case = open_case(ask, pin, config, time.time(), exchange.id, is_borrowed=memory.is_borrowed)
        for question in await self.intake.run(claim.size, lambda: questions(case)):
            exchange.advice[question.words] = await decider.advise(question)
        plan = await self.intake.run(claim.size, lambda: decide(case, exchange.advice))
        exchange.plan = plan
        exchange.decision_seconds = exchange.seconds
        self.metrics.decided(exchange)
        await memory.begin(plan.pin, pin)
        return plan

    async def _note(
        self, ask: Ask, memory: Memory, pin: Pin, attempt: Attempt, exchange: Exchange
    ) -> Pin:
        """Remember what a reply shows before its client sees it, and can act on it."""
        config, good = exchange.revision.config, attempt.status == 200 and not attempt.failure
        noted = pin.answered_by(attempt.route, config, time.time(), whole=good and attempt.whole)
        if noted != pin and (good or (pin.stage and pin.stage.whole)):  # it can break off late
            await memory.update(noted)
        if handles := attempt.reply.take_handles():
            await self.pins.put(ask.handle_keys(handles), noted)
        return noted

    def _record(self, exchange: Exchange, request: Incoming) -> None:
        if self.recorder:
            row = recording.request_row(exchange, request.keys)
            self.recorder.add([row, *recording.attempt_rows(exchange)], row.prompt)

    async def _record_revisions(self) -> None:
        async for revision in self.revisions.follow():
            if self.recorder and (records := revision.config.records):
                row = recording.revision_row(revision, self.revisions.file)
                self.recorder.begin(row, records.retention_days)


def error_response(protocol: Protocol, refusal: Refusal) -> Response:
    # Its traceback can hold the request in a cycle, which would wait for the collector.
    refusal.__traceback__ = refusal.__context__ = None
    body = json.dumps(protocol.error_body(refusal.status, str(refusal)))
    return Response(body, refusal.status, refusal.headers, media_type="application/json")


async def _note_start(memory: Memory, attempt: Attempt) -> None:
    """Remember how a reply begins as soon as that is known, before its client can answer it."""
    start = attempt.reply.start
    if memory.awaits_reply and attempt.status == 200 and (start.is_full or attempt.whole):
        await memory.note_reply(start)


def _piece(body: bytes, *, more: bool) -> Json:
    return {"type": "http.response.body", "body": body, "more_body": more}


def _ids(exchange: Exchange) -> Headers:
    ids = [
        (b"x-routerlab-request", exchange.id.encode()),
        (b"x-routerlab-revision", exchange.revision.id.encode()),
    ]
    if exchange.plan:
        ids.append((b"x-routerlab-conversation", exchange.plan.pin.conversation.id.encode()))
    return ids


def _own_headers(exchange: Exchange) -> Headers:
    if not (plan := exchange.plan):
        return _ids(exchange)
    tried = tuple(attempt.route for attempt in exchange.attempts)
    fields = plan.fields(exchange.revision.config, tried[-1] if tried else plan.routes[0])
    return [*_route_headers(tuple(fields.items()), tried), *_ids(exchange)]


@functools.lru_cache(1024)
def _route_headers(fields: tuple[tuple[str, object], ...], tried: tuple[str, ...]) -> Headers:
    values = {b"x-kev-route": dict(fields), b"x-routerlab-tried": tried}
    return [(name, json.dumps(value).encode()) for name, value in values.items()]
