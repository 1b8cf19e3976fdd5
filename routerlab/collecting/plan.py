"""What a run is expected to cost and take, and where its text goes, before anything is sent."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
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
        cost: The expected bill for them in USD, whatever the cap.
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

    def __str__(self) -> str:
        if not self.calls:
            return "Every reply is kept already, so nothing is sent."
        table = self.by_model.to_string(
            formatters={"cost": money, "calls": "{:,}".format}, index_names=False
        )
        lines = [
            f"Expect {self.calls:,} calls, about {money(self.cost)} and {duration(self.seconds)}. "
            f"The requests' text goes to {', '.join(self.hosts)}.",
            table,
        ]
        if self.cost > self.cost_left:
            lines.append(
                f"max_cost leaves {money(self.cost_left)}, so the run will stop after about "
                f"{self.cost_left / self.cost:.0%} of that."
            )
        return "\n".join(lines)


class ExpectedCall(NamedTuple):
    """A call that is still to be made."""

    model: NamedModel
    input_tokens: float
    output_tokens: float
    seconds: float | None = None  # what the logged call took


def make_plan(
    items: Sequence[PreparedInput],
    models: Sequence[NamedModel],
    panel: Panel | None,
    answers: Mapping[str, StoredCall],
    *,
    concurrency: int,
    cost_left: float,
) -> Plan:
    """Return the plan for the calls whose replies are not among the stored `answers`."""
    earlier: defaultdict[str, list[StoredCall]] = defaultdict(list)
    for stored in answers.values():
        earlier[stored.model_name].append(stored)
    # A model's earlier replies show best how long and how slow its next ones will be.
    usual_tokens = {
        name: _mean([call.reply.usage.output_tokens for call in calls])
        for name, calls in earlier.items()
    }
    usual_seconds = {name: _mean([c.latency for c in calls]) for name, calls in earlier.items()}

    counts, costs, seconds = Counter[NamedModel](), defaultdict[NamedModel, float](float), 0.0
    for call in _expected_calls(items, models, panel, answers):
        model = call.model
        written = usual_tokens.get(model.name) or call.output_tokens
        counts[model] += 1
        costs[model] += model.price.cost(call.input_tokens, written)
        by_length = FIRST_TOKEN_SECONDS + written / TOKENS_PER_SECOND
        seconds += usual_seconds.get(model.name) or call.seconds or by_length
    by_model = pd.DataFrame(
        [(model.url.host, counts[model], costs[model]) for model in counts],
        index=[model.name if model in models else f"{model.name} (judge)" for model in counts],
        columns=["host", "calls", "cost"],
    )
    hosts = tuple(dict.fromkeys(by_model["host"]))
    total = math.fsum(costs.values())
    return Plan(counts.total(), total, seconds / concurrency, hosts, by_model, max(cost_left, 0))


def _expected_calls(
    items: Sequence[PreparedInput],
    models: Sequence[NamedModel],
    panel: Panel | None,
    answers: Mapping[str, StoredCall],
) -> Iterator[ExpectedCall]:
    """Yield each call once. A reply that is still to come is taken to need all of its judging."""
    planned: set[str] = set()

    def is_new(call: PlannedCall) -> bool:
        is_known = call.key in planned or call.stored_answer(answers)
        planned.add(call.key)
        return not is_known

    for model in models:
        limit = output_limit(model.shared_fields | model.model.request)
        for item in items:
            call = PlannedCall(model, item.row["id"], item.request)
            if is_new(call):
                expected = _expect_reply(item, model, limit)
                yield expected
                yield from _expect_judging(expected, panel) if panel else ()
            elif panel and (stored := call.stored_answer(answers)):
                for judging in filter(is_new, panel.calls(item, stored.reply)):
                    size = judging.asked.content.estimated_tokens
                    yield ExpectedCall(judging.model, size, JUDGE_REPLY_TOKENS)


def _expect_reply(item: PreparedInput, model: NamedModel, limit: int) -> ExpectedCall:
    """Return a call as large as the logged one, or else of its text's size and a usual reply."""
    sent, written, seconds = item.request.content.estimated_tokens, float(REPLY_TOKENS), None
    if logged := item.logged:
        sent = logged.reply.usage.input_tokens or sent
        written = logged.reply.usage.output_tokens or estimate_tokens(logged.reply.transcript)
        seconds = logged.latency
    limit = limit or output_limit(item.request.body)
    return ExpectedCall(model, sent, min(written, limit or math.inf), seconds)


def _expect_judging(reply: ExpectedCall, panel: Panel) -> list[ExpectedCall]:
    replies_shown = panel.questions_per_reply
    size = JUDGE_INSTRUCTION_TOKENS + reply.input_tokens + replies_shown * reply.output_tokens
    return [ExpectedCall(judge, size, JUDGE_REPLY_TOKENS) for judge in panel.calls_per_reply]


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
