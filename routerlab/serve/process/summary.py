"""Adding up what one run of the endpoint sent to each route, and what that cost."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from routerlab.records.rows import NEVER_RAN, TIME_OUTS, AttemptRow
from routerlab.serve.revisions import Revisions
from routerlab.serve.services import Services
from routerlab.serve.telemetry.exchange import Exchange
from routerlab.serve.telemetry.recording import attempt_rows

HEADINGS = ("route", "requests", "failed", "tokens in", "tokens out", "cost")
TOKEN_COUNTS = ("/count_tokens", "/input_tokens")  # the endings of paths that ask no model


@dataclass
class Spending:
    """The sums over some calls. `cost` is in USD, and lacks the calls of unknown cost."""

    calls: int = 0
    failed: int = 0
    input_tokens: float = 0
    output_tokens: float = 0
    cost: float = 0
    unknown_costs: int = 0

    def add_call(self, cost: float | None) -> None:
        """Count a call, whose cost may be unknown."""
        self.calls += 1
        self.cost += cost or 0
        self.unknown_costs += cost is None

    def add_attempt(self, attempt: AttemptRow) -> None:
        """Count a call to a route, with its tokens."""
        self.add_call(_cost(attempt))
        self.failed += bool(attempt.failure) or (attempt.status or 0) >= 400
        self.input_tokens += attempt.input_tokens or 0
        self.output_tokens += attempt.output_tokens or 0

    def describe_cost(self) -> str:
        """Return the cost in words that never pass an unknown cost off as nothing."""
        known = f"${self.cost:,.4f}"
        if not self.unknown_costs:
            return known
        return f"{known} + {self.unknown_costs} unknown" if self.cost else "unknown"

    def cells(self) -> list[str]:
        """Return the figures under `HEADINGS`, without the first."""
        counts = (self.calls, self.failed, self.input_tokens, self.output_tokens)
        return [*(f"{count:,.0f}" for count in counts), self.describe_cost()]


class SummarisingServices(Services):
    """Services that also add up their own requests, whether or not records are kept."""

    def __init__(self, revisions: Revisions, body_memory: int) -> None:
        super().__init__(revisions, body_memory)
        self._by_route: defaultdict[str, Spending] = defaultdict(Spending)
        self._total, self._deciding = Spending(), Spending()
        self._requests = self._errors = 0

    def record(self, exchange: Exchange, client_keys: Mapping[str, str]) -> None:
        super().record(exchange, client_keys)
        if exchange.path.endswith(TOKEN_COUNTS):
            return
        self._requests += 1
        self._errors += exchange.outcome == "failed"
        for advice in exchange.advice.values():
            self._deciding.add_call(advice.cost)
        for attempt in attempt_rows(exchange):
            self._by_route[attempt.route].add_attempt(attempt)
            self._total.add_attempt(attempt)

    def summary(self) -> str:
        """Return a table of the routes that were called, and a line on what went wrong."""
        if not self._requests:
            return "No request for a model reached the endpoint."
        rows = [[name, *spending.cells()] for name, spending in sorted(self._by_route.items())]
        if len(rows) > 1:
            rows.append(["total", *self._total.cells()])
        lines = _align([HEADINGS, *rows]) if rows else []
        if self._deciding.cost or self._deciding.unknown_costs:
            lines.append(f"Cost of deciding: {self._deciding.describe_cost()}.")
        failed_open = self.metrics.event_counts().get("fail_open", 0)
        counts = f"Requests: {self._requests}. Failed open: {failed_open}. Errors: {self._errors}."
        return "\n".join([*lines, counts])


def _cost(attempt: AttemptRow) -> float | None:
    """Return what a call cost, as the audit counts it: one that was refused is free."""
    for cost in (attempt.billed_cost, attempt.estimated_cost):
        if cost is not None:
            return cost
    return 0 if _was_refused(attempt) else None


def _was_refused(attempt: AttemptRow) -> bool:
    """Tell whether no model worked on a call, so that providers do not bill it."""
    turned_away = (attempt.status or 0) >= 300 and attempt.status not in TIME_OUTS
    never_ran = bool(NEVER_RAN.fullmatch(attempt.failure or ""))
    return (turned_away or never_ran) and not (attempt.input_tokens or attempt.output_tokens)


def _align(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return the lines of a table, with its first column to the left and the rest to the right."""
    name_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "  ".join([name.ljust(name_width), *map(str.rjust, figures, widths)])
        for name, *figures in rows
    ]
