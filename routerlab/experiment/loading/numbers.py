"""Numbers as people and spreadsheets write them: `0,5`, `$0.002`, `85%`, `TRUE`, `pass`."""

import re
from collections.abc import Mapping
from numbers import Number

import numpy as np
import pandas as pd

from routerlab.experiment.loading.columns import plain
from routerlab.experiment.loading.table import Table

TOKEN_KINDS = ("input", "output", "total", "cache_read", "cache_write", "cache_write_1h")
TOKENS = [f"{kind}_tokens" for kind in TOKEN_KINDS]
# These are read too, and then are part of the output and of the cache's writes.
COUNTS = [*TOKENS, "reasoning_tokens", "cache_write_5m_tokens"]
NUMBERS = ["score", "cost", *TOKENS, "latency"]
UNKNOWN = (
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
UNITS = {"score": {"%": 100}, "latency": {"ms": 1000, "s": 1}}  # how many make one
CURRENCIES = {"$": "USD", "us$": "USD", "€": "EUR", "£": "GBP"}
CURRENCIES |= {code.lower(): code for code in CURRENCIES.values()}

_SIGN = "|".join(["us[$]", "usd", "eur", "gbp", "[$€£%]", "m?s"])
_WITH_POINT = r"[-+]?(([0-9]+|[1-9][0-9]{0,2}(,[0-9]{3})+)(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?"
_STYLES = {".": _WITH_POINT, ",": _WITH_POINT.replace("(,", "([.]").replace(r"\.", ",")}


class Column:
    """One column's cells, each distinct text parsed once."""

    def __init__(self, cells: pd.Series, role: str) -> None:
        self.cells, self.role = cells, role
        self.typed, texts = _typed_and_texts(cells)
        self.codes, distinct = pd.factorize(texts.fillna(""))
        # Spaces and apostrophes group digits in some countries, and pad cells in all.
        self.words = pd.Series(distinct, dtype="str").str.lower()
        self.words = self.words.str.replace("[\\s'\u2019\xa0\u202f]", "", regex=True)
        self.digits = self.words.str.replace(f"^(?:{_SIGN})|(?:{_SIGN})$", "", regex=True)
        self.signs = self.words.str.replace("[-+]?[0-9.,]+(e[-+]?[0-9]+)?", "", regex=True)
        self.point, self.comma = (self.digits.str.fullmatch(_STYLES[mark]) for mark in ".,")

    def marks(self) -> set[str]:
        """The decimal marks that some cell shows beyond doubt."""
        shown = {".": self.point & ~self.comma, ",": self.comma & ~self.point}
        return {mark for mark, cells in shown.items() if cells.any()}

    def each(self, distinct: pd.Series) -> pd.Series:
        return pd.Series(distinct.to_numpy()[self.codes], self.cells.index)


def read_numbers(
    table: Table,
    roles: Mapping[str, str],
    decimal: str | None,
    scale: tuple[float, float] | None,
) -> dict[str, "pd.Series[float]"]:
    """Each of these columns as floats, NaN where unknown. `roles` is by column."""
    columns = {name: Column(table.frame[name], role) for name, role in roles.items()}
    marks = {decimal} if decimal else {m for column in columns.values() for m in column.marks()}
    numbers = {}
    for name, column in columns.items():
        values = column.each(_parse(table, column, marks, decimal)).fillna(column.typed)
        wrong = np.isinf(values) | ((values < 0) & (column.role != "score"))
        table.refuse(column.cells, wrong, "Give zero or more, or leave it empty if unknown.")
        if column.role == "score":
            values = _scaled(table, column, values, scale)
        elif column.role == "latency" and plain(name).endswith("ms"):
            values = values.where(column.each(column.signs != ""), values / 1000)
        numbers[name] = values
    return numbers


def currency(cells: pd.Series) -> str | None:
    """The currency that a column of costs names in its cells, or else in its header."""
    texts = _typed_and_texts(cells)[1].dropna().str.lower()
    marked = [*texts[texts.str.contains("[$€£]|usd|eur|gbp")][:1], str(cells.name).lower()]
    sign = re.search("[$€£]|(?<![a-z])(usd|eur|gbp)(?![a-z])", " ".join(marked))
    return CURRENCIES[sign[0]] if sign else None


def _typed_and_texts(cells: pd.Series) -> tuple["pd.Series[float]", "pd.Series[str]"]:
    """Cells that are numbers already need no reading, and leave no doubt."""
    if pd.api.types.is_timedelta64_dtype(cells):
        cells = pd.to_timedelta(cells).dt.total_seconds()
    if pd.api.types.is_numeric_dtype(cells):
        return cells.astype(float), pd.Series("", cells.index, dtype="str")
    if cells.dtype != object:
        return pd.Series(np.nan, cells.index), cells.astype("str")
    typed = cells.map(lambda cell: isinstance(cell, Number)).astype(bool)
    return cells.where(typed, np.nan).astype(float), cells.where(~typed).astype("str")


def _parse(
    table: Table, column: Column, marks: set[str], decimal: str | None
) -> "pd.Series[float]":
    def refuse(wrong: "pd.Series[bool]", problem: str) -> None:
        if wrong.any():
            table.refuse(column.cells, column.each(wrong), problem)

    digits, role = column.digits, column.role
    comma = column.comma & ~column.point
    for mark in ".,":
        doubtful = column.point & column.comma & digits.str.contains(mark, regex=False)
        if (meant := decimal or _decimal_mark(mark, marks, role)) is None:
            refuse(
                doubtful,
                f"Its {mark!r} could mark decimals or thousands. Say which mark is the decimal "
                "one, with decimal=',' or decimal='.'.",
            )
        comma |= doubtful & (meant == ",")
    digits = digits.str.replace(",", "").where(
        ~comma, digits.str.replace(".", "").str.replace(",", ".")
    )
    units = dict.fromkeys(CURRENCIES, 1) if role == "cost" else UNITS.get(role, {})
    values = digits.where(column.point | column.comma).astype("float64[pyarrow]").astype(float)
    values /= column.signs.map(units | {"": 1}).astype(float)
    if role == "score":
        values = values.fillna(column.words.map(VERDICTS).astype(float))
    failed = column.words.str.fullmatch(f"{CALL_FAILED}|{GRADER_FAILED}")
    refuse(
        values.isna() & ~column.words.isin(UNKNOWN) & ~failed,
        "Give a number, or leave it empty if unknown. If this column is something else, say so "
        f"with columns={{{role!r}: ...}}: the right column, or None.",
    )
    if len(currencies := column.signs.map(CURRENCIES).dropna()):
        other = (currencies != currencies.iloc[0]).reindex(values.index, fill_value=False)
        refuse(other, f"Earlier costs are in {currencies.iloc[0]}. Use one currency.")
    return values


def _decimal_mark(seen: str, marks: set[str], role: str) -> str | None:
    """The decimal mark by which to read `1,234` or `1.234`, if the table settles it."""
    other = "," if seen == "." else "."
    if marks == {seen} and role not in COUNTS:
        return seen
    if other not in marks and seen == ".":
        return seen
    # Counts and times run into the thousands. A score or a cost that does may be a slip.
    if role in COUNTS or (role == "latency" and marks == {other}):
        return other
    return None


def _scaled(
    table: Table, column: Column, values: "pd.Series[float]", scale: tuple[float, float] | None
) -> "pd.Series[float]":
    low, high = scale or (
        (0, 100) if "%" in str(column.cells.name) and values.max() > 1 else (0, 1)
    )
    if scale and min(scale) >= 0:
        values = values.mask(values == NO_GRADE)
    on_own_scale = column.each((column.signs == "%") | column.words.isin(VERDICTS))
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
    table.refuse(column.cells, (scores < 0) | (scores > 1 + 1e-9), remedy)
    return scores.clip(upper=1)
