"""What it costs a running conversation to leave its provider's prompt cache behind."""

from routerlab.config.schema import Config
from routerlab.serve.routing.ask import Ask
from routerlab.serve.routing.capabilities import lacks
from routerlab.serve.routing.choices import Pin
from routerlab.wire.request import estimate_message_tokens
from routerlab.wire.tokens import estimate_tokens


def worth_staying(ask: Ask, pin: Pin, chosen: str, config: Config, now: float) -> bool:
    """Whether a cheaper route stops being cheaper once it has to read the history afresh."""
    here, there = config.routes[pin.served], config.routes[chosen]
    if chosen == pin.served or now >= pin.warm_until or not (here.price and there.price):
        return False
    # A rewritten history is in nobody's cache, and no saving holds back a move to a stronger model.
    rewritten = pin.turn not in ask.turn_keys[1:2]
    stronger = chosen in (*config.chain(pin.served), config.complexity_route)
    if rewritten or stronger or lacks(here, ask):
        return False
    replies = [message for message in ask.request.messages if message.role == "assistant"]
    output = sum(map(estimate_message_tokens, replies)) / max(len(replies), 1)
    read = ask.request.estimated_tokens
    new = min(estimate_tokens(ask.words), read)
    staying = here.price.cost(read, output, cache_read=read - new, cache_write=new)
    cheaper = there.price.cost(read, output) < here.price.cost(read, output)
    return bool(cheaper and there.price.cost(read, output, cache_write=read) >= staying)
