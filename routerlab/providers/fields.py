"""Adding a model's `request` to a body, under the names that the body's protocol has for it."""

from routerlab.wire.dialect import Dialect
from routerlab.wire.messages.thinking import (
    rules_out_thinking,
    without_thinking_setting,
    write_effort,
)
from routerlab.wire.protocol import Protocol
from routerlab.wire.request import OUTPUT_LIMITS, output_limit
from routerlab.wire.values import Json


def add_fields(body: Json, fields: Json, protocol: Protocol, dialect: Dialect) -> Json:
    """Return the body with these fields in place of its own."""
    merged = body | fields
    if limit := output_limit(fields):
        # The limit has three names. Providers refuse two at once, and another protocol's.
        name = protocol.output_limit_field
        if protocol.name == "chat":
            usual = dialect.output_limit_field
            name = "max_completion_tokens" if "max_completion_tokens" in fields else usual
        merged = {key: merged[key] for key in merged if key not in OUTPUT_LIMITS} | {name: limit}
    if protocol.name == "messages" and fields.get("stop"):
        stop = merged.pop("stop")
        merged["stop_sequences"] = [stop] if isinstance(stop, str) else stop
    if protocol.name == "chat" or not fields.get("reasoning_effort"):
        return merged
    effort = merged.pop("reasoning_effort")
    if protocol.name == "responses":
        return _with_nested(merged, {"reasoning": {"effort": effort}})
    return _with_thinking(merged, effort, dialect)


def _with_thinking(body: Json, effort: object, dialect: Dialect) -> Json:
    """Return a Messages body that asks for this effort, unless it rules thinking out."""
    if effort == "none":
        return without_thinking_setting(body)
    if rules_out_thinking(body):
        return body
    fields = write_effort(effort, output_limit(body), dialect)
    if not fields:
        return body
    replaced = ("thinking", "temperature", "top_p", "top_k")  # Claude refuses these as it thinks
    return _with_nested({key: body[key] for key in body if key not in replaced}, fields)


def _with_nested(body: Json, fields: dict[str, Json]) -> Json:
    """Return the body with these objects merged into its own."""
    own = {name: body[name] for name in fields if isinstance(body.get(name), dict)}
    return body | {name: own.get(name, {}) | value for name, value in fields.items()}
