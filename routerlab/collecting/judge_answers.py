"""Taking the markup off a judge's answer, so that its last word can be found."""

import re
import unicodedata

# Judges write JSON with comments and with line breaks in its strings, which parsers refuse.
_JSON_FIELD = re.compile(r'"([\w ]+)"\s*:\s*("(?:[^"\\]|\\.)*"|[^\s,{}]+)', re.DOTALL)


def plain_lines(answer: str, key_pattern: str, label: str) -> str:
    """Return an answer as plain lower-case lines.

    JSON at its end becomes the one line "label: value", from the key that matches the pattern.
    """
    visible = "".join(char for char in answer if unicodedata.category(char) != "Cf")
    text = re.sub(r"```\w*", "", unicodedata.normalize("NFKC", visible).lower()).strip()
    if text.endswith("}") and (opening := re.search(r"^\{", text, re.MULTILINE)):
        fields = _JSON_FIELD.findall(text, opening.start())
        values = [
            value for key, value in fields if re.fullmatch(key_pattern, key.replace("_", " "))
        ]
        text = f"{label}: " + values[0].strip('"') if len(set(values)) == 1 else ""
    lines = re.sub(r"[*_#`\[\]]", "", text).strip().splitlines()
    return "\n".join(map(str.strip, lines))
