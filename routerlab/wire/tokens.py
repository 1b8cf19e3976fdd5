"""Estimating tokens where no provider has counted them."""

import re

CHARACTERS_PER_TOKEN = 4
# Tokenizers cut other scripts finer: each of these, with its characters per token.
OTHER_SCRIPTS = {
    re.compile("[\u0370-\u08ff]+"): 2,  # Greek, Cyrillic, Hebrew, Arabic
    re.compile("[\u0900-\u1dff\u2e80-\U0010ffff]+"): 1,  # Indic, Thai, Chinese, Korean, emoji
}
TOKENS_PER_IMAGE = 1500
PIECE_LENGTH = 2**16  # searched at a time, since a search keeps every other thread waiting
NOT_TEXT = {"data", "file_data", "image_url", "signature", "encrypted_content", "role", "type"}


def estimate_tokens(text: str) -> float:
    """Count four characters as a token, or fewer in scripts other than Latin.

    >>> estimate_tokens("A harbour town"), estimate_tokens("港口城市")
    (3.5, 4.0)
    """
    tokens, latin = 0.0, len(text)
    if not text.isascii():
        if len(text) > PIECE_LENGTH:
            starts = range(0, len(text), PIECE_LENGTH)
            return sum(estimate_tokens(text[start : start + PIECE_LENGTH]) for start in starts)
        for script, characters_per_token in OTHER_SCRIPTS.items():
            count = sum(map(len, script.findall(text)))
            tokens, latin = tokens + count / characters_per_token, latin - count
    return tokens + latin / CHARACTERS_PER_TOKEN


def estimate_json_tokens(data: object) -> float:
    """Estimate the tokens of the texts in a JSON value, without encoded files and signatures."""
    tokens, pending = 0.0, [data]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            tokens += estimate_tokens(value)
        elif isinstance(value, list):
            pending += value
        elif isinstance(value, dict):
            is_plain_text = value.get("type") == "text"  # such a document has its words in `data`
            pending += (item for key, item in value.items() if is_plain_text or key not in NOT_TEXT)
    return tokens
