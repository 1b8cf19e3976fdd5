"""OpenInference's spans, as OpenTelemetry exports them or as rows of Phoenix's data frames."""

from routerlab.traffic.call import LoggedCall
from routerlab.traffic.readers import otel
from routerlab.traffic.readers.logged.calls import TracedCall
from routerlab.traffic.readers.logged.messages import image_part
from routerlab.traffic.readers.logged.replies import read_reply, usage_from_counts
from routerlab.traffic.readers.logged.requests import read_request
from routerlab.traffic.readers.logged.values import as_object
from routerlab.traffic.readers.nesting import once_each
from routerlab.traffic.readers.spans import Span, has_spans, numbered, read_spans
from routerlab.wire.reply import Reply
from routerlab.wire.translation.request import ClientRequest
from routerlab.wire.values import Json, first_text

NAME = "OpenInference"

KIND = "openinference.span.kind"


def recognises(record: Json) -> bool:
    """Tell whether a record holds a span of this convention."""
    return has_spans(record) and any(span.first(KIND) for span in read_spans(record))


def read(record: Json) -> list[LoggedCall]:
    """Return the calls among a record's spans, of which some may follow OpenTelemetry's names."""
    calls = (
        _read_span(span) if span.first(KIND) else otel.read_span(span)
        for span in read_spans(record)
    )
    return list(once_each(filter(None, calls)))


def _read_span(span: Span) -> TracedCall | None:
    if span.first(KIND) != "LLM":
        return None
    settings = as_object(span.first("llm.invocation_parameters"))
    usage = usage_from_counts(
        input_tokens=span.first("llm.token_count.prompt"),
        output_tokens=span.first("llm.token_count.completion"),
        total=span.first("llm.token_count.total"),
        cache_read=span.first("llm.token_count.prompt_details.cache_read"),
        cache_write=span.first("llm.token_count.prompt_details.cache_write"),
        reasoning=span.first("llm.token_count.completion_details.reasoning"),
    )
    asked = span.first("llm.request.model_name") or settings.get("model")
    model = first_text(asked, span.first("llm.model_name"))
    return span.call(_read_request(span, settings), _read_reply(span), usage, model)


def _read_request(span: Span, settings: Json) -> ClientRequest | None:
    """Read the provider's own body if the span has it, or else the listed messages."""
    raw = span.first("input.value")
    if "model" in as_object(raw) and (request := read_request(raw, {})):
        return request
    if span.has_lost_items("llm.input_messages", "message.role"):
        return None
    if tools := [as_object(tool.get("tool.json_schema")) for tool in span.numbered("llm.tools")]:
        settings = settings | {"tools": tools}
    messages = list(map(_chat_message, span.numbered("llm.input_messages")))
    return read_request(messages or raw, settings)


def _read_reply(span: Span) -> Reply | None:
    raw = read_reply(span.first("output.value"))
    messages = span.numbered("llm.output_messages")
    if not messages or (raw and raw.model):  # only a provider's body names its model
        return raw
    about = {
        "model": span.first("llm.model_name"),
        "finish_reason": span.first("llm.finish_reason"),
    }
    return read_reply(_chat_message(messages[0]) | about | {"role": "assistant"})


def _chat_message(fields: Json) -> Json:
    parts = []
    for part in numbered(fields, "message.contents"):
        text = part.get("message_content.text")
        if text and part.get("message_content.type") != "reasoning":
            parts.append({"type": "text", "text": text})
        elif url := part.get("message_content.image.image.url"):
            parts.append(image_part(url))
    calls = [
        {
            "id": call.get("tool_call.id"),
            "name": call.get("tool_call.function.name"),
            "arguments": call.get("tool_call.function.arguments"),
        }
        for call in numbered(fields, "message.tool_calls")
    ]
    return {
        "role": fields.get("message.role"),
        "content": parts or fields.get("message.content"),
        "tool_calls": calls,
        "tool_call_id": fields.get("message.tool_call_id"),
    }
