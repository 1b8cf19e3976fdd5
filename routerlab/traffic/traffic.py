"""What a log holds: exact totals, and a fair sample of its requests."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.text import latest_words
from routerlab.traffic.call import LoggedCall
from routerlab.traffic.period import Period
from routerlab.traffic.totals import CallTotals
from routerlab.wire.values import valid_unicode

COUNT_COLUMNS = ("input_tokens", "output_tokens", "cache_read_tokens")
COLUMNS = ("time", "model", "kind", "input", "reply", *COUNT_COLUMNS, "cost", "latency", "session")
MAX_LABELS = 100


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Traffic:
    """The calls in a log. Make one with `load_traffic`, and display it to see where money goes.

    Attributes:
        model: The logged model whose requests `collect` replays.
        monthly_requests: How many it answers in 30 days, or None if the log cannot tell.
        notes: Sentences about what loading did that the user should know.
        bad_records: How many lines or rows could not be used, by cause.
        without_text: How many answered calls lack the text of their request or reply.

    >>> len(rl.load_traffic([{"prompt": "Hi", "reply": "Hello", "cost": 0.01}]))
    1
    """

    model: str
    monthly_requests: float | None
    notes: tuple[str, ...]
    # Answered calls to any model, in a random order. Each has a `request`, `model` and `kind`.
    sample: Sequence[LoggedCall]
    answered: Mapping[str, int]  # calls in the whole log, by model
    # These two cover the whole log, with the most spend first.
    by_model: Mapping[str, CallTotals] = field(default_factory=dict)
    by_kind: Mapping[str, CallTotals] = field(default_factory=dict)
    period: Period | None = None  # None unless it is long enough to tell of a month
    bad_records: Mapping[str, int] = field(default_factory=dict)
    without_text: int = 0

    def __len__(self) -> int:
        return sum(self.answered.values())

    @property
    def totals(self) -> CallTotals:
        """The whole log's `answered` and `failed` calls, `cost`, `unknown_costs` and tokens."""
        return sum(self.by_model.values(), CallTotals())

    @property
    def monthly_cost(self) -> float | None:
        """USD in 30 days, for all models. It is a lower bound if some costs are unknown."""
        cost = self.totals.known_cost
        return None if cost is None or not self.period else cost * self.period.times_a_month

    def spend(self, by: Literal["kind", "model"] = "kind") -> pd.DataFrame:
        """Return the whole log's totals for each kind of request or each model, dearest first.

        `cost` leaves out the `unknown_costs` calls, and is NaN if that is all of them.

        >>> log = [{"model": "large", "prompt": "Hi", "reply": "Hello", "cost": 0.25}] * 4
        >>> rl.load_traffic(log).spend("model")["cost"].to_dict()
        {'large': 1.0}
        """
        if by not in ("kind", "model"):
            raise RouterlabError(f"by is {by!r}. Give 'kind' or 'model'.")
        totals = self.by_kind if by == "kind" else self.by_model
        rows = [asdict(each) | {"cost": each.known_cost} for each in totals.values()]
        frame = pd.DataFrame(rows, pd.Index(list(totals), name=by)).astype({"cost": float})
        frame = frame.rename(columns={"answered": "requests"})
        times_a_month = self.period.times_a_month if self.period else float("nan")
        return frame.assign(
            cost_share=frame["cost"] / frame["cost"].sum(),
            cache_share=frame["cache_read_tokens"] / frame["input_tokens"],
            monthly_requests=frame["requests"] * times_a_month,
            monthly_cost=frame["cost"] * times_a_month,
        )

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each call in the sample, with a column for each of the log's labels.

        >>> log = [{"prompt": "Hi", "reply": "Hello", "feature": "chat"}]
        >>> rl.load_traffic(log).to_frame()[["input", "feature"]].to_dict("records")
        [{'input': 'Hi', 'feature': 'chat'}]
        """
        frame = pd.DataFrame(map(_row, self.sample), columns=COLUMNS)
        frame = frame.astype(dict.fromkeys(("time", *COUNT_COLUMNS, "cost", "latency"), float))
        frame["time"] = pd.to_datetime(frame["time"], unit="s", utc=True, errors="coerce")
        names = list(dict.fromkeys(name for call in self.sample for name in call.labels))
        labels = {
            f"{name} (label)" if name in COLUMNS else name: [
                _cell(call.labels.get(name)) for call in self.sample
            ]
            for name in names[:MAX_LABELS]
        }
        return frame.join(pd.DataFrame(labels))

    def __repr__(self) -> str:
        return str(self._view())

    def _ipython_display_(self) -> None:
        self._view().show()

    def _view(self) -> Any:
        # Imported late: `collect` needs a `Traffic`, and none of the code that draws.
        from routerlab.traffic.display import TrafficView

        return TrafficView(
            self.model,
            self.totals,
            self.by_model,
            self.by_kind,
            self.period,
            len(self.sample),
            self.without_text,
            self.notes,
        )


def _row(call: LoggedCall) -> tuple[object, ...]:
    words = latest_words(call.request.content) if call.request else None
    counts = (getattr(call.reply.usage, name) for name in COUNT_COLUMNS)
    texts = (call.model, call.kind, words, call.reply.transcript)
    return call.timestamp, *texts, *counts, call.cost, call.latency, _cell(call.session)


def _cell(value: object) -> object:
    return valid_unicode(value) if isinstance(value, str) else value
