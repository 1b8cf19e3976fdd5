"""One page for a manager. It has no script and loads nothing."""

import datetime
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from markupsafe import Markup

from routerlab.errors import RouterlabError
from routerlab.evaluation.columns import chosen_cells, label_columns
from routerlab.lab import pages
from routerlab.lab.charts.tradeoff import tradeoff_chart
from routerlab.lab.tables import Tables
from routerlab.lab.wording import count_points, share
from routerlab.lab.working_point import WorkingPoint


def write_report(working: WorkingPoint, path: Path) -> Path:
    """Write the page for the working point, and return its path."""
    _check_name(path)
    experiment = working.comparison.experiment
    html = pages.TEMPLATES.get_template("report.html").render(
        style=pages.STYLE,
        date=datetime.date.today(),
        is_right_or_wrong=np.isin(experiment.score[experiment.measured], (0, 1)).all(),
        working=working,
        verdict=working.verdict,
        tables=Tables(working),
        risks=list(_risks(working)),
        wide_chart=pages.svg(tradeoff_chart(working)),
        narrow_chart=pages.svg(tradeoff_chart(working, narrow=True)),
        sections=list(_sections(working)),
    )
    try:
        path.write_text(html, "utf-8")
    except OSError as error:
        raise RouterlabError(
            f"The report cannot be written to {path}: {error.strerror}. Choose another path."
        ) from error
    return path


def _check_name(path: Path) -> None:
    """Raise if a path is that of another kind of file."""
    if path.suffix.lower() in (".html", ".htm"):
        return
    if path.is_file():
        raise RouterlabError(f"The report would overwrite {path}. Give a name that ends in .html.")
    if path.suffix:
        raise RouterlabError(
            f"The report is a web page, and cannot be written as {path.name}. Give a name that "
            "ends in .html. For a PDF, open that in a browser and print it."
        )


def _risks(working: WorkingPoint) -> Iterator[str]:
    """Yield the verdict's risks, between those that any change and any sample have."""
    experiment, figures = working.comparison.experiment, working.figures
    if working.point.only_model != figures.current.model:
        lowest = figures.current.score.low
        worst = f"falls by {count_points(lowest)}" if lowest < 0 else "does not fall"
        yield (
            f"At the low end of its 95% interval, the score {worst}. The loss that is accepted is "
            f"{count_points(working.situation.tolerance)}."
        )
    if figures.current.cost.value < 0 < figures.current.cost.high:
        yield "The saving is not certain: the bill could also rise."
    if working.moved:
        own_point, *of_advice = working.verdict.risks
        yield own_point
        yield from (f"Of the advice: {risk}" for risk in of_advice)
    else:
        yield from working.verdict.risks
    if not experiment.measured.all():
        choices = working.comparison.choices(working.point)[0]
        missing = share(1 - experiment.measured.mean())
        here = share(1 - chosen_cells(experiment.measured, choices).mean())
        yield (
            f"{missing} of the results are missing, and {here} of those at this point. They are "
            "estimated from the others."
        )
    yield (
        f"The figures hold for requests like these {len(experiment):,}, at the same prices and "
        "with the same versions of the models."
    )


def _sections(working: WorkingPoint) -> Iterator[tuple[str, Markup]]:
    """Yield the title and the HTML of each part of the detail."""
    comparison = working.comparison
    yield "The models", pages.models(working)
    for name, labels in label_columns(comparison.experiment).items():
        yield f"Breakdown by {name}", pages.breakdown(working, labels)
    # A reply can hold more that is private than its prompt does, and this page is sent on.
    yield "Losses", pages.losses(working, with_replies=False)
    yield "Routers", pages.standings(working)
    if not comparison.candidates[working.point.setting.name].learner.is_slow:
        yield "More data", pages.learning(working, narrow=True)
