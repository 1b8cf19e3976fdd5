"""The pieces of HTML that the explorer and the report share. Users' text is always escaped."""

from importlib.resources import files
from typing import Any

import altair as alt
import jinja2
import pandas as pd
from markupsafe import Markup

from routerlab.evaluation import insights
from routerlab.lab import wording
from routerlab.lab.charts.axes import NARROW_WIDTH
from routerlab.lab.charts.learning import learning_chart
from routerlab.lab.pictures import WHY_NO_PICTURE, to_svg
from routerlab.lab.sentences import Sentences
from routerlab.lab.tables import Tables
from routerlab.lab.verdict import Verdict
from routerlab.lab.working_point import WorkingPoint

ROWS_SHOWN = 12
STYLE = Markup(f"<style>{(files(__package__) / 'templates/style.css').read_text('utf-8')}</style>")

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("routerlab.lab"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {
    name: getattr(wording, name)
    for name in (
        "money",
        "points",
        "signed",
        "gain",
        "share",
        "adding_up",
        "count_points",
        "excerpt",
    )
}


def render(template: str, **values: Any) -> Markup:
    """Return a file of `templates/`, filled with these values."""
    html = TEMPLATES.get_template(f"{template}.html").render(values)
    # Two dollar signs in a line would otherwise be typeset as mathematics.
    return Markup(f'<div class="rl rl-{template} mathjax_ignore tex2jax_ignore">{html}</div>')


def svg(chart: alt.LayerChart) -> Markup:
    """Return a chart as a picture that needs no script, or else the reason that there is none."""
    picture = to_svg(chart.to_dict())
    return Markup(picture) if picture else Markup('<p class="faint">{}</p>').format(WHY_NO_PICTURE)


def verdict(verdict: Verdict) -> Markup:
    """Return the verdict's paragraphs."""
    return render("verdict", verdict=verdict)


def panel(working: WorkingPoint) -> Markup:
    """Return the figures at the working point."""
    comparison, point, figures = working.comparison, working.point, working.figures
    words = Sentences(comparison.experiment, working.advice, None)
    return render(
        "panel",
        working=working,
        tables=Tables(working),
        figures=figures,
        effect=words.effect(figures),
        unfamiliar=0 if point.only_model else comparison.held_out[point.setting].unfamiliar_share,
    )


def models(working: WorkingPoint) -> Markup:
    """Return the table of models."""
    return render("models", working=working, tables=Tables(working))


def decision(working: WorkingPoint, prompt: str) -> Markup:
    """Return where a prompt would go, and why."""
    router = working.router(working.point)
    decided = router.route(prompt)
    nearest = insights.nearest_inputs(working.comparison.evaluator, decided.neighbours)
    rows = Tables(working).predictions(decided, router.models, nearest)
    return render("decision", working=working, decision=decided, nearest=nearest, rows=rows)


def losses(working: WorkingPoint, *, with_replies: bool = True) -> Markup:
    """Return the inputs on which the point did worse than the model in use."""
    comparison, tables = working.comparison, Tables(working)
    choices = comparison.choices(working.point)[0]
    compared = insights.against_current(comparison.evaluator, choices, working.current)
    lost = compared[compared["difference"] < 0]
    return render(
        "losses",
        tables=tables,
        rows=tables.losses(lost.head(ROWS_SHOWN), with_replies=with_replies),
        moved=int((choices != working.current).sum()),
        compared=len(compared),
        worse=len(lost),
        better=int((compared["difference"] > 0).sum()),
    )


def breakdown(working: WorkingPoint, label: "pd.Series[str]") -> Markup:
    """Return the figures for each value of a column."""
    tables, unrated = Tables(working), working.unrated_advice
    rows = tables.segments(label)
    is_corrected = working.point == unrated.point and working.figures != unrated.figures
    return render("breakdown", working=working, tables=tables, rows=rows, is_corrected=is_corrected)


def standings(working: WorkingPoint) -> Markup:
    """Return each router's lift."""
    return render("standings", rows=insights.standings(working.comparison).to_dict("records"))


def learning(working: WorkingPoint, *, narrow: bool = False) -> Markup:
    """Return the chart of whether more inputs would help."""
    chart = learning_chart(insights.learning_curve(working.comparison, working.point.setting))
    if narrow:
        chart = chart.properties(width=NARROW_WIDTH)
    return render("learning", chart=svg(chart), setting=working.point.setting)
