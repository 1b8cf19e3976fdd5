"""The tables of a records file. Times are Unix seconds, costs are USD, and unknown is None.

A new field needs a step in `migrations.py`.
"""

import re
from typing import NamedTuple, TypeAlias

# After these statuses the model may well have run, with nobody left waiting for its answer.
TIME_OUTS = (408, 499, 504, 524)
# The failures of calls that no model saw. Most are aiohttp's errors of connecting, by name.
NEVER_RAN = re.compile(
    r"overflow|untranslatable|Client(Connector\w*|(Http)?Proxy\w*|SSL)Error|Invalid(URL|Url\w*)"
)


class RevisionRow(NamedTuple):
    """A config that was served."""

    id: str
    time: float
    file: str
    default_route: str
    routes: str  # JSON: each route's model, target and price


class RequestRow(NamedTuple):
    """A client's request, and the decision on it."""

    id: str
    time: float
    revision: str
    path: str  # below /v1
    status: int | None  # what the client was sent
    outcome: str  # answered, failed, left or advised
    seconds: float
    # The rest is None if it was refused before a decision.
    conversation: str | None = None
    control_share: float | None = None  # the chance that its conversation had of being a control
    control: bool | None = None
    kind: str | None = None  # input, follow-up, continuation, side or count
    route: str | None = None  # the one chosen; its attempts say what ran
    source: str | None = None
    rules: str | None = None
    category: str | None = None
    confidence: float | None = None
    complexity: float | None = None
    simple: float | None = None
    competence: float | None = None  # of the stage before
    unrated: str | None = None  # why there is none
    unfamiliar: bool | None = None
    decision_seconds: float | None = None
    decision_cost: float | None = None
    strongest: str | None = None
    strongest_cost: float | None = None  # the answer's tokens at that route's prices
    prompt: str | None = None


class AttemptRow(NamedTuple):
    """One call to a provider, of which a request can have several."""

    request: str
    number: int
    route: str
    model: str | None  # the one asked for
    reported_model: str | None
    status: int | None
    failure: str | None
    first_byte_seconds: float | None
    seconds: float
    input_tokens: float | None  # with those read from and written to the cache
    output_tokens: float | None
    cache_read_tokens: float | None
    cache_write_tokens: float | None
    estimated_cost: float | None
    billed_cost: float | None


class FeedbackRow(NamedTuple):
    """What a client reported of the quality of a request or a conversation."""

    time: float
    request: str | None
    conversation: str | None
    score: float | None
    accepted: bool | None
    corrected: bool | None


Row: TypeAlias = RevisionRow | RequestRow | AttemptRow | FeedbackRow
TABLES: dict[type[Row], str] = {
    RevisionRow: "revisions",
    RequestRow: "requests",
    AttemptRow: "attempts",
    FeedbackRow: "feedback",
}
