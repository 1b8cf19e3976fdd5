"""Records as DataFrames, and the calls, tasks and conversations that they amount to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self, get_args, get_type_hints

import pandas as pd

from routerlab.records import store
from routerlab.records.rows import TABLES, Row

DTYPES = {str: "str", float: "float64", int: "Int64", bool: "boolean"}
VERDICTS = ["score", "accepted", "corrected"]


@dataclass(frozen=True)
class Tables:
    revisions: pd.DataFrame
    requests: pd.DataFrame
    attempts: pd.DataFrame
    feedback: pd.DataFrame

    @classmethod
    def read(cls, paths: Sequence[Path]) -> Self:
        files = [store.read(path) for path in paths]
        revisions, requests, attempts, feedback = (
            _frame(kind, [row for file in files for row in file[kind]]) for kind in TABLES
        )
        # Each worker notes the revision, and a copy of a file may be given beside the file.
        requests = requests.drop_duplicates("id", ignore_index=True)
        attempts = attempts.drop_duplicates(["request", "number"], ignore_index=True)
        attempts["cost"] = attempts["billed_cost"].fillna(attempts["estimated_cost"])
        revisions = revisions.drop_duplicates("id", ignore_index=True)
        return cls(revisions, requests, attempts, feedback.drop_duplicates(ignore_index=True))

    def since(self, start: pd.Timestamp) -> Self:
        requests = self.requests[self.requests["time"] >= start]
        attempts = self.attempts[self.attempts["request"].isin(requests["id"])]
        feedback = self.feedback[self.feedback["time"] >= start]
        return type(self)(self.revisions, requests, attempts, feedback)

    @cached_property
    def work(self) -> pd.DataFrame:
        """The requests that were routed, by id, with their stage, attempts and known cost."""
        kind = self.requests["kind"]
        work = self.requests[kind.notna() & (kind != "count")].set_index("id")
        tried = self.attempts.groupby("request")
        last = self.attempts.drop_duplicates("request", keep="last").set_index("request")
        opening = work["kind"].isin(["input", "follow-up"])
        return work.assign(
            stage=opening.groupby(work["conversation"]).cumsum(),
            attempts=tried.size().reindex(work.index, fill_value=0),
            ran=last["route"].reindex(work.index).fillna(work["route"]),
            relayed=lambda work: work["ran"] != work["route"],
            first_byte_seconds=last["first_byte_seconds"].reindex(work.index),
            cost=tried["cost"].sum().reindex(work.index).fillna(0)
            + work["decision_cost"].fillna(0),
        )

    @cached_property
    def calls(self) -> pd.DataFrame:
        """All that may have cost money: each attempt, and each decision that was not free."""
        work = self.work
        tried = self.attempts.loc[self.attempts["request"].isin(work.index)]
        decided = work.loc[work["decision_cost"] != 0, "decision_cost"].rename("cost")
        elsewhere = work.loc[work["outcome"] == "advised", ["route"]]  # the caller's gateway paid
        parts = [tried.set_index("request")[["route", "cost"]], decided.to_frame(), elsewhere]
        calls = pd.concat(parts)
        return calls.assign(conversation=work["conversation"].reindex(calls.index).to_numpy())

    @cached_property
    def matched(self) -> pd.DataFrame:
        """Feedback on something in these records, with its stage: -1 for a whole conversation."""
        feedback, work = self.feedback, self.work
        own = feedback["request"].map(work["conversation"].to_dict())
        stage = feedback["request"].map(work["stage"].to_dict()).fillna(-1)
        feedback = feedback.assign(conversation=feedback["conversation"].fillna(own), stage=stage)
        return feedback[feedback["conversation"].isin(work["conversation"])]

    @cached_property
    def tasks(self) -> pd.DataFrame:
        """What has feedback: a conversation as a whole, or else each of its stages.

        The latest word on each field counts. A correction of a stage is one of its conversation.
        """
        stages = self.matched.groupby(["conversation", "stage"])[VERDICTS].last().reset_index()
        whole = stages[(stages["stage"] < 0) & stages["accepted"].notna()]
        within = stages["conversation"].isin(whole["conversation"])
        corrected = stages[within].groupby("conversation")["corrected"].max()
        whole = whole.assign(corrected=corrected.reindex(whole["conversation"]).array)
        return pd.concat([whole, stages[~within]], ignore_index=True)

    @cached_property
    def conversations(self) -> pd.DataFrame:
        """By id: when each began, its arm, and its totals."""
        work = self.work.groupby("conversation", sort=False)
        tasks, calls = self.tasks.groupby("conversation"), self.calls.groupby("conversation")
        counts = {
            "unknown_costs": calls.size() - calls["cost"].count(),
            "tasks": tasks.size(),
            "judged": tasks["accepted"].count(),
            "accepted": tasks["accepted"].sum(),
            "corrected": tasks["corrected"].sum(),
        }
        table = work[["time", "control", "control_share"]].first()
        return table.assign(
            requests=work.size(),
            cost=work["cost"].sum(),
            **{
                name: n.reindex(table.index, fill_value=0).astype(int) for name, n in counts.items()
            },
        )


def _frame(kind: type[Row], rows: list[Row]) -> pd.DataFrame:
    hints = get_type_hints(kind).items()
    dtypes = {name: DTYPES[(get_args(hint) or [hint])[0]] for name, hint in hints}
    # Left to guess, pandas would make floats of a column of integers that has a null.
    frame = pd.DataFrame(rows, columns=list(dtypes), dtype=object).astype(dtypes)
    if "time" not in frame:
        return frame
    frame["time"] = pd.to_datetime(frame["time"], unit="s", utc=True)
    return frame.sort_values("time", kind="stable", ignore_index=True)
