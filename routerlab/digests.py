"""Names for things that must be told apart and must not be kept: texts and keys."""

import hashlib
from collections.abc import Mapping

HALF_ID = 16  # hex digits


def digest(*parts: object) -> str:
    """Return 32 hex digits that stand for these values, in this order."""
    texts = [*map(str, parts)]
    lengths = [*map(len, texts)]  # so that ("ab", "c") differs from ("a", "bc")
    joined = f"{lengths}{''.join(texts)}"
    return hashlib.sha256(joined.encode(errors="surrogatepass")).hexdigest()[:32]


def account(credentials: Mapping[str, str]) -> str:
    """Return a name for whoever holds these keys, whichever headers carry them, or "" for none."""
    return digest(*sorted(bare_keys(credentials))) if credentials else ""


def conversation_id(owner: str, name: str) -> str:
    """Return the id of the conversation that an account calls by this name.

    Its first half depends on the name alone, so that whoever holds the records can find a session
    without the client's key. Its second half keeps accounts apart, and draws the control group.
    """
    return session_prefix(name) + account_suffix(digest("conversation", owner, name))


def session_prefix(name: str) -> str:
    """Return how the id of every conversation with this name begins."""
    return f"conv_{digest('conversation', '', name)[:HALF_ID]}"


def account_suffix(conversation: str) -> str:
    """Return the half of a conversation's id that depends on both its name and its account.

    This half alone tells conversations apart. Stored ids may have another first half.
    """
    return conversation[-HALF_ID:]


def bare_keys(credentials: Mapping[str, str]) -> set[str]:
    """Return the values of some headers, without a scheme such as "Bearer"."""
    return {value.rpartition(" ")[2] for value in credentials.values()}
