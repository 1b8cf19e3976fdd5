"""Deciding which rows are the same input and the same model, and which of them take part."""

import unicodedata
from collections.abc import Sequence
from typing import TypeAlias

import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.experiment.columns import Columns, plain
from routerlab.experiment.table import listed, quoted

Variant: TypeAlias = str | int | Sequence[str | int]

FIRST = ["id", "input", "model", "score", "cost"]
# Columns that tell variants apart only if they differ between runs of one input and model.
SETTINGS = (
    "prompt",
    "promptid",
    "system",
    "systemprompt",
    "template",
    "temperature",
    "reasoningeffort",
)


def choose_models(rows: pd.DataFrame, models: Sequence[str] | None) -> pd.DataFrame:
    """Keep these models, and spell each one the way most rows do."""
    counts = rows["model"].value_counts().sort_index().sort_values(ascending=False, kind="stable")
    usual = {_folded(name): name for name in reversed(counts.index)}
    if len(usual) < len(counts):
        rows = rows.assign(model=rows["model"].map({n: usual[_folded(n)] for n in counts.index}))
    if models is None:
        return rows
    if unknown := [name for name in models if _folded(name) not in usual]:
        raise RouterlabError(
            f"models= names {listed(unknown)}, and the results hold {listed(usual.values())}."
        )
    return rows[rows["model"].isin([usual[_folded(name)] for name in models])]


def choose_variant(rows: pd.DataFrame, variant: Variant | None, columns: Columns) -> pd.DataFrame:
    """Where a model was run with several prompts or settings, keep the one that the user chose."""
    labels = rows["variant"] if "variant" in rows else _setting(rows, columns)
    if labels is None:
        if variant is not None:
            raise RouterlabError(
                "variant= is given, and no column is known to hold variants. Name it with "
                "columns={'variant': 'its name'}."
            )
        return rows
    labels = labels.fillna("")
    tasks = rows["task"].fillna("") if "task" in rows else labels.str[:0]
    several = labels.groupby([tasks, rows["model"]]).transform("nunique") > 1
    contested = several.groupby(tasks).transform("any")
    options = sorted(labels[contested].unique())
    wanted = [variant] if isinstance(variant, str | int) else variant or []
    numbered = {str(n): label for n, label in enumerate(options, 1)}
    numbered |= {label: label for label in options}
    chosen = labels.isin([numbered.get(str(one)) for one in wanted])
    per_task = labels.where(chosen).groupby(tasks).transform("nunique")
    if (contested & (per_task != 1)).any():
        menu = "".join(f"\n  {n}: {quoted(label, 200)}" for n, label in enumerate(options[:50], 1))
        raise RouterlabError(
            f"{rows['model'][several].iloc[0]!r} was run in several variants, which are neither "
            "separate models nor repeats. Choose one by its number or its text, as in variant=1, "
            "or give columns={'variant': None} to use them all:"
            f"{menu}"
        )
    return rows[chosen | ~contested]


def match_inputs(rows: pd.DataFrame) -> pd.DataFrame:
    """Give every input one id and one text."""
    if "id" in rows and (rows["id"].isna().any() or _numbers_the_rows(rows)):
        rows = rows.rename(columns={"id": "row_id"})
    if "id" not in rows:
        rows = rows.assign(id=rows["digest"])
    spellings = rows.drop_duplicates(["id", "input"]).sort_values("input")
    if spellings["id"].duplicated().any():
        texts = spellings.drop_duplicates(["id", "digest"]).set_index(["id", "digest"])["input"]
        rows = rows.assign(input=rows[["id", "digest"]].join(texts, on=["id", "digest"])["input"])
    return rows[[*FIRST, *rows.columns.drop([*FIRST, "digest"])]]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _numbers_the_rows(rows: pd.DataFrame) -> bool:
    """Whether no id is shared between models, though texts are."""
    shared = rows.drop_duplicates(["id", "model"])["id"].duplicated().any()
    return not shared and bool(
        rows.drop_duplicates(["digest", "model"])["digest"].duplicated().any()
    )


def _setting(rows: pd.DataFrame, columns: Columns) -> "pd.Series[str] | None":
    if "variant" in columns:
        return None
    run = [rows["id" if "id" in rows else "digest"], rows["model"]]
    settings = (rows[column].astype("str") for column in rows if plain(column) in SETTINGS)
    return next((labels for labels in settings if labels.groupby(run).nunique().max() > 1), None)
