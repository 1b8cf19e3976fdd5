"""What a trained router and kev have in common, as the endpoint asks them."""

from collections.abc import Callable
from dataclasses import dataclass

from routerlab.serve.routing.decision import Advice
from routerlab.serve.routing.request import RoutingRequest
from routerlab.urls import is_remote, web_url

DEFAULT_TIMEOUT_S = 4.0
MAX_REMOTE_CALLS = 64


@dataclass(frozen=True)
class DeciderBackend:
    """A loaded router or kev.

    Attributes:
        advise: Blocks until it has advice. Its arguments are those of `Decider.advise`.
        threads: How many calls of `advise` may run at once.
        url: Where it sends the text, or None if it works in this process.
    """

    advise: Callable[[str, RoutingRequest | None, bool], Advice]
    threads: int
    url: str | None = None


def unreported_cost(url: str | None) -> float | None:
    """Return the cost of advice that reports none: 0 on this machine, and unknown elsewhere."""
    address = web_url(url or "")
    return None if address and is_remote(address) else 0.0
