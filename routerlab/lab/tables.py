"""A study's tables as people read them: rows of cells by heading, for `templates/parts.html`."""

from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from routerlab.evaluation.bootstrap import Interval
from routerlab.evaluation.breakdown import breakdown
from routerlab.evaluation.columns import Latency
from routerlab.evaluation.figures import Figures
from routerlab.evaluation.insights import NearInput, figures_by_model, interval_columns
from routerlab.lab.wording import (
    adding_up,
    excerpt,
    money,
    points,
    relative_cost,
    seconds,
    share,
    signed,
)
from routerlab.lab.working_point import WorkingPoint
from routerlab.routers.forecast import Decision

UNKNOWN = "–"  # noqa: RUF001
JUDGED_SCORES = {0: "worse", 1: "tied", 2: "better"}
LABEL_LENGTH = 60
SCORE, CHANGE, LATENCY = "Score", "Change in score", "95% of replies within"
COST, MONTHLY_COST = "Cost per 1,000 requests", "Cost a month"


class Cell(NamedTuple):
    """A value, with a fainter note such as its interval."""

    text: str
    note: str = ""
    kind: Literal["number", "name", "text"] = "number"
    is_marked: bool = False


Row: TypeAlias = dict[str, Cell]


class Tables:
    """Words the tables of one working point, all against the model in use."""

    def __init__(self, working: WorkingPoint) -> None:
        self._working, self._evaluator = working, working.comparison.evaluator
        self._experiment = working.comparison.experiment
        self._monthly = working.situation.monthly_requests
        self._cost_today = float(self._evaluator.fixed.cost[working.current])
        self.current = self._experiment.models[working.current]
        self.current_role = "the model in use" if working.situation.current else "the best model"

    def totals(self, figures: Figures) -> Row:
        """Return a point's score, cost and latency."""
        row = {SCORE: self._score(figures.score)}
        for heading, requests in ((COST, 1000), (MONTHLY_COST, self._monthly)):
            if requests is not None:
                row[heading] = self._money_interval(*(requests * each for each in figures.cost))
        return row | ({LATENCY: self._latency(figures.latency)} if figures.latency else {})

    def changes(self, figures: Figures) -> Row:
        """Return what a point does to the bill and to the score."""
        requests = 1000 if self._monthly is None else self._monthly
        value, low, high = (requests * each for each in figures.current.cost)
        period = "per 1,000 requests" if self._monthly is None else "a month"
        if value > 0:
            row = {f"Extra cost {period}": self._money_interval(value, low, high)}
        else:
            row = {f"Saving {period}": self._money_interval(-value, -high, -low)}
        return row | {f"{CHANGE}, in points": self._change(figures.current.score)}

    def before_and_after(self) -> list[Row]:
        """Return the model in use and, unless it is the same, the point."""
        name = Cell(self.current, self.current_role, "name")
        rows = [self._figures_row(name, self._by_model[self.current])]
        if self._working.point.only_model != self.current:
            rows.append(self._figures_row(self._point_name(), self._working.figures))
        return [{key: cell for key, cell in row.items() if key != CHANGE} for row in rows]

    def models(self) -> list[Row]:
        """Return the router, if there is one, and then each model as if it took every request."""
        point, at_point = self._working.point, self._working.figures
        rows, shares = [], adding_up(at_point.shares)
        if not point.only_model:
            rows.append(self._figures_row(self._point_name(), at_point) | {"Share": Cell("")})
        for name, figures in self._by_model.items():
            note, part = self.current_role * (name == self.current), shares[name]
            row = self._figures_row(Cell(name, note, "name", is_marked=part > 0), figures)
            rows.append(row | {"Share": Cell(share(part) if part else "")})
        return rows

    def segments(self, labels: "pd.Series[str]") -> list[Row]:
        """Return a row for each label, and a last one with the point's own figures."""
        working, figures = self._working, self._working.figures
        choices = working.comparison.choices(working.point)[0]
        table = breakdown(self._evaluator, choices, labels, working.current, self._monthly)
        heading = f"By {labels.name}"
        rows = [
            {heading: Cell(excerpt(str(name), LABEL_LENGTH), kind="name")}
            | self._segment_cells(each)
            for name, each in table.to_dict("index").items()
        ]
        most_used = max(figures.shares, key=figures.shares.__getitem__)
        whole = {
            "inputs": len(labels),
            "score": figures.score.value,
            **interval_columns("difference", figures.current.score),
            "cost": figures.cost.value,
            "current_cost": self._cost_today,
            "model": most_used,
            "share": figures.shares[most_used],
        }
        if saving := working.advice.monthly_saving(figures):
            whole |= interval_columns("monthly_saving", saving)
        if figures.latency:
            whole["latency"], whole["latency_p95"] = figures.latency
        last = {heading: Cell("All inputs", kind="name", is_marked=True)}
        return [*rows, last | self._segment_cells(whole)]

    def losses(self, lost: pd.DataFrame, *, with_replies: bool) -> list[Row]:
        """Return a row for each of these inputs, from `insights.against_current`."""
        with_replies = with_replies and bool(lost["reply"].notna().any())
        rows = []
        for each in lost.to_dict("records"):
            size = relative_cost(each["cost"], each["current_cost"])
            row = {
                "Input": Cell(excerpt(each["input"]), kind="text"),
                "Sent to": Cell(each["model"], size, "name"),
            }
            ours, theirs = self._measured(each["score"]), self._measured(each["current_score"])
            if with_replies:
                row["Its reply"] = self._reply(each["reply"], ours)
                row[f"Reply of {self.current_role}"] = self._reply(each["current_reply"], theirs)
            else:
                row["Its score"], row[f"Score of {self.current_role}"] = Cell(ours), Cell(theirs)
            rows.append(row)
        return rows

    def predictions(
        self, decision: Decision, models: tuple[str, ...], nearest: list[NearInput]
    ) -> list[Row]:
        """Return what is predicted for these models, and what they scored on the nearest inputs."""
        rows = []
        for name in models:
            row = {"Model": Cell(name, kind="name", is_marked=name == decision.model)}
            if decision.score:
                score = self._evaluator.top_score * decision.score[name]
                row["Predicted score"] = Cell(points(score))
                row["Predicted cost per 1,000"] = Cell(self._money(1000 * decision.cost[name]))
            for number, near in enumerate(nearest, 1):
                row[f"Score on input {number}"] = Cell(self._measured(near.scores.get(name)))
            rows.append(row)
        return rows

    @cached_property
    def _by_model(self) -> dict[str, Figures]:
        return figures_by_model(self._evaluator, self._working.point, self._working.figures)

    def _point_name(self) -> Cell:
        point = self._working.point
        if point.only_model:
            return Cell(point.only_model, "for every request", "name", is_marked=True)
        return Cell("The router", str(point), "name", is_marked=True)

    def _figures_row(self, name: Cell, figures: Figures) -> Row:
        cost, is_current = figures.cost.value, figures.shares[self.current] == 1
        row = {"Model": name, SCORE: self._score(figures.score)}
        row[CHANGE] = Cell("") if is_current else self._change(figures.current.score)
        if figures.judged and self.current == self._experiment.judged_against:
            for heading, part in zip(("Worse on", "Better on"), figures.judged, strict=True):
                row[heading] = Cell("" if is_current else share(part))
        size = "" if is_current else relative_cost(cost, self._cost_today)
        row[COST] = Cell(self._money(1000 * cost), size)
        if self._monthly is not None:
            row[MONTHLY_COST] = Cell(self._money(self._monthly * cost))
        if "latency" in self._experiment.rows:
            row[LATENCY] = self._latency(figures.latency)
        return row

    def _segment_cells(self, segment: dict[Any, Any]) -> Row:
        def interval(column: str) -> Interval:
            return Interval(*(segment[column + end] for end in ("", "_low", "_high")))

        # With holes, a small segment's estimate can lie outside what is possible.
        score = np.clip(segment["score"], 0, self._evaluator.top_score)
        cost, cost_today = max(segment["cost"], 0), max(segment["current_cost"], 0)
        row = {
            "Inputs": Cell(f"{segment['inputs']:,}"),
            SCORE: Cell(points(score)),
            CHANGE: self._change(interval("difference")),
            COST: Cell(self._money(1000 * cost), relative_cost(cost, cost_today)),
        }
        if "monthly_saving" in segment:
            row["Saving a month"] = self._money_interval(*interval("monthly_saving"))
        if "latency" in segment:
            row[LATENCY] = self._latency(Latency(segment["latency"], segment["latency_p95"]))
        if not self._working.point.only_model:
            most = f"{share(segment['share'])} of them"
            row["Mostly sent to"] = Cell(segment["model"], most, "name")
        return row

    def _measured(self, score: float | None) -> str:
        """Write one real score, or a dash for a hole."""
        if score is None:
            return UNKNOWN
        if self._experiment.judged_against and score in JUDGED_SCORES:
            return JUDGED_SCORES[int(score)]
        return points(score).removesuffix(".0")

    def _money(self, amount: float) -> str:
        return money(amount, self._experiment.currency)

    def _money_interval(self, value: float, low: float, high: float) -> Cell:
        note = f"{self._money(low)} to {self._money(high)}"
        return Cell(self._money(value), note if self._money(low) != self._money(high) else "")

    @staticmethod
    def _reply(text: Any, score: str) -> Cell:
        return Cell(excerpt(str(text)) if pd.notna(text) else UNKNOWN, f"Score: {score}", "text")

    @staticmethod
    def _score(score: Interval) -> Cell:
        return Cell(points(score.value), f"{points(score.low)} to {points(score.high)}")

    @staticmethod
    def _change(difference: Interval) -> Cell:
        value, low, high = map(signed, difference)
        return Cell(value, f"{low} to {high}") if any(difference) else Cell("none")

    @staticmethod
    def _latency(latency: Latency | None) -> Cell:
        if latency is None or np.isnan(latency.p95):
            return Cell(UNKNOWN)
        return Cell(seconds(latency.p95), f"half within {seconds(latency.median)}")
