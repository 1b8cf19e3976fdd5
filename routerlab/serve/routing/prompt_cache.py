"""What it costs a running conversation to leave its provider's prompt cache behind."""

from routerlab.config.schema import Config
from routerlab.serve.routing.capabilities import missing_capability
from routerlab.serve.routing.request import RoutingRequest
from routerlab.serve.routing.state import ConversationState
from routerlab.wire.request import estimate_message_tokens
from routerlab.wire.tokens import estimate_tokens


def is_cheaper_to_stay(
    request: RoutingRequest, state: ConversationState, chosen: str, config: Config, now: float
) -> bool:
    """Tell whether a cheaper route stops being cheaper once it has to read the history afresh."""
    current_route = config.routes[state.served_by]
    current_price, chosen_price = current_route.price, config.routes[chosen].price
    if chosen == state.served_by or now >= state.warm_until or not (current_price and chosen_price):
        return False
    # A rewritten history is in nobody's cache, and no saving holds back a move to a stronger model.
    is_rewritten = state.turn != request.previous_turn
    is_stronger = chosen in config.routes_at_or_above(state.served_by)
    if is_rewritten or is_stronger or missing_capability(current_route, request):
        return False

    replies = [message for message in request.content.messages if message.role == "assistant"]
    output = sum(map(estimate_message_tokens, replies)) / max(len(replies), 1)
    prompt = request.content.estimated_tokens
    new = min(estimate_tokens(request.words), prompt)
    is_cheaper_model = chosen_price.cost(prompt, output) < current_price.cost(prompt, output)
    cost_to_stay = current_price.cost(prompt, output, cache_read=prompt - new, cache_write=new)
    cost_to_move = chosen_price.cost(prompt, output, cache_write=prompt)
    return bool(is_cheaper_model and cost_to_move >= cost_to_stay)
