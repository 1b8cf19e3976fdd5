"""Notebook output that needs no network. Altair's own renderer fetches scripts from a CDN."""

import altair as alt
import vl_convert
from IPython.display import display

from routerlab.lab import pages
from routerlab.lab.charts.tradeoff import tradeoff_chart
from routerlab.lab.working_point import WorkingPoint

VEGA_LITE = "application/vnd.vegalite.v5+json"  # which JupyterLab draws itself
PICTURE_SCALE = 2


def show_study(working: WorkingPoint) -> None:
    """Display the verdict and the chart."""
    verdict = working.verdict
    html = pages.STYLE + pages.verdict(verdict)
    display({"text/html": str(html), "text/plain": str(verdict)}, raw=True)
    show_chart(tradeoff_chart(working))


def show_chart(chart: alt.TopLevelMixin, *, live: bool = True) -> None:
    """Show a chart, with a picture of it for viewers that run no scripts, such as GitHub."""
    spec = chart.to_dict()
    picture = vl_convert.vegalite_to_png(spec | {"background": "white"}, scale=PICTURE_SCALE)
    width = int.from_bytes(picture[16:20]) // PICTURE_SCALE  # from the PNG header
    bundle = {"image/png": picture, "text/plain": "<chart>"} | ({VEGA_LITE: spec} if live else {})
    options = {"embed_options": {"renderer": "svg", "actions": False}}
    display(bundle, raw=True, metadata={"image/png": {"width": width}, VEGA_LITE: options})
