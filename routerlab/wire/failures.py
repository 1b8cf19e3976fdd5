"""Why a call failed, from its status and the provider's words."""

import contextlib
import re
import time
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime
from enum import Enum, auto

from routerlab.wire.values import dig, parse_object

MAX_ERROR_BYTES = 2**16  # beyond this, an error only quotes the request


class Failure(Enum):
    """The cause of a failed call, which decides whether to retry, relay or give up."""

    BAD_REQUEST = auto()
    TOO_LARGE = auto()  # for the context window, or for the account's limits
    FLAGGED = auto()  # by moderation
    NOT_FOUND = auto()  # the path or the model
    UNAUTHORIZED = auto()
    OUT_OF_CREDIT = auto()
    RATE_LIMITED = auto()
    UNAVAILABLE = auto()

    @property
    def is_about_one_request(self) -> bool:
        """Whether another request to the same model may well succeed."""
        return self in (Failure.BAD_REQUEST, Failure.TOO_LARGE, Failure.FLAGGED, Failure.NOT_FOUND)


BY_STATUS = {
    401: Failure.UNAUTHORIZED,
    402: Failure.OUT_OF_CREDIT,
    403: Failure.UNAUTHORIZED,
    404: Failure.NOT_FOUND,
    408: Failure.UNAVAILABLE,
    410: Failure.NOT_FOUND,
    413: Failure.TOO_LARGE,  # at Groq, more tokens than the account may send in a minute
    424: Failure.UNAVAILABLE,
    429: Failure.RATE_LIMITED,
    498: Failure.UNAVAILABLE,  # Groq's flex tier is full
}
_INPUT = r"(prompt|input|messages?|request|conversation|context|sequence)"
_TOO_MUCH = (
    r"(exceed|too (long|large|many)|(longer|larger|greater|more) than|must (be|have) (<|less))"
)
# Providers give one status to many causes, so the words decide. The first match counts.
BY_WORDS = {
    Failure.FLAGGED: r"moderation|flagged|content.?(policy|filter|management)|guardrail"
    r"|violates usage|safety.?check",
    Failure.OUT_OF_CREDIT: r"credit balance|insufficient.(balance|credit|fund|quota)|arrearage"
    r"|(out of|no|more|all available) (credits?|funds)|billing.(hard.limit|not.active|error)"
    r"|(api usage|spending|spend) limit|budget.(has been )?exceeded|payment required",
    Failure.TOO_LARGE: r"context.?(length|window|size|limit|overflow)|too many (\w+ )?tokens"
    r"|max(imum)?.(\w+.)?(prompt|model|input|sequence|seq).(len|token)|token.limit"
    r"|maximum number of tokens|range of input length|reduce the length|n_ctx"
    rf"|{_INPUT}.{{0,40}}(token|length|size).{{0,60}}{_TOO_MUCH}"
    rf"|{_INPUT} (is |was )?too (long|large)"
    rf"|{_INPUT}.{{0,40}}{_TOO_MUCH}.{{0,60}}(token|length)",
    Failure.UNAUTHORIZED: r"api.key.(not valid|invalid|expired)|(incorrect|invalid) api key",
    Failure.NOT_FOUND: r"model.(decommissioned|not.found)|not a valid model",
}
_PATTERNS = {failure: re.compile(words, re.IGNORECASE) for failure, words in BY_WORDS.items()}


def classify_failure(status: int, message: str) -> Failure:
    """Return why a call failed. `message` is its error, which may have come under status 200.

    >>> classify_failure(400, "Your credit balance is too low").name
    'OUT_OF_CREDIT'
    """
    if status in (401, 404, 429):
        return BY_STATUS[status]
    if status == 402:
        # OpenRouter says this when the credit would cover a shorter reply.
        return Failure.TOO_LARGE if "max_tokens" in message else Failure.OUT_OF_CREDIT
    for failure, pattern in _PATTERNS.items():
        if pattern.search(message):
            return failure
    usual = Failure.BAD_REQUEST if 300 <= status < 500 else Failure.UNAVAILABLE
    return BY_STATUS.get(status, usual)


def usual_status(failure: Failure | None) -> int:
    """Return the HTTP status for a failure that came without one, as inside a stream."""
    if failure in (Failure.TOO_LARGE, Failure.FLAGGED, Failure.BAD_REQUEST):
        return 400
    return 429 if failure is Failure.RATE_LIMITED else 502


def describe_error(error: object) -> str:
    """Return an error's own words, without the fields that quote the request."""
    if isinstance(error, list):
        return "; ".join(map(describe_error, error))
    if not isinstance(error, dict):
        return "" if error is None else str(error)
    nested = (error.get("error"), error.get("errors"), error.get("detail"))
    words = [
        *(describe_error(inner) for inner in nested if inner),
        *(error.get(key) for key in ("message", "msg", "loc", "code", "type")),
        dig(error, "metadata", "raw"),  # OpenRouter keeps its provider's own error there
        "flagged" if dig(error, "metadata", "flagged_input") else None,
    ]
    distinct = dict.fromkeys(str(word) for word in words if word and word != "error")
    return "; ".join(distinct)[:MAX_ERROR_BYTES]


def read_error(body: bytes) -> str:
    """Return the words of a failed call's body, which may be JSON or not."""
    return describe_error(parse_object(body)) or body[:MAX_ERROR_BYTES].decode(errors="replace")


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that a provider asks its client to wait, if it says."""
    readings: tuple[Callable[[], float], ...] = (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    )
    for seconds in readings:
        with contextlib.suppress(KeyError, ValueError, OverflowError):
            return max(0.0, seconds())
    return None
