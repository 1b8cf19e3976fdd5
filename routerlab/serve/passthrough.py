"""Passing on the calls that are not routed, such as embeddings, with their bodies as they are."""

import re
from collections.abc import AsyncIterator

from starlette.types import Send

from routerlab.providers.addresses import is_wrong_path
from routerlab.serve.http.incoming import Incoming
from routerlab.serve.http.outgoing import send_reply
from routerlab.serve.http.refusal import Refusal
from routerlab.serve.routing.request import ROUTE_HEADER
from routerlab.serve.routing.rules import check_selected_route, route_for_other_model
from routerlab.serve.services import Services
from routerlab.serve.telemetry.exchange import Exchange
from routerlab.serve.telemetry.headers import own_headers
from routerlab.serve.upstream.attempt import CONNECTION_ERRORS, Attempt, failure_reason
from routerlab.serve.upstream.call import ForwardedCall
from routerlab.wire.failures import read_error
from routerlab.wire.protocol import Protocol, model_name

# No other path gets a route's key.
PASSED_PATHS = (
    *("/embeddings", "/moderations", "/responses/compact", "/responses/input_tokens"),
    *("/audio/speech", "/audio/transcriptions", "/audio/translations"),
    *("/images/generations", "/images/edits", "/images/variations"),
)
MODEL_IN_FORM = re.compile(rb'; name="model"\r\n(?:[^\r\n]+\r\n){0,4}\r\n([ -~]{1,200})\r\n--')


async def pass_on(
    services: Services, protocol: Protocol, incoming: Incoming, exchange: Exchange, send: Send
) -> None:
    """Answer with the reply of the route that the request names, or else of the default route."""
    config, content_type = exchange.config, incoming.headers.get("content-type", "")
    is_form = content_type.lower().startswith("multipart/form-data")
    with services.intake.claim() as claim:
        body = await services.intake.read(incoming, claim, is_json=not is_form)
        in_form = MODEL_IN_FORM.search(body.raw) if is_form else None
        model = in_form[1].decode() if in_form else model_name(body.fields)
        name = check_selected_route(incoming.headers.get(ROUTE_HEADER), config)
        name = name or config.route_named(model) or route_for_other_model(model, config)
        call = ForwardedCall(protocol, exchange.path, incoming, body, config.read_timeout_s)
        call.content_type = content_type if is_form else call.content_type
        del body, in_form

        async def call_and_reply() -> None:
            route = config.routes[name].for_any_model
            async with services.relay.call(call, {name: route}, exchange.attempts) as attempt:
                assert attempt.status is not None
                exchange.status, attempt.model = attempt.status, model
                if attempt.status != 200 and is_wrong_path(
                    attempt.status, read_error(attempt.head)
                ):
                    raise Refusal(
                        404,
                        f"The route {name!r} does not serve {exchange.path}. Name one that does "
                        f"in the header {ROUTE_HEADER}.",
                    )
                call.drop_body()
                claim.shrink(0)
                headers = attempt.headers_for_client() + own_headers(exchange)
                rest = _later_bytes(attempt) if attempt.is_stream else None
                await send_reply(send, attempt.status, headers, attempt.head, rest)

        await incoming.run_until_disconnect(call_and_reply())


async def _later_bytes(attempt: Attempt) -> AsyncIterator[bytes]:
    assert attempt.rest is not None
    try:
        async for chunk in attempt.rest:
            yield chunk
    except CONNECTION_ERRORS as error:
        attempt.failure = failure_reason(error)
        # Audio has no way to carry an error. Only a broken connection shows that it is not whole.
        raise BrokenReply(f"route={attempt.route!r} broke off: {attempt.failure}") from None
    attempt.reply.has_ended = True


class BrokenReply(Exception):
    """Makes the server drop a client's connection, after part of a reply has been sent."""
