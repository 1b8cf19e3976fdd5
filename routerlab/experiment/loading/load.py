"""`load_experiment`: the steps from results that exist already to an experiment."""

from collections.abc import Mapping, Sequence
from numbers import Real

import pyarrow

from routerlab.errors import RouterlabError
from routerlab.experiment.build import build_experiment
from routerlab.experiment.grid import Experiment
from routerlab.experiment.loading.matching.inputs import match_inputs
from routerlab.experiment.loading.matching.models import choose_models
from routerlab.experiment.loading.matching.variants import Variant, choose_variant
from routerlab.experiment.loading.parsing.parse import ParseOptions, parse_tables
from routerlab.experiment.loading.parsing.summary_rows import drop_summary_rows
from routerlab.experiment.loading.readers import promptfoo
from routerlab.experiment.loading.readers.contract import ReadOptions
from routerlab.experiment.loading.readers.logs import pointing_logs_to_traffic
from routerlab.experiment.loading.readers.sources import Source, read_tables
from routerlab.experiment.loading.tables.columns import Columns
from routerlab.experiment.rows.failures import Errors, check_errors, stop_notes
from routerlab.providers.prices import Prices
from routerlab.wire.values import as_builtin


@pointing_logs_to_traffic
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
    and `cost`. Any other column is kept. A model need not have a result for every input, and a
    `propensity` column may give the chance that it was picked for that one.

    Args:
        source: A DataFrame; a CSV, Excel, JSON, JSON Lines or Parquet file; the output of
            promptfoo, Inspect AI or lm-evaluation-harness; a folder, pattern or list of those; or
            a mapping from each model's name to its results.
        columns: Your column for a role, as in `{"score": "judge_2"}`. None says there is none.
        models: The models to keep. In a wide table, their columns.
        variant: Which prompt or setting to keep, where a model was run with several.
        scale: The worst and the best possible score, if not 0 and 1.
        prices: A price for each model, as for `Experiment.reprice`. It replaces reported costs.
        errors: Whether a failed call is "missing", or counts as a "fail" and scores zero.
        decimal: "." or ",", where the table leaves `1,234` in doubt.
        encoding: The encoding of text files, if not UTF-8.
        sheet: Which sheet of a workbook to read.

    >>> results = [
    ...     {"input": f"What is {n} squared?", "model": model, "score": score, "cost": cost}
    ...     for n in range(10)
    ...     for model, score, cost in [("small", n % 2, 0.001), ("large", 1, 0.02)]
    ... ]
    >>> experiment = rl.load_experiment(results)
    >>> experiment.models, experiment.score.shape
    (('small', 'large'), (10, 2))
    """
    columns = columns or {}
    models, variant, scale = map(as_builtin, (models, variant, scale))
    _check_options(columns, models, scale, decimal)
    check_errors(errors)

    # 1. readers/: from the source to tables, as the user laid them out.
    tables = read_tables(source, ReadOptions(columns, encoding, sheet))
    promptfoo.refuse_csv(tables)

    # 2. parsing/: from those tables to one row for each call, with routerlab's column names.
    priced = list(prices) if isinstance(prices, Mapping) else []
    options = ParseOptions(columns, models, priced, decimal, scale)
    rows, input_column, unread = parse_tables(tables, options)
    rows, summary_notes = drop_summary_rows(rows)

    # 3. matching/: keep the chosen models and variant, and give each input one id.
    rows = choose_models(rows, models, unread)
    rows = choose_variant(rows, variant, columns)
    rows = match_inputs(rows, columns, input_column)

    # 4. Work out costs, deal with failures and repeats, and arrange the grid.
    reader_notes = dict.fromkeys(note for table in tables for note in table.notes)
    notes = (*reader_notes, *summary_notes, *stop_notes(rows))
    experiment = build_experiment(rows, notes, prices, errors)
    del tables, rows
    pyarrow.default_memory_pool().release_unused()  # or Arrow keeps copies of every text
    return experiment


def _check_options(columns: object, models: object, scale: object, decimal: object) -> None:
    """Raise if one of these arguments of `load_experiment` has the wrong form."""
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
