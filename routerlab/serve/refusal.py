"""An error that the endpoint answers itself."""

from routerlab.errors import RouterlabError


class Refusal(RouterlabError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
