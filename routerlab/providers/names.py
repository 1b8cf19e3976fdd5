"""From what a model is called in a table of results to its id at its provider."""

import re

from yarl import URL

# promptfoo and Pydantic AI put the provider first, as in `openai:chat:gpt-4o`. Ollama's own ids
# have a colon too, so a provider whose name is also a family of models cannot be listed here.
LABELLED = re.compile(
    r"(openai|anthropic|openrouter|ollama|azure|azureopenai|bedrock|vertex|google|groq|xai"
    r"|togetherai|fireworks|cerebras|litellm|perplexity)"
    r":(?:(?:chat|messages|responses|completion):)?(.+)"
)
# Inspect AI and LiteLLM write `openai/gpt-4o`. That is also the real id at OpenRouter and Groq.
PREFIX_BY_HOST = {"api.openai.com": "openai/", "api.anthropic.com": "anthropic/"}
OPENROUTER_PREFIX = re.compile("^openrouter/(?=.+/)")


def model_id(name: str, url: URL | None) -> str:
    """Return the id to send for a model that has only a name.

    >>> model_id("openai:chat:gpt-4o", None), model_id("qwen3:0.6b", None)
    ('gpt-4o', 'qwen3:0.6b')
    """
    host = url.host if url else None
    if labelled := LABELLED.fullmatch(name):
        provider, bare_id = labelled.groups()
        needs_vendor = host == "openrouter.ai" and "/" not in bare_id
        return f"{provider}/{bare_id}" if needs_vendor else bare_id
    if host == "openrouter.ai":
        return OPENROUTER_PREFIX.sub("", name)
    return name.removeprefix(PREFIX_BY_HOST.get(host or "", "")).removeprefix("ollama/")
