"""The audit in a notebook: a verdict, figures, charts, and a conversation's timeline."""

from itertools import cycle
from typing import Any

import pandas as pd
from IPython.display import display

from routerlab.audit.charts import audit_chart
from routerlab.audit.control import ArmComparison
from routerlab.audit.tables import Tables
from routerlab.audit.totals import Totals, by_route, decision_seconds
from routerlab.audit.verdict import AuditVerdict, figure, figure_name
from routerlab.lab import pages
from routerlab.lab.charts.theme import PALETTE
from routerlab.lab.show import show_chart

REQUESTS_SHOWN = 30


def show_audit(
    tables: Tables, verdict: AuditVerdict, totals: Totals, arms: ArmComparison | None
) -> None:
    """Display the verdict and figures, then the charts and the table of routes."""
    wording = {"figure": figure, "figure_name": figure_name}
    html = pages.STYLE + pages.render("audit", verdict=verdict, totals=totals, arms=arms, **wording)
    display({"text/html": str(html), "text/plain": str(verdict)}, raw=True)
    if not totals.conversations:
        return
    routes, deciding = by_route(tables), decision_seconds(tables)
    colours = _colours(list(routes.index))
    show_chart(audit_chart(tables, totals, colours))
    html = pages.render(
        "audit_routes",
        rows=_rows(routes.reset_index()),
        colours=colours,
        deciding=deciding.quantile([0.5, 0.95]).tolist() if len(deciding) else None,
    )
    display({"text/html": str(html), "text/plain": routes.to_string()}, raw=True)


def timeline_html(conversation: str, frame: pd.DataFrame, routes: list[str]) -> str:
    """Return the latest of a conversation's requests as a table."""
    rows = _rows(frame.tail(REQUESTS_SHOWN))
    values = {"conversation": conversation, "count": len(frame), "colours": _colours(routes)}
    return str(pages.STYLE + pages.render("audit_timeline", rows=rows, **values))


def _colours(routes: list[str]) -> dict[str, str]:
    return dict(zip(routes, cycle(PALETTE)))


def _rows(frame: pd.DataFrame) -> list[dict[Any, Any]]:
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
