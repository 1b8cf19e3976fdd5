"""Putting the app on a socket, and telling the user what it will do."""

import socket
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp

from routerlab.config.schema import Config, Route
from routerlab.errors import RouterlabError
from routerlab.records.store import default_path
from routerlab.serve.routing.decider import Decider
from routerlab.serve.stopping import Connection
from routerlab.urls import is_remote, shown, web_url

LEAVES = "text leaves this machine"


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise RouterlabError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another host or port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # an event goes out at once
    return listener


def base_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/v1"


def server_config(make_app: Callable[[], ASGIApp], workers: int = 1) -> uvicorn.Config:
    return uvicorn.Config(
        make_app,
        factory=True,
        workers=workers,
        log_config=None,
        access_log=False,  # it would print queries, which can hold keys
        proxy_headers=False,
        http=Connection,
        ws="none",
        timeout_keep_alive=120,  # past the SDKs' own, so that they close an idle connection
        timeout_worker_healthcheck=60,  # importing torch can hold a worker up
    )


def describe_records(config: Config) -> str:
    if not config.records:
        return "No records are kept."
    prompts = "with" if config.records.prompts else "without"
    return f"Records, {prompts} prompts, go to {config.records.path or default_path()}."


def describe_routes(config: Config) -> list[str]:
    width = max(map(len, config.routes))
    return [
        f"  {name:{width}}  {_route(route)}{'; the default' * (name == config.default_route)}"
        for name, route in config.routes.items()
    ]


def describe_decider(config: Config, decider: Decider | None) -> str:
    if url := config.kev_address or web_url((decider and decider.url) or ""):
        return f"kev at {shown(url)} decides; {LEAVES if is_remote(url) else 'on this machine'}."
    if config.kev.checkpoint:
        return f"kev ({config.kev.checkpoint}) decides, in this process."
    if config.router:
        return f"The router in {config.router} decides."
    return "Nothing decides: requests start at the default route."


def _route(route: Route) -> str:
    if route.url is None:
        return f"no URL yet: set {route.target.env or 'its target'}"
    notes = [shown(route.url), LEAVES if route.remote else "on this machine"]
    if route.remote and route.api_key_env and not route.key:
        notes.append(f"{route.api_key_env} is not set")
    elif route.pass_client_key and not route.api_key_env:
        notes.append("gets the client's key")
    return "; ".join(notes)
