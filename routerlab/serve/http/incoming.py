"""A client's request as it arrives: leaner than the framework's, which every call would pay for."""

import asyncio
from collections.abc import Awaitable, Mapping

from starlette.types import Receive, Scope

from routerlab.serve.http.access import Access


class Incoming:
    """An admitted request whose body is still unread. Creating one may raise a `Refusal`."""

    def __init__(self, scope: Scope, receive: Receive, access: Access) -> None:
        self.scope, self.receive = scope, receive
        self.query: str = scope["query_string"].decode("latin-1")
        self.headers: Mapping[str, str] = _read_headers(scope)
        self.keys: Mapping[str, str] = access.admit(self.headers)  # the client's credentials

    async def run_until_disconnect(self, work: Awaitable[None]) -> None:
        """Await the work, but cancel it if the client hangs up, so that no provider charges on."""
        task, has_disconnected = asyncio.current_task(), False
        assert task is not None

        async def watch() -> None:
            nonlocal has_disconnected
            await self.receive()  # the body has been read, so this can only be the disconnect
            has_disconnected = True
            task.cancel()

        watcher = asyncio.create_task(watch())
        try:
            await work
        except asyncio.CancelledError:
            if not has_disconnected or task.uncancel():
                raise
        finally:
            watcher.cancel()


def _read_headers(scope: Scope) -> dict[str, str]:
    """Return the headers, decoded as aiohttp will encode them, with repeated ones joined."""
    headers: dict[str, str] = {}
    for raw_name, raw_value in scope["headers"]:
        name, value = raw_name.decode(), raw_value.decode(errors="replace")
        headers[name] = f"{headers[name]},{value}" if name in headers else value
    return headers
