"""Making many calls: side by side, once each, and within the budget."""

import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Self, TypeAlias

from routerlab.collecting.budget import Budget
from routerlab.collecting.models import NamedModel
from routerlab.collecting.replies_file import RepliesFile, StoredCall, complete_usage
from routerlab.errors import RouterlabError
from routerlab.progress import announce
from routerlab.providers.client import CallResult, Client
from routerlab.providers.prices import call_cost
from routerlab.wire.failures import Failure
from routerlab.wire.request import Request
from routerlab.wire.translation.request import ClientRequest

# A call that was made, whether or not it failed; or None if the cap stopped it.
CallOutcome: TypeAlias = StoredCall | None

MAX_FAILURES_IN_A_ROW = 8
WHAT_TO_CHECK = {
    Failure.UNAUTHORIZED: "its api_key_env",
    Failure.OUT_OF_CREDIT: "the account's credit",
    Failure.NOT_FOUND: "its target and model",
}


@dataclass(frozen=True)
class PlannedCall:
    """One request, to be sent to one model."""

    model: NamedModel
    input_id: str
    asked: ClientRequest

    @cached_property
    def key(self) -> str:
        """The key under which the reply is stored."""
        return self.model.call_key(self.asked)

    @cached_property
    def request(self) -> Request:
        """The request as it will be sent, from which its cost is estimated."""
        protocol = self.asked.protocol
        return protocol.read_request(
            self.model.model.adapt_body(self.model.body(self.asked), protocol)
        )

    def stored_answer(self, answers: Mapping[str, StoredCall]) -> CallOutcome:
        """Return the reply that was already paid for, or None if the call must be made."""
        stored = answers.get(self.key)
        if stored and not (stored.reply.text or stored.reply.stop_reason) and self.request.tools:
            return None  # a line that has no `stop_reason` may have left out a tool call
        return stored


class Caller:
    """Makes calls in threads, so it does not matter whether an event loop is running.

    Use it in a `with` block. However that is left, the calls under way are finished and stored.
    """

    def __init__(
        self, file: Path, models: Sequence[NamedModel], cap: float, concurrency: int
    ) -> None:
        self.concurrency = concurrency
        self.is_capped = False
        self._models = models
        self._clients = {model: Client(model.model) for model in models}
        self._threads = ThreadPoolExecutor(concurrency, "collecting")
        self._in_flight: set[str] = set()
        self._first_loss: dict[NamedModel, CallResult] = {}
        self._failures_in_a_row: Counter[NamedModel] = Counter()
        self._stopping, self._closed = threading.Event(), threading.Event()
        self.replies = RepliesFile(file)
        self.budget = Budget(cap, self.replies.calls, models)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        # Only this thread can be interrupted, so another one sees the calls to their end.
        threading.Thread(target=self._close, name="finishing calls").start()
        if count := len(self._in_flight):
            announce(
                f"Stopping. Waiting for the calls under way ({count}), as they are paid for. "
                "If you stop again, they finish in the background and are still kept."
            )
        self._closed.wait()

    def call_all(
        self, calls: Sequence[PlannedCall], on_done: Callable[[], object]
    ) -> list[CallOutcome]:
        """Return each call's outcome, from the file if it is there. Call `on_done` for each."""
        outcomes = {call.key: call.stored_answer(self.replies.answers) for call in calls}
        new = {call.key: call for call in calls if outcomes[call.key] is None}
        for _ in range(len(calls) - len(new)):
            on_done()
        # A local server may hold one model at a time, so its models take turns.
        by_model = sorted(new.values(), key=lambda call: self._models.index(call.model))
        for _, turn in groupby(by_model, _local_model):
            futures = {call.key: self._threads.submit(self._call, call) for call in turn}
            for key, future in futures.items():
                outcomes[key] = future.result()
                on_done()
        return [outcomes[call.key] for call in calls]

    def _call(self, call: PlannedCall) -> CallOutcome:
        """Make a call and store it, unless the cap or a stop comes first."""
        model = call.model
        with self.budget.reserve(model, call.request) as is_allowed:
            if not is_allowed:
                self.is_capped = True
            if self.is_capped or self._stopping.is_set():
                return None
            self._in_flight.add(call.key)
            try:
                request = ClientRequest(call.asked.protocol, model.body(call.asked))
                result = self._clients[model].call(request, self._stopping)
                self._announce_left_out(model, result)
                made = _as_stored(call, result)
                if made.spent or not result.failure:
                    self.budget.charge(made, made.spent)
                    self.replies.add(made)
                self._check_model(model, result)
            except BaseException:
                self._stopping.set()  # a full disk, too, must not be followed by more calls
                raise
            finally:
                self._in_flight.discard(call.key)
            return made

    def _announce_left_out(self, model: NamedModel, result: CallResult) -> None:
        """Say, once for each model, which of the request's fields it does not take."""
        if result.left_out and self._first_loss.setdefault(model, result) is result:
            announce(f"{model.name!r} is called without: {', '.join(result.left_out)}.")

    def _check_model(self, model: NamedModel, result: CallResult) -> None:
        """Raise if a failure is the model's fault and not the input's, as more would follow."""
        if not result.failure:
            self._failures_in_a_row[model] = 0
            return
        if result.status is None or not self.budget.has_answered(model):
            self._failures_in_a_row[model] += 1
        failure = Failure.OUT_OF_CREDIT if result.status == 402 else result.failure
        # A 403 may be about this input, in words that are not known here.
        is_unclear = result.status == 403 and failure is Failure.UNAUTHORIZED
        remedy = None if is_unclear else WHAT_TO_CHECK.get(failure)
        if remedy or self._failures_in_a_row[model] >= MAX_FAILURES_IN_A_ROW:
            raise RouterlabError(
                f"{model.name!r} at {model.url.origin()} does not answer. {result.reply.error}. "
                f"Check {remedy or 'the server and the request'}, and run this again. The replies "
                f"so far are kept in {self.replies.path}."
            )

    def _close(self) -> None:
        """Wait for the calls under way, and then release the clients and the file."""
        try:
            self._threads.shutdown(cancel_futures=True)
            for client in self._clients.values():
                client.close()
        finally:
            self.replies.close()
            self._closed.set()


def _local_model(call: PlannedCall) -> NamedModel | None:
    """Return the call's model if it runs on a local server."""
    return None if call.model.model.remote else call.model


def _as_stored(call: PlannedCall, result: CallResult) -> StoredCall:
    """Return a finished call as a line of the file, with what it cost."""
    model, reply = call.model, result.reply
    estimate = None if reply.usage.input_tokens else call.request.estimated_tokens
    spent = None
    if not reply.error or reply.usage.input_tokens or reply.usage.billed:
        spent = call_cost(complete_usage(reply, estimate), model.price)
    return StoredCall(
        call.key,
        call.input_id,
        model.name,
        reply,
        spent or 0.0,
        latency=round(result.seconds, 4),
        model_id=model.model.model,
        host=model.url.host,
        estimated_input_tokens=estimate,
    )
