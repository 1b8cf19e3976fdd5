"""One request from end to end: read it, decide, call a provider, reply, and record it."""

import asyncio
import json
import sys
import time
from collections.abc import AsyncIterator

from starlette.responses import Response
from starlette.types import Send

from routerlab.digests import account
from routerlab.errors import RouterlabError
from routerlab.records import store
from routerlab.serve.conversations.memory import ConversationMemory, open_memory
from routerlab.serve.conversations.responses import OWN_ID_IN_BODY
from routerlab.serve.http.budget import Claim
from routerlab.serve.http.incoming import Incoming
from routerlab.serve.http.outgoing import error_response, send_reply
from routerlab.serve.http.refusal import Refusal
from routerlab.serve.passthrough import PASSED_PATHS, pass_on
from routerlab.serve.routing import judging, reasoning, rules
from routerlab.serve.routing.decision import Advice, RoutingDecision
from routerlab.serve.routing.request import RoutingRequest
from routerlab.serve.routing.state import ConversationState, resume_conversation
from routerlab.serve.services import Services
from routerlab.serve.telemetry.exchange import Exchange
from routerlab.serve.telemetry.feedback import feedback_row
from routerlab.serve.telemetry.headers import describe_decision, id_headers, own_headers
from routerlab.serve.upstream.call import ForwardedCall
from routerlab.wire.detect import guess_protocol
from routerlab.wire.protocol import Protocol
from routerlab.wire.responses import RESPONSES
from routerlab.wire.translation.request import ClientRequest
from routerlab.wire.values import dump_json


async def forward(
    services: Services, protocol: Protocol, path: str, incoming: Incoming, send: Send
) -> None:
    """Answer a request with the reply of the route that is chosen for it."""
    exchange = Exchange(services.revisions.current, path)
    try:
        if path in PASSED_PATHS:
            return await pass_on(services, protocol, incoming, exchange, send)
        with services.intake.claim() as claim:
            call = await _read_call(services, protocol, incoming, exchange, claim)
            await incoming.run_until_disconnect(
                _route_and_reply(services, call, incoming, exchange, claim, send)
            )
    except Refusal as refusal:
        exchange.status = refusal.status
        response = error_response(protocol, refusal)
        response.raw_headers += own_headers(exchange)
        await response(incoming.scope, incoming.receive, send)
    finally:
        services.metrics.count_request(exchange)
        services.record(exchange, incoming.keys)


async def _read_call(
    services: Services, protocol: Protocol, incoming: Incoming, exchange: Exchange, claim: Claim
) -> ForwardedCall:
    """Read a request's body, with any translated responses that it names written out."""
    body = await services.intake.read(incoming, claim)
    if protocol is RESPONSES and OWN_ID_IN_BODY.search(body.raw):
        fields = services.responses.fill_in(account(incoming.keys), body.fields)
        if fields is not body.fields:
            body = await services.intake.replace(fields, claim)
    call = ForwardedCall(protocol, exchange.path, incoming, body, exchange.config.read_timeout_s)
    call.run = lambda work: services.intake.run(claim.size, work)
    return call


async def _route_and_reply(
    services: Services,
    call: ForwardedCall,
    incoming: Incoming,
    exchange: Exchange,
    claim: Claim,
    send: Send,
) -> None:
    config = exchange.config

    # Read what the request asks, and decide where it goes.
    def read_request() -> RoutingRequest:
        call.request = ClientRequest(call.protocol, call.body)
        sender, is_side_call = account(call.keys), call.is_token_count
        return RoutingRequest(call.request, incoming.headers, sender, is_side_call=is_side_call)

    request = await services.intake.run(claim.size, read_request)
    memory = open_memory(services.states, request, exchange.id, config)
    decision = await _decide(services, request, memory, exchange, claim)
    routes = {name: config.routes[name] for name in decision.routes}
    if decision.choice.source == rules.UNROUTED:
        routes = {name: route.for_any_model for name, route in routes.items()}
    call.foreign_reasoning = {
        name: reasoning.count_foreign(request, decision.state, name, config) for name in routes
    }
    if call.is_token_count and not routes[decision.routes[0]].addresses.speaks(call.protocol):
        await _send_token_estimate(request, exchange, send)
        return

    # Call providers until one answers. Nothing has gone to the client yet.
    async with services.relay.call(call, routes, exchange.attempts) as attempt:
        exchange.status = status = attempt.translated_status or attempt.status
        assert status is not None
        await memory.note_reply(attempt, config)
        held = services.responses.expect(request.account, request.sent, attempt.translator)

        async def later_events() -> AsyncIterator[bytes]:
            # A stream can take minutes, and its request will not be sent again.
            call.drop_body()
            memory.drop_history()
            claim.shrink(held + sum(map(sys.getsizeof, {request.words, *exchange.advice})))
            async for events in attempt.later_events():
                await memory.note_events(attempt, config)
                yield events

        # Send that answer to the client.
        headers = attempt.headers_for_client() + own_headers(exchange)
        rest = later_events() if attempt.is_stream else None
        await send_reply(send, status, headers, attempt.head, rest)


async def _send_token_estimate(request: RoutingRequest, exchange: Exchange, send: Send) -> None:
    """Answer a count of tokens for a route that has no way to give one."""
    exchange.status = 200
    body = dump_json({"input_tokens": request.content.generous_token_count()})
    headers = [(b"content-type", b"application/json"), *own_headers(exchange)]
    await send_reply(send, 200, headers, body, None)


async def _decide(
    services: Services,
    request: RoutingRequest,
    memory: ConversationMemory,
    exchange: Exchange,
    claim: Claim,
) -> RoutingDecision:
    """Recall the conversation, ask the decider if need be, apply the rules, and remember."""
    exchange.request = request
    recalled = await memory.recall()
    config, now = exchange.config, time.time()
    conversation, state = resume_conversation(
        request, recalled, config, now, new_name=exchange.id, is_borrowed=memory.is_borrowed
    )
    texts = await services.intake.run(
        claim.size, lambda: rules.texts_for_decider(request, conversation, state, config, now)
    )
    for text in texts:
        exchange.advice[text] = await _ask_decider(text, request, state, exchange)
    decision = await services.intake.run(
        claim.size, lambda: rules.decide(request, conversation, state, exchange.advice, config, now)
    )
    exchange.decision, exchange.decision_seconds = decision, exchange.seconds
    services.metrics.count_decision(exchange)
    await memory.note_decision(decision.state, recalled)
    return decision


async def _ask_decider(
    text: str, request: RoutingRequest, state: ConversationState | None, exchange: Exchange
) -> Advice:
    """Return advice on a text. Only the latest words come with the turns before them."""
    config, decider = exchange.config, exchange.revision.decider
    if text != request.words:
        return await decider.advise(text)
    history = request if config.kev_reads_history and len(request.turns) > 1 else None
    rate = config.rates_stages and not judging.reason_not_to_rate(request, state, config)
    return await decider.advise(text, history, rate)


async def decide_only(services: Services, incoming: Incoming) -> Response:
    """Answer /v1/route. Its conversations are kept apart from those that are forwarded."""
    exchange = Exchange(services.revisions.current, "/route")
    config, headers, sender = exchange.config, incoming.headers, account(incoming.keys)
    with services.intake.claim() as claim:
        body = (await services.intake.read(incoming, claim)).fields
        request = await services.intake.run(
            claim.size,
            lambda: RoutingRequest(
                ClientRequest(guess_protocol(body), body), headers, sender, is_forwarded=False
            ),
        )
        memory = open_memory(services.states, request, exchange.id, config)
        decision = await _decide(services, request, memory, exchange, claim)
        route, *relay = decision.routes
        await memory.save(decision.state.answered_by(route, config, time.time(), is_complete=True))
    exchange.status = 200
    services.record(exchange, incoming.keys)
    fields = describe_decision(decision, route, config) | {"relay": relay}
    response = Response(json.dumps(fields), media_type="application/json")
    response.raw_headers += id_headers(exchange)
    return response


async def save_feedback(services: Services, incoming: Incoming) -> None:
    """Store feedback. Unlike a request's own record, it is on disk before it is acknowledged."""
    with services.intake.claim() as claim:
        body = (await services.intake.read(incoming, claim)).fields
        row = feedback_row(body, account(incoming.keys))
        del body
    if not services.recorder:
        raise Refusal(409, "This endpoint keeps no records. Set `records` in its config.")
    try:
        await asyncio.to_thread(store.write, services.recorder.path, [row])
    except RouterlabError as error:
        raise Refusal(503, f"The feedback is not saved, so send it again. {error}") from None
