"""An error that the endpoint answers itself."""

from collections.abc import Mapping

from routerlab.errors import RouterlabError
from routerlab.wire.protocol import Protocol


class Refusal(RouterlabError):
    """Ends a request with this HTTP status, and with the message in the client's protocol."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers


def untranslatable(problem: str, protocol: Protocol) -> Refusal:
    """Return the refusal of a request that needs something which no route's protocol has."""
    return Refusal(
        400,
        f"This request has {problem}, which cannot be translated for a route that does not speak "
        f"{protocol.name!r}. Leave that out, or use a route that speaks it.",
    )
