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
from routerlab.serve.http.budget import Claim
from routerlab.serve.http.incoming import Incoming
from routerlab.serve.http.outgoing import error_response, send_reply
from routerlab.serve.http.refusal import Refusal
from routerlab.serve.routing import judging, rules
from routerlab.serve.routing.decision import Advice, RoutingDecision
from routerlab.serve.routing.request import RoutingRequest
from routerlab.serve.routing.state import ConversationState, resume_conversation
from routerlab.serve.services import Services
from routerlab.serve.telemetry.exchange import Exchange
from routerlab.serve.telemetry.feedback import feedback_row
from routerlab.serve.telemetry.headers import describe_decision, id_headers, own_headers
from routerlab.serve.upstream.attempt import Attempt
from routerlab.serve.upstream.call import ForwardedCall
from routerlab.wire.detect import guess_protocol
from routerlab.wire.protocol import Protocol


async def forward(
    services: Services, protocol: Protocol, path: str, incoming: Incoming, send: Send
) -> None:
    """Answer a request with the reply of the route that is chosen for it."""
    exchange, claim = Exchange(services.revisions.current, path), services.intake.claim()
    try:
        body = await services.intake.read(incoming, claim)
        call = ForwardedCall(protocol, path, incoming, body, exchange.config.read_timeout_s)
        del body  # so that the call can let go of it
        await incoming.run_until_disconnect(
            _route_and_reply(services, call, incoming, exchange, claim, send)
        )
    except Refusal as refusal:
        exchange.status = refusal.status
        response = error_response(protocol, refusal)
        response.raw_headers += own_headers(exchange)
        await response(incoming.scope, incoming.receive, send)
    finally:
        claim.shrink(0)
        services.metrics.count_request(exchange)
        services.record(exchange, incoming.keys)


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
        return RoutingRequest(
            call.protocol,
            incoming.headers,
            call.body,
            account(call.keys),
            is_side_call=call.is_token_count,
        )

    request = await services.intake.run(claim.size, read_request)
    memory = open_memory(services.states, request, exchange.id)
    decision = await _decide(services, request, memory, exchange, claim)

    async def later_events(attempt: Attempt) -> AsyncIterator[bytes]:
        # A stream can take minutes, and its request will not be sent again.
        call.drop_body()
        memory.drop_history()
        claim.shrink(sum(map(sys.getsizeof, {request.words, *exchange.advice})))
        async for events in attempt.later_events():
            await memory.note_events(attempt, config)
            yield events

    # Call providers until one answers. Nothing has gone to the client yet.
    routes = {name: config.routes[name] for name in decision.routes}
    async with services.relay.call(call, routes, exchange.attempts) as attempt:
        assert attempt.status is not None
        exchange.status = attempt.status
        await memory.note_reply(attempt, config)

        # Send that answer to the client.
        headers = attempt.headers_for_client() + own_headers(exchange)
        rest = later_events(attempt) if attempt.is_stream else None
        await send_reply(send, attempt.status, headers, attempt.head, rest)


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
            lambda: RoutingRequest(guess_protocol(body), headers, body, sender, is_forwarded=False),
        )
        memory = open_memory(services.states, request, exchange.id)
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
