"""The part of a client's request that may be passed on to a provider."""

import re

from routerlab.serve.http.body import Body
from routerlab.serve.http.incoming import Incoming
from routerlab.wire.messages import COUNT_TOKENS
from routerlab.wire.protocol import Protocol

FORWARDED_HEADERS = re.compile(
    r"accept|user-agent|idempotency-key|http-referer|originator|openai-beta|traceparent"
    r"|(session|thread)[-_]id|x-(request-id|app|title|session-id|session-affinity)"
    r"|(anthropic|x-claude-code|x-codex|x-openai|x-opencode|x-stainless)-.*"
)


class ForwardedCall:
    """A client's request, before it is adapted to any one route. Its `path` is below /v1."""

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

    def drop_body(self) -> None:
        """Free the body, once no other route can be tried."""
        self.body, self.raw_body = {}, b""
