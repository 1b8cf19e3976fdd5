"""All that happened to one request, filled in as it goes."""

import os
import time
from dataclasses import dataclass, field

from routerlab.serve.reload import Revision
from routerlab.serve.routing.ask import Ask
from routerlab.serve.routing.choices import Advice, Plan
from routerlab.serve.upstream.attempt import Attempt


@dataclass(slots=True)
class Exchange:
    revision: Revision
    path: str  # below /v1
    id: str = field(default_factory=lambda: f"req_{os.urandom(16).hex()}")
    arrived: float = field(default_factory=time.time)
    started: float = field(default_factory=time.monotonic)
    ask: Ask | None = None
    advice: dict[str, Advice] = field(default_factory=dict)  # by the words asked about
    plan: Plan | None = None
    decision_seconds: float = 0
    attempts: list[Attempt] = field(default_factory=list)
    status: int | None = None  # what the client was sent; None if it left first

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    @property
    def outcome(self) -> str:
        last = self.attempts[-1] if self.attempts else None
        if self.status is None:
            return "left"
        if self.status >= 300 or (last and last.failure):
            return "failed"
        return "advised" if last is None else "answered" if last.whole else "left"
