"""The way in for results that exist already."""

from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path

import pandas as pd
import pyarrow

from routerlab.errors import RouterlabError
from routerlab.experiment.grid import Experiment
from routerlab.experiment.loading.build import build_experiment
from routerlab.experiment.loading.columns import Columns
from routerlab.experiment.loading.failures import Errors, check_errors, stop_notes
from routerlab.experiment.loading.match import Variant, choose_models, choose_variant, match_inputs
from routerlab.experiment.loading.readers import Reading, Source, read
from routerlab.experiment.loading.tidy import Layout, tidy
from routerlab.providers.prices import Prices
from routerlab.wire.values import as_builtin


def load_experiment(
    source: Source,
    *,
    columns: Columns | None = None,
    models: Sequence[str] | None = None,
    variant: Variant | None = None,
    scale: tuple[float, float] | None = None,
    prices: Prices | None = None,
    errors: Errors = "missing",
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Experiment:
    """Load what each model scored and cost on each input.

    The plainest source has one row per input and model, with the columns `input`, `model`, `score`
    and `cost`. Any other column is kept. Inputs that some model lacks are left out, and counted.

    Args:
        source: A DataFrame; a CSV, Excel, JSON, JSON Lines or Parquet file; the output of
            promptfoo, Inspect AI or lm-evaluation-harness; a folder, pattern or list of those; or
            a mapping from each model's name to its results.
        columns: Your column for a role, as in `{"score": "judge_2"}`. None says there is none.
        models: The models to keep. In a wide table, their columns.
        variant: Which prompt or setting to keep, where a model was run with several.
        scale: The worst and the best possible score, if not 0 and 1.
        prices: By model, as for `Experiment.reprice`. They replace reported costs.
        errors: Whether a failed call is "missing", or counts as a "fail" and scores zero.
        decimal: "." or ",", where the table leaves `1,234` in doubt.
        encoding: Of text files, if not UTF-8.
        sheet: Which sheet of a workbook to read.
    """
    columns = columns or {}
    models, variant, scale = map(as_builtin, (models, variant, scale))
    _check_options(columns, models, scale, decimal)
    check_errors(errors)
    tables = read(source, Reading(columns, encoding, sheet))
    priced = list(prices) if isinstance(prices, Mapping) else []
    rows, input_column, unread = tidy(tables, Layout(columns, models, priced, decimal, scale))
    rows = choose_variant(choose_models(rows, models, unread), variant, columns)
    rows = match_inputs(rows, columns, input_column)
    notes = (*dict.fromkeys(note for table in tables for note in table.notes), *stop_notes(rows))
    experiment = build_experiment(rows, notes, prices, errors)
    del tables, rows
    pyarrow.default_memory_pool().release_unused()  # or it keeps several copies of every text
    return experiment


def load_example() -> Experiment:
    """Three SmolLM2 models' real results on 600 short questions of ten kinds."""
    table = pd.read_csv(Path(__file__).parents[1] / "example.csv")
    return load_experiment(table.assign(cost_source="estimated at assumed prices"))


def _check_options(columns: object, models: object, scale: object, decimal: object) -> None:
    if not isinstance(columns, Mapping):
        raise RouterlabError("columns maps a role to your column, as in {'score': 'my column'}.")
    match models:
        case None:
            pass
        case [*names] if names and all(isinstance(name, str) for name in names):
            pass
        case _:
            raise RouterlabError(f"models is {models!r}. Give a list of the models' names.")
    match scale:
        case None:
            pass
        case (Real() as worst, Real() as best) if worst != best:
            pass
        case _:
            raise RouterlabError(f"scale is {scale!r}. Give the worst and the best score: (1, 5).")
    if decimal not in (None, ".", ","):
        raise RouterlabError(f"decimal is {decimal!r}. Give '.' or ','.")
