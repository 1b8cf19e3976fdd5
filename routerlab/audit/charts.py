"""The audit over time, in panels that share one clock: traffic, trouble, and spend."""

from typing import cast

import altair as alt
import pandas as pd

from routerlab.audit import over_time
from routerlab.audit.tables import Tables
from routerlab.audit.totals import Totals
from routerlab.lab.charts.theme import GREY, INK, PALETTE, themed

WIDTH, HEIGHT = 255, 190
EVENTS = {
    "error": "errors",
    "fail_open": "failed open",
    "relayed": "relayed",
    "unfamiliar": "unfamiliar",
}
EVENT_COLOURS = dict(zip(EVENTS.values(), (PALETTE[4], INK, PALETTE[5], PALETTE[3]), strict=True))
IN_TRAINING = "unfamiliar in training"
UNITS = {"d": 86400, "h": 3600, "min": 60, "s": 1, "ms": 0.001}


def audit_chart(tables: Tables, totals: Totals, colours: dict[str, str]) -> alt.LayerChart:
    """Return the panels side by side. `colours` has one for each route."""
    step, traffic = over_time.time_step(tables), over_time.traffic(tables)
    events = over_time.events(tables)
    x = _time_axis(events["time"].min(), events["time"].max() + step)
    panels = [
        _traffic_panel(traffic, step, x, colours),
        _events_panel(events, step, x, totals),
        *([_spend_panel(over_time.spend(tables), step, x, totals)] if totals.repriced else []),
    ]
    sized = (panel.properties(width=WIDTH, height=HEIGHT) for panel in panels)
    chart = alt.hconcat(*sized, spacing=30).resolve_scale(color="independent")
    title = {
        "color": INK,
        "fontSize": 12,
        "fontWeight": "bold",
        "anchor": "start",
        "frame": "group",
    }
    styled = themed(cast(alt.LayerChart, chart))
    return cast(alt.LayerChart, styled.configure_title(**title, offset=12))  # type: ignore[arg-type]


def _time_axis(start: pd.Timestamp, end: pd.Timestamp) -> alt.X:
    seconds = (end - start).total_seconds()
    forms = {4: "%M:%S.%L", 300: "%H:%M:%S", 86400: "%H:%M", 4 * 86400: "%b %d, %Hh"}
    form = next((form for span, form in forms.items() if seconds < span), "%b %d")
    scale = alt.Scale(type="utc", domain=[start.value / 1e6, end.value / 1e6])
    axis = alt.Axis(format=form, tickCount=4, grid=False, labelOverlap=True, labelSeparation=10)
    return alt.X("time:T", scale=scale, axis=axis, title=None)


def _colour(colours: dict[str, str], symbol: str = "stroke") -> alt.Color:
    scale = alt.Scale(domain=list(colours), range=list(colours.values()))
    legend = alt.Legend(orient="bottom", columns=2, symbolType=symbol, symbolOpacity=1, offset=12)
    return alt.Color("series:N", scale=scale, legend=legend if colours else None)


def _y(form: str) -> alt.Y:
    return alt.Y(
        "value:Q", title=None, scale=alt.Scale(nice=4), axis=alt.Axis(format=form, tickCount=4)
    )


def _traffic_panel(
    traffic: pd.DataFrame, step: pd.Timedelta, x: alt.X, colours: dict[str, str]
) -> alt.LayerChart:
    rank = {route: place for place, route in enumerate(colours)}
    bars = traffic.sort_values("route", key=lambda routes: routes.map(rank))
    bars = bars.assign(value=bars.groupby("time")["requests"].cumsum(), series=bars["route"])
    bars = bars.assign(base=bars["value"] - bars["requests"], end=bars["time"] + 0.85 * step)
    chart = alt.Chart(bars).mark_rect()
    chart = chart.encode(
        *(x, alt.X2("end"), _y(",.3~r"), alt.Y2("base"), _colour(colours, "square")),
        tooltip=["route:N", "requests:Q"],
    )
    seconds = step.total_seconds()
    unit = next(unit for unit, size in UNITS.items() if seconds >= size)
    return alt.LayerChart(layer=[chart], title=f"Requests per {seconds / UNITS[unit]:g} {unit}")


def _events_panel(
    events: pd.DataFrame, step: pd.Timedelta, x: alt.X, totals: Totals
) -> alt.LayerChart:
    lines = events.rename(columns=EVENTS).assign(time=events["time"] + step / 2)
    lines = lines.melt("time", var_name="series").dropna()
    # A line that never leaves zero would only hide the others.
    lines = lines[lines.groupby("series")["value"].transform("max") > 0]
    checked = totals.unfamiliar_share is not None
    colours = {name: colour for name, colour in EVENT_COLOURS.items() if name in {*lines["series"]}}
    colour = _colour(colours | ({IN_TRAINING: GREY} if checked else {}))
    y = _y(".2~%").scale(domain=[0, max([0.05, *lines["value"]])], nice=4)
    dots = alt.OverlayMarkDef(size=10)
    shares = alt.Chart(lines).mark_line(strokeWidth=1.5, strokeJoin="round", point=dots)
    layers = [shares.encode(x, y, colour)]
    if checked:
        level = pd.DataFrame({"value": [totals.unfamiliar_in_training], "series": IN_TRAINING})
        layers.append(alt.Chart(level).mark_rule(strokeDash=[6, 4]).encode(y, colour))
    if lines.empty:
        nothing = alt.Chart(pd.DataFrame({"text": ["None"]})).mark_text(color=GREY, fontSize=12)
        layers.append(nothing.encode(text="text:N"))
    return alt.LayerChart(layer=layers, title="Errors and other trouble")


def _spend_panel(
    spend: pd.DataFrame, step: pd.Timedelta, x: alt.X, totals: Totals
) -> alt.LayerChart:
    names = {"cost": "as served", "strongest_cost": f"always {totals.strongest}"}
    start = spend.head(1).assign(cost=0, strongest_cost=0)
    lines = pd.concat([start, spend.assign(time=spend["time"] + step)]).rename(columns=names)
    colour = _colour(dict(zip(names.values(), (INK, GREY), strict=True)))
    base = alt.Chart(lines.melt("time", var_name="series")).encode(x, _y("$,.3~r"), colour)
    served = alt.datum.series == names["cost"]
    layers = [
        base.transform_filter(~served).mark_line(strokeDash=[6, 4], strokeWidth=1.5),
        base.transform_filter(served).mark_line(strokeWidth=2),
    ]
    return alt.LayerChart(layer=layers, title="Spend so far")
