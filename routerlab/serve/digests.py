"""Names for things that must be told apart and must not be kept: texts and keys."""

import hashlib
from collections.abc import Mapping


def digest(*parts: object) -> str:
    texts = [*map(str, parts)]
    joined = f"{[*map(len, texts)]}{''.join(texts)}"
    return hashlib.sha256(joined.encode(errors="surrogatepass")).hexdigest()[:32]


def account(credentials: Mapping[str, str]) -> str:
    """The same for one key, whichever header carries it."""
    return digest(*sorted(bare_keys(credentials))) if credentials else ""


def conversation_id(owner: str, name: str) -> str:
    return f"conv_{digest('conversation', owner, name)}"


def bare_keys(credentials: Mapping[str, str]) -> set[str]:
    """The values of some headers, without a scheme such as "Bearer"."""
    return {value.rpartition(" ")[2] for value in credentials.values()}
