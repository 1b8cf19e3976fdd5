"""What the endpoint has done: a log line per decision, health's counters, and Prometheus."""

import functools
import json
import logging
import os
from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.multiprocess import MultiProcessCollector

from routerlab.serve.telemetry.exchange import Exchange
from routerlab.wire.usage import Usage

log = logging.getLogger(__name__)

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # names where workers add up their counts
STATS = (
    *("routed", "cache_hits", "fail_open", "upgraded"),
    *("lowconf_demoted", "overflow_rerouted", "errors"),
)
COUNTED_AS = {"cache": "cache_hits", "fail-open": "fail_open", "low_competence": "upgraded"}
SECONDS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self._events = self._counter("events", "Health's counters, rules and lost records", "name")
        self._decisions = self._counter("decisions", "Decisions", "route", "source")
        self._requests = self._counter("requests", "Requests, by the status sent", "status")
        self._attempts = self._counter("attempts", "Calls to upstreams", "route", "outcome")
        self._tokens = self._counter("tokens", "Tokens that upstreams reported", "route", "kind")
        self._deciding = self._histogram("decision", "From a request's arrival to its decision")
        self._answering = self._histogram("request", "From a request's arrival to its last byte")
        if os.environ.get(SHARED_FOLDER):
            MultiProcessCollector(registry := CollectorRegistry())  # type: ignore[no-untyped-call]
            self.registry = registry

    def count(self, event: str) -> None:
        self._events(event).inc()

    def events(self) -> dict[str, int]:
        return {
            sample.labels["name"]: int(sample.value)
            for family in self.registry.collect()
            for sample in family.samples
            if sample.name == "routerlab_events_total"
        }

    def decided(self, exchange: Exchange) -> None:
        assert exchange.plan is not None and exchange.ask is not None
        choice, route = exchange.plan.choice, exchange.plan.routes[0]
        self.count(COUNTED_AS.get(choice.source, "routed"))
        for rule in choice.rules:
            self.count(COUNTED_AS.get(rule, rule))
        self._decisions(route, choice.source).inc()
        self._deciding.observe(exchange.decision_seconds)
        log.info(
            "route=%s source=%s confidence=%.2f complexity=%s request=%s ms=%.1f",
            *(json.dumps(route), choice.source, choice.confidence, choice.complexity),
            *(exchange.ask.kind, 1000 * exchange.decision_seconds),
        )

    def finished(self, exchange: Exchange) -> None:
        self._requests(exchange.status or "left").inc()
        self._answering.observe(exchange.seconds)
        for attempt in exchange.attempts:
            outcome = "failed" if attempt.failure else "answered" if attempt.status else "left"
            self._attempts(attempt.route, outcome).inc()
            for kind, count in _tokens_by_kind(attempt.reply.usage).items():
                if count:
                    self._tokens(attempt.route, kind).inc(count)
        if (exchange.attempts and exchange.attempts[-1].failure) or (exchange.status or 0) >= 500:
            self.count("errors")

    def _counter(self, name: str, meaning: str, *labels: str) -> Callable[..., Counter]:
        counter = Counter(f"routerlab_{name}", meaning, labels, registry=self.registry)
        return functools.cache(counter.labels)  # finding a label takes longer than counting

    def _histogram(self, name: str, meaning: str) -> Histogram:
        return Histogram(
            f"routerlab_{name}_seconds", meaning, buckets=SECONDS, registry=self.registry
        )


def _tokens_by_kind(usage: Usage) -> dict[str, float | None]:
    """Return counts that do not overlap, so that they can be added up."""
    cached = (usage.cache_read_tokens or 0) + (usage.cache_write_tokens or 0)
    return {
        "input": max((usage.input_tokens or 0) - cached, 0),
        "output": usage.output_tokens,
        "cache_read": usage.cache_read_tokens,
        "cache_write": usage.cache_write_tokens,
    }
