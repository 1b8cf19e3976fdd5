"""The endpoint in a thread with its own event loop, for a notebook or a test."""

import threading
from pathlib import Path
from typing import Any, Self

from routerlab.config.plan import Endpoints, plan
from routerlab.config.schema import Config
from routerlab.errors import RouterlabError
from routerlab.routers.base import Router
from routerlab.serve.access import Access
from routerlab.serve.advisers import router_adviser
from routerlab.serve.decider import Decider
from routerlab.serve.endpoint import Revision
from routerlab.serve.server import base_url, create_server, describe_routes, listen

HOST = "127.0.0.1"
GRACE_S = 5


class Server:
    """A running endpoint. Give its `url` to an OpenAI client as the base URL."""

    def __init__(self, config: Config, decider: Decider, port: int = 0) -> None:
        decider.loaded.wait()
        self._config = config
        self._server = create_server(Revision(config, decider), Access(config, HOST))
        self._server.config.timeout_graceful_shutdown = GRACE_S
        listener = listen(HOST, port)
        self.url = base_url(listener)
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()
        while not self._server.started:
            self._thread.join(0.005)
            if not self._thread.is_alive():
                listener.close()
                raise RouterlabError("The endpoint could not start. The cause is printed above.")

    def stop(self) -> None:
        """Let running requests finish, for a few seconds at most, and free the port."""
        self._server.should_exit = True
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        if not self._thread.is_alive():
            return f"Stopped. It was serving at {self.url}."
        usage = f'Use OpenAI(base_url="{self.url}", api_key="unused"), and end with .stop().'
        return "\n".join([f"Serving at {self.url}", *describe_routes(self._config), usage])


def serve_in_background(
    router: Router[Any], endpoints: Endpoints | None = None, port: int = 0
) -> Server:
    """Serve a fitted router on loopback, as its export would be served. Port 0 picks a free one."""
    keys = plan(router.policy, endpoints, {}) | {"router": Path()}  # it is in memory, in no folder
    config = Config.check(keys, "endpoints")
    decider = Decider(config, lambda config: router_adviser(router, config))
    decider.loaded.wait()
    if problem := decider.health()["problem"]:
        raise RouterlabError(f"The router cannot be served. {problem}")
    return Server(config, decider, port)
