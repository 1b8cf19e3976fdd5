"""The difference between two routers, in words."""

from dataclasses import dataclass

from routerlab.evaluation.router_difference import RouterDifference
from routerlab.lab.wording import gain, money, per_thousand


@dataclass(frozen=True, repr=False)
class WordedDifference(RouterDifference):
    """The difference between two routers, which displays as sentences."""

    currency: str

    def __repr__(self) -> str:
        ours, theirs = (point.setting.name for point in self.points)
        standing = "The two are not separated"
        if self.lift.low > 0 or self.lift.high < 0:
            standing = f"{ours if self.lift.low > 0 else theirs} is ahead"
        our_cost, their_cost = self.costs
        return (
            f"{standing}: averaged over budgets, {ours} scores {gain(self.lift)} against "
            f"{theirs}.\nAt {money(1000 * our_cost, self.currency)} and "
            f"{per_thousand(their_cost, self.currency)} the difference is {gain(self.score)}, and "
            f"they disagree on {len(self.disagreements):,} inputs."
        )
