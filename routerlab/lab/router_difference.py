"""The difference between two routers, in words."""

from dataclasses import dataclass

from routerlab.evaluation.router_difference import RouterDifference
from routerlab.lab.wording import money, per_thousand, score_change


@dataclass(frozen=True, repr=False)
class WordedDifference(RouterDifference):
    """The difference between two routers, which displays as sentences."""

    currency: str

    @property
    def _standing(self) -> str:
        ours, theirs = (point.setting.name for point in self.points)
        if self.lift.low > 0 or self.lift.high < 0:
            return f"{ours if self.lift.low > 0 else theirs} is ahead."
        return "Neither is clearly ahead."

    @property
    def _reasons(self) -> str:
        ours, theirs = (point.setting.name for point in self.points)
        our_cost, their_cost = self.costs
        return (
            f"Averaged over budgets, {ours} {score_change(self.lift)} against {theirs}. Where "
            f"{ours} costs {money(1000 * our_cost, self.currency)} and {theirs} "
            f"{per_thousand(their_cost, self.currency)}, it {score_change(self.score)}, and they "
            f"disagree on {len(self.disagreements):,} inputs."
        )

    def __repr__(self) -> str:
        return f"{self._standing} {self._reasons}"

    def _repr_html_(self) -> str:
        from routerlab.lab import pages  # which loads the charts' library

        return str(pages.STYLE + pages.render("duel", lead=self._standing, rest=self._reasons))
