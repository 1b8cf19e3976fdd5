"""The part of a client's request that may be passed on to a provider."""

import re
from collections.abc import Awaitable, Callable
from typing import Any

from routerlab.serve.http.body import Body
from routerlab.serve.http.incoming import Incoming
from routerlab.wire.messages import COUNT_TOKENS
from routerlab.wire.protocol import Protocol
from routerlab.wire.translation.request import ClientRequest

FORWARDED_HEADERS = re.compile(
    r"accept|user-agent|idempotency-key|http-referer|originator|openai-beta|traceparent"
    r"|(session|thread)[-_]id|x-(request-id|app|title|session-id|session-affinity)"
    r"|(anthropic|x-claude-code|x-codex|x-openai|x-opencode|x-stainless)-.*"
)
OWN_PROTOCOL_HEADERS = re.compile(r"accept|anthropic-.*|openai-beta")


class ForwardedCall:
    """A client's request, before it is adapted to any one route. Its `path` is below /v1.

    Attributes:
        request: Its body as a model's request. Only one that may be translated needs it.
    """

    request: ClientRequest | None = None
    content_type = "application/json"

    def __init__(
        self, protocol: Protocol, path: str, incoming: Incoming, body: Body, read_timeout_s: float
    ) -> None:
        self.protocol, self.path, self.query = protocol, path, incoming.query
        self.headers = {
            name: value
            for name, value in incoming.headers.items()
            if FORWARDED_HEADERS.fullmatch(name)
        }
        self.keys = incoming.keys  # the client's credentials, by header
        self.body, self.raw_body = body.fields, body.raw
        self.read_timeout_s = read_timeout_s
        self.is_token_count = path == COUNT_TOKENS
        self.asks_a_model = path == protocol.path
        # By route, how many of the history's first pieces of reasoning are another vendor's.
        self.foreign_reasoning: dict[str, int] = {}
        self.run: Callable[[Callable[[], Any]], Awaitable[Any]] = _run_here  # for work on the body

    def headers_for(self, protocol: Protocol) -> dict[str, str]:
        """Return the client's headers that may go to a provider that is called in this protocol."""
        if protocol is self.protocol:
            return protocol.headers | self.headers
        general = {k: v for k, v in self.headers.items() if not OWN_PROTOCOL_HEADERS.fullmatch(k)}
        return protocol.headers | general

    def drop_body(self) -> None:
        """Free the body, once no other route can be tried."""
        self.body, self.raw_body, self.request = {}, b"", None


async def _run_here(work: Callable[[], Any]) -> Any:
    return work()
