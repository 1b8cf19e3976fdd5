"""Scoring a reply against a reference answer, or by the user's function."""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from routerlab.errors import RouterlabError
from routerlab.experiment.inputs import as_text
from routerlab.experiment.table import quoted

# From a reply and its input's row to a score from 0 to 1, or None for unrated.
ScoreFunction: TypeAlias = Callable[[str, dict[str, Any]], float | bool | None]

_NUMBER = re.compile(
    r"(?:(?<![\w)])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?<![\w.])(?=\.\d))(?:\.\d+)?"
)


def exact(reply: str, reference: str) -> bool:
    return _folded(reply) == _folded(reference)


def contains(reply: str, reference: str) -> bool:
    """As whole words, so that 4 is not in 42, 4.5 or -4. Chinese and Japanese mark no words."""
    letter = r"[^\W\u3040-\u9fff]"
    before, after = (
        rf"(?<!{letter})(?<!\d[.,](?=\d))(?<!(?<!\w)-(?=\d))",
        rf"(?!{letter}|(?<=\d)[.,]\d)",
    )
    return bool(re.search(before + re.escape(_folded(reference)) + after, _folded(reply)))


def number(reply: str, reference: str) -> bool:
    """The last number in the reply is the last number in the reference."""
    return math.isclose(_last_number(reply), _last_number(reference), rel_tol=1e-9)


MATCHERS = {"exact": exact, "contains": contains, "number": number}


def by_reference(rule: str, rows: list[dict[str, Any]]) -> ScoreFunction:
    if rule not in MATCHERS:
        raise RouterlabError(
            f"score is {rule!r}. Give one of {list(MATCHERS)}, a function, or an rl.Judge."
        )
    for row in rows:
        answers = references(row)
        # A reference that cannot match itself would fail every model.
        if not answers or not all(MATCHERS[rule](answer, answer) for answer in answers):
            raise RouterlabError(
                f"score={rule!r} needs a {'number' if rule == 'number' else 'text'} in the column "
                f"'reference' of every input, and {quoted(row['input'])} has none. Add it, or "
                "score with a function or an rl.Judge."
            )
    return lambda reply, row: any(MATCHERS[rule](reply, answer) for answer in references(row))


def references(row: Mapping[str, Any]) -> list[str]:
    """The answers that count as right."""
    given = row.get("reference")
    answers = given if isinstance(given, list | tuple | set | np.ndarray) else [given]
    return [text for answer in answers if (text := as_text(answer).strip())]


def checked_score(function: ScoreFunction, reply: str, row: dict[str, Any]) -> float:
    try:
        score: object = function(reply, dict(row))
    except Exception as error:
        error.add_note(f"This was while scoring input {row['id']!r}. The replies so far are kept.")
        raise
    if score is None or score != score:
        return math.nan
    if not isinstance(score, Real | np.bool_) or not 0 <= float(score) <= 1:
        raise RouterlabError(
            f"The score function returned {score!r} for input {row['id']!r}. Return a number from "
            "0 to 1, a bool, or None for unrated. The replies so far are kept."
        )
    return float(score)


def _folded(text: str) -> str:
    """Without case, spacing, or the quotes, emphasis and full stop around an answer."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return text.rstrip(" .!。\"'*`“”").lstrip(" \"'*`“”") or text


def _last_number(text: str) -> float:
    numbers = _NUMBER.findall(text.replace("\N{MINUS SIGN}", "-"))
    return float(numbers[-1].replace(",", "")) if numbers else math.nan
