"""Whether two replies give the same answer, as far as that can be told without a judge."""

import contextlib
import json
import math
import re
from collections import Counter

from routerlab.collecting.numerals import (
    final_number,
    find_numbers,
    has_marked_number,
    with_plain_numbers,
)
from routerlab.collecting.rules import exact
from routerlab.wire.reasoning import without_reasoning
from routerlab.wire.reply import Reply

MAX_LABEL_WORDS = 4
MAX_LABEL_LENGTH = 24  # of a text in a script that marks no words
_FENCED = re.compile(r"```\w*\s*(.*?)\s*```", re.DOTALL)
_ONLY_A_NUMBER = re.compile(r"[\s*`]*[-\u2212+]?[$€£]?(?:0|[1-9]\d*)(?:\.\d+)?%?[\s*`.]*")
_MARKED_CHOICE = re.compile(
    r"(?:\\boxed\{|\b[Aa]nswer(?: is\b|\**:))[\s:*(]*([A-J])(?![\w']| [a-z])"
)


def is_same_answer(reply: Reply, logged: Reply) -> bool:
    """Tell whether a reply has the logged reply's tool calls, JSON, number, choice or text."""
    if logged.tool_calls or reply.tool_calls:
        return _calls(reply) == _calls(logged)  # any words beside the calls only announce them
    text, logged_text = _text(reply), _text(logged)
    if (value := _as_json(logged_text)) is not None:
        return _as_json(text) == value
    if (number := _answered_number(logged_text)) is not None:
        given = final_number(with_plain_numbers(text))
        return given is not None and math.isclose(given, number, rel_tol=1e-13)
    if choice := _marked_choice(logged_text):
        return _marked_choice(text) == choice or exact(text, choice)
    return exact(text, logged_text)


def is_equal(reply: Reply, other: Reply) -> bool:
    """Tell whether two replies differ in nothing but spacing and the order of JSON's keys."""
    text, other_text = _text(reply), _text(other)
    # Spaces at the start of a line can change what code means.
    lines, other_lines = (list(map(str.rstrip, each.splitlines())) for each in (text, other_text))
    is_equal_json = _as_json(text) is not None and _as_json(text) == _as_json(other_text)
    return _calls(reply) == _calls(other) and (lines == other_lines or is_equal_json)


def is_prose(reply: Reply) -> bool:
    """Tell whether a reply is free text, which another could match in sense and not in words."""
    text = _text(reply)
    if reply.tool_calls or _as_json(text) or _marked_choice(text):
        return False
    is_label = len(text.split()) <= MAX_LABEL_WORDS and (
        text.isascii() or len(text) <= MAX_LABEL_LENGTH
    )
    return not is_label and _answered_number(text) is None


def _text(reply: Reply) -> str:
    return without_reasoning(reply.text).strip()


def _calls(reply: Reply) -> Counter[tuple[str, str]]:
    """Return a reply's tool calls without their ids. Parallel calls have no order."""
    return Counter(
        (call.name, _as_json(call.arguments_text()) or call.arguments_text().strip())
        for call in reply.tool_calls
    )


def _as_json(text: str) -> str | None:
    """Return the one spelling of a JSON object or array, also from a code block, or else None."""
    fenced = _FENCED.fullmatch(text)
    with contextlib.suppress(ValueError, RecursionError):
        value = json.loads(fenced[1] if fenced else text, parse_float=_whole_if_possible)
        if isinstance(value, dict | list):
            return json.dumps(value, sort_keys=True)
    return None


def _whole_if_possible(digits: str) -> float:
    number = float(digits)
    return int(number) if number.is_integer() else number


def _answered_number(text: str) -> float | None:
    """Return the number that is a text's whole answer, or that it marks as the answer.

    Any other number may be incidental, such as the year with which two summaries both end.
    """
    plain = with_plain_numbers(text)
    if _ONLY_A_NUMBER.fullmatch(plain):
        return find_numbers(plain)[0]
    return final_number(plain) if has_marked_number(plain) else None


def _marked_choice(text: str) -> str | None:
    """Return the letter in the last "The answer is (C)" or the like."""
    return next(reversed(_MARKED_CHOICE.findall(text)), None)
