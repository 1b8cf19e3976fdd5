"""The learning curve: would more inputs help?"""

import altair as alt
import pandas as pd

from routerlab.lab.charts.axes import WIDTH
from routerlab.lab.charts.theme import GREY, PALETTE, themed


def learning_chart(curve: pd.DataFrame) -> alt.LayerChart:
    """Return the chart of lift, with its interval, by the number of training inputs."""
    sizes = curve["inputs"].tolist()
    x = alt.X("inputs:Q", title="Training inputs", axis=alt.Axis(values=sizes, format=",d"))
    base = alt.Chart(curve).encode(x.scale(type="log", nice=False, padding=20))

    def y(field: str) -> alt.Y:
        axis = alt.Axis(labelExpr="format(100 * datum.value, '+.3~r')", tickCount=5)
        return alt.Y(f"{field}:Q", title="Points above the random mix", axis=axis)

    layers = [
        base.mark_area(opacity=0.16, color=PALETTE[0]).encode(y("lift_low"), alt.Y2("lift_high")),
        alt.Chart(pd.DataFrame({"lift": [0]}))
        .mark_rule(stroke=GREY, strokeDash=[6, 4])
        .encode(y("lift")),
        base.mark_line(color=PALETTE[0], point={"color": PALETTE[0]}).encode(y("lift")),
    ]
    return themed(alt.LayerChart(layer=layers, width=WIDTH, height=240))
