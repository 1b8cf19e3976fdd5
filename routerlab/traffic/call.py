"""One call to a model, as a log tells of it. Every reader of logs gives these."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from routerlab.wire.reply import Reply
from routerlab.wire.translation.request import ClientRequest


@dataclass(frozen=True, slots=True, kw_only=True)
class LoggedCall:
    """A request and its reply. None stands for what the log does not say."""

    # A body that can be sent again, with no key or header in it. None if the log kept no text.
    request: ClientRequest | None
    # It has no parts if the log kept no text, and an `error` if the call failed.
    reply: Reply
    model: str | None = None  # the name that was asked for; the reply has the one that answered
    timestamp: float | None = None  # Unix seconds
    cost: float | None = None  # USD
    latency: float | None = None  # seconds
    session: str | None = None
    is_batched: bool = False  # sent through a provider's batch interface, at half price
    labels: Mapping[str, object] = field(default_factory=dict)  # other fields, such as a feature
    kind: str | None = None  # the kind of request, which loading finds out
