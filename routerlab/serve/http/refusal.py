"""An error that the endpoint answers itself."""

from collections.abc import Mapping

from routerlab.errors import RouterlabError


class Refusal(RouterlabError):
    """Ends a request with this HTTP status, and with the message in the client's protocol."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers
