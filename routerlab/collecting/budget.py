"""A spending cap that holds while calls run side by side."""

import math
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from routerlab.collecting.models import NamedModel
from routerlab.collecting.replies_file import StoredCall, complete_usage
from routerlab.providers.prices import call_cost
from routerlab.wire.request import Request, output_limit

DEFAULT_MAX_REPLY_TOKENS = 32_000  # what a reply is allowed for, if the request sets no limit
SAFETY_FACTOR = 2  # on an input's estimated tokens, and on the costliest call so far
CALLS_AT_ONCE_PER_ANSWER = 4  # a model's first answers show whether it bills as its price says


class Budget:
    """A spending cap, which decides when a call may start.

    A call's cost is known only afterwards. So calls run side by side only while the worst case of
    them all fits under the cap. Past that they run one at a time, for as long as the likely cost of
    the next one fits.
    """

    def __init__(
        self, cap: float, earlier_calls: Iterable[StoredCall], models: Sequence[NamedModel]
    ) -> None:
        self.cap, self.spent = cap, 0.0
        self._max_cost_seen: dict[str, float] = {}  # by the name of each model that has answered
        self._answers: Counter[str] = Counter()
        self._longest_input: defaultdict[str, float] = defaultdict(float)  # estimated tokens
        self._in_flight: list[tuple[str, float]] = []  # each call's model and worst case
        self._changed = threading.Condition()
        for call in earlier_calls:
            self.charge(call, _cost_at_todays_price(call, models))

    def charge(self, call: StoredCall, cost: float) -> None:
        """Count a call that has ended."""
        with self._changed:
            self.spent += cost
            if not call.reply.error:
                name = call.model_name
                self._max_cost_seen[name] = max(cost, self._max_cost_seen.get(name, 0))
                self._answers[name] += 1

    def has_answered(self, model: NamedModel) -> bool:
        """Tell whether a call to this model has succeeded, in this run or an earlier one."""
        return model.name in self._max_cost_seen

    def rounds_left(self, models: Sequence[NamedModel]) -> float:
        """Return how often a call to each of these models still fits; 0 until all have answered."""
        if not all(map(self.has_answered, models)):
            return 0
        cost = sum(self._max_cost_seen[model.name] for model in models)
        return (self.cap - self.spent) / cost if cost else math.inf

    @contextmanager
    def reserve(self, model: NamedModel, request: Request) -> Iterator[bool]:
        """Wait for a call's turn, and yield whether it may be made."""
        with self._changed:
            self._changed.wait_for(
                lambda: not self._in_flight or self._can_run_in_parallel(model, request)
            )
            is_allowed = self.spent + self._likely_cost(model, request) <= self.cap
            if is_allowed:
                longest = max(self._longest_input[model.name], request.estimated_tokens)
                self._longest_input[model.name] = longest
            self._in_flight.append(reserved := (model.name, self._worst_case(model, request)))
        try:
            yield is_allowed
        finally:
            with self._changed:
                self._in_flight.remove(reserved)
                self._changed.notify_all()

    def _can_run_in_parallel(self, model: NamedModel, request: Request) -> bool:
        """Tell whether a call may start beside those under way."""
        if self.cap == math.inf:
            return True
        own_calls = sum(name == model.name for name, _ in self._in_flight)
        if own_calls >= CALLS_AT_ONCE_PER_ANSWER * self._answers[model.name]:
            return False
        reserved = sum(worst_case for _, worst_case in self._in_flight)
        return self.spent + reserved + self._worst_case(model, request) <= self.cap

    def _likely_cost(self, model: NamedModel, request: Request) -> float:
        """Return the model's costliest call so far, or more for a far longer input."""
        max_seen = self._max_cost_seen.get(model.name, 0)
        if request.estimated_tokens < SAFETY_FACTOR * self._longest_input[model.name]:
            return max_seen
        return max(max_seen, float(model.price.cost(request.estimated_tokens, 1)))

    def _worst_case(self, model: NamedModel, request: Request) -> float:
        """Return the most that a call could cost, which is unknown until the model has answered."""
        if not self.has_answered(model):
            return math.inf
        longest = output_limit(request.options) or DEFAULT_MAX_REPLY_TOKENS
        by_price: float = model.price.cost(SAFETY_FACTOR * request.estimated_tokens, longest)
        return max(by_price, SAFETY_FACTOR * self._max_cost_seen[model.name])


def _cost_at_todays_price(call: StoredCall, models: Sequence[NamedModel]) -> float:
    """Return what a call cost, by the price that this run gives its model: it may be corrected."""
    for model in models:
        is_same_model = (
            call.model_name == model.name
            and call.model_id in (None, model.model.model)
            and call.host in (None, model.url.host)
        )
        if is_same_model:
            usage = complete_usage(call.reply, call.estimated_input_tokens)
            cost = call_cost(usage, model.price)
            return call.spent if cost is None else cost
    return call.spent
