"""The headers in which the endpoint tells a client what it did with a request."""

import functools
import json

from routerlab.config.schema import Config
from routerlab.serve.http.outgoing import RawHeaders
from routerlab.serve.routing.decision import RoutingDecision
from routerlab.serve.telemetry.exchange import Exchange
from routerlab.wire.values import Json


def own_headers(exchange: Exchange) -> RawHeaders:
    """Return all the headers that the endpoint adds to a reply."""
    if not (decision := exchange.decision):
        return id_headers(exchange)
    tried = tuple(attempt.route for attempt in exchange.attempts)
    route = tried[-1] if tried else decision.routes[0]
    fields = describe_decision(decision, route, exchange.config)
    return [*_route_headers(tuple(fields.items()), tried), *id_headers(exchange)]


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
        "model": config.routes[route].model,
        "confidence": round(decision.choice.confidence, 2),
        "complexity": decision.choice.complexity,
        "source": decision.choice.source,
    }


@functools.lru_cache(1024)
def _route_headers(fields: tuple[tuple[str, object], ...], tried: tuple[str, ...]) -> RawHeaders:
    values = {b"x-kev-route": dict(fields), b"x-routerlab-tried": tried}
    return [(name, json.dumps(value).encode()) for name, value in values.items()]
