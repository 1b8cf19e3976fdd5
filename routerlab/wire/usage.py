"""What a call used and what it was billed, under whichever names a provider reports them."""

import contextlib
from typing import NamedTuple

from routerlab.wire.values import Json, dig, is_number_up_to

MAX_COUNT = 10**12  # a larger count or cost is no report
XAI_TICKS_PER_USD = 10**10


def _paths(*names: str) -> list[list[str]]:
    return [name.split(".") for name in names]


# For each count: OpenAI's names, then Anthropic's, then those of other providers and gateways.
INPUT = _paths("prompt_tokens", "input_tokens", "inputTokens", "promptTokenCount")
OUTPUT = _paths("completion_tokens", "output_tokens", "outputTokens", "candidatesTokenCount")
TOTAL = _paths("total_tokens", "totalTokens", "totalTokenCount")
CACHE_READ = _paths(
    "prompt_tokens_details.cached_tokens",
    "input_tokens_details.cached_tokens",
    "cache_read_input_tokens",
    "input_tokens_details.cache_read_input_tokens",  # Perplexity
    "prompt_cache_hit_tokens",  # DeepSeek
    "cached_tokens",  # Moonshot, Together
    "num_cached_tokens",  # Mistral
    "cacheReadInputTokens",  # Bedrock
    "cachedContentTokenCount",  # Gemini
)
CACHE_WRITE = _paths(
    "prompt_tokens_details.cache_write_tokens",
    "input_tokens_details.cache_write_tokens",
    "cache_creation_input_tokens",
    "prompt_tokens_details.cache_creation_tokens",  # LiteLLM
    "prompt_tokens_details.cache_creation_input_tokens",  # Alibaba
    "input_tokens_details.cache_creation_input_tokens",  # Perplexity
    "cacheWriteInputTokens",  # Bedrock
)
CACHE_WRITE_1H = _paths(
    "cache_creation.ephemeral_1h_input_tokens",
    "prompt_tokens_details.cache_creation_token_details.ephemeral_1h_input_tokens",  # LiteLLM
)
CACHE_WRITE_5M = _paths("cache_creation.ephemeral_5m_input_tokens")
REASONING = _paths(
    "completion_tokens_details.reasoning_tokens",
    "output_tokens_details.reasoning_tokens",
    "output_tokens_details.thinking_tokens",
    "reasoning_tokens",  # Perplexity, Databricks
    "thoughtsTokenCount",  # Gemini
)
COST = _paths("cost", "cost.total_cost", "estimated_cost")  # OpenRouter, Perplexity, DeepInfra


class TokenCounts(NamedTuple):
    """Usage as a client is told it, with 0 for what is unknown."""

    input: int
    output: int
    cache_read: int
    cache_write: int
    reasoning: int


class Usage(NamedTuple):
    """The tokens of one call, counted the same way for every provider. None is unknown."""

    input_tokens: float | None = None  # with those read from and written to the prompt cache
    output_tokens: float | None = None  # with reasoning
    cache_read_tokens: float | None = None
    cache_write_tokens: float | None = None
    cache_write_1h_tokens: float | None = None  # of those written, the ones kept for an hour
    billed: float | None = None  # USD, if the provider says what it charged
    reasoning_tokens: float | None = None  # of the output

    def whole_numbers(self) -> TokenCounts:
        """Return the counts as integers, as the protocols' clients require."""
        counts = (*self[:4], self.reasoning_tokens)
        return TokenCounts(*(int(count or 0) for count in counts))


def read_usage(usage: object) -> Usage:
    """Read a reply's `usage` object, in any protocol.

    >>> read_usage({"prompt_tokens": "10", "completion_tokens": 5, "total_tokens": 40})[:2]
    (10, 30)
    """
    if not usage or not isinstance(usage, dict):
        return Usage()
    input_tokens, output_tokens, total = (_count(usage, kind) for kind in (INPUT, OUTPUT, TOTAL))
    cache_read, cache_write = _count(usage, CACHE_READ), _count(usage, CACHE_WRITE)
    one_hour = _count(usage, CACHE_WRITE_1H)
    if "cache_creation" in usage and not cache_write:
        cache_write = (one_hour or 0) + (_count(usage, CACHE_WRITE_5M) or 0)
    reasoning = _count(usage, REASONING) or 0

    cached = (cache_read or 0) + (cache_write or 0)
    if input_tokens is None and total and output_tokens is not None:
        input_tokens = max(total - output_tokens, 0)
    elif input_tokens is not None and cached:
        unexplained = (total or 0) - input_tokens - (output_tokens or 0)
        total_counts_cache_apart = unexplained in (cached, cached + reasoning)
        if _counts_cache_apart(usage) or cached > input_tokens or total_counts_cache_apart:
            input_tokens += cached

    if input_tokens and total:
        # Some providers bill for reasoning, and count it only in the total.
        output_tokens = max(output_tokens or 0, total - input_tokens)
    elif output_tokens is not None and reasoning > output_tokens:
        output_tokens += reasoning
    if not input_tokens:
        # No request is empty, so a server that sends zeros has not counted.
        input_tokens, output_tokens = None, output_tokens or None
    counts = (input_tokens, output_tokens, cache_read, cache_write, one_hour)
    return Usage(*counts, _billed(usage), reasoning or None)


def _counts_cache_apart(usage: Json) -> bool:
    """Tell whether these are Anthropic's or Bedrock's names, whose input leaves the cache out."""
    if "prompt_tokens" in usage or "input_tokens_details" in usage:
        return False
    return any(name.startswith(("cache_", "cacheRead", "cacheWrite")) for name in usage)


def _billed(usage: Json) -> float | None:
    if (ticks := _number(usage.get("cost_in_usd_ticks"))) is not None:
        return ticks / XAI_TICKS_PER_USD
    cost = _first_number(usage, COST)
    upstream = _number(dig(usage, "cost_details", "upstream_inference_cost"))
    # With the user's own provider key, OpenRouter's `cost` is only its fee.
    if usage.get("is_byok", (upstream or 0) > (cost or 0)):
        return (cost or 0) + upstream if upstream else None
    return cost


def _count(usage: Json, paths: list[list[str]]) -> int | None:
    number = _first_number(usage, paths)
    return None if number is None else int(number)


def _first_number(usage: Json, paths: list[list[str]]) -> float | None:
    """Return the first number above zero. Gateways send zeros for the names they do not use."""
    found = None
    for path in paths:
        if path[0] in usage and (number := _number(dig(usage, *path))) is not None:
            if number:
                return number
            found = number
    return found


def _number(value: object) -> float | None:
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            value = float(value)
    return float(value) if is_number_up_to(value, MAX_COUNT) else None  # type: ignore[arg-type]
