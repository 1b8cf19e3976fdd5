"""The pieces of HTML that the explorer and the report share. Users' text is always escaped."""

from importlib.resources import files
from typing import Any

import altair as alt
import jinja2
import pandas as pd
from markupsafe import Markup

from routerlab.evaluation import insights
from routerlab.lab import wording
from routerlab.lab.charts.learning import learning_chart
from routerlab.lab.pictures import WHY_NO_PICTURE, to_svg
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
    for name in ("money", "points", "signed", "gain", "saving", "excerpt")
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
    comparison, point = working.comparison, working.point
    figures = working.figures
    shares = sorted(figures.shares.items(), key=lambda item: -item[1])
    return render(
        "panel",
        point=point,
        moved=working.moved,
        figures=figures,
        shares=[(model, share) for model, share in shares if share],
        unfamiliar=comparison.held_out[point.setting].unfamiliar_share,
        inputs=len(comparison.experiment),
    )


def decision(working: WorkingPoint, prompt: str) -> Markup:
    """Return where a prompt would go, and why."""
    experiment = working.comparison.experiment
    decided = working.comparison.router(working.point).route(prompt)
    nearest = insights.nearest_inputs(experiment, decided.neighbours)
    return render("decision", decision=decided, nearest=nearest, models=experiment.models)


def losses(working: WorkingPoint) -> Markup:
    """Return the inputs on which the router did worse than the best model."""
    table = insights.losses(working.comparison, working.point)
    rows = table.head(ROWS_SHOWN).itertuples()
    return render("losses", rows=rows, count=len(table), best=_best(working))


def breakdown(working: WorkingPoint, label: "pd.Series[str]") -> Markup:
    """Return the figures for each value of a column."""
    table = insights.breakdown(working.comparison, working.point, label)
    return render("breakdown", rows=table.itertuples(), label=label.name, best=_best(working))


def standings(working: WorkingPoint) -> Markup:
    """Return each router's lift."""
    return render("standings", rows=insights.standings(working.comparison).to_dict("records"))


def learning(working: WorkingPoint) -> Markup:
    """Return the chart of whether more inputs would help."""
    curve = insights.learning_curve(working.comparison, working.point.setting)
    return render("learning", chart=svg(learning_chart(curve)), setting=working.point.setting)


def _best(working: WorkingPoint) -> str:
    return working.comparison.experiment.models[working.comparison.evaluator.best_model]
