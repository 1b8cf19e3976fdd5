"""Adding up a log's calls as they pass: totals by model and by kind, times, and the sample."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple

from routerlab.traffic.call import LoggedCall
from routerlab.traffic.kinds import BATCH_SIZE, KindFinder, RequestSketch, sketch_request
from routerlab.traffic.period import Calendar
from routerlab.traffic.pricing import PriceList
from routerlab.traffic.sampling import Sampler
from routerlab.traffic.totals import CallTotals
from routerlab.wire.usage import Usage
from routerlab.wire.values import valid_unicode

UNNAMED_MODEL = "logged"
ROUTER_ALIASES = {"auto", "router", "model-router", "routerlab", "kev-router"}
MAX_MODELS, OTHER_MODELS = 500, "other models"
MAX_NAME_CHARACTERS = 200
LATEST_TIMESTAMP = 10**10


class Unsorted(NamedTuple):
    """What is kept of a call until its group of requests is known."""

    sketch: RequestSketch
    usage: Usage
    cost: float | None
    has_failed: bool
    group: list[int]  # shared with the call's copy in the sample


class Tally:
    """Everything that is kept of a log. Its size does not grow with the log's.

    Attributes:
        estimates: How many costs were estimated in each way.
        without_text: How many answered calls lack the text of their request or reply.
        batched: How many calls went through a batch interface.
    """

    def __init__(self, model: str | None, prices: PriceList, sample_size: int) -> None:
        self.by_model: defaultdict[str, CallTotals] = defaultdict(CallTotals)
        self.calendar = Calendar()
        self.estimates: Counter[str] = Counter()
        self.without_text = self.batched = 0
        self._wanted_model, self._prices = model, prices
        self._leader = model  # the model whose requests are wanted, as far as can be told yet
        self._sampler, self._kinds = Sampler(sample_size), KindFinder()
        self._by_group: defaultdict[int, CallTotals] = defaultdict(CallTotals)
        self._unsorted: list[Unsorted] = []

    def add(self, call: LoggedCall) -> None:
        """Count a call, and keep it if it is drawn for the sample."""
        reply, model = call.reply, self._model_of(call)
        cost, estimate = self._prices.cost(call, model)
        if len(self.by_model) >= MAX_MODELS and model not in self.by_model:
            model = model if model == self._wanted_model else OTHER_MODELS
        has_failed = bool(reply.error)
        self.by_model[model].count(reply.usage, cost, has_failed=has_failed)
        self.batched += call.is_batched
        if estimate:
            self.estimates[estimate] += 1
        if call.timestamp is not None and 0 < call.timestamp < LATEST_TIMESTAMP:
            self.calendar.add(call.timestamp)

        group: list[int] = []
        if has_failed:
            pass
        elif not _has_text(call):
            self.without_text += 1
        elif (priority := self._sampler.draw(model)) is not None:
            priced = replace(call, model=model, cost=cost)
            self._sampler.keep(priced, priority, group, self._leader_after(model))

        sketch = sketch_request(call.request.content) if call.request else RequestSketch()
        self._unsorted.append(Unsorted(sketch, reply.usage, cost, has_failed, group))
        if len(self._unsorted) == BATCH_SIZE:
            self._sort_into_groups()

    def finish(self, model: str) -> tuple[dict[str, CallTotals], list[LoggedCall]]:
        """Return the totals by kind, and the sample in which this model's calls come first."""
        self._sort_into_groups()
        names = self._kinds.names({group: each.cost for group, each in self._by_group.items()})
        by_kind: defaultdict[str, CallTotals] = defaultdict(CallTotals)
        for group, totals in self._by_group.items():
            by_kind[names[group]] += totals
        sample = [replace(call, kind=names[group]) for call, group in self._sampler.take(model)]
        return dict(by_kind), sample

    def _model_of(self, call: LoggedCall) -> str:
        """Return the name that was asked for, unless that left the choice to a router."""
        asked, reported = call.model, call.reply.model
        is_alias = asked and asked.rpartition("/")[2].lower() in ROUTER_ALIASES
        name = (reported if is_alias else asked) or asked or reported or self._wanted_model
        return valid_unicode(name or UNNAMED_MODEL)[:MAX_NAME_CHARACTERS]

    def _leader_after(self, model: str) -> str:
        """Return the leading model, now that this one has had a call."""
        leader = self._leader or model
        if not self._wanted_model and self.by_model[model].rank > self.by_model[leader].rank:
            leader = model
        self._leader = leader
        return leader

    def _sort_into_groups(self) -> None:
        groups = self._kinds.add([call.sketch for call in self._unsorted])
        for call, group in zip(self._unsorted, groups, strict=True):
            self._by_group[group].count(call.usage, call.cost, has_failed=call.has_failed)
            call.group.append(group)
        self._unsorted = []


def _has_text(call: LoggedCall) -> bool:
    """Tell whether a call has a request to replay, and a reply to compare with."""
    has_request = call.request is not None and any(m.parts for m in call.request.content.messages)
    return has_request and bool(call.reply.text.strip() or call.reply.tool_calls)
