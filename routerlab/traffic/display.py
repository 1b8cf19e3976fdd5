"""Where a log's money goes, as text and in a notebook."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import NamedTuple

import altair as alt
import pandas as pd
from IPython.display import display

from routerlab.lab import pages
from routerlab.lab.charts.theme import GREY, INK, PALETTE, themed
from routerlab.lab.show import show_chart
from routerlab.lab.wording import money
from routerlab.traffic.period import DAY, Period
from routerlab.traffic.totals import CallTotals

MODELS_SHOWN, KINDS_IN_CHART = 10, 12
TIME_UNITS = {"days": DAY, "hours": 3600, "minutes": 60}


class TrafficView(NamedTuple):
    """What is shown of a log."""

    model: str
    totals: CallTotals
    by_model: Mapping[str, CallTotals]
    by_kind: Mapping[str, CallTotals]
    period: Period | None
    sample_size: int
    without_text: int
    notes: tuple[str, ...]

    @property
    def scale(self) -> float:
        """What turns the log's figures into those shown: a month's, if that can be told."""
        return self.period.times_a_month if self.period else 1

    @property
    def per(self) -> str:
        return "a month" if self.period else "in the log"

    def __str__(self) -> str:
        return _as_text(self)

    def show(self) -> None:
        """Display the headline and figures, then the chart, then the tables."""
        headline, basis = _headline(self)
        values = {"headline": headline, "basis": basis, "notes": _notes(self)}
        html = pages.STYLE + pages.render("traffic", tiles=_tiles(self), **values)
        display({"text/html": str(html), "text/plain": str(self)}, raw=True)
        show_chart(_spend_chart(self))
        html = pages.render("traffic_tables", tables=_tables(self))
        display({"text/html": str(html), "text/plain": ""}, raw=True)


def _as_text(view: TrafficView) -> str:
    """Return the headline, the two tables and the notes."""
    tables = (
        pd.DataFrame(rows).set_index(title).rename_axis(index=None, columns=title).to_string()
        for title, rows in _tables(view).items()
    )
    return "\n\n".join([" ".join(_headline(view)), *tables, "\n".join(_notes(view))]).rstrip()


def _spend_chart(view: TrafficView) -> alt.LayerChart:
    """Return a bar for each kind's spend, or for its requests if no cost is known."""
    is_priced = view.totals.cost > 0
    rows = [
        {
            "kind": kind,
            "amount": view.scale * (totals.cost if is_priced else totals.answered),
            "label": _bar_label(view, totals),
            "colour": GREY if kind == "other" or kind.endswith(" more") else PALETTE[0],
        }
        for kind, totals in _first(view.by_kind, KINDS_IN_CHART).items()
    ]
    title = f"{'Spend' if is_priced else 'Requests'} {view.per}, by kind of request"
    axis = alt.Axis(format="$,~r" if is_priced else ",~r", tickCount=4)
    names = alt.Axis(labelLimit=340, labelFontSize=12, labelOpacity=1)
    base = alt.Chart(alt.InlineData(rows)).encode(
        x=alt.X("amount:Q", title=title, axis=axis),
        y=alt.Y("kind:N", sort=None, title=None, axis=names),
    )
    bars = base.mark_bar(cornerRadiusEnd=2, size=16).encode(
        color=alt.Color("colour:N", scale=None), tooltip=["kind:N", "label:N"]
    )
    labels = base.mark_text(align="left", dx=6, color=INK, fontSize=11).encode(text="label:N")
    return themed((bars + labels).properties(width=360, height=alt.Step(26)))


def _headline(view: TrafficView) -> tuple[str, str]:
    """Return the spend in a sentence, and what that rests on."""
    totals, period = view.totals, view.period
    requests = f"{_count(view.scale * totals.answered)} requests"
    if totals.known_cost is None:
        headline = f"{requests} {view.per}, at an unknown cost."
    else:
        spend = _spend(view, totals).replace("≥", "At least")
        headline = f"{spend} {view.per}, on {requests}."
    basis = []
    if period:
        start, end = (f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d}" for time in period[:2])
        dates = start if start == end else f"{start} to {end}"
        basis.append(f"That is 30 days at the pace of {_duration(period)} of log ({dates}).")
    kind, dearest = next(iter(view.by_kind.items()))
    if len(view.by_kind) > 1 and dearest.cost and kind != "other":
        basis.append(
            f'"{kind}" takes {_share(dearest.cost, totals.cost)} of the spend, with '
            f"{_share(dearest.answered, totals.answered)} of the requests."
        )
    return headline, " ".join(basis)


def _notes(view: TrafficView) -> list[str]:
    notes = list(view.notes)
    if view.sample_size < view.totals.answered - view.without_text:
        notes.append(
            f"The totals cover all {view.totals.answered:,} requests. A random sample of "
            f"{view.sample_size:,} is kept, for to_frame() and for replay."
        )
    if len(view.by_model) > 1:
        notes.append(f"Replay uses the requests to {view.model}. Choose another with model=.")
    return notes


def _tiles(view: TrafficView) -> list[tuple[str, str, str]]:
    """Return the title, figure and footnote of each of the log's own totals."""
    totals = view.totals
    failures = f"{totals.failed:,} failed" if totals.failed else "none failed"
    tiles = [("Requests in the log", f"{totals.answered:,}", failures)]
    if totals.known_cost is not None:
        spend = _spend(view._replace(period=None), totals)
        tiles.append(("Spend in the log", spend, f"{_per_thousand(totals)} per 1,000 requests"))
    if totals.input_tokens:
        cached = f"{_share(totals.cache_read_tokens, totals.input_tokens)} from the prompt cache"
        tiles.append(("Input tokens", _count(totals.input_tokens), cached))
        each = f"{totals.output_tokens / totals.answered:,.0f} a request"
        tiles.append(("Output tokens", _count(totals.output_tokens), each))
    return tiles


def _tables(view: TrafficView) -> dict[str, list[dict[str, str]]]:
    """Return the rows of each table, by the title of its first column."""
    groups = {"Kind of request": view.by_kind, "Model": _first(view.by_model, MODELS_SHOWN)}
    return {
        title: [{title: name} | _figures(view, totals) for name, totals in group.items()]
        for title, group in groups.items()
    }


def _figures(view: TrafficView, totals: CallTotals) -> dict[str, str]:
    def mean(tokens: float) -> str:
        return f"{tokens / totals.answered:,.0f}" if tokens and totals.answered else "-"

    return {
        f"Spend {view.per}": _spend(view, totals),
        "Share": "-" if totals.known_cost is None else _share(totals.cost, view.totals.cost),
        f"Requests {view.per}": _count(view.scale * totals.answered),
        "Per 1,000": _per_thousand(totals),
        "Mean input": mean(totals.input_tokens),
        "Mean output": mean(totals.output_tokens),
        "Cached": _share(totals.cache_read_tokens, totals.input_tokens),
        "Failed": _share(totals.failed, totals.failed + totals.answered),
    }


def _bar_label(view: TrafficView, totals: CallTotals) -> str:
    requests = f"{_share(totals.answered, view.totals.answered)} of requests"
    return f"{_spend(view, totals)}  ·  {requests}" if view.totals.cost else requests


def _first(group: Mapping[str, CallTotals], count: int) -> Mapping[str, CallTotals]:
    """Return at most so many totals, the last of which may stand for all the rest."""
    if len(group) <= count:
        return group
    shown, rest = list(group.items())[: count - 1], list(group.values())[count - 1 :]
    return dict(shown) | {f"{len(rest):,} more": sum(rest, CallTotals())}


def _spend(view: TrafficView, totals: CallTotals) -> str:
    if totals.known_cost is None:
        return "unknown"
    return ("≥ " if totals.unknown_costs else "") + money(view.scale * totals.cost)


def _per_thousand(totals: CallTotals) -> str:
    priced = totals.answered - totals.unknown_costs
    return money(1000 * totals.cost / priced) if priced else "-"


def _share(part: float, whole: float) -> str:
    if not whole:
        return "-"
    share = part / whole
    return "<0.1%" if 0 < share < 0.001 else f"{share:.{1 if 0 < share < 0.1 else 0}%}"


def _count(number: float) -> str:
    for name, size in {"billion": 10**9, "million": 10**6}.items():
        if number >= size:
            return f"{number / size:,.1f} {name}"
    return f"{number:,.0f}"


def _duration(period: Period) -> str:
    name, size = next(unit for unit in TIME_UNITS.items() if period.seconds >= 2 * unit[1])
    return f"{round(period.seconds / size, 1):,g} {name}"
