"""One conversation's requests, in order."""

from dataclasses import dataclass

import pandas as pd

from routerlab.audit.tables import Tables
from routerlab.audit.totals import sum_known_costs


@dataclass(frozen=True, repr=False)
class Timeline:
    """A conversation's requests in order. `frame` has one row for each."""

    conversation: str
    frame: pd.DataFrame
    _routes: list[str]

    def __repr__(self) -> str:
        shown = ["time", "kind", "source", "rules", "route", "ran", "outcome", "cost"]
        return f"{self.conversation}\n{self.frame[shown].to_string(index=False)}"

    def _repr_html_(self) -> str:
        from routerlab.audit.display import timeline_html

        return timeline_html(self.conversation, self.frame, self._routes)


def conversation_requests(tables: Tables, conversation: str) -> pd.DataFrame:
    """Return one conversation's requests, each with its attempts in `tried` and its feedback."""
    routed = tables.routed[tables.routed["conversation"] == conversation]
    own = tables.attempts[tables.attempts["request"].isin(routed.index)]
    tried = {name: rows.to_dict("records") for name, rows in own.groupby("request")}
    costs = tables.calls["cost"][tables.calls["conversation"] == conversation].groupby(level=0)
    feedback = tables.matched_feedback.groupby("request")[["score", "accepted", "corrected"]].last()
    return routed.join(feedback).assign(
        tried=pd.Series([tried.get(name, []) for name in routed.index], routed.index, object),
        cost=costs.agg(sum_known_costs).astype(float),
        unknown_costs=(costs.size() - costs.count()).reindex(routed.index, fill_value=0),
    )
