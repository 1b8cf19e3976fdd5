"""Routed conversations against the control group, in cost and in quality."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from routerlab.arrays import Floats
from routerlab.audit.feedback import Measure
from routerlab.audit.quality import Contrast, Quality, compare_quality
from routerlab.audit.tables import Tables
from routerlab.evaluation.bootstrap import Bootstrap, Interval

MIN_CONVERSATIONS = 20  # in each arm; below it a bootstrap's interval is too narrow
MIN_ACCEPTED = 10  # conversations with an accepted task, in each arm


@dataclass(frozen=True)
class ArmComparison:
    """The routed arm against the control arm.

    `cost` and `saving` are per `unit`, and count only the costs that are known.
    """

    conversations: tuple[int, int]  # routed, control
    unit: Literal["accepted task", "conversation"]
    cost: Contrast
    saving: Interval  # as a share of the control's cost
    quality: tuple[Quality, ...]  # one for each measure that feedback reports
    # "unclear" also where the costs that are unknown could undo the difference.
    finding: Literal["saves", "costs more", "unclear"]

    @property
    def has_two_sided_feedback(self) -> bool:
        """Whether some measure has ratings of both good and bad work."""
        return any(not each.one_sided and each.finding != "stray" for each in self.quality)

    @property
    def quality_holds(self) -> bool:
        """Whether every measure is shown to hold. One-sided feedback cannot show that alone."""
        all_hold = all(each.finding in ("holds", "stray") for each in self.quality)
        return all_hold and self.has_two_sided_feedback

    @property
    def failure(self) -> Contrast | None:
        """The share of tasks that were rejected, in both arms."""
        return self._mean_per_task("failure")

    @property
    def correction(self) -> Contrast | None:
        """The share of tasks that were corrected by hand, in both arms."""
        return self._mean_per_task("correction")

    @property
    def score(self) -> Contrast | None:
        """The mean score, in both arms."""
        return self._mean_per_task("score")

    def _mean_per_task(self, measure: Measure) -> Contrast | None:
        found = (each for each in self.quality if each.measure == measure and not each.one_sided)
        return next((each.contrast for each in found), None)


def randomised_conversations(tables: Tables) -> pd.DataFrame:
    """Return the conversations that chance could have put in either arm.

    Their `weight` keeps the arms comparable when the control share was changed along the way.
    """
    every = tables.conversations
    table = every[every["control_share"].between(0, 1, inclusive="neither")]
    control, share = table["control"].astype(bool), table["control_share"]
    return table.assign(control=control, weight=1 / share.where(control, 1 - share))


def compare_arms(tables: Tables) -> ArmComparison | None:
    """Compare the arms. Return None until each has enough conversations, and some known cost."""
    table = randomised_conversations(tables).assign(one=1)
    control = table["control"].to_numpy()
    arms = np.array([~control, control])

    def count_in_smaller_arm(column: str) -> int:
        return int((arms & (table[column].to_numpy() > 0)).sum(axis=1).min())

    if count_in_smaller_arm("one") < MIN_CONVERSATIONS or not table["cost"][control].any():
        return None
    table["guessed"] = table["cost"] + _guess_unknown_costs(tables).reindex(
        table.index, fill_value=0
    )
    # Stray acceptances among complaints are no count of the work that was accepted.
    counts_accepted = tables.ratings["failure"].one_sided != "complaints"
    unit_column = (
        "accepted"
        if counts_accepted and count_in_smaller_arm("accepted") >= MIN_ACCEPTED
        else "one"
    )
    weights, bootstrap = arms * table["weight"].to_numpy(), Bootstrap(np.arange(len(table)))

    def per_unit(column: str) -> Floats:
        """Return each arm's cost per unit in each draw."""
        cost, units = (
            bootstrap.means(weights * table[c].to_numpy(float)) for c in (column, unit_column)
        )
        return np.asarray(cost / np.maximum(units, 1e-12))

    def saving(routed: Floats, unrouted: Floats) -> Interval:
        return bootstrap.interval(1 - routed / np.maximum(unrouted, 1e-18), -1, 1)

    (routed, unrouted), (routed_guessed, unrouted_guessed) = per_unit("cost"), per_unit("guessed")
    dearer = max(routed[0], unrouted[0])
    # Rounded, so that equal costs differ by nothing and not by an error of arithmetic.
    difference = bootstrap.interval(np.round(routed - unrouted, 12), -dearer, dearer)
    saves, loses = (
        saving(routed_guessed, unrouted).low > 0,
        saving(routed, unrouted_guessed).high < 0,
    )
    reported = {name: each for name, each in tables.ratings.items() if len(each.values)}
    return ArmComparison(
        (int(arms[0].sum()), int(arms[1].sum())),
        "accepted task" if unit_column == "accepted" else "conversation",
        Contrast(float(routed[0]), float(unrouted[0]), difference),
        saving(routed, unrouted),
        tuple(compare_quality(name, ratings, table) for name, ratings in reported.items()),
        "saves" if saves else "costs more" if loses else "unclear",
    )


def _guess_unknown_costs(tables: Tables) -> "pd.Series[float]":
    """Return, for each conversation, what its calls of unknown cost might have cost.

    A call gets the mean of its route, or else of the dearest route. The guess only ever counts
    against a finding, and is never shown as a cost.
    """
    calls = tables.calls[~tables.calls["refused"]]  # or a refusal would price its route at nothing
    means = calls.groupby("route", dropna=False)["cost"].transform("mean")
    guesses = means.fillna(means.max()).where(calls["cost"].isna(), 0)
    return guesses.groupby(calls["conversation"].to_numpy()).sum()
