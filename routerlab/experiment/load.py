"""Reading a table of results, and checking each of its cells."""

import hashlib
import os
from pathlib import Path

import numpy as np
import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.experiment.build import build_experiment
from routerlab.experiment.grid import Experiment

REQUIRED = ("input", "model", "score", "cost")
OPTIONAL_NUMBERS = ("input_tokens", "output_tokens", "latency")


def load_experiment(source: pd.DataFrame | str | os.PathLike[str]) -> Experiment:
    """Load results from a DataFrame, or from a CSV, JSON Lines or Parquet file.

    There is one row per input and model, with the columns `input`, `model`, `score` (0 to 1) and
    `cost`. Optional are `id`, `group`, `input_tokens`, `output_tokens` and `latency`. Any other
    column is kept. Inputs that some model lacks are left out, and counted.
    """
    table = source if isinstance(source, pd.DataFrame) else _read(Path(source).expanduser())
    if absent := [column for column in REQUIRED if column not in table]:
        raise RouterlabError(
            f"The results have no column for {', '.join(absent)}. They need one row per input and "
            f"model with {', '.join(REQUIRED)}, and have {', '.join(map(str, table.columns))}."
        )
    if table.empty:
        raise RouterlabError("The results have no rows. Add one row per input and model.")
    rows = table.reset_index(drop=True)
    for column in rows.columns.intersection(["input", "model", "id"]):
        rows[column] = rows[column].astype("str")
        _refuse(rows, column, rows[column].fillna("").str.strip() == "", "Fill it in.")
    if "id" not in rows:
        ids = {text: hashlib.sha256(text.encode()).hexdigest()[:16] for text in set(rows["input"])}
        rows.insert(0, "id", rows["input"].map(ids))
    if "group" in rows:
        rows["group"] = rows["group"].astype("str").replace("", None)
    for column in rows.columns.intersection(["score", "cost", *OPTIONAL_NUMBERS]):
        rows[column] = _numbers(rows, column)
    _refuse(rows, "score", rows["score"] > 1, "Scale scores to run from 0 to 1.")
    return build_experiment(rows)


def load_example() -> Experiment:
    """Three SmolLM2 models' real results on 600 short questions of ten kinds."""
    return load_experiment(Path(__file__).with_name("example.csv"))


def _read(path: Path) -> pd.DataFrame:
    try:
        match path.suffix.lower():
            case ".csv":
                return pd.read_csv(path, dtype="str", keep_default_na=False)
            case ".jsonl" | ".ndjson":
                return pd.read_json(
                    path, lines=True, dtype=False, convert_dates=False, precise_float=True
                )
            case ".parquet":
                return pd.read_parquet(path)
    except (OSError, ValueError) as error:
        raise RouterlabError(f"{path} could not be read: {error}") from error
    raise RouterlabError(f"{path} is of an unknown type. Save it as .csv, .jsonl or .parquet.")


def _numbers(rows: pd.DataFrame, column: str) -> "pd.Series[float]":
    cells = rows[column].replace("", None)
    numbers = pd.to_numeric(cells, errors="coerce").astype(float)
    wrong = cells.notna() & ~(np.isfinite(numbers) & (numbers >= 0))
    _refuse(rows, column, wrong, "Give a number of zero or more, or leave it empty if unknown.")
    return cells.astype(float)


def _refuse(rows: pd.DataFrame, column: str, wrong: "pd.Series[bool]", remedy: str) -> None:
    if wrong.any():
        first = int(wrong.argmax())
        raise RouterlabError(
            f"The {column} of result {first + 1} (model {rows['model'][first]!r}) is "
            f"'{rows[column][first]}', one of {wrong.sum():,} such results. {remedy}"
        )
