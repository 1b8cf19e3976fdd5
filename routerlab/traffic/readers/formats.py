"""The formats of log that can be read. To add one, list its module here."""

from routerlab.traffic.readers import (
    batch,
    langfuse,
    langsmith,
    litellm,
    openinference,
    otel,
    plain,
    table,
)
from routerlab.traffic.readers.contract import LogReader

# The first reader that recognises a record reads it, so a tool's format goes before the plain form.
READERS: list[LogReader] = [
    langfuse,
    langsmith,
    litellm,
    openinference,  # its spans are OpenTelemetry's too
    otel,
    batch,
    plain,
    table,
]
