"""Scoring a reply with no judge: by the logged reply, a reference, or the user's function."""

import ast
import contextlib
import math
import re
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from routerlab.collecting.inputs import PreparedInput
from routerlab.collecting.rules import RULES, is_one_number, matches
from routerlab.collecting.same import is_same_answer
from routerlab.errors import RouterlabError
from routerlab.experiment.loading.tables.cells import as_text
from routerlab.experiment.rows.quoting import listed, quoted
from routerlab.wire.reply import Reply

# From a reply and its input's row to a score from 0 to 1, or None for unrated.
ScoreFunction: TypeAlias = Callable[[str, dict[str, Any]], float | bool | None]
# Any way of scoring without a judge, as a run uses it. NaN is unrated.
ReplyScorer: TypeAlias = Callable[[PreparedInput, Reply], float]

_QUOTED = "|".join(rf"{mark}(?:[^{mark}\\\n]|\\.)*{mark}" for mark in "'\"")
_ITEM = rf"{_QUOTED}|-?\d[\d.]*(?:e[-+]?\d+)?"
_LIST = re.compile(rf"\[\s*(?:{_ITEM})(?:[,\s]+(?:{_ITEM}))*\s*\]")


def make_scorer(score: str | ScoreFunction, items: Sequence[PreparedInput]) -> ReplyScorer:
    """Return the scorer for a rule or a function, or raise if these inputs cannot be scored so."""
    if score == "same":
        if not all(item.logged for item in items):
            raise RouterlabError(
                "score='same' compares with a logged reply, and these inputs have none. Load them "
                "with rl.load_traffic, or give score='exact' and a column 'reference'."
            )
        return lambda item, reply: float(is_same_answer(reply, item.logged_reply))
    function = score if callable(score) else by_reference(str(score), [item.row for item in items])
    return lambda item, reply: _checked_score(function, reply.answer, item.row)


def by_reference(rule: str, rows: list[dict[str, Any]]) -> ScoreFunction:
    """Return a score function for a rule, after checking that every row has a usable reference."""
    if rule not in RULES:
        raise RouterlabError(
            f"score is {rule!r}. Give one of {['same', *RULES]}, a function, or an rl.Judge."
        )
    for row in rows:
        answers = _answers(row, rule)
        if not answers or (rule == "number" and not all(map(is_one_number, answers))):
            raise RouterlabError(
                f"score={rule!r} needs a {'number, and only one,' if rule == 'number' else 'text'} "
                f"in the column 'reference' of every input, and {quoted(row['input'])} has "
                f"{listed(answers) or 'none'}. Correct it, or score with a function or an rl.Judge."
            )
    return lambda reply, row: any(
        matches(rule, reply, answer, row["input"]) for answer in _answers(row, rule)
    )


def references(row: Mapping[str, Any]) -> list[str]:
    """Return the answers that count as right for an input."""
    given = row.get("reference")
    answers = given if isinstance(given, list | tuple | set | np.ndarray) else [given]
    return [text for answer in answers if (text := as_text(answer).strip())]


def _checked_score(function: ScoreFunction, reply: str, row: dict[str, Any]) -> float:
    """Return the user's function's score for a reply, with NaN for unrated."""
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


def _answers(row: Mapping[str, Any], rule: str) -> list[str]:
    """Return the references, with lists and numbers restored that a file holds as text."""
    answers, given = references(row), row.get("reference")
    if isinstance(given, str) and _LIST.fullmatch(given.strip()):
        if rule == "contains" and not re.search(_QUOTED, given):
            raise RouterlabError(
                f"The reference {quoted(given)} could be one answer or a choice of them. Put each "
                f"answer in quotes, as in {['1', '2']} or {['[1, 2]']}."
            )
        with contextlib.suppress(SyntaxError):
            items = references({"reference": list(map(ast.literal_eval, re.findall(_ITEM, given)))})
            answers = items + answers if rule == "exact" else items
    for answer in list(answers):
        with contextlib.suppress(ValueError):
            if repr(float(answer)) == answer:  # 7.0 for 7, or 5e-05 for 0.00005
                answers.append(np.format_float_positional(float(answer), trim="-"))
    return answers
