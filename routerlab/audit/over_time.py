"""The audit's figures over time, which its charts draw."""

import pandas as pd

from routerlab.audit.tables import Tables
from routerlab.audit.totals import DECIDER_SOURCES, repriced_requests

MAX_BINS = 40
STEPS = (
    *("100ms", "250ms", "1s", "5s", "15s"),
    *("1min", "5min", "15min", "1h", "3h", "12h", "1D", "7D"),
)


def time_step(tables: Tables) -> pd.Timedelta:
    """Return the shortest round length of time that cuts the records into few enough bins."""
    span = tables.requests["time"].max() - tables.requests["time"].min()
    steps = map(pd.Timedelta, STEPS)
    return next((step for step in steps if span / step < MAX_BINS), pd.Timedelta(STEPS[-1]))


def traffic(tables: Tables) -> pd.DataFrame:
    """Return the number of requests by `time` and the `route` that ran."""
    routed = tables.routed
    counts = routed.groupby([_bins(tables, routed), routed["ran"].rename("route")]).size()
    return counts.rename("requests").reset_index()


def events(tables: Tables) -> pd.DataFrame:
    """Return the shares of trouble by `time`.

    They are of requests that ended in an error or were relayed, of decisions that failed open, and
    of checked inputs that were unfamiliar.
    """
    requests, routed = tables.requests.set_index("id"), tables.routed
    failed_open = (routed["source"] == "fail-open").where(routed["source"].isin(DECIDER_SOURCES))
    flags = routed[["relayed", "unfamiliar"]].assign(fail_open=failed_open)
    flags = flags.astype(float).reindex(requests.index)
    flags["error"] = (requests["outcome"] == "failed").astype(float)
    return flags.groupby(_bins(tables, requests)).mean().reset_index()


def spend(tables: Tables) -> pd.DataFrame:
    """Return running totals of `cost` and `strongest_cost`, over requests that have both."""
    repriced = repriced_requests(tables)[["cost", "strongest_cost"]]
    return repriced.groupby(_bins(tables, tables.routed)).sum().cumsum().reset_index()


def _bins(tables: Tables, requests: pd.DataFrame) -> "pd.Series[pd.Timestamp]":
    times: pd.Series[pd.Timestamp] = requests["time"]
    return times.dt.floor(f"{time_step(tables).value}ns")
