"""Which of a request's options another protocol can do without."""

from collections.abc import Mapping

from routerlab.wire.drafts import Untranslatable
from routerlab.wire.values import Json

# A model's `request` and `params` may name these as Chat Completions does, whatever it speaks.
SHARED = ("temperature", "top_p", "stop", "reasoning_effort")
# Values that ask for nothing.
DEFAULTS: Json = {
    "n": 1,
    "logprobs": False,
    "top_logprobs": 0,
    "frequency_penalty": 0,
    "presence_penalty": 0,
    "background": False,
    "modalities": ["text"],
    "parallel_tool_calls": True,
    "tool_choice": "auto",
    "truncation": "disabled",
}
# Without one of these the reply would be of another kind, or would break a promise.
ESSENTIAL = {
    *("n", "logprobs", "top_logprobs", "logit_bias", "audio", "modalities", "stop"),
    *("mcp_servers", "container", "moderation", "inference_geo"),
    *("previous_response_id", "conversation", "prompt", "background", "function_call"),
}
# These concern one provider's caching, or what it sends besides the answer.
IRRELEVANT = {"cache_control", "prompt_cache_retention", "prompt_cache_options", "include"}


def meaningful(options: Mapping[str, object]) -> Json:
    """Return the options that ask for something."""
    if "message.output_text.logprobs" in str(options.get("include")):
        raise Untranslatable("the option 'logprobs'")
    if options.get("web_search_options") is not None:  # even when empty, it turns search on
        raise Untranslatable("the option 'web_search_options'")
    return {
        name: value
        for name, value in options.items()
        if name not in IRRELEVANT and value not in (None, [], {}, DEFAULTS.get(name))
    }


def leave_out(options: Json) -> set[str]:
    """Return the names of options that were not written, or raise if one is essential."""
    if essential := ESSENTIAL & options.keys():
        raise Untranslatable(f"the option {min(essential)!r}")
    return set(options)
