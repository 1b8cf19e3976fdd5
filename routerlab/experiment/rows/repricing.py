"""Working out the costs of finished rows again, at other prices."""

from collections.abc import Mapping

import pandas as pd

from routerlab.experiment.rows.costs import with_costs
from routerlab.experiment.rows.failures import apply_failed_calls
from routerlab.providers.prices import Price


def reprice_rows(rows: pd.DataFrame, prices: Mapping[str, Price]) -> pd.DataFrame:
    """Return an experiment's rows with these models' costs worked out at these prices."""
    rows = with_costs(rows.astype({"input": "str"}), prices)
    if "error" not in rows:
        return rows
    # A failed call that was scored keeps its score, and any other stays missing.
    were_scored = (rows["error"].notna() & rows["score"].notna()).any()
    rows, _ = apply_failed_calls(rows, "fail" if were_scored else "missing")
    return rows
