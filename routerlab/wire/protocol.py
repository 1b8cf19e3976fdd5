"""What routerlab must know of a protocol. `chat`, `messages` and `responses` each fill it in."""

import json
import re
from abc import ABC, abstractmethod
from itertools import takewhile
from typing import ClassVar, Literal, TypeAlias

from routerlab.wire.failures import describe_error
from routerlab.wire.history import read_messages, read_parts
from routerlab.wire.parts import Part
from routerlab.wire.reply import Reply, StopReason
from routerlab.wire.request import OUTPUT_LIMITS, Request, Tool, output_limit
from routerlab.wire.usage import read_usage
from routerlab.wire.values import Json, dig, first_text, objects

# What an event tells of its stream: one answer is complete, or no event will follow.
Signal: TypeAlias = Literal["answered", "last"] | None

ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    502: "bad_gateway",
}
# Fields that a `Request` holds elsewhere, and those that do not change what the model writes.
NOT_OPTIONS = {
    *("messages", "input", "system", "instructions", "tools", "functions", "response_format"),
    *("text", "output_format", "output_config", *OUTPUT_LIMITS),
    *("model", "stream", "stream_options", "store", "user", "metadata", "client_metadata"),
    *("prompt_cache_key", "safety_identifier"),
}


class Protocol(ABC):
    """One API for calling a model: how its requests, replies and streams are read."""

    name: ClassVar[str]
    path: ClassVar[str]  # below the base URL
    output_limit_field: ClassVar[str]
    notable: ClassVar[re.Pattern[bytes]]  # finds the events worth parsing once an answer has begun

    # Requests

    def read_request(self, body: Json) -> Request:
        """Read a request's body. Fields of a wrong type are passed over, and nothing is raised."""
        messages = read_messages(self.history(body))
        opening = list(takewhile(lambda message: message.role == "system", messages))
        system = [part for part in read_parts(self.system(body)) if isinstance(part, str)]
        system += [text for message in opening for text in message.texts]
        tools = objects(body.get("tools")) + objects(body.get("functions"))
        options = {key: value for key, value in body.items() if key not in NOT_OPTIONS}
        if limit := output_limit(body):
            options["max_output_tokens"] = limit
        return Request(
            system,
            messages[len(opening) :],
            [_read_tool(tool) for tool in tools],
            _read_schema(self.output_format(body)),
            options,
        )

    def history(self, body: Json) -> list[Json]:
        """Return a request's messages as they were sent."""
        return objects(body.get("messages"))

    @abstractmethod
    def system(self, body: Json) -> object:
        """Return the system text that a request keeps outside its messages."""

    @abstractmethod
    def output_format(self, body: Json) -> object:
        """Return the object with which a request asks for JSON."""

    def handles_in_request(self, body: Json) -> list[str]:
        """Return a request's handles to state that one provider holds, the latest first."""
        return []

    def fields_to_get_usage(self, body: Json) -> Json:
        """Return the fields to add so that the reply reports its tokens, if it would not."""
        return {}

    def key_headers(self, key: str) -> dict[str, str]:
        """Return the headers that carry an API key."""
        return {"authorization": f"Bearer {key}"}

    # Replies

    def read_reply(self, body: Json) -> Reply:
        """Read the body of a reply that was not streamed."""
        parts, stop_reason = self.read_output(body)
        usage = read_usage(body.get("usage"))
        return Reply(parts, stop_reason, usage, self.error_in(body), model_name(body))

    @abstractmethod
    def read_output(self, body: Json) -> tuple[list[Part], StopReason | None]:
        """Return what the model wrote in a reply, and why it stopped."""

    def error_in(self, data: Json) -> str | None:
        """Return the error that a reply or an event reports, whatever its HTTP status."""
        if data.get("error") or "error" in (data.get("type"), data.get("object")):
            return describe_error(data) or "an error"
        return None

    def handles_in_reply(self, data: Json) -> list[str]:
        """Return the handles that a reply or an event gives out."""
        return []

    # Streams

    @abstractmethod
    def is_preamble(self, event: Json) -> bool:
        """Tell whether an event only announces an answer, and holds none of it."""

    @abstractmethod
    def signal(self, name: bytes, event: Json) -> Signal:
        """Tell whether an event, sent under this name, ends its stream or one of its answers."""

    # Errors of routerlab's own

    def error_body(self, status: int, message: str) -> Json:
        """Return an error in the shape that this protocol's clients expect."""
        kind = ERROR_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")
        return {"error": {"message": message, "type": kind, "param": None, "code": None}}

    def error_event(self, message: str) -> bytes:
        """Return a last event on which the official SDK raises."""
        return write_event(None, self.error_body(502, message))


def model_name(holder: object) -> str | None:
    """Return the `model` of a body or an event, if it is fit to be recorded."""
    name = dig(holder, "model")
    return name[:200] if isinstance(name, str) and name.isprintable() else None


def notable_events(endings: bytes) -> re.Pattern[bytes]:
    """Return a pattern for events with usage, an error, or one of a protocol's endings."""
    return re.compile(rb'"(?:usage": ?\{|error"|%s)' % endings)


def write_event(name: str | None, data: Json) -> bytes:
    """Return one server-sent event."""
    return ((f"event: {name}\n" if name else "") + f"data: {json.dumps(data)}\n\n").encode()


def _read_tool(tool: Json) -> Tool:
    function = tool["function"] if isinstance(tool.get("function"), dict) else tool
    parameters = function.get("parameters") or function.get("input_schema")
    if parameters is None and tool.get("type", "function") != "function":
        parameters = {key: value for key, value in tool.items() if key != "description"}
    name = first_text(function.get("name"), tool.get("type"))
    return Tool(name, first_text(function.get("description")), parameters)


def _read_schema(output_format: object) -> Json | None:
    if dig(output_format, "type") == "json_object":
        return {"type": "object"}
    schema = dig(output_format, "json_schema", "schema") or dig(output_format, "schema")
    return schema if isinstance(schema, dict) else None
