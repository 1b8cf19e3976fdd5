"""Which fields a model accepts: known from its id and host, or learned when it refuses one."""

import functools
import math
import re
from collections.abc import Mapping
from dataclasses import replace

from cachetools import LRUCache
from yarl import URL

from routerlab.wire.dialect import Dialect

SAMPLING = frozenset({"temperature", "top_p"})
LEVELS = ("low", "medium", "high")
CLAUDE_VERSION = re.compile(r"claude-(?:[a-z]+-)?(\d+)(?:[-.](\d)(?!\d))?")
OPENAI_REASONING = re.compile(r"(^|[/.:])(o[1-9]\b|gpt-[5-9](?!.*chat)|codex)")
OPENAI_OPTIONAL_REASONING = re.compile(r"gpt-5\.[1-4](?!.*(codex|pro))")  # off unless asked for
OPENAI_PLAIN = re.compile(r"(^|[/.:])(gpt-[34]|chatgpt|gpt-5.*chat)")
# Hosts that refuse a message with a field that they do not know.
STRICT_HOSTS = ("api.groq.com", "api.mistral.ai", "api.cerebras.ai", "api.openai.com")

REFUSES_FIELD = re.compile(
    r"unsupported|not support|unknown|unrecognized|unexpected|not (permitted|allowed)"
    r"|extra (input|field)|deprecated",
    re.IGNORECASE,
)
# Such a refusal is of one value, or of two fields together, so its client must hear of it.
REFUSES_VALUE = re.compile(
    r"(values|levels)( are|:)|unexpected value|unknown variant|\b(when|while|unless|together)\b",
    re.IGNORECASE,
)
STATES_MAX_OUTPUT = re.compile(
    r"(?:supports at most (?=\d+ completion)"  # OpenAI
    r"|max_tokens: \d+ > "  # Anthropic
    r"|range of max_tokens is \[1, "  # DeepSeek
    r"|max_(?:completion_)?tokens`? must be less than or equal to `?)"  # Groq
    r"([1-9]\d{2,6})\b"
)
# The options that a model can do without, each with the words that a refusal may call it by.
OPTIONAL = {
    "temperature": "temperature",
    "top_p": "top_p",
    "parallel_tool_calls": "parallel_tool_calls",
    "verbosity": "verbosity",
    "reasoning_effort": "reasoning.?effort|thinking",
}


class Dialects:
    """The dialect of each model that is called at one address."""

    def __init__(self, url: URL | None) -> None:
        self._host = url.host if url else None
        self._learned: LRUCache[str, Dialect] = LRUCache(64)  # a client may name the model

    def of(self, model_id: str) -> Dialect:
        """Return a model's dialect, as far as it is known."""
        return self._learned.get(model_id) or usual_dialect(model_id, self._host)

    def remember(self, model_id: str, dialect: Dialect, options: Mapping[str, object]) -> None:
        """Keep a corrected dialect, in which a request with these options has been answered."""
        # An odd value may have been all that was wrong, and must not cost other clients the option.
        refused = {name for name in dialect.refused_options if _is_ordinary(options.get(name))}
        refused_options = self.of(model_id).refused_options | refused
        self._learned[model_id] = replace(dialect, refused_options=refused_options)


@functools.lru_cache(64)
def usual_dialect(model_id: str, host: str | None) -> Dialect:
    """Return what a model's id and host say of its dialect.

    >>> usual_dialect("o3", None).output_limit_field
    'max_completion_tokens'
    """
    name, dialect = model_id.lower(), Dialect()
    if "claude" in name or host == "api.anthropic.com":
        dialect = _claude(name, host)
    elif OPENAI_REASONING.search(name):
        refused = frozenset() if OPENAI_OPTIONAL_REASONING.search(name) else SAMPLING
        dialect = Dialect(
            refused, output_limit_field="max_completion_tokens", encrypts_reasoning=True
        )
    elif OPENAI_PLAIN.search(name):
        dialect = Dialect(frozenset({"reasoning_effort", "verbosity"}))
    elif "gemini" in name:
        dialect = Dialect(sends_reasoning_back="never", is_gemini=True)
    elif re.search("deepseek|kimi", name):
        dialect = Dialect(sends_reasoning_back="always", call_id_pattern=".{1,200}")
    if host in STRICT_HOSTS:
        dialect = replace(dialect, sends_reasoning_back="never")
    if host == "api.mistral.ai":
        dialect = replace(dialect, call_id_pattern="[A-Za-z0-9]{9}")
    return dialect


def _claude(name: str, host: str | None) -> Dialect:
    found = CLAUDE_VERSION.search(name)
    version = float(f"{found[1]}.{found[2] or 0}") if found else math.inf
    return Dialect(
        refused_options=SAMPLING if version >= 4.7 else frozenset(),
        is_claude=True,
        default_output_limit=32_000 if version >= 3.7 else 8192,
        thinking="adaptive" if version >= 4.6 else "budget",
        caches_on_request=host == "api.anthropic.com",
    )


def corrected(dialect: Dialect, error: str) -> Dialect:
    """Return the dialect without what an error refuses, or as it is if no change would help."""
    if stated := STATES_MAX_OUTPUT.search(error):
        limit = int(stated[1])
        default = min(limit, dialect.default_output_limit)
        return replace(dialect, max_output_limit=limit, default_output_limit=default)
    if not REFUSES_FIELD.search(error) or REFUSES_VALUE.search(error):
        return dialect
    if "max_completion_tokens" in error:
        name = "max_completion_tokens" if "max_tokens" in error else "max_tokens"
        return replace(dialect, output_limit_field=name)
    if "reasoning_content" in error:
        return replace(dialect, sends_reasoning_back="never")
    if "adaptive" in error:
        return replace(dialect, thinking="adaptive" if "enabled" in error else "budget")
    if "stream_options" in error:
        return replace(dialect, takes_stream_options=False)
    named = {name for name, words in OPTIONAL.items() if re.search(words, error, re.IGNORECASE)}
    return replace(dialect, refused_options=dialect.refused_options | named)


def _is_ordinary(value: object) -> bool:
    """Tell whether any model that takes an option of `OPTIONAL` would take this value for it."""
    return 0 <= value <= 1 if isinstance(value, int | float) else value in LEVELS
