"""Checking the feedback that a client sends on a request or a conversation."""

import time
from typing import Annotated, Self

import pydantic
from pydantic import Field, StrictBool

from routerlab.digests import conversation_id
from routerlab.providers.settings import explain
from routerlab.records.rows import FeedbackRow
from routerlab.serve.http.refusal import Refusal
from routerlab.wire.values import Json


class Feedback(pydantic.BaseModel, extra="forbid"):
    """The body of a request to /router/feedback."""

    request: Annotated[str, Field(pattern="^req_[0-9a-f]{32}$")] | None = None
    conversation: Annotated[str, Field(pattern="^conv_[0-9a-f]{32}$")] | None = None
    session: Annotated[str, Field(min_length=1)] | None = None
    score: Annotated[float, Field(ge=0, le=1, strict=True)] | None = None
    accepted: StrictBool | None = None
    corrected: StrictBool | None = None

    @pydantic.model_validator(mode="after")
    def _check_complete(self) -> Self:
        subjects = (self.request, self.conversation, self.session)
        if sum(subject is not None for subject in subjects) != 1:
            raise ValueError(
                "give one of request (a reply's x-routerlab-request), conversation (its "
                "x-routerlab-conversation) and session (the client's own id)"
            )
        if self.score is None and self.accepted is None and self.corrected is None:
            raise ValueError("give a score from 0 to 1, or accepted or corrected as true or false")
        return self


def feedback_row(body: Json, account: str) -> FeedbackRow:
    """Return the row for some feedback, or raise a `Refusal` that says what is wrong with it."""
    try:
        given = Feedback.model_validate(body)
    except pydantic.ValidationError as error:
        faults = "; ".join(explain(fault, "docs/audit.md") for fault in error.errors())
        raise Refusal(400, f"The feedback cannot be used: {faults}.") from None
    conversation = conversation_id(account, given.session) if given.session else given.conversation
    return FeedbackRow(
        time.time(), given.request, conversation, given.score, given.accepted, given.corrected
    )
