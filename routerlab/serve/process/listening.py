"""Putting the app on a socket."""

import socket
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp

from routerlab.errors import RouterlabError
from routerlab.serve.process.stopping import Connection


def listen(host: str, port: int) -> socket.socket:
    """Return a listening socket. Port 0 picks a free one."""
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
    """Return the URL that clients are to be given."""
    host, port = listener.getsockname()[:2]
    if ":" in host:  # IPv6
        host = f"[{host}]"
    return f"http://{host}:{port}/v1"


def server_config(make_app: Callable[[], ASGIApp], workers: int = 1) -> uvicorn.Config:
    """Return the settings with which uvicorn runs the app."""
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
