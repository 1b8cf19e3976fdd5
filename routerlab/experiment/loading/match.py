"""Deciding which rows are the same input and the same model, and which of them take part."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from typing import TypeAlias

import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.build import MIN_INPUTS
from routerlab.experiment.loading.columns import Columns, plain, role_of
from routerlab.experiment.loading.identity import DIGESTS, input_ids, input_keys
from routerlab.experiment.loading.inputs import as_labels, as_text
from routerlab.experiment.loading.table import listed, quoted

Variant: TypeAlias = str | float | Sequence[str | float]

FIRST = ["id", "input", "model", "score", "cost"]
# Columns that tell variants apart only if they differ between runs of one input and model.
SETTINGS = re.compile(
    "prompt(id)?|template|temperature|top[pk]|max(completion|output|new)?tokens|verbosity"
    "|(reasoning)?effort|(thinking)?budget(tokens)?|solver(params)?|generateconfig|numfewshot"
)


def choose_models(
    rows: pd.DataFrame, models: Sequence[str] | None, unread: Collection[str]
) -> pd.DataFrame:
    """Keep these models, and spell each one the way most rows do. `unread` names the others."""
    counts = rows["model"].value_counts().sort_index().sort_values(ascending=False, kind="stable")
    usual = {_folded(name): name for name in reversed(counts.index)}
    if len(usual) < len(counts):
        rows = rows.assign(model=rows["model"].map({n: usual[_folded(n)] for n in counts.index}))
    if models is None:
        return rows
    if unknown := [name for name in models if _folded(name) not in usual]:
        raise RouterlabError(
            f"models= names {listed(unknown)}, and the results hold "
            f"{listed([*usual.values(), *unread])}."
        )
    return rows[rows["model"].isin([usual[_folded(name)] for name in models])]


def choose_variant(rows: pd.DataFrame, variant: Variant | None, columns: Columns) -> pd.DataFrame:
    """Where a model was run with several prompts or settings, keep the one that the user chose."""
    labels = None if columns.get("variant", "") is None else _variants(rows, variant is not None)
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


def match_inputs(rows: pd.DataFrame, columns: Columns, input_column: str) -> pd.DataFrame:
    """Give every input one id and one text."""
    keys = input_keys(rows)
    has_ids = _has_ids(rows, keys)
    _check_shared(rows, has_ids, input_column)
    if not has_ids:
        rows = rows.rename(columns={"id": "row_id"}).assign(id=input_ids(rows, keys))
    else:
        pooled = columns.get("variant", "") is None
        _check_requests(rows, input_keys(rows, ignoring=["system_digest"]) if pooled else keys)
    if "group" in rows:
        rows = rows.assign(
            group=rows["group"].fillna(rows.groupby("id")["group"].transform("first"))
        )
    spellings = rows.drop_duplicates(["id", "input"]).sort_values("input")
    if spellings["id"].duplicated().any():
        same = ["id", "words_digest"]
        texts = spellings.drop_duplicates(same).set_index(same)["input"]
        rows = rows.assign(input=rows[same].join(texts, on=same)["input"])
    return rows[[*FIRST, *rows.columns.drop([*FIRST, *DIGESTS])]]


def is_among(name: str, models: Collection[str]) -> bool:
    """Tell whether a name is one of these models', in any case."""
    return _folded(name) in map(_folded, models)


def _last_name(column: str) -> str:
    return plain(column.rpartition(".")[2])


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _has_ids(rows: pd.DataFrame, keys: "pd.Series[str]") -> bool:
    """Tell whether the ids name inputs. Ids that models do not share may only number the rows."""
    if "id" not in rows or rows["id"].isna().any():
        return False
    return _count_shared(rows["id"], rows["model"]) > 0 or not _count_shared(keys, rows["model"])


def _count_shared(values: pd.Series, models: pd.Series) -> int:
    """Return how many of the values more than one model has."""
    pairs = pd.DataFrame({"value": values, "model": models}).drop_duplicates()
    return pairs["value"][pairs["value"].duplicated()].nunique()


def _check_shared(rows: pd.DataFrame, has_ids: bool, input_column: str) -> None:
    """Refuse a column that is the model's or the judge's own text, and only named like an input."""
    texts = rows["words_digest"]
    shared, second_most = _count_shared(texts, rows["model"]), 0
    if len(counts := texts.groupby(rows["model"]).nunique().nlargest(2)) == 2:
        second_most = counts.iloc[1]
    if shared < second_most / 2 and (_ids_hold_several(rows) if has_ids else shared < MIN_INPUTS):
        raise RouterlabError(
            f"{'Hardly any' if shared else 'No'} text is shared between the models, so "
            f"{input_column!r} is probably not the input. It may be a judge's prompt, which quotes "
            "each reply. Name the column with the user's words, as in columns={'input': 'its "
            "name'}, or add one. If it is the input, run the models on the same inputs."
        )


def _ids_hold_several(rows: pd.DataFrame) -> bool:
    return bool((rows.groupby("id")["input"].nunique() > 1).mean() > 0.5)


def _check_requests(rows: pd.DataFrame, keys: "pd.Series[str]") -> None:
    """Refuse an id under which one model answered two requests that end in the same words."""
    runs = rows[["id", "model", "input"]].assign(key=keys).drop_duplicates()
    if len(clashing := runs["id"][runs.duplicated(["id", "model", "input"])].unique()):
        raise RouterlabError(
            f"{len(clashing):,} of the ids, such as {quoted(clashing[0])}, name requests that "
            "differ in their system message, tools, files or earlier turns. These are not repeats. "
            "Correct the ids, or give columns={'id': None} to make each request an input."
        )


def _variants(rows: pd.DataFrame, is_chosen: bool) -> "pd.Series[str] | None":
    """Each row's variant, with every setting that tells runs of one input and model apart."""
    parts = {"variant": rows["variant"].fillna("")} if "variant" in rows else {}
    systems = [column for column in rows.columns if role_of(column) == "system"]
    settings = [c for c in rows.columns if c in systems or SETTINGS.fullmatch(_last_name(c))]
    if settings:
        keys = input_keys(rows, ignoring=["system_digest"] if systems else [])
        has_ids = _has_ids(rows, keys)
        for column in settings:
            values = as_labels(rows[column]).fillna("")
            run = [rows["id"] if has_ids else keys, rows["model"], *parts.values()]
            if values.groupby(run).nunique().max() > 1:
                parts[column] = values
        # With nothing else to say that these are runs of one input, each system message makes one.
        varied = [name for name, values in parts.items() if values.nunique() > 1]
        only_system = len(varied) == 1 and varied[0] in systems and not (has_ids or is_chosen)
        if only_system and parts[varied[0]].groupby(rows["model"]).nunique().min() > 1:
            del parts[varied[0]]
    parts = {name: values for name, values in parts.items() if values.nunique() > 1} or parts
    if len(parts) < 2:
        return next(iter(parts.values()), None)
    # The short ones come first, because the menu cuts a long label off.
    names = sorted(parts, key=lambda name: parts[name].str.len().max())
    first, *rest = (f"{name}=" + parts[name] for name in names)
    return first.str.cat(pd.concat(rest, axis="columns"), sep=", ").rename("variant")
