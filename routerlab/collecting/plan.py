"""What a run is expected to cost and take, and where its text goes, before anything is sent."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from statistics import fmean
from typing import NamedTuple

import pandas as pd

from routerlab.collecting.caller import PlannedCall
from routerlab.collecting.inputs import PreparedInput
from routerlab.collecting.models import NamedModel
from routerlab.collecting.panel import Panel
from routerlab.collecting.replies_file import StoredCall
from routerlab.units import duration, money
from routerlab.wire.request import output_limit
from routerlab.wire.tokens import estimate_tokens

# Guesses for a model that has not answered yet, where no log shows better.
REPLY_TOKENS, JUDGE_REPLY_TOKENS, JUDGE_INSTRUCTION_TOKENS = 300, 120, 200
FIRST_TOKEN_SECONDS, TOKENS_PER_SECOND = 0.5, 60


@dataclass(frozen=True)
class Plan:
    """What `collect` expects to do. As a string, it is the table that is shown before a run.

    Attributes:
        calls: How many it would make, without those whose replies are kept already.
        cost: The expected bill for them in USD, whatever the cap. Like `calls`, it is the most to
            expect where a judge or `adaptive=True` may save calls.
        seconds: The expected time for them.
        hosts: Those that would receive the requests' text.
        by_model: A row for each model and judge, with its `host`, `calls` and `cost`.
    """

    calls: int
    cost: float
    seconds: float
    hosts: tuple[str, ...]
    by_model: pd.DataFrame = field(repr=False, compare=False)
    cost_left: float = field(repr=False)  # under the cap
    savings: tuple[str, ...] = field(repr=False)  # why the run may well make fewer calls

    def __str__(self) -> str:
        if not self.calls:
            return "Every reply is kept already, so nothing is sent."
        table = self.by_model.to_string(
            formatters={"cost": money, "calls": "{:,}".format}, index_names=False
        )
        lines = [
            f"Expect {'up to ' if self.savings else ''}{self.calls:,} calls, about "
            f"{money(self.cost)} and {duration(self.seconds)}. "
            f"The requests' text goes to {', '.join(self.hosts)}.",
            table,
            *(f"{reason}, so it may well be less." for reason in self.savings),
        ]
        if self.cost > self.cost_left:
            will = "may" if self.savings else "will"
            lines.append(
                f"max_cost leaves {money(self.cost_left)}, so the run {will} stop after about "
                f"{self.cost_left / self.cost:.0%} of that."
            )
        return "\n".join(lines)


class ExpectedCall(NamedTuple):
    """A call that is still to be made."""

    model: NamedModel
    input_tokens: float
    output_tokens: float
    seconds: float | None = None  # what the logged call took


class PendingCalls:
    """Goes through a run's calls, and keeps apart those that are stored and those still to come."""

    def __init__(self, panel: Panel | None, answers: Mapping[str, StoredCall]) -> None:
        self._panel, self._answers = panel, answers
        self._names_stored = {stored.model_name for stored in answers.values()}
        self._seen: set[object] = set()
        self.expected: list[ExpectedCall] = []
        self.stored: defaultdict[NamedModel, list[StoredCall]] = defaultdict(list)
        self.may_skip_judges = False  # for a reply that turns out to equal the logged one

    def add(self, item: PreparedInput, model: NamedModel) -> None:
        """Count an input's call to a model. A reply that is still to come needs all its judging."""
        call, panel = PlannedCall(model, item.row["id"], item.request), self._panel
        if stored := self._find(call):
            for judging in panel.calls(item, stored.reply) if panel else ():
                if not self._find(judging) and self._is_first(judging):
                    size = judging.asked.content.estimated_tokens
                    self.expected.append(ExpectedCall(judging.model, size, JUDGE_REPLY_TOKENS))
        elif self._is_first(call):
            self.expected.append(reply := _expect_reply(item, model))
            if panel:
                self.expected += _expect_judging(item, reply, panel)
                self.may_skip_judges |= bool(item.logged)

    def _find(self, call: PlannedCall) -> StoredCall | None:
        # A key is a hash of the whole request, so it is not worked out for a model that is new.
        stored = call.model.name in self._names_stored and call.stored_answer(self._answers)
        if stored:
            self.stored[call.model].append(stored)
        return stored or None

    def _is_first(self, call: PlannedCall) -> bool:
        """Tell whether no equal call came before, as equal calls are made only once."""
        identity = call.model, call.asked.content.digest
        is_first = identity not in self._seen
        self._seen.add(identity)
        return is_first


def make_plan(
    items: Sequence[PreparedInput],
    models: Sequence[NamedModel],
    panel: Panel | None,
    answers: Mapping[str, StoredCall],
    *,
    concurrency: int,
    cost_left: float,
    adaptive: bool,
) -> Plan:
    """Return the plan for the calls whose replies are not among the stored `answers`."""
    pending = PendingCalls(panel, answers)
    for model, item in product(models, items):
        pending.add(item, model)
    # A model's earlier replies show best how long and how slow its next ones will be.
    earlier = pending.stored.items()
    usual_tokens = {m: _mean([c.reply.usage.output_tokens for c in calls]) for m, calls in earlier}
    usual_seconds = {m: _mean([c.latency for c in calls]) for m, calls in earlier}

    counts, costs, seconds = Counter[NamedModel](), defaultdict[NamedModel, float](float), 0.0
    for call in pending.expected:
        model = call.model
        written = usual_tokens.get(model) or call.output_tokens
        counts[model] += 1
        costs[model] += model.price.cost(call.input_tokens, written)
        by_length = FIRST_TOKEN_SECONDS + written / TOKENS_PER_SECOND
        seconds += usual_seconds.get(model) or call.seconds or by_length
    called = sorted(counts, key=lambda model: model not in models)
    by_model = pd.DataFrame(
        [(model.url.host, counts[model], costs[model]) for model in called],
        index=[model.name if model in models else f"{model.name} (judge)" for model in called],
        columns=["host", "calls", "cost"],
    )
    savings = {
        "A reply that equals the logged one needs no judge": pending.may_skip_judges,
        "A model that has clearly lost is called no more": adaptive,
    }
    return Plan(
        calls=counts.total(),
        cost=math.fsum(costs.values()),
        seconds=seconds / concurrency,
        hosts=tuple(dict.fromkeys(by_model["host"])),
        by_model=by_model,
        cost_left=max(cost_left, 0),
        savings=tuple(reason for reason, applies in savings.items() if applies),
    )


def _expect_reply(item: PreparedInput, model: NamedModel) -> ExpectedCall:
    """Return a call as large as the logged one, or else of its text's size and a usual reply."""
    sent, written, seconds = item.request.content.estimated_tokens, float(REPLY_TOKENS), None
    if logged := item.logged:
        sent = logged.reply.usage.input_tokens or sent
        written = logged.reply.usage.output_tokens or estimate_tokens(logged.reply.transcript)
        seconds = logged.latency
    limits = map(output_limit, (model.model.request, model.shared_fields, item.request.body))
    return ExpectedCall(model, sent, min(written, next(filter(None, limits), math.inf)), seconds)


def _expect_judging(item: PreparedInput, reply: ExpectedCall, panel: Panel) -> list[ExpectedCall]:
    # A judge is shown two replies where one was logged, and none of their reasoning.
    shown = 2 * estimate_tokens(item.logged.reply.answer) if item.logged else reply.output_tokens
    size = JUDGE_INSTRUCTION_TOKENS + reply.input_tokens + shown
    return [ExpectedCall(judge, size, JUDGE_REPLY_TOKENS) for judge in panel.calls_per_reply]


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
