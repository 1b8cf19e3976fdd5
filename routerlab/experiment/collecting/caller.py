"""Making many calls: side by side, once each, and within the budget."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import NamedTuple, TypeAlias

import openai

from routerlab.errors import RouterlabError
from routerlab.experiment.collecting.budget import Budget
from routerlab.experiment.collecting.endpoint import Endpoint, Messages
from routerlab.experiment.collecting.store import Call, Store, key_of

# A reply; the words of an error; or None if the cap stopped the call from being made.
Outcome: TypeAlias = Call | str | None

FAILURES_IN_A_ROW = 8
HOPELESS = {401: "its api_key_env", 402: "the account's credit", 404: "its target and model"}


class Question(NamedTuple):
    endpoint: Endpoint
    id: str
    messages: Messages

    @property
    def key(self) -> str:
        return key_of(self.endpoint.name, {**self.endpoint.request, "messages": self.messages})


class Caller:
    """Threads make the calls, so it does not matter whether an event loop is running."""

    def __init__(self, store: Store, cap: float, concurrency: int) -> None:
        self.store, self.budget, self.concurrency = store, Budget(cap, store), concurrency
        self.capped = False
        self._stopping = False
        self._failures: Counter[Endpoint] = Counter()

    def ask(self, questions: Sequence[Question], tick: Callable[[], object]) -> list[Outcome]:
        """`tick` is called as each question is settled."""
        keys = [question.key for question in questions]
        new = {k: q for k, q in zip(keys, questions, strict=True) if k not in self.store.calls}
        for _ in range(len(keys) - len(new)):
            tick()
        errors = {}
        with ThreadPoolExecutor(self.concurrency) as threads:
            try:
                # A local server may hold one model at a time, so its models take turns.
                for _, turn in groupby(new, lambda k: new[k].endpoint.local and new[k].endpoint):
                    calls = {key: threads.submit(self._call, key, new[key]) for key in turn}
                    for key, call in calls.items():
                        errors[key] = call.result()
                        tick()
            except BaseException:
                # Calls under way are paid for. Leaving the block waits until they are stored.
                self._stopping = True
                raise
        return [self.store.calls.get(key) or errors[key] for key in keys]

    def _call(self, key: str, question: Question) -> str | None:
        """Store the reply, or return the error."""
        endpoint, id_, messages = question
        with self.budget.turn(endpoint.name) as allowed:
            if not allowed:
                self.capped = True
            if self.capped or self._stopping:
                return None
            try:
                call = endpoint.ask(messages)
            except openai.OpenAIError as error:
                self._count_failure(endpoint, error)
                return endpoint.describe(error)
            self._failures[endpoint] = 0
            cost, _ = endpoint.cost(messages, call)
            spent = max(cost, call.cost or 0)
            self.store.add(key, endpoint.name, id_, call, spent)
            return None

    def _count_failure(self, endpoint: Endpoint, error: openai.OpenAIError) -> None:
        """Stop the run if the fault is the endpoint's, and not this input's."""
        unreachable = type(error) is openai.APIConnectionError
        self._failures[endpoint] += unreachable or endpoint.name not in self.store.dearest
        remedy = HOPELESS.get(getattr(error, "status_code", 0))
        if remedy or self._failures[endpoint] >= FAILURES_IN_A_ROW:
            self._stopping = True
            raise RouterlabError(
                f"{endpoint.name!r} at {endpoint.url.origin()} does not answer: "
                f"{endpoint.describe(error)}. Check {remedy or 'the server and the request'}, and "
                f"run this again. The replies so far are kept in {self.store.path}."
            ) from None
