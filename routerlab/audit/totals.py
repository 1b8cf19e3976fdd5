"""The audit's figures: totals, traffic over time, latency, and one conversation's timeline."""

from dataclasses import dataclass

import pandas as pd

from routerlab.audit.tables import Tables
from routerlab.routers.shared.neighbours import UNFAMILIAR_SHARE

MAX_BINS = 40
DECIDER_SOURCES = ("kev", "router", "unfamiliar", "fail-open")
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
    decisions: int  # requests that were put to a decider
    fail_opens: int  # decisions that it did not answer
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
    rejected: int
    corrected: int
    cost_per_accepted_task: float | None
    one_sided: str | None  # "complaints" or "praise", if feedback holds little else
    failure_rate: float | None  # these two are None where their feedback is one-sided
    correction_rate: float | None
    mean_score: float | None
    feedback_coverage: float | None  # the share of conversations
    unmatched_feedback: int

    @property
    def cost_coverage(self) -> float | None:
        return _share(self.calls - self.unknown_costs, self.calls)


def totals(tables: Tables) -> Totals:
    work, tasks, repriced = tables.work, tables.tasks, _repriced(tables)
    costs, accepted, ratings = tables.calls["cost"], int(tasks["accepted"].sum()), tables.ratings
    cost = _known_sum(costs)
    sides = [each.one_sided for each in ratings.values() if len(each.values)]
    return Totals(
        requests=len(tables.requests),
        conversations=len(tables.conversations),
        errors=int((tables.requests["outcome"] == "failed").sum()),
        decisions=len(decision_seconds(tables)),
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
        rejected=int((~tasks["accepted"]).sum()),
        corrected=int(tasks["corrected"].sum()),
        cost_per_accepted_task=None if cost is None else _share(cost, accepted),
        one_sided=sides[0] if sides and all(sides) else None,
        failure_rate=ratings["failure"].rate,
        correction_rate=ratings["correction"].rate,
        mean_score=ratings["score"].mean,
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
            "cost": tried["cost"].agg(_known_sum).astype(float),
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
    asked = tables.work["source"].isin(DECIDER_SOURCES)
    return tables.work.loc[asked, "decision_seconds"]


def time_step(tables: Tables) -> pd.Timedelta:
    span = tables.requests["time"].max() - tables.requests["time"].min()
    steps = map(pd.Timedelta, STEPS)
    return next((step for step in steps if span / step < MAX_BINS), pd.Timedelta(STEPS[-1]))


def traffic(tables: Tables) -> pd.DataFrame:
    """Requests by `time` and the `route` that ran."""
    work = tables.work
    counts = work.groupby([_bins(tables, work), work["ran"].rename("route")]).size()
    return counts.rename("requests").reset_index()


def events(tables: Tables) -> pd.DataFrame:
    """By `time`, the shares of requests that ended in an error or were relayed, of decisions that
    failed open, and of checked inputs that were unfamiliar."""
    requests, work = tables.requests.set_index("id"), tables.work
    failed_open = (work["source"] == "fail-open").where(work["source"].isin(DECIDER_SOURCES))
    flags = work[["relayed", "unfamiliar"]].assign(fail_open=failed_open)
    flags = flags.astype(float).reindex(requests.index)
    flags["error"] = (requests["outcome"] == "failed").astype(float)
    return flags.groupby(_bins(tables, requests)).mean().reset_index()


def spend(tables: Tables) -> pd.DataFrame:
    """By `time`, running totals of `cost` and `strongest_cost`, over requests that have both."""
    repriced = _repriced(tables)[["cost", "strongest_cost"]]
    return repriced.groupby(_bins(tables, tables.work)).sum().cumsum().reset_index()


def timeline(tables: Tables, conversation: str) -> pd.DataFrame:
    """One conversation's requests, each with its attempts in `tried` and its feedback."""
    work = tables.work[tables.work["conversation"] == conversation]
    own = tables.attempts[tables.attempts["request"].isin(work.index)]
    tried = {name: rows.to_dict("records") for name, rows in own.groupby("request")}
    costs = tables.calls["cost"][tables.calls["conversation"] == conversation].groupby(level=0)
    feedback = tables.matched.groupby("request")[["score", "accepted", "corrected"]].last()
    return work.join(feedback).assign(
        tried=pd.Series([tried.get(name, []) for name in work.index], work.index, object),
        cost=costs.agg(_known_sum).astype(float),
        unknown_costs=(costs.size() - costs.count()).reindex(work.index, fill_value=0),
    )


def _repriced(tables: Tables) -> pd.DataFrame:
    answers = tables.attempts.drop_duplicates("request", keep="last")
    priced = tables.work.index.isin(answers.loc[answers["cost"].notna(), "request"])
    return tables.work[priced & tables.work["strongest_cost"].notna()]


def _known_sum(costs: "pd.Series[float]") -> float | None:
    """Add up the known costs. Free calls alone say nothing of a sum that has unknown ones."""
    total = float(costs.sum())
    return total if total or (len(costs) and not costs.hasnans) else None


def _bins(tables: Tables, requests: pd.DataFrame) -> "pd.Series[pd.Timestamp]":
    times: pd.Series[pd.Timestamp] = requests["time"]
    return times.dt.floor(f"{time_step(tables).value}ns")


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
