"""Writes the spans that an app sent as the collector's file exporter would: OTLP in JSON."""

import base64
import json
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

sent = ExportTraceServiceRequest.FromString(Path("spans.pb").read_bytes())
document = MessageToDict(sent, use_integers_for_enums=True)
for resource in document["resourceSpans"]:
    for span in (span for scope in resource["scopeSpans"] for span in scope["spans"]):
        for name in span.keys() & {"traceId", "spanId", "parentSpanId"}:
            span[name] = base64.b64decode(span[name]).hex()
Path("out/otlp.jsonl").write_text(json.dumps(document) + "\n")
