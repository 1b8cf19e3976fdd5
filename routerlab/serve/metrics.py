"""What the endpoint has done: a log line per decision, health's counters, and Prometheus."""

import collections
import json
import logging
import time
from dataclasses import dataclass, field

from prometheus_client import CollectorRegistry, Counter, Histogram

from routerlab.serve.decide import Plan
from routerlab.serve.upstream import Attempt

log = logging.getLogger(__name__)

STATS = (
    *("routed", "cache_hits", "fail_open", "upgraded"),
    *("lowconf_demoted", "overflow_rerouted", "errors"),
)
BY_SOURCE = {"cache": "cache_hits", "fail-open": "fail_open"}
SECONDS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600)


@dataclass
class Exchange:
    """All that happened to one request, filled in as it goes."""

    started: float = field(default_factory=time.perf_counter)
    plan: Plan | None = None
    attempts: list[Attempt] = field(default_factory=list)
    status: int | None = None  # what the client was sent; None if it left first


class Metrics:
    def __init__(self) -> None:
        self.stats = collections.Counter(dict.fromkeys(STATS, 0))
        self.registry = CollectorRegistry()
        self._decisions = self._counter("decisions", "Decisions", "route", "source")
        self._requests = self._counter("requests", "Requests, by the status sent", "status")
        self._attempts = self._counter("attempts", "Calls to upstreams", "route", "outcome")
        self._tokens = self._counter("tokens", "Tokens that upstreams reported", "route", "kind")
        self._deciding = self._histogram("decision", "From a request's arrival to its decision")
        self._answering = self._histogram("request", "From a request's arrival to its last byte")

    def decided(self, exchange: Exchange, kind: str) -> None:
        assert exchange.plan is not None
        choice, route = exchange.plan.choice, exchange.plan.routes[0]
        seconds = time.perf_counter() - exchange.started
        for name in (BY_SOURCE.get(choice.source, "routed"), *choice.rules):
            if name in self.stats:
                self.stats[name] += 1
        self._decisions.labels(route, choice.source).inc()
        self._deciding.observe(seconds)
        log.info(
            "route=%s source=%s confidence=%.2f complexity=%s request=%s ms=%.1f",
            *(json.dumps(route), choice.source, choice.confidence, choice.complexity),
            *(kind, 1000 * seconds),
        )

    def finished(self, exchange: Exchange) -> None:
        self._requests.labels(exchange.status or "left").inc()
        self._answering.observe(time.perf_counter() - exchange.started)
        for attempt in exchange.attempts:
            outcome = "failed" if attempt.failure else "answered" if attempt.status else "left"
            self._attempts.labels(attempt.route, outcome).inc()
            for kind, count in attempt.reading.usage.items():
                self._tokens.labels(attempt.route, kind).inc(count)
        failed = exchange.attempts and exchange.attempts[-1].failure
        self.stats["errors"] += bool(failed or (exchange.status or 0) >= 500)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"routerlab_{name}", meaning, labels, registry=self.registry)

    def _histogram(self, name: str, meaning: str) -> Histogram:
        return Histogram(
            f"routerlab_{name}_seconds", meaning, buckets=SECONDS, registry=self.registry
        )
