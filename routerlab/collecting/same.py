"""Whether two replies give the same answer, as far as that can be told without a judge."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from routerlab.collecting.numerals import (
    final_number,
    find_numbers,
    marked_answer,
    with_plain_numbers,
)
from routerlab.collecting.rules import exact
from routerlab.wire.reasoning import without_reasoning
from routerlab.wire.reply import Reply

MAX_LABEL_WORDS = 4
MAX_LABEL_LENGTH = 24  # of a text in a script that marks no words
MAX_VALUE_WORDS = 12  # of a text inside JSON, such as a title or an address
# Fields in which a model is asked to think before it answers.
REASONING_FIELDS = {"reasoning", "rationale", "thought", "thoughts", "thinking", "chain_of_thought"}
_FENCED = re.compile(r"```\w*\s*(.*?)\s*```", re.DOTALL)
# A longer run of digits is an id, which a float would round.
_NUMBER = r"[-\u2212+]?\\?([$€£]?)(?:0|[1-9]\d{0,14})(?:\.\d+)?\\?(%?)"
_ONLY_A_NUMBER = re.compile(rf"[\s*`]*{_NUMBER}[\s*`.]*")
_NUMBER_AND_UNIT = re.compile(
    rf"[\s*`]*{_NUMBER}(?: (?!(?:thousand|million|billion)\b)[a-z]+){{0,2}}[\s*`.$\\)]*"
)
_MARKED_CHOICE = re.compile(
    r"(?:\\boxed\{|\b[Aa]nswer(?: is\b|\**:))[\s:*(]*([A-J])(?![\w']| [a-z]|\)?, ?\(?[A-J]\b)"
)
_ONLY_A_CHOICE = re.compile(r"[\s*(]*([A-J])[\s*).]*")


def is_same_answer(reply: Reply, logged: Reply) -> bool:
    """Tell whether a reply has the logged reply's tool calls, JSON, choice, number or text."""
    if logged.tool_calls or reply.tool_calls:
        return _calls(reply) == _calls(logged)  # any words beside the calls only announce them
    text, logged_text = _text(reply), _text(logged)
    if (value := _json_answer(logged_text)) is not None:
        return _spelled(_json_answer(text)) == _spelled(value)
    if exact(text, logged_text):
        return True
    if choice := _choice(logged_text):
        return _choice(text) == choice
    return _is_same_quantity(with_plain_numbers(text), with_plain_numbers(logged_text))


def is_equal(reply: Reply, other: Reply) -> bool:
    """Tell whether two replies differ in nothing but spacing and the order of JSON's keys."""
    text, other_text = _text(reply), _text(other)
    # Spaces at the start of a line can change what code means.
    lines, other_lines = (list(map(str.rstrip, each.splitlines())) for each in (text, other_text))
    value, other_value = _parse_json(text), _parse_json(other_text)
    is_equal_json = value is not None and _spelled(value) == _spelled(other_value)
    return _calls(reply) == _calls(other) and (lines == other_lines or is_equal_json)


def is_prose(reply: Reply) -> bool:
    """Tell whether a reply has free text, which another could match in sense and not in words."""
    text = _text(reply)
    value = [call.parsed_arguments() for call in reply.tool_calls] or _json_answer(text)
    if value is not None:
        return any(len(each.split()) > MAX_VALUE_WORDS for each in _texts_in(value))
    is_label = len(text.split()) <= MAX_LABEL_WORDS and (
        text.isascii() or len(text) <= MAX_LABEL_LENGTH
    )
    return not (is_label or _choice(text) or _stated_quantity(with_plain_numbers(text)))


def _text(reply: Reply) -> str:
    return without_reasoning(reply.text).strip()


def _calls(reply: Reply) -> Counter[tuple[str, str]]:
    """Return a reply's tool calls without their ids. Parallel calls have no order."""
    calls = ((call.name, call.arguments_text().strip()) for call in reply.tool_calls)
    return Counter(
        (name, text if (value := _parse_json(text)) is None else _spelled(value))
        for name, text in calls
    )


def _parse_json(text: str) -> Any:
    """Return the object or array that a text spells, or else None."""
    with contextlib.suppress(ValueError, RecursionError):
        # Models break lines inside strings, which only a lenient parser takes.
        value = json.loads(text, parse_float=_whole_if_possible, strict=False)
        if isinstance(value, dict | list):
            return value
    return None


def _whole_if_possible(digits: str) -> float:
    number = float(digits)
    return int(number) if number.is_integer() else number


def _spelled(value: object) -> str:
    """Return the one spelling of a JSON value. Unlike `==`, it tells true from 1."""
    return json.dumps(value, sort_keys=True)


def _json_answer(text: str) -> Any:
    """Return the JSON in a text or a code block, without its fields for reasoning, or else None."""
    fenced = _FENCED.fullmatch(text)
    value = _parse_json(fenced[1] if fenced else text)
    if isinstance(value, dict):
        return {key: value[key] for key in value if key.lower() not in REASONING_FIELDS} or value
    return value


def _texts_in(value: object) -> Iterator[str]:
    """Yield the texts in a JSON value, without its keys."""
    pending = [value]
    while pending:
        match pending.pop():
            case str(text):
                yield text
            case dict(fields):
                pending += fields.values()
            case list(items):
                pending += items


def _choice(text: str) -> str | None:
    """Return the letter that is the whole text, or in "The answer is (C)". Two letters are none."""
    letters = set(_MARKED_CHOICE.findall(text))
    if alone := _ONLY_A_CHOICE.fullmatch(text):
        return alone[1]
    return letters.pop() if len(letters) == 1 else None


def _stated_quantity(text: str) -> str | None:
    """Return the number or formula that is a text's whole answer, or that it marks as the answer.

    Any other number may be incidental, such as the year with which two summaries both end.
    """
    return text if _ONLY_A_NUMBER.fullmatch(text) else marked_answer(text)


def _is_same_quantity(text: str, logged_text: str) -> bool:
    """Tell whether a text gives the number or formula that the logged one states."""
    stated, logged = _stated_quantity(text), _stated_quantity(logged_text)
    if not logged:
        return False
    if not (logged_number := _NUMBER_AND_UNIT.fullmatch(logged)):
        return stated is not None and stated.replace(" ", "") == logged.replace(" ", "")
    if stated is not None:
        if not (number := _NUMBER_AND_UNIT.fullmatch(stated)):
            return False
        # A sign that only one of the two has, as in $5 and 5, makes no difference.
        signs = {"".join(each.groups()) for each in (number, logged_number)} - {""}
        if len(signs) > 1:
            return False
    return [final_number(text)] == find_numbers(logged)
