"""How many results an experiment may hold, and the rule that an id names one input."""

import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.experiment.rows.quoting import listed, quoted

MIN_MODELS = 2
MIN_INPUTS = 8
MAX_MODELS = 1_000
MAX_RESULTS = 20_000_000


def check_limits(rows: pd.DataFrame) -> None:
    """Raise if the grid of these rows would be too large."""
    models, inputs = rows["model"].nunique(), rows["id"].nunique()
    if models > MAX_MODELS or models * inputs > MAX_RESULTS:
        raise RouterlabError(
            f"The results hold {models:,} models and {inputs:,} inputs, and the limits are "
            f"{MAX_MODELS:,} models and {MAX_RESULTS:,} pairs of the two. Check that the model "
            "column is the right one, keep some with models=[...], or load a sample of the inputs."
        )


def check_ids(rows: pd.DataFrame) -> None:
    """Raise if one id has several texts or several groups."""
    for column in rows.columns.intersection(["input", "group"]):
        pairs = rows.drop_duplicates(["id", column])
        clashing = pairs["id"][pairs["id"].duplicated()].unique()
        if len(clashing):
            own = pairs[pairs["id"] == clashing[0]]
            values = listed(own[column], limit=2)
            ignored = {"id" if column == "input" else column: None}
            # An id may be a hash that the user has never seen.
            which = clashing[0] if column == "input" else own["input"].iloc[0]
            raise RouterlabError(
                f"{len(clashing):,} of the ids have more than one {column}: {quoted(which)} has "
                f"{values}. An id names one input across all models. Correct the table, or give "
                f"columns={ignored} to ignore that column."
            )
