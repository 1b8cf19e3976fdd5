"""Telling the user, at the start, where the endpoint will send text and what it will keep."""

from routerlab.config.schema import Config, Route
from routerlab.records.store import default_path
from routerlab.serve.deciders.decider import Decider
from routerlab.urls import is_remote, shown, web_url

LEAVES = "text leaves this machine"


def describe_records(config: Config) -> str:
    """Return a sentence on where the records go."""
    if not config.records:
        return "No records are kept."
    prompts = "with" if config.records.prompts else "without"
    return f"Records, {prompts} prompts, go to {config.records.path or default_path()}."


def describe_routes(config: Config) -> list[str]:
    """Return a line for each route, saying where it sends text."""
    width = max(map(len, config.routes))
    lines = []
    for name, route in config.routes.items():
        ending = "; the default" if name == config.default_route else ""
        lines.append(f"  {name:{width}}  {_describe_route(route)}{ending}")
    return lines


def describe_decider(config: Config, decider: Decider | None) -> str:
    """Return a sentence on what decides, and where."""
    router_url = decider.url if decider else None  # a trained router may ask a kev of its own
    if url := config.kev_address or web_url(router_url or ""):
        return f"kev at {shown(url)} decides; {LEAVES if is_remote(url) else 'on this machine'}."
    if config.kev.checkpoint:
        return f"kev ({config.kev.checkpoint}) decides, in this process."
    if config.router:
        return f"The router in {config.router} decides."
    return "Nothing decides: requests start at the default route."


def _describe_route(route: Route) -> str:
    if route.url is None:
        return f"no URL yet: set {route.target.env or 'its target'}"
    notes = [shown(route.url), LEAVES if route.remote else "on this machine"]
    spoken = ", ".join(route.addresses.describe()["speaks"])
    notes.append(f"speaks {spoken}" if spoken else "its protocols are found out by calling it")
    if route.remote and route.api_key_env and not route.key:
        notes.append(f"{route.api_key_env} is not set")
    elif route.pass_client_key and not route.api_key_env:
        notes.append("gets the client's key")
    return "; ".join(notes)
