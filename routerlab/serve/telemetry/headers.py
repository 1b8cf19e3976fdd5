"""The headers in which the endpoint tells a client what it did with a request."""

import functools
import json
import logging

from routerlab.config.schema import Config
from routerlab.serve.http.outgoing import RawHeaders
from routerlab.serve.routing.decision import RoutingDecision
from routerlab.serve.routing.rules import UNROUTED
from routerlab.serve.telemetry.exchange import Exchange
from routerlab.wire.values import Json

log = logging.getLogger(__name__)

MAX_NAMES, MAX_NAME_LENGTH = 20, 40


def own_headers(exchange: Exchange) -> RawHeaders:
    """Return all the headers that the endpoint adds to a reply."""
    tried = tuple(attempt.route for attempt in exchange.attempts)
    if not (decision := exchange.decision):
        passed_to = [(b"x-routerlab-tried", json.dumps(tried).encode())] if tried else []
        return [*passed_to, *id_headers(exchange)]
    route = tried[-1] if tried else decision.routes[0]
    fields = describe_decision(decision, route, exchange.config)
    headers = [*_route_headers(tuple(fields.items()), tried), *id_headers(exchange)]
    if tried and (attempt := exchange.attempts[-1]).translator:
        # A client chooses the names of its own fields, so their number and length are bounded.
        left_out = tuple(name[:MAX_NAME_LENGTH] for name in attempt.left_out[:MAX_NAMES])
        headers.append(_translation_header(route, attempt.reply.protocol.name, left_out))
    return headers


def id_headers(exchange: Exchange) -> RawHeaders:
    """Return the headers with the ids under which a request is recorded."""
    headers = [
        (b"x-routerlab-request", exchange.id.encode()),
        (b"x-routerlab-revision", exchange.revision.id.encode()),
    ]
    if decision := exchange.decision:
        headers.append((b"x-routerlab-conversation", decision.state.conversation.id.encode()))
    return headers


def describe_decision(decision: RoutingDecision, route: str, config: Config) -> Json:
    """Return the fields of the header x-kev-route, for the route that answered."""
    return {
        "route": route,
        "target": config.routes[route].shown_url,
        "model": None if decision.choice.source == UNROUTED else config.routes[route].model,
        "confidence": round(decision.choice.confidence, 2),
        "complexity": decision.choice.complexity,
        "source": decision.choice.source,
    }


@functools.lru_cache(1024)
def _translation_header(
    route: str, protocol: str, left_out: tuple[str, ...]
) -> tuple[bytes, bytes]:
    """Return the header of a translated reply. Being cached, it logs each kind of loss once."""
    if left_out:
        log.info("route=%r speaks %s, and does not get %s", route, protocol, json.dumps(left_out))
    return b"x-routerlab-translated", json.dumps({"to": protocol, "left_out": left_out}).encode()


@functools.lru_cache(1024)
def _route_headers(fields: tuple[tuple[str, object], ...], tried: tuple[str, ...]) -> RawHeaders:
    values = {b"x-kev-route": dict(fields), b"x-routerlab-tried": tried}
    return [(name, json.dumps(value).encode()) for name, value in values.items()]
