"""The endpoint in a thread with its own event loop, for a notebook or a test."""

from pathlib import Path
from typing import Any

from routerlab.config.schema import Config
from routerlab.errors import RouterlabError
from routerlab.export.routes import Endpoints, check_endpoints, config_keys, with_known_endpoints
from routerlab.routers.base import Router
from routerlab.serve.app import create_app
from routerlab.serve.deciders.decider import Decider
from routerlab.serve.deciders.trained_router import router_backend
from routerlab.serve.http.access import Access
from routerlab.serve.http.budget import default_body_memory
from routerlab.serve.process.banner import describe_records, describe_routes
from routerlab.serve.process.threaded import HOST, ThreadedServer
from routerlab.serve.revisions import Revisions
from routerlab.serve.services import Services


class Server(ThreadedServer):
    """A running endpoint. Give its `url` to an OpenAI client as the base URL."""

    def __init__(
        self, config: Config, decider: Decider, port: int = 0, file: Path | None = None
    ) -> None:
        decider.loaded.wait()
        self._config = config
        revisions = Revisions(config, decider, file)
        app = create_app(Services(revisions, default_body_memory()), Access(config, HOST))
        super().__init__(app, port)

    def __repr__(self) -> str:
        if not self._thread.is_alive():
            return f"Stopped. It was serving at {self.url}."
        usage = f'Use OpenAI(base_url="{self.url}", api_key="unused"), and end with .stop().'
        facts = [*describe_routes(self._config), describe_records(self._config)]
        return "\n".join([f"Serving at {self.url}", *facts, usage])


def serve_in_background(
    router: Router, endpoints: Endpoints | None = None, port: int = 0, **settings: Any
) -> Server:
    """Serve a fitted router on loopback, as its export would be served. Port 0 picks a free one.

    `settings` are keys of the config, such as `control_share`. Records are kept only if asked for,
    as with `records="records.sqlite"`.
    """
    given = check_endpoints(endpoints, router)
    completed = with_known_endpoints(router, given, for_file=False)
    keys = config_keys(router, completed, {}) | {"records": False} | settings
    config = Config.check(keys | {"router": Path()}, "This endpoint")  # the router is in no folder
    decider = Decider(config, lambda config: router_backend(router, config))
    decider.loaded.wait()
    if problem := decider.health()["problem"]:
        raise RouterlabError(f"The router cannot be served. {problem}")
    return Server(config, decider, port)
