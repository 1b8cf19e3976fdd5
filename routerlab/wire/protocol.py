"""What routerlab must know of a protocol. `chat`, `messages` and `responses` each fill it in."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import takewhile
from typing import ClassVar, Literal, TypeAlias

from routerlab.wire.deltas import Envelope, StreamReader, StreamWriter
from routerlab.wire.dialect import Dialect
from routerlab.wire.drafts import Draft
from routerlab.wire.failures import Failure, describe_error, usual_status
from routerlab.wire.history import read_messages, read_parts
from routerlab.wire.parts import Part, Reasoning
from routerlab.wire.reply import Reply, StopReason
from routerlab.wire.request import OUTPUT_LIMITS, OutputFormat, Request, Tool, output_limit
from routerlab.wire.streams import write_event
from routerlab.wire.usage import read_usage
from routerlab.wire.values import Json, dig, first_text, objects

# What an event tells of its stream: one answer is complete, or no event will follow.
Signal: TypeAlias = Literal["answered", "last"] | None

ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    502: "bad_gateway",
}
# Agents act on these: they compact after the first, and do not retry the second.
ERROR_CODES: dict[Failure | None, str] = {
    Failure.TOO_LARGE: "context_length_exceeded",
    Failure.OUT_OF_CREDIT: "insufficient_quota",
    Failure.RATE_LIMITED: "rate_limit_exceeded",
}
# Fields that a `Request` holds elsewhere, and those that do not change what the model writes.
NOT_OPTIONS = {
    *("messages", "input", "system", "instructions", "tools", "functions", "response_format"),
    *("output_format", *OUTPUT_LIMITS),
    *("model", "stream", "stream_options", "store", "user", "metadata", "client_metadata"),
    *("prompt_cache_key", "safety_identifier"),
}


class Protocol(ABC):
    """One API for calling a model: how its requests, replies and streams are read and written."""

    name: ClassVar[str]
    path: ClassVar[str]  # below the base URL
    output_limit_field: ClassVar[str]
    headers: ClassVar[dict[str, str]] = {}  # that every call needs
    has_strict_output: ClassVar[bool] = False  # whether a schema is always enforced
    notable: ClassVar[re.Pattern[bytes]]  # finds the events worth parsing once an answer has begun

    def __reduce__(self) -> str:
        """Pickle as the one instance, such as `CHAT`: protocols are compared by identity."""
        return self.name.upper()

    # Requests

    def read_request(self, body: Json) -> Request:
        """Read a request's body. Fields of a wrong type are passed over, and nothing is raised."""
        messages = read_messages(self.history(body))
        opening = list(takewhile(lambda message: message.role == "system", messages))
        system = [part for part in read_parts(self.system(body)) if isinstance(part, str)]
        system += [text for message in opening for text in message.texts]
        options = self.read_options({key: body[key] for key in body if key not in NOT_OPTIONS})
        if limit := output_limit(body):
            options["max_output_tokens"] = limit
        return Request(
            system,
            messages[len(opening) :],
            [tool for fields in self.tools(body) for tool in _read_tools(fields)],
            _read_format(self.output_format(body), is_strict=self.has_strict_output),
            options,
        )

    def history(self, body: Json) -> list[Json]:
        """Return a request's messages as they were sent."""
        return objects(body.get("messages"))

    def tools(self, body: Json) -> list[Json]:
        """Return a request's tools as they were sent."""
        return objects(body.get("tools")) + objects(body.get("functions"))

    @abstractmethod
    def read_options(self, fields: Json) -> Json:
        """Return the fields of a request that are options, under the names that all share."""

    @abstractmethod
    def system(self, body: Json) -> object:
        """Return the system text that a request keeps outside its messages."""

    @abstractmethod
    def output_format(self, body: Json) -> object:
        """Return the object with which a request asks for JSON."""

    def handles_in_request(self, body: Json) -> list[str]:
        """Return a request's handles to state that ties it to one provider, the latest first."""
        return []

    def check_translatable(self, body: Json, request: Request) -> list[str]:
        """Raise `Untranslatable` for what only this protocol has and a `Request` does not show.

        Return the names of such things that can be left out.
        """
        return []

    @abstractmethod
    def write_request(self, draft: Draft) -> Json:
        """Return the body of a request, without its model, or raise `Untranslatable`."""

    @abstractmethod
    def takes_reasoning(self, reasoning: Reasoning, dialect: Dialect) -> bool:
        """Tell whether `write_request` passes on this piece of a history's reasoning."""

    @abstractmethod
    def without_reasoning(self, body: Json, is_dropped: Callable[[Reasoning], bool]) -> Json:
        """Return a request's body without some reasoning. `is_dropped` is asked in order."""

    def fields_to_get_usage(self, body: Json) -> Json:
        """Return the fields to add so that the reply reports its tokens, if it would not."""
        return {}

    # Replies

    def read_reply(self, body: Json) -> Reply:
        """Read the body of a reply that was not streamed."""
        parts, stop_reason = self.read_output(body)
        usage = read_usage(body.get("usage"))
        return Reply(parts, stop_reason, usage, self.error_in(body), model_name(body))

    @abstractmethod
    def read_output(self, body: Json) -> tuple[list[Part], StopReason | None]:
        """Return what the model wrote in a reply, and why it stopped."""

    @abstractmethod
    def write_reply(self, reply: Reply, envelope: Envelope) -> Json:
        """Return the body of a reply that is not streamed."""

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
    def stream_reader(self) -> StreamReader:
        """Return a reader for one stream."""

    @abstractmethod
    def stream_writer(self, envelope: Envelope) -> StreamWriter:
        """Return a writer for one stream."""

    @abstractmethod
    def is_preamble(self, event: Json) -> bool:
        """Tell whether an event only announces an answer, and holds none of it."""

    @abstractmethod
    def signal(self, name: bytes, event: Json) -> Signal:
        """Tell whether an event, sent under this name, ends its stream or one of its answers."""

    # Errors

    def error_body(self, status: int, message: str, failure: Failure | None = None) -> Json:
        """Return an error in the shape that this protocol's clients expect."""
        kind = ERROR_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")
        code = ERROR_CODES.get(failure)
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}

    def error_event(self, message: str, failure: Failure | None = None) -> bytes:
        """Return a last event on which the official SDK raises."""
        return write_event(None, self.error_body(usual_status(failure), message, failure))


def model_name(holder: object) -> str | None:
    """Return the `model` of a body or an event, if it is fit to be recorded."""
    name = dig(holder, "model")
    return name[:200] if isinstance(name, str) and name.isprintable() else None


def notable_events(endings: bytes) -> re.Pattern[bytes]:
    """Return a pattern for events with usage, an error, or one of a protocol's endings."""
    return re.compile(rb'"(?:usage": ?\{|error"|%s)' % endings)


def _read_tools(tool: Json, namespace: str = "") -> list[Tool]:
    """Read one tool, or all those of a namespace."""
    kind = tool.get("type") or "function"
    if kind == "namespace":
        name = first_text(tool.get("name"))
        return [each for inner in objects(tool.get("tools")) for each in _read_tools(inner, name)]
    fields = tool[kind] if kind in ("function", "custom") and dig(tool, kind, "name") else tool
    name, description = first_text(fields.get("name"), kind), first_text(fields.get("description"))
    if kind == "function" or "input_schema" in fields:
        schema = fields.get("parameters") or fields.get("input_schema")
        return [Tool(name, description, schema, "function", bool(fields.get("strict")), namespace)]
    if kind == "custom":
        return [Tool(name, description, fields.get("format"), "free_text", False, namespace)]
    settings = {key: value for key, value in tool.items() if key != "description"}
    return [Tool(name, description, settings, "built_in")]


def _read_format(wanted: object, *, is_strict: bool) -> OutputFormat | None:
    if dig(wanted, "type") == "json_object":
        return OutputFormat(None)
    fields = dig(wanted, "json_schema") or wanted
    if not isinstance(schema := dig(fields, "schema"), dict):
        return None
    name = first_text(dig(fields, "name"), "output")
    is_strict = is_strict or bool(dig(fields, "strict"))
    return OutputFormat(schema, name, is_strict, first_text(dig(fields, "description")))
