"""Which fields a model accepts: known from its id and host, or learned when it refuses one."""

import math
import re
from dataclasses import replace

from cachetools import LRUCache
from yarl import URL

from routerlab.wire.dialect import Dialect

SAMPLING = frozenset({"temperature", "top_p"})
CLAUDE_VERSION = re.compile(r"claude-(?:[a-z]+-)?(\d+)(?:[-.](\d)(?!\d))?")
OPENAI_REASONING = re.compile(r"(^|[/.:])(o[1-9]\b|gpt-[5-9](?!.*chat)|codex)")
OPENAI_PLAIN = re.compile(r"(^|[/.:])(gpt-[34]|chatgpt|gpt-5.*chat)")
# Hosts that refuse a message with a field that they do not know.
STRICT_HOSTS = ("api.groq.com", "api.mistral.ai", "api.cerebras.ai", "api.openai.com")

REFUSES_FIELD = re.compile(
    r"unsupported|not support|unknown|unrecognized|unexpected|not (permitted|allowed)"
    r"|extra (input|field)|deprecated",
    re.IGNORECASE,
)
# The options that a model can do without, each with the words that a refusal may call it by.
OPTIONAL = {
    "temperature": "temperature",
    "top_p": "top_p",
    "parallel_tool_calls": "parallel_tool_calls",
    "verbosity": "verbosity",
    "reasoning_effort": r"^(?!.*(unsupported.value|values are)).*(reasoning.?effort|thinking)",
}


class Dialects:
    """The dialect of each model that is called at one address."""

    def __init__(self, url: URL | None) -> None:
        self._host = url.host if url else None
        self._by_model: LRUCache[str, Dialect] = LRUCache(64)  # a client may name the model

    def of(self, model_id: str) -> Dialect:
        """Return a model's dialect, as far as it is known."""
        if (dialect := self._by_model.get(model_id)) is None:
            self._by_model[model_id] = dialect = usual_dialect(model_id, self._host)
        return dialect

    def learn(self, model_id: str, used: Dialect, error: str) -> bool:
        """Take note if an error refuses a field. Return whether to write the request again.

        Args:
            used: The dialect in which the request was written.
        """
        if not REFUSES_FIELD.search(error):
            return False
        self._by_model[model_id] = _corrected(self.of(model_id), error)
        return _corrected(used, error) != used


def usual_dialect(model_id: str, host: str | None) -> Dialect:
    """Return what a model's id and host say of its dialect.

    >>> usual_dialect("o3", None).output_limit_field
    'max_completion_tokens'
    """
    name, dialect = model_id.lower(), Dialect()
    if "claude" in name or host == "api.anthropic.com":
        dialect = _claude(name, host)
    elif OPENAI_REASONING.search(name):
        dialect = Dialect(SAMPLING, "max_completion_tokens", encrypts_reasoning=True)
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


def _corrected(dialect: Dialect, error: str) -> Dialect:
    """Return the dialect without the field that an error names."""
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
