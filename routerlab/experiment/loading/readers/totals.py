"""Dropping rows that sum up other rows, such as "Total, small" or "Average"."""

import re
from dataclasses import replace

import pandas as pd

from routerlab.experiment.loading.tables.cells import as_labels
from routerlab.experiment.loading.tables.columns import Columns, named_columns, role_of
from routerlab.experiment.loading.tables.table import Table
from routerlab.experiment.rows.quoting import quoted

TOTALS = (
    "(?:sub|grand)?totals?|sum|averages?|avg|means?|overall|aggregated?|summary"
    "|gesamt|summe|mittelwert|durchschnitt|moyenne|somme|promedio|suma|média|totale|totaal"
    "|gemiddelde|итого|среднее|合计|总计|平均值?|合計"
)
STATISTICS = (
    f"{TOTALS}|all|median|std|stdev|stddev|deviation|min|minimum|max|maximum|count"
    "|rate|accuracy|percent(?:age)?|per"
)
# Beside these, a label may hold the names of the table's columns, models and tasks.
FILLER_WORDS = (
    "grand|sub|of|for|by|across|over|the|and|weighted|macro|micro|standard|dev|n|usd"
    "|(score|cost|model|input|question|prompt|task|row|result|test|run|sample|item)s?|call|request"
    "|pass(ed)?|success|win|error|fail(ure)?|correct|spend|spent|price"
)
MAX_LABEL_LENGTH = 120
LABEL_ROLES = ("input", "id", "model")


def without_totals(table: Table, columns: Columns) -> Table:
    """Return the table without its rows of totals, and with a note if one looked like a result."""
    frame = table.frame
    by_role = _columns_by_role(table, columns)
    if not len(frame) or "input" not in by_role:
        return table
    cells = pd.DataFrame(
        {role: _texts(frame[by_role[role][0]]) for role in LABEL_ROLES if role in by_role}
    )
    unlabelled = cells.drop(columns="model", errors="ignore").isna().all(axis="columns")
    # Where a row has no input and no id, its label may stand in any column.
    elsewhere = frame[unlabelled].apply(_texts) if unlabelled.any() else frame.iloc[:0, :0]
    searched = [own for part in (cells, elsewhere) for _, own in part.items()]
    texts = pd.concat(searched).dropna().astype("str")
    if not (labels := _total_labels(texts, table, by_role)):
        return table

    named = cells.isin(labels)
    is_total = elsewhere.isin(labels).any(axis="columns").reindex(frame.index, fill_value=False)
    is_total |= named["input"] & ~_could_be_prompts(cells, named, frame, by_role)
    if "id" in cells:
        is_total |= named["id"] & (cells["input"].isna() | named["input"])
    if "model" in cells:
        averaged = named["model"] & cells["model"].str.contains(rf"(?i)\b(?:{TOTALS})\b|all model")
        is_total |= averaged & (cells["model"][~averaged].nunique() > 1)
    # Without a model, a row of a plain table could never have passed for a result.
    doubtful = is_total & (cells["model"].notna() if "model" in cells else True)
    notes = table.notes
    if doubtful.sum() == 1 and doubtful.iloc[-1]:
        notes += ("A last row of totals is not read.",)
    elif doubtful.any():
        example = texts[texts.isin(labels) & texts.index.isin(frame.index[doubtful])].iloc[0]
        notes += (f"Rows of totals are not read: {doubtful.sum():,}, such as {quoted(example)}.",)
    return replace(table, frame=frame[~is_total], notes=notes)


def _columns_by_role(table: Table, columns: Columns) -> dict[str, list[str]]:
    """Return the columns that could have each role, the likeliest first."""
    by_role = {role: [column] for role, column in named_columns(table, columns).items()}
    for column in sorted(table.columns, key=lambda column: column.lower() != role_of(column)):
        if (usual := role_of(column)) and usual not in columns:
            by_role.setdefault(usual, []).append(column)
    return by_role


def _texts(cells: pd.Series) -> "pd.Series[str]":
    if cells.dtype == object:
        # A whole chat is no label, and would take long to turn into text.
        cells = cells.map(lambda cell: cell if pd.api.types.is_scalar(cell) else "[]")
    return as_labels(cells)


def _total_labels(texts: "pd.Series[str]", table: Table, by_role: dict[str, list[str]]) -> set[str]:
    """Return the texts that name a statistic, and otherwise only things in this table."""
    short = texts[texts.str.len() <= MAX_LABEL_LENGTH].drop_duplicates()
    short = short[short.str.lower().str.contains(f"{STATISTICS}|%")]
    if short.empty:
        return set()
    names = [*table.columns, table.name or ""]
    for column in (*by_role.get("model", ()), *by_role.get("task", ())):
        names += _texts(table.frame[column]).dropna().unique().tolist()
    known = set(_words(" ".join(names)))

    def is_label(text: str) -> bool:
        words = _words(re.sub(r"(?i)\(?n ?= ?\d+\)?|\d+ (?=[a-z]+s\b)", " ", text))
        words += ["percent"] if "%" in text else []
        rest = [word for word in words if not re.fullmatch(STATISTICS, word)]
        is_only_known = all(word in known or re.fullmatch(FILLER_WORDS, word) for word in rest)
        return len(rest) < len(words) and is_only_known and "?" not in text

    return set(filter(is_label, short))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _could_be_prompts(
    cells: pd.DataFrame, named: pd.DataFrame, frame: pd.DataFrame, by_role: dict[str, list[str]]
) -> "pd.Series[bool]":
    """Tell where a label such as "Mean" is a real input, as it would be in a list of words.

    It is if it has a reply or a reference, or shows two of three signs: it has an id, it stands
    among the other inputs, and its scores are ones that other inputs got.
    """
    is_named, texts = named["input"], cells["input"]
    models = cells["model"] if "model" in cells else pd.Series("", cells.index)
    others = (~is_named).groupby(models.fillna(""))
    is_inside = (others.cumsum() > 0) & (others.cumsum() < others.transform("sum"))
    signs = is_inside.groupby(texts).transform("all").fillna(False).astype(int)
    if "id" in cells:
        signs += cells["id"].notna() & ~named["id"]
    scores = [_texts(frame[column]) for column in by_role.get("score", ())[:1]]
    is_usual = scores[0].isin(scores[0][~is_named]) if scores else is_inside
    signs += is_usual.groupby(texts).transform("all").fillna(False).astype(int)
    is_real = (signs >= 2) & ~texts.str.contains(r"(?i)\w\W+\w|subtotal")
    for column in (*by_role.get("reply", ()), *by_role.get("reference", ())):
        is_real |= _texts(frame[column]).str.contains(r"\w")
    return is_real & models.notna()
