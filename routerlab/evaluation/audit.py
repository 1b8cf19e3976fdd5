"""The audit's figures: totals, traffic over time, latency, and one conversation's timeline."""

from dataclasses import dataclass

import pandas as pd

from routerlab.evaluation.audit_tables import Tables
from routerlab.routers.neighbours import UNFAMILIAR_SHARE

MOST_BINS = 40
STEPS = (
    "100ms",
    "250ms",
    "1s",
    "5s",
    "15s",
    "1min",
    "5min",
    "15min",
    "1h",
    "3h",
    "12h",
    "1D",
    "7D",
)


@dataclass(frozen=True)
class Totals:
    """Costs are in USD. What cannot be known from the records is None."""

    requests: int
    conversations: int
    errors: int  # requests that ended in one
    fail_opens: int
    relays: int
    unfamiliar_share: float | None
    unfamiliar_in_training: float
    cost: float | None  # the sum of those known, over decisions and all attempts
    calls: int
    unknown_costs: int  # calls that are missing from `cost`
    strongest: str | None
    repriced: int  # requests whose answer has a known cost, and one at the strongest's prices
    repriced_cost: float
    strongest_cost: float  # both over those requests
    tasks: int  # with feedback
    accepted: int
    cost_per_accepted_task: float | None
    failure_rate: float | None
    correction_rate: float | None
    mean_score: float | None
    feedback_coverage: float | None  # the share of conversations
    unmatched_feedback: int

    @property
    def cost_coverage(self) -> float | None:
        return _share(self.calls - self.unknown_costs, self.calls)


def totals(tables: Tables) -> Totals:
    work, tasks, repriced = tables.work, tables.tasks, _repriced(tables)
    costs, judged = tables.calls["cost"], int(tasks["accepted"].count())
    cost, accepted = float(costs.sum()) if costs.count() else None, int(tasks["accepted"].sum())
    corrected = tasks["corrected"]  # if nobody ever mentions it, its rate is unknown
    scores = tables.matched.groupby(["conversation", "stage"])["score"].last()
    return Totals(
        requests=len(tables.requests),
        conversations=len(tables.conversations),
        errors=int((tables.requests["outcome"] == "failed").sum()),
        fail_opens=int((work["source"] == "fail-open").sum()),
        relays=int(work["relayed"].sum()),
        unfamiliar_share=_share(work["unfamiliar"].sum(), work["unfamiliar"].count()),
        unfamiliar_in_training=UNFAMILIAR_SHARE,
        cost=cost,
        calls=len(costs),
        unknown_costs=int(costs.isna().sum()),
        strongest=" or ".join(repriced["strongest"].unique()) or None,
        repriced=len(repriced),
        repriced_cost=float(repriced["cost"].sum()),
        strongest_cost=float(repriced["strongest_cost"].sum()),
        tasks=len(tasks),
        accepted=accepted,
        cost_per_accepted_task=None if cost is None else _share(cost, accepted),
        failure_rate=_share(judged - accepted, judged),
        correction_rate=_share(corrected.sum(), len(tasks)) if corrected.count() else None,
        mean_score=_share(scores.sum(), scores.count()),
        feedback_coverage=_share(tasks["conversation"].nunique(), len(tables.conversations)),
        unmatched_feedback=len(tables.feedback) - len(tables.matched),
    )


def by_route(tables: Tables) -> pd.DataFrame:
    """Each route's requests, calls, known cost, and seconds from a request's arrival to its end."""
    work = tables.work
    tried = tables.attempts[tables.attempts["request"].isin(work.index)].groupby("route")
    answered = work[work["outcome"] == "answered"].groupby("ran")
    models = tried["reported_model"].last().fillna(tried["model"].last())
    table = pd.DataFrame(
        {
            "model": models,
            "requests": work["ran"].value_counts(),
            "calls": tried.size(),
            "failed": tried["failure"].count(),
            "cost": tried["cost"].sum(min_count=1),
            "unknown_costs": tried.size() - tried["cost"].count(),
            "first_byte_seconds": answered["first_byte_seconds"].median(),
            "median_seconds": answered["seconds"].median(),
            "p95_seconds": answered["seconds"].quantile(0.95),
        }
    )
    counts = ["requests", "calls", "failed", "unknown_costs"]
    table[counts] = table[counts].fillna(0).astype(int)
    return table.sort_values("requests", ascending=False, kind="stable").rename_axis("route")


def decision_seconds(tables: Tables) -> "pd.Series[float]":
    """Of the requests that were put to a decider."""
    asked = tables.work["source"].isin(["kev", "router", "unfamiliar", "fail-open"])
    return tables.work.loc[asked, "decision_seconds"]


def time_step(tables: Tables) -> pd.Timedelta:
    span = tables.work["time"].max() - tables.work["time"].min()
    steps = map(pd.Timedelta, STEPS)
    return next((step for step in steps if span / step < MOST_BINS), pd.Timedelta(STEPS[-1]))


def traffic(tables: Tables) -> pd.DataFrame:
    """Requests by `time` and the `route` that ran."""
    counts = tables.work.groupby([_bins(tables), tables.work["ran"].rename("route")]).size()
    return counts.rename("requests").reset_index()


def events(tables: Tables) -> pd.DataFrame:
    """By `time`, the shares of requests that failed open or were relayed, and of checked inputs
    that were unfamiliar."""
    work = tables.work
    flags = work[["relayed", "unfamiliar"]].assign(fail_open=work["source"] == "fail-open")
    return flags.astype(float).groupby(_bins(tables)).mean().reset_index()


def spend(tables: Tables) -> pd.DataFrame:
    """By `time`, running totals of `cost` and `strongest_cost`, over requests that have both."""
    repriced = _repriced(tables)[["cost", "strongest_cost"]]
    return repriced.groupby(_bins(tables)).sum().cumsum().reset_index()


def timeline(tables: Tables, conversation: str) -> pd.DataFrame:
    """One conversation's requests, each with its attempts in `tried` and its feedback."""
    work = tables.work[tables.work["conversation"] == conversation]
    own = tables.attempts[tables.attempts["request"].isin(work.index)]
    tried = {name: rows.to_dict("records") for name, rows in own.groupby("request")}
    costs = tables.calls["cost"][tables.calls["conversation"] == conversation].groupby(level=0)
    feedback = tables.matched.groupby("request")[["score", "accepted", "corrected"]].last()
    return work.join(feedback).assign(
        tried=pd.Series([tried.get(name, []) for name in work.index], work.index, object),
        cost=costs.sum(min_count=1),
        unknown_costs=(costs.size() - costs.count()).reindex(work.index, fill_value=0),
    )


def _repriced(tables: Tables) -> pd.DataFrame:
    answers = tables.attempts.drop_duplicates("request", keep="last")
    priced = tables.work.index.isin(answers.loc[answers["cost"].notna(), "request"])
    return tables.work[priced & tables.work["strongest_cost"].notna()]


def _bins(tables: Tables) -> "pd.Series[pd.Timestamp]":
    times: pd.Series[pd.Timestamp] = tables.work["time"]
    return times.dt.floor(f"{time_step(tables).value}ns")


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
