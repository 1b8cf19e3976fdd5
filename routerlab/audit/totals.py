"""The audit's totals, over all the records and for each route."""

from dataclasses import dataclass

import pandas as pd

from routerlab.audit.tables import Tables
from routerlab.routers.shared.neighbours import UNFAMILIAR_SHARE

DECIDER_SOURCES = ("kev", "router", "unfamiliar", "fail-open")


@dataclass(frozen=True)
class Totals:
    """Sums over all the records. Costs are in USD, and what the records cannot tell is None."""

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
        """The share of calls whose cost is known."""
        return _share(self.calls - self.unknown_costs, self.calls)


def count_totals(tables: Tables) -> Totals:
    """Return the totals of traffic, spend and feedback."""
    routed, tasks, repriced = tables.routed, tables.tasks, repriced_requests(tables)
    costs, accepted, ratings = tables.calls["cost"], int(tasks["accepted"].sum()), tables.ratings
    cost = sum_known_costs(costs)
    sides = [each.one_sided for each in ratings.values() if len(each.values)]
    return Totals(
        requests=len(tables.requests),
        conversations=len(tables.conversations),
        errors=int((tables.requests["outcome"] == "failed").sum()),
        decisions=len(decision_seconds(tables)),
        fail_opens=int((routed["source"] == "fail-open").sum()),
        relays=int(routed["relayed"].sum()),
        unfamiliar_share=_share(routed["unfamiliar"].sum(), routed["unfamiliar"].count()),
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
        unmatched_feedback=len(tables.feedback) - len(tables.matched_feedback),
    )


def by_route(tables: Tables) -> pd.DataFrame:
    """Return a row for each route: its requests, calls, known cost and response times."""
    routed = tables.routed
    tried = tables.attempts[tables.attempts["request"].isin(routed.index)].groupby("route")
    answered = routed[routed["outcome"] == "answered"].groupby("ran")
    models = tried["reported_model"].last().fillna(tried["model"].last())
    table = pd.DataFrame(
        {
            "model": models,
            "requests": routed["ran"].value_counts(),
            "calls": tried.size(),
            "failed": tried["failure"].count(),
            "cost": tried["cost"].agg(sum_known_costs).astype(float),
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
    """Return how long each decision took, for the requests that were put to a decider."""
    asked = tables.routed["source"].isin(DECIDER_SOURCES)
    return tables.routed.loc[asked, "decision_seconds"]


def repriced_requests(tables: Tables) -> pd.DataFrame:
    """Return the requests whose answer has a known cost, also at the strongest route's prices."""
    routed = tables.routed
    answers = tables.attempts.drop_duplicates("request", keep="last").set_index("request")
    answer_cost = answers["cost"].reindex(routed.index)
    repriced = routed[answer_cost.notna() & routed["strongest_cost"].notna()]
    # An answer that the strongest gave needs no estimate, and its bill may differ from its price.
    by_strongest = repriced["ran"] == repriced["strongest"]
    billed = answer_cost.reindex(repriced.index)
    return repriced.assign(strongest_cost=repriced["strongest_cost"].mask(by_strongest, billed))


def sum_known_costs(costs: "pd.Series[float]") -> float | None:
    """Add up the known costs. Free calls alone say nothing of a sum that has unknown ones."""
    total = float(costs.sum())
    return total if total or (len(costs) and not costs.hasnans) else None


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
