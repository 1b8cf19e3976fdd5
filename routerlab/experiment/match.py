"""Deciding which rows are the same input and the same model, and which of them take part."""

import re
import unicodedata
from collections.abc import Sequence
from typing import TypeAlias

import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.experiment.columns import Columns, plain
from routerlab.experiment.inputs import as_labels, as_text
from routerlab.experiment.table import listed, quoted

Variant: TypeAlias = str | float | Sequence[str | float]

FIRST = ["id", "input", "model", "score", "cost"]
# Columns that tell variants apart only if they differ between runs of one input and model.
SETTINGS = re.compile(
    "system(prompt|message)?|prompt(id)?|template|temperature|top[pk]|maxtokens|reasoningeffort"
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
    labels = None if columns.get("variant", "") is None else _variants(rows)
    if labels is None:
        if variant is not None:
            raise RouterlabError(
                "variant= is given, and no column is known to hold variants. Name it with "
                "columns={'variant': 'its name'}."
            )
        return rows
    tasks = rows["task"].fillna("") if "task" in rows else labels.str[:0]
    several = labels.groupby([tasks, rows["model"]]).transform("nunique") > 1
    options = pd.Series(sorted((labels[several] if several.any() else labels).unique()))
    # Variants that are numbers go by their own, as 1 must not also mean the first of them.
    numbers = pd.to_numeric(options, errors="coerce")
    numbered = numbers.isna().all()
    numbers = pd.Series(options.index + 1) if numbered else numbers
    wanted = [] if variant is None else variant if isinstance(variant, list) else [variant]
    picks = [
        options[(options == text) | (numbers == pd.to_numeric(text, errors="coerce"))]
        for text in map(as_text, wanted)
    ]
    chosen = several & labels.isin([label for pick in picks for label in pick])
    per_task = labels.where(chosen).groupby(tasks).transform("nunique")
    if any(pick.empty for pick in picks) or (several & (per_task != 1)).any():
        menu = "".join(
            f"\n  {f'{n}: ' if numbered else ''}{quoted(label, 200)}"
            for n, label in enumerate(options[:50], 1)
        )
        cause = f"There is no variant {variant!r}"
        if several.any():
            cause = (
                f"{rows['model'][several].iloc[0]!r} was run with more than one {labels.name}, and "
                "these are neither separate models nor repeats"
            )
        raise RouterlabError(
            f"{cause}. Choose one, as in variant={numbers.min():g}, or give "
            f"columns={{'variant': None}} to use them all:{menu}"
        )
    return rows[chosen | ~several]


def match_inputs(rows: pd.DataFrame) -> pd.DataFrame:
    """Give every input one id and one text."""
    if _key(rows) != "id":
        rows = rows.rename(columns={"id": "row_id"}).assign(id=rows["digest"])
    if "group" in rows:
        rows = rows.assign(
            group=rows["group"].fillna(rows.groupby("id")["group"].transform("first"))
        )
    spellings = rows.drop_duplicates(["id", "input"]).sort_values("input")
    if spellings["id"].duplicated().any():
        texts = spellings.drop_duplicates(["id", "digest"]).set_index(["id", "digest"])["input"]
        rows = rows.assign(input=rows[["id", "digest"]].join(texts, on=["id", "digest"])["input"])
    return rows[[*FIRST, *rows.columns.drop([*FIRST, "digest"])]]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _key(rows: pd.DataFrame) -> str:
    """The column that names an input. Ids that models do not share may only number the rows."""

    def shared(column: str) -> bool:
        return bool(rows.drop_duplicates([column, "model"])[column].duplicated().any())

    usable = "id" in rows and rows["id"].notna().all() and (shared("id") or not shared("digest"))
    return "id" if usable else "digest"


def _variants(rows: pd.DataFrame) -> "pd.Series[str] | None":
    """Each row's variant, with every setting that tells runs of one input and model apart."""
    parts = {"variant": rows["variant"].fillna("")} if "variant" in rows else {}
    for column in rows.columns:
        if SETTINGS.fullmatch(plain(column.rpartition(".")[2])):
            values = as_labels(rows[column]).fillna("")
            run = [rows[_key(rows)], rows["model"], *parts.values()]
            if values.groupby(run).nunique().max() > 1:
                parts[column] = values
    parts = {name: values for name, values in parts.items() if values.nunique() > 1} or parts
    if len(parts) < 2:
        return next(iter(parts.values()), None)
    # The short ones come first, because the menu cuts a long label off.
    names = sorted(parts, key=lambda name: parts[name].str.len().max())
    first, *rest = (f"{name}=" + parts[name] for name in names)
    return first.str.cat(pd.concat(rest, axis="columns"), sep=", ").rename("variant")
