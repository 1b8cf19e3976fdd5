"""Which routes can take a request: its protocol, images, tools and size."""

from routerlab.config.schema import Config, Route
from routerlab.providers.calls import why_untranslatable
from routerlab.serve.http.refusal import untranslatable
from routerlab.serve.routing.request import RoutingRequest
from routerlab.wire.request import output_limit


def missing_capability(
    route: Route, request: RoutingRequest, *, check_size: bool = True
) -> str | None:
    """Return why a route cannot take a request, or None if nothing says that it cannot."""
    if why_untranslatable(route, request.sent):
        return "protocol"
    if route.multimodal is False and request.content.image_count:
        return "image"
    if route.tools is False and request.has_tools:
        return "tools"
    if check_size and route.max_context_tokens:
        output = output_limit(route.adapt_body(request.body, request.protocol))
        if request.content.estimated_tokens + output > route.max_context_tokens:
            return "overflow"
    return None


def capable_routes(request: RoutingRequest, chain: list[str], config: Config) -> list[str]:
    """Return the routes of a chain that can take a request, or else those of another chain."""
    routes = config.routes

    def capable_among(names: list[str], check_size: bool) -> list[str]:
        return [
            name
            for name in names
            if not missing_capability(routes[name], request, check_size=check_size)
        ]

    # The size is an estimate. Where nothing seems large enough, the provider has the last word.
    for check_size in (True, False):
        if in_chain := capable_among(chain, check_size):
            return in_chain
        capable = capable_among(list(routes), check_size)
        if reachable := [name for name in capable if routes[name].url]:
            missing = missing_capability(routes[chain[0]], request)
            substitute = _best_substitute(reachable, missing, config)
            return [name for name in config.chain(substitute) if name in capable]
    for name in [*chain, *routes]:
        if missing_capability(routes[name], request) != "protocol":
            return [name]
    problem = why_untranslatable(routes[chain[0]], request.sent)
    raise untranslatable(problem or "", request.protocol)


def _best_substitute(names: list[str], missing: str | None, config: Config) -> str:
    """Return the route that declares most of what is missing. The default route wins a tie."""

    def merit(name: str) -> tuple[int, bool]:
        route, declared = config.routes[name], 0
        if missing == "overflow":
            declared = route.max_context_tokens or 0
        elif missing == "image":
            declared = bool(route.multimodal)
        return declared, name == config.default_route

    return max(names, key=merit)
