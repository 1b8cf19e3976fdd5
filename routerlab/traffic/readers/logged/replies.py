"""Reading the reply in a logged output, and counts of tokens under the names of logging tools."""

from typing import Any

from routerlab.traffic.readers.logged import gemini
from routerlab.traffic.readers.logged.messages import langchain_fields, provider_message, role_of
from routerlab.traffic.readers.logged.values import as_text, parse_content
from routerlab.traffic.readers.logged_response import read_response
from routerlab.wire.chat import CHAT
from routerlab.wire.drafts import Untranslatable
from routerlab.wire.messages import MESSAGES
from routerlab.wire.reply import Reply
from routerlab.wire.responses import RESPONSES
from routerlab.wire.usage import Usage, read_usage
from routerlab.wire.values import Json, dig, first_text

OUTPUT_ITEMS = ("message", "reasoning", "function_call", "custom_tool_call", "web_search_call")


def read_reply(logged: object) -> Reply | None:
    """Return the reply in a logged output, or None if there is none.

    JSON that is not a body or a message is what the model wrote.
    """
    output = parse_content(logged)
    if output in (None, "", {}, []):
        return None
    try:
        if (reply := _read_known_shape(output)) is None:
            return Reply([output if isinstance(output, str) else as_text(logged)], "finished")
    except (Untranslatable, RecursionError):
        return None
    return with_usage(reply, read_langchain_usage(dig(output, "usage_metadata")))


def with_usage(reply: Reply, usage: Usage) -> Reply:
    """Return the reply with this usage, unless it has counts of its own."""
    return reply if reply.usage.input_tokens else reply._replace(usage=usage)


def _read_known_shape(output: Any) -> Reply | None:
    match output:
        case {"choices": [{"text": str(text)} as choice, *_]} if "message" not in choice:
            return CHAT.read_reply(output | {"choices": [choice | {"message": {"content": text}}]})
        case {"choices": [{"message": _}, *_]} | {"object": "response"}:
            return _read_response(output)
        case [{"choices": [{"delta": _}]} | {"type": "message_start" | "response.created"}, *_]:
            return _read_response(output)  # the events of a stream
        case {"candidates": [{"content": {"parts": _}}, *_]} | {"content": {"parts": _}}:
            return CHAT.read_reply(gemini.reply_as_chat(output))
        case {"generations": [[dict(first), *_], *_] | [dict(first), *_]}:
            plain = {"role": "assistant", "content": first.get("text")}
            return _read_known_shape(first.get("message") or plain)
        case {"message": {"role": "assistant"} as message} | {"messages": [*_, dict() as message]}:
            return _read_known_shape(message)
        case dict() if role_of(langchain_fields(output)) == "assistant":
            return _read_message(langchain_fields(output))
        case {"type": "function_call", "call_id": _}:
            return _read_known_shape([output])
        case [{"type": kind}, *_] if kind in OUTPUT_ITEMS:
            return RESPONSES.read_reply({"output": output, "status": "completed"})
        case [{"type": "text", "text": _} | {"type": "thinking" | "tool_use"}, *_]:
            return MESSAGES.read_reply({"content": output})
        case [{"role": "model", "parts": _}, *_]:
            return _read_known_shape({"content": output[0]})
        case [{"role": "assistant"}, *_]:
            return _read_known_shape(output[0])
    return None


def _read_response(output: object) -> Reply | None:
    _, reply = read_response(output) or (None, None)
    return reply


def _read_message(message: Json) -> Reply:
    """Read the assistant's message, with what LangChain or Anthropic keeps beside its content."""
    metadata = message.get("response_metadata")
    about = metadata if isinstance(metadata, dict) else message
    reason = first_text(about.get("finish_reason"), about.get("stop_reason"))
    reply = CHAT.read_reply(
        {
            "choices": [{"message": provider_message(message), "finish_reason": reason}],
            "model": first_text(about.get("model_name"), about.get("model")) or None,
            "usage": about.get("usage") or about.get("token_usage"),
        }
    )
    return with_usage(reply, read_langchain_usage(message.get("usage_metadata")))


def read_langchain_usage(counts: object) -> Usage:
    """Read the `usage_metadata` of LangChain and LangSmith."""
    details = dig(counts, "input_token_details")
    return usage_from_counts(
        input_tokens=dig(counts, "input_tokens"),
        output_tokens=dig(counts, "output_tokens"),
        total=dig(counts, "total_tokens"),
        cache_read=dig(details, "cache_read"),
        cache_write=dig(details, "cache_creation"),
        reasoning=dig(counts, "output_token_details", "reasoning"),
    )


def usage_from_counts(
    *,
    input_tokens: object,
    output_tokens: object,
    total: object = None,
    cache_read: object = None,
    cache_write: object = None,
    reasoning: object = None,
) -> Usage:
    """Return the usage for a tool's counts, whose input is meant to include the cached tokens."""
    cache = {"cached_tokens": cache_read, "cache_write_tokens": cache_write}
    counts = {"prompt_tokens": input_tokens, "completion_tokens": output_tokens}
    counts |= {"total_tokens": total, "prompt_tokens_details": cache, "reasoning_tokens": reasoning}
    return read_usage(counts)
