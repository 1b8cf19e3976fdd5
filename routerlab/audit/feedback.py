"""From posts of feedback to tasks, and to the three measures of their quality."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import pandas as pd

Measure: TypeAlias = Literal["failure", "correction", "score"]

WHOLE_CONVERSATION = -1  # the stage of feedback that names no request
NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Ratings:
    """What feedback says about one measure.

    Attributes:
        values: From 0 to 1 for each rated task, indexed by its conversation.
        one_sided: Set where a part of the traffic was rated with only complaints or only praise.
            The mean then shows what users bother to send, and not how well the work was done.
    """

    values: "pd.Series[float]"
    one_sided: Literal["complaints", "praise"] | None

    @property
    def mean(self) -> float | None:
        return float(self.values.mean()) if len(self.values) else None

    @property
    def rate(self) -> float | None:
        """The mean, where it can stand for all tasks."""
        return None if self.one_sided else self.mean


def find_tasks(feedback: pd.DataFrame, stage_starts: "pd.Series[pd.Timestamp]") -> pd.DataFrame:
    """Return a row for each task that has feedback, with its `accepted` and `corrected`.

    A conversation's tasks are those of its stages that have feedback. It is one task as a whole if
    it was accepted or rejected as a whole, or if none of its stages has any.

    Args:
        feedback: The posts in order of time, each with its `conversation` and `stage`.
        stage_starts: When each stage began, indexed by conversation and stage.
    """
    conversation, on_whole = feedback["conversation"], feedback["stage"] == WHOLE_CONVERSATION
    judged_whole = conversation.isin(conversation[on_whole & feedback["accepted"].notna()])
    is_one_task = judged_whole | ~conversation.isin(conversation[~on_whole])
    whole = _whole_tasks(feedback[is_one_task])
    staged = _stage_tasks(feedback[~is_one_task], stage_starts)
    return pd.concat([whole, staged], ignore_index=True)


def rate_tasks(
    tasks: pd.DataFrame, feedback: pd.DataFrame, conversations: int
) -> dict[Measure, Ratings]:
    """Return the ratings of each measure, given how many conversations there were in all."""
    tasks = tasks.set_index("conversation")
    failed = (~tasks["accepted"]).astype(float)
    # Once anyone reports corrections, a task with no word of one counts as not corrected.
    corrected = tasks["corrected"].fillna(False) if tasks["corrected"].count() else failed[:0]
    corrected = corrected.astype(float)
    troubled = (tasks["corrected"] | ~tasks["accepted"]).fillna(False).astype(float)
    scores = _scores(feedback)
    return {
        "failure": Ratings(failed.dropna(), _one_side(failed.dropna(), conversations)),
        "correction": Ratings(corrected, _one_side(troubled[: len(corrected)], conversations)),
        "score": Ratings(scores, _one_side(1 - scores, conversations)),
    }


def _latest(feedback: pd.DataFrame) -> pd.DataFrame:
    """Return the last word on each field, by conversation and stage."""
    return feedback.groupby(["conversation", "stage"])[["accepted", "corrected"]].last()


def _whole_tasks(feedback: pd.DataFrame) -> pd.DataFrame:
    """Make one task of each conversation. It was corrected if any of its stages was."""
    latest = _latest(feedback).reset_index()
    corrected = latest.groupby("conversation")["corrected"].max()
    tasks = latest[latest["stage"] == WHOLE_CONVERSATION]
    return tasks.assign(corrected=corrected.reindex(tasks["conversation"]).array)


def _stage_tasks(feedback: pd.DataFrame, stage_starts: "pd.Series[pd.Timestamp]") -> pd.DataFrame:
    """Make a task of each stage that has feedback.

    A correction that names only the conversation adds no task. It goes to the task that was under
    way when it came, and to earlier ones that have no word on correction yet.
    """
    on_whole = feedback["stage"] == WHOLE_CONVERSATION
    stages = _latest(feedback[~on_whole]).index
    starts = stage_starts.reindex(stages).reset_index().sort_values("time")
    first_stage = starts.groupby("conversation")["stage"].min()

    general = feedback[on_whole].drop(columns="stage")
    general = pd.merge_asof(general, starts, on="time", by="conversation")
    # Another replica's clock can put feedback before the start of any task.
    stage = general["stage"].fillna(general["conversation"].map(first_stage.to_dict()))
    general = general.assign(stage=stage.astype(int))

    tasks = _latest(pd.concat([feedback[~on_whole], general]).sort_values("time", kind="stable"))
    said_later = _latest(general)["corrected"].reindex(tasks.index).groupby("conversation").bfill()
    return tasks.assign(corrected=tasks["corrected"].fillna(said_later)).reset_index()


def _scores(feedback: pd.DataFrame) -> "pd.Series[float]":
    """Return each stage's latest score, or the conversation's own where it was given one."""
    scores = feedback.dropna(subset="score").drop_duplicates(["conversation", "stage"], keep="last")
    on_whole = scores["stage"] == WHOLE_CONVERSATION
    scored_whole = scores["conversation"].isin(scores.loc[on_whole, "conversation"])
    return scores[on_whole | ~scored_whole].set_index("conversation")["score"]


def _one_side(
    losses: "pd.Series[float]", conversations: int
) -> Literal["complaints", "praise"] | None:
    """Name the side that some ratings take, if any. A loss is 0 at best and 1 at worst."""
    if losses.empty or losses.index.nunique() >= NEARLY_ALL * conversations:
        return None
    if losses.mean() >= NEARLY_ALL:
        return "complaints"
    # Praise must be unmixed, as good work does draw few complaints.
    return None if losses.any() else "praise"
