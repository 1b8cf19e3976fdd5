"""Which of the reasoning in a conversation's history is another vendor's than a route's own.

A provider refuses reasoning that it did not sign. So when a conversation changes vendor, its state
marks the reasoning that there was by then, and from then on that much is left out.
"""

from routerlab.config.schema import Config, Route
from routerlab.digests import digest
from routerlab.providers.calls import model_id_for
from routerlab.serve.routing.request import RoutingRequest
from routerlab.serve.routing.state import ConversationState
from routerlab.wire.parts import Reasoning

KEY_LENGTH = 8
CLAUDE = "claude"


def count_foreign(
    request: RoutingRequest, state: ConversationState, route: str, config: Config
) -> int:
    """Return how many of the first pieces of reasoning in the history this route would refuse."""
    reasoning = request.content.reasoning
    if not reasoning:
        return 0
    if _vendor(config.routes[route], request) != _vendor(config.routes[state.served_by], request):
        return len(reasoning)
    if not state.foreign_reasoning:
        return 0
    first, last = state.foreign_reasoning[:KEY_LENGTH], state.foreign_reasoning[KEY_LENGTH:]
    for count in range(len(reasoning), 0, -1):
        if _key(reasoning[count - 1]) == last:
            return count
    # The history has been rewound to before the change, or else compacted to after it.
    return len(reasoning) if _key(reasoning[0]) == first else 0


def mark_foreign(request: RoutingRequest, count: int) -> str:
    """Return what a state keeps to find the first `count` pieces of reasoning again."""
    reasoning = request.content.reasoning
    return _key(reasoning[0]) + _key(reasoning[count - 1]) if count else ""


def mark_unknown(request: RoutingRequest, route: str, config: Config) -> str:
    """Return the mark for a history of which nothing is remembered, as after a restart.

    At a new task its reasoning is not needed, so it is left out if several vendors may have
    written it. Claude gets it all the same, since its own is by far the likeliest.
    """
    reasoning = request.content.reasoning
    if not reasoning or request.kind != "input" or request.protocol.name == "chat":
        return ""
    routes = (each for each in config.routes.values() if each.addresses.speaks(request.protocol))
    vendors = {_vendor(each, request) for each in routes}
    is_unsafe = len(vendors) > 1 and _vendor(config.routes[route], request) != CLAUDE
    return mark_foreign(request, len(reasoning)) if is_unsafe else ""


def _vendor(route: Route, request: RoutingRequest) -> object:
    """Return a value that is equal for routes which accept each other's reasoning."""
    model_id = model_id_for(route, request.sent)
    # Anthropic's API itself drops the thinking that another Claude model cannot read.
    return CLAUDE if route.dialects.of(model_id).is_claude else (route.url, model_id)


def _key(reasoning: Reasoning) -> str:
    return digest(reasoning.signature, reasoning.text)[:KEY_LENGTH]
