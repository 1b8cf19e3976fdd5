"""Langfuse's observations, from its UI, its API or its scheduled export."""

import re

from routerlab.traffic.call import LoggedCall
from routerlab.traffic.readers.logged.calls import FAILED, assemble_call
from routerlab.traffic.readers.logged.replies import read_reply, usage_from_counts
from routerlab.traffic.readers.logged.requests import read_request
from routerlab.traffic.readers.logged.values import as_object, parse, parse_content
from routerlab.traffic.readers.roles import read_amount
from routerlab.wire.translation.request import ClientRequest
from routerlab.wire.usage import Usage, read_usage
from routerlab.wire.values import Json, dig, first_text, objects

NAME = "Langfuse"

TYPES = (
    *("GENERATION", "SPAN", "EVENT", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR"),
    *("EMBEDDING", "GUARDRAIL"),
)
# Its wrapper of OpenAI logs these for options that were not given. Some models refuse them.
NOT_GIVEN = {
    "temperature": 1,
    "top_p": 1,
    "frequency_penalty": 0,
    "presence_penalty": 0,
    "max_tokens": "Infinity",
}
CAPITAL = re.compile("(?=[A-Z])")


def recognises(record: Json) -> bool:
    """Tell whether a record is an observation."""
    return record.get("type") in TYPES and ("traceId" in record or "trace_id" in record)


def read(record: Json) -> list[LoggedCall]:
    """Return the call of a generation."""
    if record["type"] != "GENERATION":
        return []
    # The scheduled export spells the names in snake case, and the others in camel case.
    fields = {CAPITAL.sub("_", name).lower(): value for name, value in record.items()}
    model = first_text(fields.get("provided_model_name"), fields.get("model"))
    if "embed" in model:  # older SDKs log an embedding as a generation
        return []
    metadata = {name: parse(value) for name, value in as_object(fields.get("metadata")).items()}
    has_failed = fields.get("level") == "ERROR"
    call = assemble_call(
        _read_request(fields, metadata),
        read_reply(fields.get("output")),
        usage=_read_usage(fields),
        error=first_text(fields.get("status_message"), FAILED) if has_failed else "",
        model=model,
        start=fields.get("start_time"),
        end=fields.get("end_time"),
        cost=fields.get("total_cost")
        or as_object(fields.get("cost_details")).get("total")
        or fields.get("calculated_total_cost"),
        session=first_text(
            fields.get("session_id"),
            dig(metadata, "attributes", "session.id"),
            fields.get("trace_id"),
        ),
        labels={
            "name": fields.get("name"),
            "trace_name": fields.get("trace_name"),
            "prompt_name": fields.get("prompt_name"),
            "environment": fields.get("environment"),
            "feature": metadata.get("feature"),
        },
        span_id=fields.get("id"),
        parent_id=fields.get("parent_observation_id"),
    )
    return [call]


def _read_request(fields: Json, metadata: Json) -> ClientRequest | None:
    settings = {"response_format": metadata.get("response_format"), "stop": metadata.get("ls_stop")}
    for name, stored in as_object(fields.get("model_parameters")).items():
        value = parse_content(stored) if name == "stop" else parse(stored)
        if value is not None and value != NOT_GIVEN.get(name):
            settings[name] = value
    logged = parse_content(fields.get("input"))
    # Its handler for LangChain lists each tool as a message.
    if tools := [item["content"] for item in objects(logged) if _is_tool_definition(item)]:
        messages = [item for item in objects(logged) if not _is_tool_definition(item)]
        logged = {"messages": messages, "tools": tools}
    request = read_request(logged, settings)
    # That handler keeps no schema, but the reply has this field if the request had one.
    had_schema = "parsed" in as_object(as_object(fields.get("output")).get("additional_kwargs"))
    return None if had_schema and request and not request.content.output_format else request


def _is_tool_definition(message: Json) -> bool:
    is_object = isinstance(message.get("content"), dict)
    return message.get("role") == "tool" and is_object and "tool_call_id" not in message


def _read_usage(fields: Json) -> Usage:
    """Add up Langfuse's counts. They do not overlap, so `input` leaves the cached tokens out."""
    details = as_object(fields.get("usage_details")) or as_object(fields.get("usage"))
    if not details.keys() & {"input", "output"}:
        return read_usage(details)

    def add_up(pattern: str) -> float:
        return sum(read_amount(n) or 0 for name, n in details.items() if re.search(pattern, name))

    input_tokens, output_tokens, total = add_up("input"), add_up("output"), add_up("^total$")
    if 0 < total < input_tokens + output_tokens:  # an app gave counts that overlap after all
        input_tokens, output_tokens = add_up("^input$"), add_up("^output$")
    usage = usage_from_counts(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        total=total,
        cache_read=add_up("cached|cache_read"),
        cache_write=add_up("cache_creation|cache_write"),
        reasoning=add_up("reasoning"),
    )
    return usage._replace(cache_write_1h_tokens=int(add_up("cache_creation_1h")) or None)
