"""The rules by which a reply matches one reference answer."""

import math
import re
import unicodedata

from routerlab.collecting.numerals import (
    LETTER,
    MINUS,
    final_number,
    find_numbers,
    has_decimal_comma,
    may_use_decimal_comma,
    with_plain_numbers,
)

_HANGUL = r"[\uac00-\ud7af]"
# What may not stand before and after a reference, if it is to be a whole word or number.
_BEFORE = rf"(?<!{LETTER})(?<!{_HANGUL}(?={_HANGUL}))(?<!\d[.,/](?=\d))(?<!{MINUS}(?=\d))"
_AFTER = rf"(?!{LETTER}|(?<=\d)[.,/]\d)"
# Letters in English prose that name no choice: I'd, e.g., "a good one", "I pick".
_PROSE = re.compile(
    r"\b\w+['\u2019]\w+|\b(?:[a-z]\.){2,}|(?:\b[aI]|(?:^|(?<=[.!?] ))A(?= [a-z]))"
    r"(?= (?!(?:is|was|seems|because|and|or)\b)\w)",
    re.MULTILINE,
)
_ZERO_CENTS = re.compile(r"(?<=\d)\.0+(?!\.?\d)")


def exact(reply: str, reference: str) -> bool:
    """Tell whether the reply is the reference, apart from case, spacing and the marks around it."""
    return _folded(reply) == _folded(reference)


def contains(reply: str, reference: str) -> bool:
    """Tell whether the reply holds the reference as whole words.

    So 4 is not in 42, 4.5, 3/4 or -4. It is in 4.00.
    """
    reference = _folded(reference)
    if re.fullmatch("[a-z]", reference):
        reply = _PROSE.sub(" ", reply)
    elif reference.removeprefix("-").isdigit():
        reply = _ZERO_CENTS.sub("", reply)
    return bool(re.search(_BEFORE + re.escape(reference) + _AFTER, _folded(reply)))


def number(reply: str, reference: str) -> bool:
    """Tell whether the reply's final number is the last number in the reference."""
    found = final_number(reply)
    return found is not None and math.isclose(found, find_numbers(reference)[-1], rel_tol=1e-13)


RULES = {"exact": exact, "contains": contains, "number": number}


def matches(rule: str, reply: str, reference: str, question: str) -> bool:
    """Tell whether a reply is right by a rule, however it and the reference group their digits."""
    spellings = {with_plain_numbers(reply)}
    if may_use_decimal_comma(reply, question):
        spellings.add(with_plain_numbers(reply, decimal_comma=True))
    plain_reference = with_plain_numbers(reference)
    return any(RULES[rule](spelling, plain_reference) for spelling in spellings)


def is_one_number(reference: str) -> bool:
    """Tell whether a reference's last line is one number. Working may come on earlier lines.

    Of 3:45 or 2^5, only the end would be compared, so neither counts.
    """
    last_line = reference.splitlines()[-1]
    found = find_numbers(with_plain_numbers(last_line))
    # In a reference, 3,5 may as well be two answers.
    return len(found) == 1 and math.isfinite(found[0]) and not has_decimal_comma(last_line)


def _folded(text: str) -> str:
    """Return a text without case, spacing, or the quotes, emphasis and full stop around it."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    text = text.replace("\N{MINUS SIGN}", "-").replace("\u2019", "'")
    return text.rstrip(" .!。\"'*`“”").lstrip(" \"'*`“”") or text
