"""Notebook output that needs no network. Altair's own renderer fetches scripts from a CDN."""

import altair as alt
from IPython.display import display

from routerlab.lab import pages
from routerlab.lab.charts.tradeoff import tradeoff_chart
from routerlab.lab.pictures import WHY_NO_PICTURE, to_png
from routerlab.lab.working_point import WorkingPoint

VEGA_LITE = "application/vnd.vegalite.v5+json"  # which JupyterLab draws itself
PICTURE_SCALE = 2


def show_study(working: WorkingPoint) -> None:
    """Display the verdict and the chart."""
    verdict = working.verdict
    html = pages.STYLE + pages.verdict(verdict)
    display({"text/html": str(html), "text/plain": str(verdict)}, raw=True)
    show_chart(tradeoff_chart(working))


def show_chart(chart: alt.TopLevelMixin) -> None:
    """Show a chart, with a picture of it for viewers that run no scripts, such as GitHub."""
    bundle, metadata = chart_output(chart, live=True)
    display(bundle, raw=True, metadata=metadata)


def chart_output(
    chart: alt.TopLevelMixin, *, live: bool
) -> tuple[dict[str, object], dict[str, object]]:
    """Return a chart's output by media type, and its metadata. Unless live, it is a picture."""
    spec = chart.to_dict()
    bundle: dict[str, object] = {"text/plain": WHY_NO_PICTURE}
    metadata: dict[str, object] = {}
    if picture := to_png(spec | {"background": "white"}, PICTURE_SCALE):
        bundle = {"image/png": picture, "text/plain": "<chart>"}
        width = int.from_bytes(picture[16:20]) // PICTURE_SCALE  # from the PNG header
        metadata["image/png"] = {"width": width}
    if live:
        bundle[VEGA_LITE] = spec
        metadata[VEGA_LITE] = {"embed_options": {"renderer": "svg", "actions": False}}
    return bundle, metadata
