"""One page for a colleague. It has no script and loads nothing."""

from pathlib import Path

from routerlab.errors import RouterlabError
from routerlab.evaluation.columns import label_columns
from routerlab.lab import pages
from routerlab.lab.charts.tradeoff import tradeoff_chart
from routerlab.lab.working_point import WorkingPoint


def write_report(working: WorkingPoint, path: Path) -> Path:
    """Write the page for the working point, and return its path."""
    if path.is_file() and path.suffix.lower() not in (".html", ".htm"):
        raise RouterlabError(f"The report would overwrite {path}. Give a name that ends in .html.")
    comparison = working.comparison
    kinds = label_columns(comparison.experiment)
    sections = [
        ("Routers", pages.standings(working)),
        *((f"By {name}", pages.breakdown(working, kinds[name])) for name in kinds),
        ("Losses", pages.losses(working)),
    ]
    if not comparison.candidates[working.point.setting.name].learner.is_slow:
        sections.append(("More data", pages.learning(working)))
    html = pages.TEMPLATES.get_template("report.html").render(
        style=pages.STYLE,
        verdict=pages.verdict(working.verdict),
        chart=pages.svg(tradeoff_chart(working)),
        panel=pages.panel(working),
        sections=sections,
    )
    try:
        path.write_text(html, "utf-8")
    except OSError as error:
        raise RouterlabError(
            f"The report cannot be written to {path}: {error.strerror}. Choose another path."
        ) from error
    return path
