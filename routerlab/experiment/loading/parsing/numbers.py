"""Numbers as people and spreadsheets write them: `0,5`, `$0.002`, `85%`, `TRUE`, `pass`."""

import re
from collections.abc import Mapping
from numbers import Number

import numpy as np
import pandas as pd

from routerlab.experiment.loading.tables.columns import normalise_name
from routerlab.experiment.loading.tables.table import Table
from routerlab.experiment.rows.column_names import COUNT_COLUMNS, PROPENSITY

UNKNOWN_WORDS = (
    *("", "na", "n/a", "nan", "null", "none", "-", "\N{EN DASH}", "\N{EM DASH}", "?"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?"),
)
# What a cell may say in place of a score.
CALL_FAILED = r"(api[ _]?)?(error(ed)?|timeout|timed ?out)(:.*)?"
GRADER_FAILED = (
    r"(judge|grader|grading|eval|scoring|parse|parsing)[ _]?(error|failed)(:.*)?|ungraded"
)
NO_GRADE = -1  # the score of MT-bench's judge, and of others, where they gave none
VERDICTS = {
    **dict.fromkeys(("true", "yes", "y", "pass", "passed", "correct", "right", "✓"), 1.0),
    **dict.fromkeys(("false", "no", "n", "fail", "failed", "incorrect", "wrong", "✗"), 0.0),
    # What Excel writes for TRUE and FALSE in other languages.
    **dict.fromkeys(("wahr", "vrai", "verdadero", "vero", "waar", "verdadeiro"), 1.0),
    **dict.fromkeys(("falsch", "faux", "falso", "onwaar"), 0.0),
}
# What each unit divides a value by.
UNITS = {"score": {"%": 100}, PROPENSITY: {"%": 100}, "latency": {"ms": 1000, "s": 1}}
CURRENCIES = {"$": "USD", "us$": "USD", "€": "EUR", "£": "GBP"}
CURRENCIES |= {code.lower(): code for code in CURRENCIES.values()}

_SIGN = "|".join(["us[$]", "usd", "eur", "gbp", "[$€£%]", "m?s"])
_WITH_POINT = r"[-+]?(([0-9]+|[1-9][0-9]{0,2}(,[0-9]{3})+)(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?"
_STYLE_BY_DECIMAL_MARK = {
    ".": _WITH_POINT,
    ",": _WITH_POINT.replace("(,", "([.]").replace(r"\.", ","),
}


class NumberColumn:
    """A column that should hold numbers, split into digits and signs such as `$` or `%`.

    Each distinct text is parsed once. `words`, `digits`, `signs`, `fits_point` and `fits_comma`
    have an entry for each distinct text, and `per_row` spreads such entries over the rows.
    """

    def __init__(self, cells: pd.Series, role: str) -> None:
        self.cells, self.role = cells, role
        self.typed, texts = _typed_and_texts(cells)
        self.codes, distinct = pd.factorize(texts.fillna(""))
        # Spaces and apostrophes group digits in some countries, and pad cells in all.
        self.words = pd.Series(distinct, dtype="str").str.lower()
        self.words = self.words.str.replace("[\\s'\u2019\xa0\u202f]", "", regex=True)
        self.digits = self.words.str.replace(f"^(?:{_SIGN})|(?:{_SIGN})$", "", regex=True)
        self.signs = self.words.str.replace("[-+]?[0-9.,]+(e[-+]?[0-9]+)?", "", regex=True)
        self.fits_point, self.fits_comma = (
            self.digits.str.fullmatch(_STYLE_BY_DECIMAL_MARK[mark]) for mark in ".,"
        )

    def decimal_marks(self) -> set[str]:
        """Return the decimal marks that some cell shows beyond doubt."""
        shown = {".": self.fits_point & ~self.fits_comma, ",": self.fits_comma & ~self.fits_point}
        return {mark for mark, cells in shown.items() if cells.any()}

    def per_row(self, distinct: pd.Series) -> pd.Series:
        """Return for each row the entry of its distinct text."""
        return pd.Series(distinct.to_numpy()[self.codes], self.cells.index)


def read_numbers(
    table: Table,
    roles: Mapping[str, str],
    decimal: str | None,
    scale: tuple[float, float] | None,
) -> dict[str, "pd.Series[float]"]:
    """Return each column in `roles` as floats, with NaN where a value is unknown."""
    columns = {name: NumberColumn(table.frame[name], role) for name, role in roles.items()}
    decimal_marks = (
        {decimal} if decimal else {m for column in columns.values() for m in column.decimal_marks()}
    )
    numbers = {}
    for name, column in columns.items():
        values = column.per_row(_parse(table, column, decimal_marks, decimal)).fillna(column.typed)
        wrong = np.isinf(values) | ((values < 0) & (column.role != "score"))
        table.refuse_cells(column.cells, wrong, "Give zero or more, or leave it empty if unknown.")
        if column.role == "score":
            values = _scaled(table, column, values, scale)
        elif column.role == "latency" and normalise_name(name).endswith("ms"):
            values = values.where(column.per_row(column.signs != ""), values / 1000)
        numbers[name] = values
    return numbers


def find_currency(cells: pd.Series) -> str | None:
    """Return the currency that a column of costs names in its cells, or else in its header."""
    texts = _typed_and_texts(cells)[1].dropna().str.lower()
    marked = [*texts[texts.str.contains("[$€£]|usd|eur|gbp")][:1], str(cells.name).lower()]
    sign = re.search("[$€£]|(?<![a-z])(usd|eur|gbp)(?![a-z])", " ".join(marked))
    return CURRENCIES[sign[0]] if sign else None


def _typed_and_texts(cells: pd.Series) -> tuple["pd.Series[float]", "pd.Series[str]"]:
    """Return the cells that are numbers already, and the rest as text."""
    if pd.api.types.is_timedelta64_dtype(cells):
        cells = pd.to_timedelta(cells).dt.total_seconds()
    if pd.api.types.is_numeric_dtype(cells):
        return cells.astype(float), pd.Series("", cells.index, dtype="str")
    if cells.dtype != object:
        return pd.Series(np.nan, cells.index), cells.astype("str")
    typed = cells.map(lambda cell: isinstance(cell, Number)).astype(bool)
    return cells.where(typed, np.nan).astype(float), cells.where(~typed).astype("str")


def _parse(
    table: Table, column: NumberColumn, decimal_marks: set[str], decimal: str | None
) -> "pd.Series[float]":
    """Return the number that each distinct text spells, and raise if one is unclear."""

    def refuse_cells(wrong: "pd.Series[bool]", problem: str) -> None:
        if wrong.any():
            table.refuse_cells(column.cells, column.per_row(wrong), problem)

    digits, role = column.digits, column.role
    comma = column.fits_comma & ~column.fits_point
    for mark in ".,":
        doubtful = column.fits_point & column.fits_comma & digits.str.contains(mark, regex=False)
        if (meant := decimal or _decimal_mark(mark, decimal_marks, role)) is None:
            refuse_cells(
                doubtful,
                f"Its {mark!r} could mark decimals or thousands. Say which mark is the decimal "
                "one, with decimal=',' or decimal='.'.",
            )
        comma |= doubtful & (meant == ",")
    read_by_point = digits.str.replace(",", "")
    read_by_comma = digits.str.replace(".", "").str.replace(",", ".")
    digits = read_by_point.where(~comma, read_by_comma)
    units = dict.fromkeys(CURRENCIES, 1) if role == "cost" else UNITS.get(role, {})
    values = (
        digits.where(column.fits_point | column.fits_comma).astype("float64[pyarrow]").astype(float)
    )
    values /= column.signs.map(units | {"": 1}).astype(float)
    if role == "score":
        values = values.fillna(column.words.map(VERDICTS).astype(float))
    failed = column.words.str.fullmatch(f"{CALL_FAILED}|{GRADER_FAILED}")
    refuse_cells(
        values.isna() & ~column.words.isin(UNKNOWN_WORDS) & ~failed,
        "Give a number, or leave it empty if unknown. If this column is something else, say so "
        f"with columns={{{role!r}: ...}}: the right column, or None.",
    )
    if len(currencies := column.signs.map(CURRENCIES).dropna()):
        other = (currencies != currencies.iloc[0]).reindex(values.index, fill_value=False)
        refuse_cells(other, f"Earlier costs are in {currencies.iloc[0]}. Use one currency.")
    return values


def _decimal_mark(seen: str, decimal_marks: set[str], role: str) -> str | None:
    """Return the decimal mark by which to read `1,234` or `1.234`, or None if that is open."""
    other = "," if seen == "." else "."
    if decimal_marks == {seen} and role not in COUNT_COLUMNS:
        return seen
    if other not in decimal_marks and seen == ".":
        return seen
    # Counts and times run into the thousands. A score or a cost that does may be a slip.
    if role in COUNT_COLUMNS or (role == "latency" and decimal_marks == {other}):
        return other
    return None


def _scaled(
    table: Table,
    column: NumberColumn,
    values: "pd.Series[float]",
    scale: tuple[float, float] | None,
) -> "pd.Series[float]":
    """Return the scores from 0 to 1, and raise if one is outside the scale."""
    is_percentage = "%" in str(column.cells.name) and values.max() > 1
    low, high = scale or (0, 100 if is_percentage else 1)
    if scale and min(scale) >= 0:
        values = values.mask(values == NO_GRADE)
    on_own_scale = column.per_row((column.signs == "%") | column.words.isin(VERDICTS))
    on_own_scale |= pd.api.types.is_bool_dtype(column.cells)
    scores = values.where(on_own_scale, (values - low) / (high - low))
    if scale:
        remedy = f"That is outside scale=({low:g}, {high:g}). Correct the score or the scale."
    else:
        likely = "(0, 100)" if values.max() > 10 else "(1, 5) or scale=(0, 10)"
        remedy = (
            f"Scores here run from {values.min():g} to {values.max():g}, which does not settle "
            f"their scale. Give the worst and the best possible score, as in scale={likely}."
        )
    table.refuse_cells(column.cells, (scores < 0) | (scores > 1 + 1e-9), remedy)
    return scores.clip(upper=1)
