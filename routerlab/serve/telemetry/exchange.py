"""All that happened to one request, filled in as it goes."""

import os
import time
from dataclasses import dataclass, field

from routerlab.config.schema import Config
from routerlab.serve.revisions import Revision
from routerlab.serve.routing.decision import Advice, RoutingDecision
from routerlab.serve.routing.request import RoutingRequest
from routerlab.serve.upstream.attempt import Attempt


@dataclass(slots=True)
class Exchange:
    """One request, the decision on it, and the calls made for it."""

    revision: Revision
    path: str  # below /v1
    id: str = field(default_factory=lambda: f"req_{os.urandom(16).hex()}")
    arrived: float = field(default_factory=time.time)
    started: float = field(default_factory=time.monotonic)
    request: RoutingRequest | None = None
    advice: dict[str, Advice] = field(default_factory=dict)  # by the words asked about
    decision: RoutingDecision | None = None
    decision_seconds: float = 0
    attempts: list[Attempt] = field(default_factory=list)
    status: int | None = None  # what the client was sent; None if it left first

    @property
    def config(self) -> Config:
        """The config that was being served when the request arrived."""
        return self.revision.config

    @property
    def seconds(self) -> float:
        """The time since the request arrived."""
        return time.monotonic() - self.started

    @property
    def outcome(self) -> str:
        """How it ended: "answered", "advised", "failed", or "left" if the client hung up."""
        last = self.attempts[-1] if self.attempts else None
        if self.status is None:
            return "left"
        if self.status >= 300 or (last and last.failure):
            return "failed"
        if last is None:
            return "advised"
        return "answered" if last.is_complete else "left"
