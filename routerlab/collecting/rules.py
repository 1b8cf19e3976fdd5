"""The rules by which a reply matches one reference answer."""

import math
import re
import unicodedata

# What continues a word. Thai, Lao, Burmese, Khmer, Chinese and Japanese mark no words, Korean
# joins particles to them, and `\w` lacks the vowel signs of India's scripts.
_HANGUL = r"[\uac00-\ud7af]"
_LETTER = (
    r"(?:[^\W\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af]"
    r"|[\u0900-\u0963\u0966-\u0dff])"
)
_MINUS = rf"(?<!{_LETTER})(?<!\))-"
_BEFORE = rf"(?<!{_LETTER})(?<!{_HANGUL}(?={_HANGUL}))(?<!\d[.,/](?=\d))(?<!{_MINUS}(?=\d))"
_AFTER = rf"(?!{_LETTER}|(?<=\d)[.,/]\d)"
# Letters in English prose that name no choice: I'd, e.g., "a good one", "I pick".
_PROSE = re.compile(
    r"\b\w+['\u2019]\w+|\b(?:[a-z]\.){2,}|(?:\b[aI]|(?:^|(?<=[.!?] ))A(?= [a-z]))"
    r"(?= (?!(?:is|was|seems|because|and|or)\b)\w)",
    re.MULTILINE,
)
_DIGITS = rf"(?:\d{{1,3}}(?:,\d{{3}})+(?!\d)|\d+|(?<!{_LETTER})(?<!\.)(?=\.\d))(?:\.\d+)?"
_NUMBER = re.compile(
    rf"({_MINUS})?(?:(\d+) (?=\d+/\d))?({_DIGITS}(?:[eE][-+]?\d+)?)(?: ?/ ?({_DIGITS}))?"
)
# From typeset numbers to plain ones.
_SPELLINGS = {
    r"\u2212|-\\?[$€£](?=\d)": "-",
    r"\{,\}|(?<=\d)(?:\\,|[\u2009\u202f])(?=\d{3})": ",",
    r"(?<=\d)(?=\\[dt]?frac)": " ",
    r"\\[dt]?frac\{(-?[\d.]+)\}\{([\d.]+)\}": r"\1/\2",
    r"(?<=\d) ?(?:[x*·\xd7]|\\times|\\cdot) ?10\^[{(]?([-+]?\d+)": r"e\1",
    r"(?<![\d.])10\^[{(]?([-+]?\d+)": r"1e\1",
    r"(?<=[a-z}])\^\{?\d": "",  # the power of a unit
}


def exact(reply: str, reference: str) -> bool:
    return _folded(reply) == _folded(reference)


def contains(reply: str, reference: str) -> bool:
    """As whole words, so that 4 is not in 42, 4.5, 3/4 or -4."""
    reference = _folded(reference)
    if re.fullmatch("[a-z]", reference):
        reply = _PROSE.sub(" ", reply)
    return bool(re.search(_BEFORE + re.escape(reference) + _AFTER, _folded(reply)))


def number(reply: str, reference: str) -> bool:
    """The last number in the reply is the last number in the reference."""
    found = _numbers(reply)
    return bool(found) and math.isclose(found[-1], _numbers(reference)[-1], rel_tol=1e-9)


MATCHERS = {"exact": exact, "contains": contains, "number": number}


def is_one_number(reference: str) -> bool:
    """Of 3:45 or 2^5, only the end would be compared. Working may come on earlier lines."""
    found = _numbers(reference.splitlines()[-1])
    return len(found) == 1 and math.isfinite(found[0])


def _folded(text: str) -> str:
    """Without case, spacing, or the quotes, emphasis and full stop around an answer."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    text = text.replace("\N{MINUS SIGN}", "-").replace("\u2019", "'")
    return text.rstrip(" .!。\"'*`“”").lstrip(" \"'*`“”") or text


def _numbers(text: str) -> list[float]:
    for typeset, plain in _SPELLINGS.items():
        text = re.sub(typeset, plain, text)
    numbers = []
    for minus, *parts in _NUMBER.findall(text):
        whole, above, below = (part.replace(",", "") for part in parts)
        value = float(whole or 0) + float(above) / (float(below or 1) or math.nan)
        numbers.append(-value if minus else value)
    return numbers
