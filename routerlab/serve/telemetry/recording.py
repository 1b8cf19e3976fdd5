"""From what the endpoint did, and what it is told afterwards, to the rows of its records."""

import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Self

import pydantic
from pydantic import Field, StrictBool

from routerlab.config.schema import Config
from routerlab.digests import bare_keys, conversation_id
from routerlab.providers.model import MIN_SECRET_LENGTH
from routerlab.providers.prices import billed_cost, estimated_cost
from routerlab.providers.settings import explain
from routerlab.records.rows import AttemptRow, FeedbackRow, RequestRow, RevisionRow
from routerlab.serve.http.refusal import Refusal
from routerlab.serve.reload import Revision
from routerlab.serve.routing.ask import Ask
from routerlab.serve.telemetry.exchange import Exchange
from routerlab.serve.upstream.attempt import Attempt
from routerlab.wire.messages import COUNT_TOKENS
from routerlab.wire.protocol import model_name
from routerlab.wire.values import Json


def revision_row(revision: Revision, file: Path | None) -> RevisionRow:
    config = revision.config
    routes = {
        name: {
            "model": route.model,
            "price": route.price and route.price.as_keys(),
            "target": route.shown_url,
        }
        for name, route in config.routes.items()
    }
    place = str(file.absolute()) if file else ""
    return RevisionRow(revision.id, time.time(), place, config.default_route, json.dumps(routes))


def request_row(exchange: Exchange, keys: Mapping[str, str]) -> RequestRow:
    config, ask, plan = exchange.revision.config, exchange.ask, exchange.plan
    outcome = exchange.outcome
    basics = (exchange.id, exchange.arrived, exchange.revision.id, exchange.path, exchange.status)
    if not (ask and plan):
        return RequestRow(*basics, outcome, exchange.seconds)
    choice, conversation = plan.choice, plan.pin.conversation
    advice, costs = exchange.advice.get(ask.words), [a.cost for a in exchange.advice.values()]
    strongest = config.routes[config.strongest].price
    answer = exchange.attempts[-1] if outcome == "answered" else None
    keep_prompt = config.records and config.records.prompts and ask.kind == "input"
    return RequestRow(
        *basics,
        outcome,
        exchange.seconds,
        conversation=conversation.id,
        control_share=conversation.control_share,
        control=conversation.control,
        kind="count" if exchange.path == COUNT_TOKENS else _kind(ask),
        route=plan.routes[0],
        source=choice.source,
        rules=" ".join(choice.rules),
        category=choice.category,
        confidence=choice.confidence,
        complexity=choice.complexity,
        simple=choice.simple,
        competence=plan.rating.competence,
        unrated=plan.rating.unrated,
        unfamiliar=advice.unfamiliar if advice else None,
        decision_seconds=exchange.decision_seconds,
        decision_cost=None if None in costs else sum(filter(None, costs)),
        strongest=config.strongest,
        strongest_cost=estimated_cost(answer.reply.usage, strongest) if answer else None,
        prompt=_without_keys(ask.words, keys, config) if keep_prompt else None,
    )


def attempt_rows(exchange: Exchange) -> list[AttemptRow]:
    return [_attempt_row(exchange, *each) for each in enumerate(exchange.attempts, 1)]


def _attempt_row(exchange: Exchange, number: int, attempt: Attempt) -> AttemptRow:
    assert exchange.ask is not None
    route, usage = exchange.revision.config.routes[attempt.route], attempt.reply.usage
    return AttemptRow(
        exchange.id,
        number,
        attempt.route,
        route.model or model_name(exchange.ask.body),
        attempt.reply.model,
        attempt.status,
        attempt.failure,
        attempt.first_byte_seconds,
        attempt.seconds,
        usage.input_tokens,
        usage.output_tokens,
        usage.cache_read_tokens,
        usage.cache_write_tokens,
        # The counts in a stream that broke off are those of its start.
        estimated_cost(usage, route.price) if attempt.has_final_usage else None,
        billed_cost(usage, route.price),
    )


def _kind(ask: Ask) -> str:
    return "follow-up" if ask.kind == "input" and ask.follow_up else ask.kind


def _without_keys(words: str, keys: Mapping[str, str], config: Config) -> str:
    for key in (*bare_keys(keys), *config.secrets):
        if len(key) >= MIN_SECRET_LENGTH:
            words = words.replace(key, "[redacted]")
    return words


class Feedback(pydantic.BaseModel, extra="forbid"):
    request: Annotated[str, Field(pattern="^req_[0-9a-f]{32}$")] | None = None
    conversation: Annotated[str, Field(pattern="^conv_[0-9a-f]{32}$")] | None = None
    session: Annotated[str, Field(min_length=1)] | None = None
    score: Annotated[float, Field(ge=0, le=1, strict=True)] | None = None
    accepted: StrictBool | None = None
    corrected: StrictBool | None = None

    @pydantic.model_validator(mode="after")
    def _complete(self) -> Self:
        if [self.request, self.conversation, self.session].count(None) != 2:
            raise ValueError(
                "give one of request (a reply's x-routerlab-request), conversation (its "
                "x-routerlab-conversation) and session (the client's own id)"
            )
        if [self.score, self.accepted, self.corrected].count(None) == 3:
            raise ValueError("give a score from 0 to 1, or accepted or corrected as true or false")
        return self


def feedback_row(body: Json, owner: str) -> FeedbackRow:
    try:
        given = Feedback.model_validate(body)
    except pydantic.ValidationError as error:
        faults = "; ".join(explain(fault, "docs/audit.md") for fault in error.errors())
        raise Refusal(400, f"The feedback cannot be used: {faults}.") from None
    conversation = conversation_id(owner, given.session) if given.session else given.conversation
    return FeedbackRow(
        time.time(), given.request, conversation, given.score, given.accepted, given.corrected
    )
