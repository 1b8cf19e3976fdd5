"""One look for every chart, on a light page or a dark one."""

import altair as alt

INK = "currentColor"  # follows the page's text, and so the JupyterLab theme
GREY = "#8a8f98"
PALETTE = ("#2f7de1", "#e8833a", "#2aa385", "#b565d9", "#d9486e", "#b59a1c")
FONT = "Helvetica, Arial, Liberation Sans, sans-serif"


def themed(chart: alt.LayerChart) -> alt.LayerChart:
    """Return the chart with routerlab's fonts, colours and axes."""
    styled: alt.LayerChart = chart.configure(
        background="transparent",
        font=FONT,
        view={"stroke": None},
        axis={
            "domain": False,
            "ticks": False,
            "gridColor": GREY,
            "gridOpacity": 0.18,
            "labelColor": INK,
            "labelOpacity": 0.7,
            "labelFontSize": 11,
            "labelPadding": 6,
            "titleColor": INK,
            "titleFontSize": 12,
            "titleFontWeight": "normal",
            "titlePadding": 10,
        },
        legend={"orient": "top", "title": None, "labelColor": INK, "labelFontSize": 12},
    )
    return styled
