"""Turning what the endpoint did into the rows of its records."""

import json
import time
from collections.abc import Mapping
from pathlib import Path

from routerlab.config.schema import Config
from routerlab.digests import bare_keys
from routerlab.providers.model import MIN_SECRET_LENGTH
from routerlab.providers.prices import billed_cost, estimated_cost
from routerlab.records.rows import AttemptRow, RequestRow, RevisionRow
from routerlab.serve.revisions import Revision
from routerlab.serve.routing.request import RoutingRequest
from routerlab.serve.routing.rules import UNROUTED
from routerlab.serve.telemetry.exchange import Exchange
from routerlab.serve.upstream.attempt import Attempt
from routerlab.wire.messages import COUNT_TOKENS


def revision_row(revision: Revision, file: Path | None) -> RevisionRow:
    """Return the row that describes a revision's routes."""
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
    """Return the row for a finished request. `keys` are the client's, to redact its prompt."""
    config, request, decision = exchange.config, exchange.request, exchange.decision
    outcome = exchange.outcome
    basics = (exchange.id, exchange.arrived, exchange.revision.id, exchange.path, exchange.status)
    if not (request and decision) or decision.choice.source == UNROUTED:
        return RequestRow(*basics, outcome, exchange.seconds)
    choice, conversation = decision.choice, decision.state.conversation
    advice = exchange.advice.get(request.words)
    costs = [each.cost for each in exchange.advice.values()]
    strongest_price = config.routes[config.strongest_route].price
    answer = exchange.attempts[-1] if outcome == "answered" else None
    keep_prompt = config.records and config.records.prompts and request.kind == "input"
    return RequestRow(
        *basics,
        outcome,
        exchange.seconds,
        conversation=conversation.id,
        control_share=conversation.control_share,
        control=conversation.is_control,
        kind="count" if exchange.path == COUNT_TOKENS else _kind(request),
        route=decision.routes[0],
        source=choice.source,
        rules=" ".join(choice.rules),
        category=choice.category,
        confidence=choice.confidence,
        complexity=choice.complexity,
        simple=choice.simple,
        competence=decision.rating.competence,
        unrated=decision.rating.unrated,
        unfamiliar=advice.unfamiliar if advice else None,
        decision_seconds=exchange.decision_seconds,
        decision_cost=None if None in costs else sum(filter(None, costs)),
        strongest=config.strongest_route,
        strongest_cost=estimated_cost(answer.reply.usage, strongest_price) if answer else None,
        prompt=_without_keys(request.words, keys, config) if keep_prompt else None,
    )


def attempt_rows(exchange: Exchange) -> list[AttemptRow]:
    """Return a row for each call that was made for a request."""
    return [_attempt_row(exchange, *each) for each in enumerate(exchange.attempts, 1)]


def _attempt_row(exchange: Exchange, number: int, attempt: Attempt) -> AttemptRow:
    price, usage = attempt.price, attempt.reply.usage
    return AttemptRow(
        exchange.id,
        number,
        attempt.route,
        attempt.model,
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
        estimated_cost(usage, price) if attempt.has_final_usage else None,
        billed_cost(usage, price),
    )


def _kind(request: RoutingRequest) -> str:
    return "follow-up" if request.kind == "input" and request.is_follow_up else request.kind


def _without_keys(words: str, keys: Mapping[str, str], config: Config) -> str:
    for key in (*bare_keys(keys), *config.secrets):
        if len(key) >= MIN_SECRET_LENGTH:
            words = words.replace(key, "[redacted]")
    return words
