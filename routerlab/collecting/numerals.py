"""Finding the numbers in a reply, however they are written, and the one given as the answer."""

import math
import re

# What continues a word. Thai, Lao, Burmese, Khmer, Chinese and Japanese mark no words, Korean
# joins particles to them, and `\w` lacks the vowel signs of India's scripts.
LETTER = (
    r"(?:[^\W\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af]"
    r"|[\u0900-\u0963\u0966-\u0dff])"
)
MINUS = rf"(?<!{LETTER})(?<!\))-"

_WITH_SEPARATORS = re.compile(r"\d+(?:[.,]\d+)+")
_SPACED = re.compile(
    r"(?<![\d.,])[1-9]\d{0,2}(?:(?:[ \xa0\u2009\u202f'\u2019]|\\,)\d{3})+(?![\d/])"
)
_POINT_STYLE = re.compile(r"(?:\d+|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d+)?")  # 1,234.5
_COMMA_STYLE = re.compile(r"(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d+)?")  # 1.234,5
_ENGLISH = re.compile(r"\b(?:the|is|are|of|and|it|what|how|there|answer|has|have)\b", re.IGNORECASE)
# Common words of the languages that write a decimal comma, and any Greek or Cyrillic word.
_COMMA_LANGUAGES = re.compile(
    r"\b(?:es|ist|sind|der|die|das|und|wie|antwort|il|le|la|les|est|sont|de|et|réponse|el|los|son"
    r"|hay|respuesta|é|são|há|resposta|è|di|sono|risposta|het|zijn|een|antwoord|är|er|og|och|jest"
    r"|wynosi|adalah|là|cevap|[\u0370-\u04ff]{3,})\b",
    re.IGNORECASE,
)

_DIGITS = rf"(?:\d+|(?<!{LETTER})(?<!\.)(?=\.\d))(?:\.\d+)?"
_NUMBER = re.compile(
    rf"({MINUS})?(?:(\d+) (?=\d+/\d))?({_DIGITS}(?:[eE][-+]?\d+)?)(?: ?/ ?({_DIGITS}))?"
)
# From typeset numbers to plain ones.
_TYPESET = {
    r"\u2212|-\\?[$€£](?=\d)": "-",
    r"(?<=\d)(?=\\[dt]?frac)": " ",
    r"\\[dt]?frac\{(-?[\d.]+)\}\{([\d.]+)\}": r"\1/\2",
    r"(?<=\d) ?(?:[x*·\xd7]|\\times|\\cdot) ?10\^[{(]?([-+]?\d+)": r"e\1",
    r"(?<![\d.])10\^[{(]?([-+]?\d+)": r"1e\1",
    r"(?<=[a-z}])\^\{?\d": "",  # the power of a unit
}

# The ways to mark an answer. Each has one group, which holds it.
_MARKED = re.compile(
    r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}"
    r"|(?:^|(?<= ))#### *(\W{0,2}\d[\d.,/]*) *$"
    r"|<answer>([^<]*)</answer>"
    r"|\banswer(?: is\b|\**:)[\s:*$€£\\(]*((?:-|\u2212)?\.?\d(?:[^\n.]|\.\d)*)",
    re.IGNORECASE | re.MULTILINE,
)
_NEXT_QUESTION = re.compile(r"^\W*(?:question|q|problem|user|human) ?\d*:", re.I | re.MULTILINE)
_SECOND_THOUGHT = re.compile(r"\b(?:wait|actually|correction|mistake|instead)\b", re.IGNORECASE)


def may_use_decimal_comma(*texts: str) -> bool:
    """Tell whether the first of these texts that shows its language is in one that writes 3,5."""
    for text in texts:
        comma_words, english_words = _COMMA_LANGUAGES.findall(text), _ENGLISH.findall(text)
        if len(comma_words) != len(english_words):
            return len(comma_words) > len(english_words)
    return False


def with_plain_numbers(text: str, *, decimal_comma: bool = False) -> str:
    """Rewrite each number with a decimal point, and nothing between its thousands.

    `decimal_comma` settles only those that can be read both ways, such as 1,500 and 48.000.

    >>> with_plain_numbers("1,500 or 4 800 or 3,5")
    '1500 or 4800 or 3.5'
    """

    def rewrite(found: re.Match[str]) -> str:
        number = found[0]
        is_point_style = _POINT_STYLE.fullmatch(number)
        if _COMMA_STYLE.fullmatch(number) and (decimal_comma or not is_point_style):
            return number.replace(".", "").replace(",", ".")
        return number.replace(",", "") if is_point_style else number

    text = _SPACED.sub(lambda found: re.sub(r"\D", "", found[0]), text.replace("{,}", ","))
    return _WITH_SEPARATORS.sub(rewrite, text)


def has_decimal_comma(text: str) -> bool:
    """Tell whether a text has digits around a comma that cannot be marking thousands."""
    return not all(map(_POINT_STYLE.fullmatch, _WITH_SEPARATORS.findall(text)))


def find_numbers(text: str) -> list[float]:
    """Return the numbers in a text that `with_plain_numbers` has rewritten."""
    for typeset, plain in _TYPESET.items():
        text = re.sub(typeset, plain, text)
    numbers = []
    for minus, whole, numerator, denominator in _NUMBER.findall(text):
        value = float(whole or 0) + float(numerator) / (float(denominator or 1) or math.nan)
        numbers.append(-value if minus else value)
    return numbers


def marked_answer(reply: str) -> str | None:
    """Return what a rewritten reply last marks as its answer, if it marks a number or a formula."""
    marked = ["".join(filter(None, found.groups())) for found in _MARKED.finditer(reply)]
    return marked[-1].rpartition("=")[2].strip() if marked else None


def final_number(reply: str) -> float | None:
    r"""Return the number that a rewritten reply marks as its answer, or else its last one.

    >>> final_number(r"So the rent is \boxed{360} dollars for 3 weeks.")
    360.0
    """
    if first := _MARKED.search(reply):
        # A base model goes on to make up the next question, and to answer that.
        if made_up := _NEXT_QUESTION.search(reply, first.end()):
            reply = reply[: made_up.start()]
        *_, last = _MARKED.finditer(reply)
        result = "".join(filter(None, last.groups())).rpartition("=")[2]
        is_withdrawn = _SECOND_THOUGHT.search(reply, last.start())
        if not is_withdrawn and (numbers := find_numbers(result)):
            return numbers[0]
    numbers = find_numbers(reply)
    return numbers[-1] if numbers else None
