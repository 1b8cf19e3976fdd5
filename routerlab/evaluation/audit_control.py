"""Routed conversations against the control group, with intervals from resampling conversations."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from routerlab.evaluation.audit_tables import Tables
from routerlab.evaluation.bootstrap import Bootstrap, Interval
from routerlab.routers.policy import Floats

FEWEST_CONVERSATIONS = 20  # in each arm; below it a bootstrap's interval is too narrow
FEWEST_ACCEPTED = 10  # conversations with an accepted task, in each arm


class Contrast(NamedTuple):
    routed: float
    control: float
    difference: Interval


@dataclass(frozen=True)
class Trial:
    """`cost` and `saving` are per `unit`, and count only the costs that are known."""

    conversations: tuple[int, int]  # routed, control
    unit: Literal["accepted task", "conversation"]
    cost: Contrast
    saving: Interval  # as a share of the control's cost
    failure: Contrast | None
    correction: Contrast | None
    # "unclear" also where the costs that are unknown could undo the difference.
    finding: Literal["saves", "costs more", "unclear"]


def enrolled(tables: Tables) -> pd.DataFrame:
    """The conversations that chance could have put in either arm."""
    every = tables.conversations
    return every[every["control_share"].between(0, 1, inclusive="neither")]


def run_trial(tables: Tables) -> Trial | None:
    """None until each arm has enough conversations, and some known cost."""
    table = enrolled(tables)
    control, share = table["control"].to_numpy(bool), table["control_share"].to_numpy()
    arms = np.array([~control, control])

    def fewest(column: str) -> int:
        return int((arms & (table[column].to_numpy() > 0)).sum(axis=1).min())

    table = table.assign(one=1, failed=table["judged"] - table["accepted"])
    table["guessed"] = table["cost"] + _guesses(tables).reindex(table.index, fill_value=0)
    if fewest("one") < FEWEST_CONVERSATIONS or not table["cost"][control].any():
        return None
    # The weights keep the arms comparable when the share was changed along the way.
    weights, bootstrap = arms / [1 - share, share], Bootstrap(np.arange(len(table)))

    def ratios(above: str, below: str) -> Floats:
        top, bottom = (bootstrap.means(weights * table[c].to_numpy(float)) for c in (above, below))
        return np.asarray(top / np.maximum(bottom, 1e-12))

    def contrast(above: str, below: str, most: float | None = None) -> Contrast:
        routed, held = ratios(above, below)
        values = float(routed[0]), float(held[0])
        most = most or max(values)
        return Contrast(*values, bootstrap.interval(routed - held, -most, most))

    def saving(routed: str, held: str) -> Interval:
        relative = ratios(routed, per)[0] / np.maximum(ratios(held, per)[1], 1e-18)
        return bootstrap.interval(1 - relative, -1, 1)

    per = "accepted" if fewest("accepted") >= FEWEST_ACCEPTED else "one"
    corrections = fewest("tasks") >= FEWEST_ACCEPTED and tables.tasks["corrected"].count()
    saves, loses = saving("guessed", "cost").low > 0, saving("cost", "guessed").high < 0
    return Trial(
        (int(arms[0].sum()), int(arms[1].sum())),
        "accepted task" if per == "accepted" else "conversation",
        contrast("cost", per),
        saving("cost", "cost"),
        contrast("failed", "judged", 1) if fewest("judged") >= FEWEST_ACCEPTED else None,
        contrast("corrected", "tasks", 1) if corrections else None,
        "saves" if saves else "costs more" if loses else "unclear",
    )


def _guesses(tables: Tables) -> "pd.Series[float]":
    """By conversation, what its unknown calls might have cost: the mean on their route, or else on
    the dearest. It is only ever counted against a finding, and never shown as a cost."""
    calls = tables.calls
    means = calls.groupby("route", dropna=False)["cost"].transform("mean")
    guesses = means.fillna(means.max()).where(calls["cost"].isna(), 0)
    return guesses.groupby(calls["conversation"].to_numpy()).sum()
