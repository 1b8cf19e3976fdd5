"""The spans in a record: a batch of OTLP, what the console exporter prints, or a row of Phoenix."""

import ast
from contextlib import suppress
from typing import Any, NamedTuple

from routerlab.traffic.readers.logged.calls import FAILED, TracedCall, assemble_call
from routerlab.traffic.readers.logged.values import as_object, as_text, parse
from routerlab.wire.reply import Reply
from routerlab.wire.translation.request import ClientRequest
from routerlab.wire.usage import Usage
from routerlab.wire.values import Json, dig, first_text, objects

ERROR_CODES = (2, "ERROR", "STATUS_CODE_ERROR")


class Span(NamedTuple):
    """One step of a trace."""

    name: object
    id: object
    parent_id: object
    trace_id: object
    start: object
    end: object
    error: str  # empty unless the step failed
    attributes: Json  # by dotted name, with those of the service that made the span

    def first(self, *names: str) -> Any:
        """Return the value of the first of these attributes that is set."""
        return next((v for v in map(self.attributes.get, names) if v is not None), None)

    def numbered(self, prefix: str) -> list[Json]:
        """Return the items of a list that is spread over attributes such as `prefix.0.role`."""
        return numbered(self.attributes, prefix)

    def has_lost_items(self, prefix: str, field: str) -> bool:
        """Tell whether a numbered list has lost its start to the SDK's limit on attributes."""
        is_numbered = prefix not in self.attributes and bool(self.numbered(prefix))
        return is_numbered and f"{prefix}.0.{field}" not in self.attributes

    def call(
        self, request: ClientRequest | None, reply: Reply | None, usage: Usage, model: object
    ) -> TracedCall:
        """Return the span as a call, with what all conventions name alike."""
        session = self.first("session.id", "gen_ai.conversation.id")
        return assemble_call(
            request,
            reply,
            usage=usage,
            error=self.error,
            model=model,
            start=self.start,
            end=self.end,
            cost=self.first("llm.cost.total", "gen_ai.usage.cost"),
            session=first_text(session, self.trace_id),
            labels={
                "name": self.name,
                "service": self.first("service.name"),
                "environment": self.first("deployment.environment.name", "deployment.environment"),
                "feature": self.first("feature")
                or as_object(self.first("metadata")).get("feature"),
            },
            span_id=self.id,
            parent_id=self.parent_id,
        )


def has_spans(record: Json) -> bool:
    """Tell whether a record is a span, or a batch of them."""
    is_span = "context.span_id" in record or dig(record, "context", "span_id") is not None
    return is_span or "resourceSpans" in record


def read_spans(record: Json) -> list[Span]:
    """Return the spans of a record."""
    if "resourceSpans" not in record:
        return [_read_row(record) if "context.span_id" in record else _read_printed(record)]
    spans = []
    for resource in objects(record["resourceSpans"]):
        shared = _read_attributes(dig(resource, "resource", "attributes"))
        for scope in objects(resource.get("scopeSpans")):
            spans += [_read_otlp(span, shared) for span in objects(scope.get("spans"))]
    return spans


def numbered(fields: Json, prefix: str) -> list[Json]:
    """Return the items of a list whose fields are named like `prefix.0.role`, or of a real list.

    >>> numbered({"a.10.x": 1, "a.2.x": 2, "a.2.y.z": 3, "b": 4}, "a")
    [{'x': 2, 'y.z': 3}, {'x': 1}]
    """
    items: dict[int, Json] = {}
    for name, value in fields.items():
        if name.startswith(f"{prefix}."):
            index, _, field = name[len(prefix) + 1 :].partition(".")
            if index.isdecimal() and len(index) < 10:
                items.setdefault(int(index), {})[field] = value
    return [items[index] for index in sorted(items)] or objects(parse(fields.get(prefix)))


def _read_otlp(span: Json, shared: Json) -> Span:
    return Span(
        name=span.get("name"),
        id=span.get("spanId"),
        parent_id=span.get("parentSpanId"),
        trace_id=span.get("traceId"),
        start=span.get("startTimeUnixNano"),
        end=span.get("endTimeUnixNano"),
        error=_error(dig(span, "status", "code"), dig(span, "status", "message")),
        attributes=shared | _read_attributes(span.get("attributes")),
    )


def _read_printed(span: Json) -> Span:
    """Read a span of the console exporter, or of Phoenix's API, which has its status apart."""
    code = span.get("status_code") or dig(span, "status", "status_code")
    shared = as_object(dig(span, "resource", "attributes"))
    return Span(
        name=span.get("name"),
        id=dig(span, "context", "span_id"),
        parent_id=span.get("parent_id"),
        trace_id=dig(span, "context", "trace_id"),
        start=span.get("start_time"),
        end=span.get("end_time"),
        error=_error(code, span.get("status_message") or dig(span, "status", "description")),
        attributes=shared | as_object(span.get("attributes")),
    )


def _read_row(row: Json) -> Span:
    attributes = {"openinference.span.kind": row.get("span_kind")}
    for name, value in row.items():
        if name.startswith("attributes.") and value is not None:
            attributes[name.removeprefix("attributes.")] = _read_cell(name, value)
    context = {"span_id": row["context.span_id"], "trace_id": row.get("context.trace_id")}
    return _read_printed(row | {"context": context, "attributes": attributes})


def _read_cell(name: str, cell: object) -> object:
    """Read a list or an object that pandas wrote to a CSV file as Python prints it."""
    is_printed = isinstance(cell, str) and cell.startswith(("[{'", "{'"))
    if is_printed and not name.endswith(".value"):  # an input or an output is the app's own text
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return parse(as_text(ast.literal_eval(str(cell))))
    return cell


def _error(code: object, message: object) -> str:
    return first_text(message, FAILED) if code in ERROR_CODES else ""


def _read_attributes(pairs: object) -> Json:
    return {first_text(pair.get("key")): _read_value(pair.get("value")) for pair in objects(pairs)}


def _read_value(value: object) -> Any:
    """Unwrap a value of OTLP, which is an object whose one field names its type."""
    match value:
        case {"stringValue": plain} | {"doubleValue": plain} | {"boolValue": plain}:
            return plain
        case {"intValue": digits}:
            return parse(digits)
        case {"arrayValue": array}:
            return list(map(_read_value, objects(dig(array, "values"))))
        case {"kvlistValue": pairs}:
            return _read_attributes(dig(pairs, "values"))
    return None
