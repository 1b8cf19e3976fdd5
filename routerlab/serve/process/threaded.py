"""Running the app in a thread with its own event loop, beside whatever the main thread does."""

import threading
from typing import Self

import uvicorn
from starlette.types import ASGIApp

from routerlab.errors import RouterlabError
from routerlab.serve.process.listening import base_url, listen, server_config

HOST = "127.0.0.1"
GRACE_S = 5


class ThreadedServer:
    """An app that is being served on loopback. Port 0 picks a free one."""

    def __init__(self, app: ASGIApp, port: int) -> None:
        self._server = uvicorn.Server(server_config(lambda: app))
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
