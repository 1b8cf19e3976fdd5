"""An experiment in a study's file.

The grid is kept beside the rows, as the routers' forecasts rest on its order, groups and fills.
"""

import io
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow

from routerlab.experiment import Experiment
from routerlab.experiment.holes.pattern import Holes
from routerlab.export.routes import storable_endpoints
from routerlab.study_file.archive import Archive
from routerlab.wire.values import Json, as_builtin

GRID_ARRAYS = ("score", "cost", "groups", "near_duplicates")
HOLE_ARRAYS = ("measured", "lost", "chance")


def store_experiment(experiment: Experiment, archive: Archive) -> Json:
    """Put an experiment's arrays and rows in the archive, and return the rest as JSON values."""
    rows, holes, ratings_file = experiment.rows, experiment.holes, experiment.ratings_file
    json_columns = [name for name in rows if not _suits_parquet(rows[name])]
    archive.results = _with_cells(rows, json_columns, _as_json).to_parquet(index=False)
    return {
        "models": experiment.models,
        "ids": experiment.ids.tolist(),
        "texts": experiment.texts.tolist(),
        **{name: archive.add(getattr(experiment, name)) for name in GRID_ARRAYS},
        "holes": holes and {name: archive.add(getattr(holes, name)) for name in HOLE_ARRAYS},
        "json_columns": json_columns,
        "missing": as_builtin(experiment.missing),
        "left_out": int(experiment.left_out),
        "notes": experiment.notes,
        "source_notes": experiment.source_notes,
        "endpoints": storable_endpoints(experiment.endpoints),
        "current": experiment.current,
        "monthly_requests": experiment.monthly_requests,
        "cost_factor": experiment.cost_factor,
        "requests": dict(experiment.requests),
        "ratings_file": ratings_file and str(ratings_file),
    }


def restore_experiment(stored: Json, archive: Archive, path: Path) -> Experiment:
    """Return the experiment that `store_experiment` put in the file at this path."""
    rows, holes = pd.read_parquet(io.BytesIO(archive.results)), stored["holes"]
    return Experiment(
        models=tuple(stored["models"]),
        ids=np.array(stored["ids"], object),
        texts=np.array(stored["texts"], object),
        **{name: archive.get(stored[name]) for name in GRID_ARRAYS},
        holes=holes and Holes(**{name: archive.get(holes[name]) for name in HOLE_ARRAYS}),
        rows=_with_cells(rows, stored["json_columns"], json.loads),
        missing=stored["missing"],
        left_out=stored["left_out"],
        notes=tuple(stored["notes"]),
        source_notes=tuple(stored["source_notes"]),
        endpoints=stored["endpoints"],
        current=stored["current"],
        monthly_requests=stored["monthly_requests"],
        cost_factor=stored.get("cost_factor", 1.0),
        requests=stored["requests"],
        ratings_file=stored["ratings_file"] and _ratings_file(Path(stored["ratings_file"]), path),
    )


def _ratings_file(original: Path, study: Path) -> Path:
    """Return where ratings are kept: where they were or, on another machine, beside the study."""
    if os.access(original.parent, os.W_OK):
        return original
    return study.absolute().with_suffix(".ratings.jsonl")


def _suits_parquet(column: "pd.Series[Any]") -> bool:
    """Tell whether Parquet gives a column back as it is. A user's own may hold anything."""
    try:
        return column.dtype != object and pyarrow.array(column) is not None
    except (pyarrow.ArrowException, TypeError):
        return False


def _with_cells(
    rows: pd.DataFrame, columns: list[Any], change: Callable[[Any], Any]
) -> pd.DataFrame:
    """Return the rows with each cell of these columns changed."""
    changed = {name: pd.Series([*map(change, rows[name])], rows.index, object) for name in columns}
    return rows.assign(**changed)


def _as_json(cell: object) -> str:
    value = None if pd.isna(cell) is True else as_builtin(cell)
    return json.dumps(value, default=str, skipkeys=True)
