"""What the endpoint has done: a log line per decision, health's counters, and Prometheus."""

import functools
import json
import logging
import os
from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.multiprocess import MultiProcessCollector

from routerlab.serve.routing.state import Choice
from routerlab.serve.telemetry.exchange import Exchange
from routerlab.serve.upstream.attempt import Attempt
from routerlab.wire.usage import Usage

log = logging.getLogger(__name__)

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"  # names the folder in which workers keep their counts
HEALTH_COUNTERS = (
    *("routed", "cache_hits", "fail_open", "upgraded"),
    *("lowconf_demoted", "overflow_rerouted", "errors"),
)
COUNTED_AS = {"cache": "cache_hits", "fail-open": "fail_open", "low_competence": "upgraded"}
BUCKETS_S = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600)


class Metrics:
    """The counters of this process, or of all workers if they share a folder for them."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self._events = self._counter("events", "Health's counters, rules and lost records", "name")
        self._decisions = self._counter("decisions", "Decisions", "route", "source")
        self._requests = self._counter("requests", "Requests, by the status sent", "status")
        self._attempts = self._counter("attempts", "Calls to upstreams", "route", "outcome")
        self._tokens = self._counter("tokens", "Tokens that upstreams reported", "route", "kind")
        self._deciding = self._histogram("decision", "From a request's arrival to its decision")
        self._answering = self._histogram("request", "From a request's arrival to its last byte")
        if os.environ.get(FOLDER_VARIABLE):
            MultiProcessCollector(registry := CollectorRegistry())  # type: ignore[no-untyped-call]
            self.registry = registry

    def count_event(self, event: str) -> None:
        """Add one to the counter of this name."""
        self._events(event).inc()

    def event_counts(self) -> dict[str, int]:
        """Return how often each event has been counted."""
        return {
            sample.labels["name"]: int(sample.value)
            for family in self.registry.collect()
            for sample in family.samples
            if sample.name == "routerlab_events_total"
        }

    def count_decision(self, exchange: Exchange) -> None:
        """Count and log the decision that has just been made."""
        assert exchange.decision is not None and exchange.request is not None
        choice, route = exchange.decision.choice, exchange.decision.routes[0]
        self.count_event(COUNTED_AS.get(choice.source, "routed"))
        for rule in choice.rules:
            self.count_event(COUNTED_AS.get(rule, rule))
        self._decisions(route, choice.source).inc()
        self._deciding.observe(exchange.decision_seconds)
        _log_decision(route, choice, exchange.request.kind, exchange.decision_seconds)

    def count_request(self, exchange: Exchange) -> None:
        """Count a finished request, with its attempts and their tokens."""
        self._requests(exchange.status or "left").inc()
        self._answering.observe(exchange.seconds)
        for attempt in exchange.attempts:
            self._attempts(attempt.route, _outcome(attempt)).inc()
            for kind, count in _tokens_by_kind(attempt.reply.usage).items():
                if count:
                    self._tokens(attempt.route, kind).inc(count)
        last_attempt_failed = exchange.attempts and exchange.attempts[-1].failure
        if last_attempt_failed or (exchange.status or 0) >= 500:
            self.count_event("errors")

    def _counter(self, name: str, meaning: str, *labels: str) -> Callable[..., Counter]:
        counter = Counter(f"routerlab_{name}", meaning, labels, registry=self.registry)
        return functools.cache(counter.labels)  # finding a label takes longer than counting

    def _histogram(self, name: str, meaning: str) -> Histogram:
        return Histogram(
            f"routerlab_{name}_seconds", meaning, buckets=BUCKETS_S, registry=self.registry
        )


def _log_decision(route: str, choice: Choice, kind: str, seconds: float) -> None:
    if not log.isEnabledFor(logging.INFO):
        return
    line = "route=%s source=%s confidence=%.2f complexity=%s request=%s ms=%.1f"
    grounds = (choice.source, choice.confidence, choice.complexity)
    values = (json.dumps(route), *grounds, kind, 1000 * seconds)
    # `log.info` would search the stack for its caller on every request.
    log.handle(log.makeRecord(log.name, logging.INFO, __file__, 0, line, values, None))


def _outcome(attempt: Attempt) -> str:
    if attempt.failure:
        return "failed"
    return "answered" if attempt.status else "left"


def _tokens_by_kind(usage: Usage) -> dict[str, float | None]:
    """Return counts that do not overlap, so that they can be added up."""
    cached = (usage.cache_read_tokens or 0) + (usage.cache_write_tokens or 0)
    return {
        "input": max((usage.input_tokens or 0) - cached, 0),
        "output": usage.output_tokens,
        "cache_read": usage.cache_read_tokens,
        "cache_write": usage.cache_write_tokens,
    }
