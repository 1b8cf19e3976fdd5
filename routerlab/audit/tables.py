"""Records as DataFrames, and the calls, tasks and conversations that they amount to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self, get_args, get_type_hints

import pandas as pd

from routerlab.audit.feedback import (
    WHOLE_CONVERSATION,
    Measure,
    Ratings,
    find_tasks,
    rate_tasks,
)
from routerlab.digests import account_suffix
from routerlab.records import store
from routerlab.records.rows import NEVER_RAN, TABLES, TIME_OUTS, Row

DTYPES = {str: "str", float: "float64", int: "Int64", bool: "boolean"}


@dataclass(frozen=True)
class Tables:
    """The four tables of the records, and the views of them that the figures are made from."""

    revisions: pd.DataFrame
    requests: pd.DataFrame
    attempts: pd.DataFrame
    feedback: pd.DataFrame

    @classmethod
    def read(cls, paths: Sequence[Path]) -> Self:
        """Read several records files as one."""
        files = [store.read(path) for path in paths]
        revisions, requests, attempts, feedback = (
            _frame(kind, [row for file in files for row in file[kind]]) for kind in TABLES
        )
        # Each worker notes the revision, and a copy of a file may be given beside the file.
        requests = requests.drop_duplicates("id", ignore_index=True)
        attempts = attempts.drop_duplicates(["request", "number"], ignore_index=True)
        reported = attempts["billed_cost"].fillna(attempts["estimated_cost"])
        attempts["cost"] = reported.mask(reported.isna() & _was_refused(attempts), 0)
        revisions = revisions.drop_duplicates("id", ignore_index=True)
        return cls(revisions, requests, attempts, feedback.drop_duplicates(ignore_index=True))

    def since(self, start: pd.Timestamp) -> Self:
        """Return the records without what came before a time."""
        requests = self.requests[self.requests["time"] >= start]
        attempts = self.attempts[self.attempts["request"].isin(requests["id"])]
        feedback = self.feedback[self.feedback["time"] >= start]
        return type(self)(self.revisions, requests, attempts, feedback)

    @cached_property
    def routed(self) -> pd.DataFrame:
        """The requests that were routed, by id, with their stage, attempts and known cost."""
        kind = self.requests["kind"]
        routed = self.requests[kind.notna() & (kind != "count")].set_index("id")
        tried = self.attempts.groupby("request")
        last = self.attempts.drop_duplicates("request", keep="last").set_index("request")
        opening = routed["kind"].isin(["input", "follow-up"])
        return routed.assign(
            stage=opening.groupby(routed["conversation"]).cumsum(),
            attempts=tried.size().reindex(routed.index, fill_value=0),
            ran=last["route"].reindex(routed.index).fillna(routed["route"]),
            relayed=lambda routed: routed["ran"] != routed["route"],
            first_byte_seconds=last["first_byte_seconds"].reindex(routed.index),
            cost=tried["cost"].sum().reindex(routed.index).fillna(0)
            + routed["decision_cost"].fillna(0),
        )

    @cached_property
    def calls(self) -> pd.DataFrame:
        """Each attempt, and each decision that was not free, with its cost if that is known."""
        routed = self.routed
        tried = self.attempts.loc[self.attempts["request"].isin(routed.index)]
        tried = tried.assign(refused=_was_refused(tried)).set_index("request")
        decided = routed.loc[routed["decision_cost"] != 0, "decision_cost"].rename("cost")
        elsewhere = routed.loc[
            routed["outcome"] == "advised", ["route"]
        ]  # the caller's gateway paid
        parts = [tried[["route", "cost", "refused"]], decided.to_frame(), elsewhere]
        calls = pd.concat(parts)
        calls["refused"] = calls["refused"].eq(True)
        return calls.assign(conversation=routed["conversation"].reindex(calls.index).to_numpy())

    @cached_property
    def matched_feedback(self) -> pd.DataFrame:
        """The feedback on anything in these records, with its conversation and stage."""
        feedback, routed = self.feedback, self.routed
        named, known = feedback["conversation"], routed["conversation"].unique()
        # Feedback by session must also find a conversation that was stored under an older id.
        by_suffix = {account_suffix(name): name for name in known}
        of_named = named.map(lambda name: by_suffix.get(account_suffix(name)), na_action="ignore")
        of_named = named.where(named.isin(known), of_named.astype(str))
        of_request = feedback["request"].map(routed["conversation"].to_dict())
        conversation = of_named.fillna(of_request.astype(str))
        stage = feedback["request"].map(routed["stage"].to_dict()).fillna(WHOLE_CONVERSATION)
        feedback = feedback.assign(conversation=conversation, stage=stage.astype(int))
        return feedback.dropna(subset="conversation")

    @cached_property
    def tasks(self) -> pd.DataFrame:
        """A row for each task with feedback: a whole conversation, or else each of its stages."""
        return find_tasks(
            self.matched_feedback, self.routed.groupby(["conversation", "stage"])["time"].min()
        )

    @cached_property
    def ratings(self) -> dict[Measure, Ratings]:
        """What the feedback says of failures, corrections and scores."""
        return rate_tasks(self.tasks, self.matched_feedback, len(self.conversations))

    @cached_property
    def conversations(self) -> pd.DataFrame:
        """A row for each conversation, by id: when it began, its arm, and its totals."""
        requests = self.routed.groupby("conversation", sort=False)
        tasks, calls = self.tasks.groupby("conversation"), self.calls.groupby("conversation")
        counts = {
            "unknown_costs": calls.size() - calls["cost"].count(),
            "tasks": tasks.size(),
            "judged": tasks["accepted"].count(),
            "accepted": tasks["accepted"].sum(),
            "corrected": tasks["corrected"].sum(),
        }
        table = requests[["time", "control", "control_share"]].first()
        return table.assign(
            requests=requests.size(),
            cost=requests["cost"].sum(),
            **{
                name: n.reindex(table.index, fill_value=0).astype(int) for name, n in counts.items()
            },
        )


def _was_refused(attempts: pd.DataFrame) -> "pd.Series[bool]":
    """Mark the calls that no model worked on, which providers do not bill."""
    status, failure = attempts["status"].fillna(0), attempts["failure"]
    turned_away = (status >= 300) & ~status.isin(TIME_OUTS)
    never_ran = failure.str.fullmatch(NEVER_RAN.pattern)
    used_tokens = attempts[["input_tokens", "output_tokens"]].fillna(0).any(axis=1)
    return ((turned_away | never_ran) & ~used_tokens).astype(bool)


def _frame(kind: type[Row], rows: list[Row]) -> pd.DataFrame:
    """Return rows as a DataFrame with their fields' types, in order of time if they have one."""
    hints = get_type_hints(kind).items()
    dtypes = {name: DTYPES[(get_args(hint) or [hint])[0]] for name, hint in hints}
    # Left to guess, pandas would make floats of a column of integers that has a null.
    frame = pd.DataFrame(rows, columns=list(dtypes), dtype=object).astype(dtypes)
    if "time" not in frame:
        return frame
    # pandas picks a unit to suit the values, and tables in different units cannot be merged.
    frame["time"] = pd.to_datetime(frame["time"], unit="s", utc=True).dt.as_unit("ns")
    return frame.sort_values("time", kind="stable", ignore_index=True)
