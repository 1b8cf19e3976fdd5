"""Keeping the models that the user asked for, each under one spelling."""

from collections.abc import Collection, Sequence

import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.tables.cells import fold_name
from routerlab.experiment.rows.quoting import listed


def choose_models(
    rows: pd.DataFrame, models: Sequence[str] | None, unread: Collection[str]
) -> pd.DataFrame:
    """Return these models' rows, with each name spelled the way that most rows spell it.

    `unread` names the models whose rows were skipped earlier, for the error to list.
    """
    counts = rows["model"].value_counts().sort_index().sort_values(ascending=False, kind="stable")
    usual = {fold_name(name): name for name in reversed(counts.index)}
    if len(usual) < len(counts):
        rows = rows.assign(model=rows["model"].map({n: usual[fold_name(n)] for n in counts.index}))
    if models is None:
        return rows
    if unknown := [name for name in models if fold_name(name) not in usual]:
        raise RouterlabError(
            f"models= names {listed(unknown)}, and the results hold "
            f"{listed([*usual.values(), *unread])}."
        )
    return rows[rows["model"].isin([usual[fold_name(name)] for name in models])]
