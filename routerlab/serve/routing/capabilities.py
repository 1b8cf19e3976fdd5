"""Which routes can take a request: its protocol, images, tools and size."""

from routerlab.config.schema import Config, Route
from routerlab.serve.http.refusal import Refusal
from routerlab.serve.routing.ask import Ask
from routerlab.wire.request import output_limit


def lacks(route: Route, ask: Ask, *, window: bool = True) -> str | None:
    """Why a route cannot take a request, if it is known that it cannot."""
    if route.protocols is not None and ask.protocol.name not in route.protocols:
        return "protocol"
    if route.multimodal is False and ask.request.image_count:
        return "image"
    if route.tools is False and ask.tools:
        return "tools"
    if window and route.max_context_tokens:
        output = output_limit(route.adapt_body(ask.body, ask.protocol))
        if ask.request.estimated_tokens + output > route.max_context_tokens:
            return "overflow"
    return None


def able(ask: Ask, chain: list[str], config: Config) -> list[str]:
    """The routes of a chain that can take the request, or else another route's chain."""
    routes = config.routes

    def preference(name: str) -> tuple[int, bool]:
        """Routes that declare what is lacking come first, and then the default."""
        route, lack = routes[name], lacks(routes[chain[0]], ask)
        declared = {"overflow": route.max_context_tokens, "image": route.multimodal}
        return -(declared.get(lack or "") or 0), name != config.default_route

    # The size is an estimate. Where nothing seems large enough, the provider has the last word.
    for window in (True, False):
        if own := [name for name in chain if not lacks(routes[name], ask, window=window)]:
            return own
        others = [name for name in routes if not lacks(routes[name], ask, window=window)]
        if reachable := [name for name in others if routes[name].url]:
            return [name for name in config.chain(min(reachable, key=preference)) if name in others]
    speaking = [name for name in [*chain, *routes] if lacks(routes[name], ask) != "protocol"]
    if not speaking:
        raise Refusal(400, f"No route lists {ask.protocol.name!r} among its protocols.")
    return speaking[:1]
