"""Keeping one variant, where a model was run with several prompts or settings."""

import re
from collections.abc import Sequence
from typing import TypeAlias

import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.matching.inputs import ids_name_inputs, input_keys
from routerlab.experiment.loading.tables.cells import as_labels, as_text
from routerlab.experiment.loading.tables.columns import Columns, normalise_name, role_of
from routerlab.experiment.rows.quoting import quoted

Variant: TypeAlias = str | float | Sequence[str | float]

# Columns that tell variants apart only if they differ between runs of one input and model.
SETTING_COLUMN = re.compile(
    "prompt(id)?|template|temperature|top[pk]|max(completion|output|new)?tokens|verbosity"
    "|(reasoning)?effort|(thinking)?budget(tokens)?|solver(params)?|generateconfig|numfewshot"
)


def choose_variant(rows: pd.DataFrame, variant: Variant | None, columns: Columns) -> pd.DataFrame:
    """Return the rows of the chosen variant, and raise with a menu if a choice is needed."""
    use_all = columns.get("variant", "") is None
    labels = None if use_all else _variant_labels(rows, is_chosen=variant is not None)
    if labels is None:
        if variant is not None:
            raise RouterlabError(
                "variant= is given, and no column is known to hold variants. Name it with "
                "columns={'variant': 'its name'}."
            )
        return rows
    tasks = rows["task"].fillna("") if "task" in rows else pd.Series("", rows.index, dtype="str")
    has_several = labels.groupby([tasks, rows["model"]]).transform("nunique") > 1
    options = pd.Series(sorted((labels[has_several] if has_several.any() else labels).unique()))
    # Variants that are numbers are not numbered again, or 1 would have two meanings.
    numbers = pd.to_numeric(options, errors="coerce")
    add_numbers = numbers.isna().all()
    numbers = pd.Series(options.index + 1) if add_numbers else numbers
    wanted: list[object] = []
    if variant is not None:
        wanted = variant if isinstance(variant, list) else [variant]
    picks = [
        options[(options == text) | (numbers == pd.to_numeric(text, errors="coerce"))]
        for text in map(as_text, wanted)
    ]
    chosen = has_several & labels.isin([label for pick in picks for label in pick])
    chosen_per_task = labels.where(chosen).groupby(tasks).transform("nunique")
    is_unknown = any(pick.empty for pick in picks)
    is_undecided = (has_several & (chosen_per_task != 1)).any()
    if is_unknown or is_undecided:
        menu = "".join(
            f"\n  {f'{n}: ' if add_numbers else ''}{quoted(label, 200)}"
            for n, label in enumerate(options[:50], 1)
        )
        cause = f"There is no variant {variant!r}"
        if has_several.any():
            cause = (
                f"{rows['model'][has_several].iloc[0]!r} was run with more than one "
                f"{labels.name}, and these are neither separate models nor repeats"
            )
        raise RouterlabError(
            f"{cause}. Choose one, as in variant={numbers.min():g}, or give "
            f"columns={{'variant': None}} to use them all:{menu}"
        )
    return rows[chosen | ~has_several]


def _variant_labels(rows: pd.DataFrame, is_chosen: bool) -> "pd.Series[str] | None":
    """Return each row's variant, with every setting that tells runs of one input apart.

    The result is None if no column holds a variant or such a setting.
    """
    parts = {"variant": rows["variant"].fillna("")} if "variant" in rows else {}
    systems = [column for column in rows.columns if role_of(column) == "system"]
    settings = [c for c in rows.columns if c in systems or SETTING_COLUMN.fullmatch(_last_name(c))]
    if settings:
        keys = input_keys(rows, ignoring=["system_digest"] if systems else [])
        has_ids = ids_name_inputs(rows, keys)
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


def _last_name(column: str) -> str:
    """Return the last part of a dotted column name, normalised."""
    return normalise_name(column.rpartition(".")[2])
