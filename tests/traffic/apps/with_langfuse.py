"""An app that Langfuse watches. Each span that it sends is saved as the API's `ObservationV2`."""

import json
import sys
from datetime import UTC, datetime
from pathlib import Path

from langfuse import Langfuse, propagate_attributes
from langfuse.api import ObservationV2
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from scenario import SESSION, USER, call_openai


def as_observation(span):
    """Put a span's attributes in the fields where the server would."""
    sent = {
        name.removeprefix("langfuse.").removeprefix("observation."): value
        for name, value in span.attributes.items()
    }
    if "gen_ai.request.model" in sent:  # Anthropic's SDK makes a span of its own for each call
        counts = {side: sent[f"gen_ai.usage.{side}_tokens"] for side in ("input", "output")}
        sent |= {"model.name": sent["gen_ai.request.model"], "usage_details": json.dumps(counts)}
    metadata = {
        name.partition("metadata.")[2]: json.loads(value) if isinstance(value, str) else value
        for name, value in sent.items()
        if "metadata." in name
    }
    return ObservationV2(
        id=f"{span.context.span_id:016x}",
        trace_id=f"{span.context.trace_id:032x}",
        parent_observation_id=span.parent and f"{span.parent.span_id:016x}",
        project_id="project",
        type=sent.get("type", "generation").upper(),
        name=span.name,
        start_time=datetime.fromtimestamp(span.start_time / 1e9, UTC),
        end_time=datetime.fromtimestamp(span.end_time / 1e9, UTC),
        model=sent.get("model.name"),
        model_parameters=json.loads(sent.get("model.parameters", "{}")),
        usage_details=flattened(json.loads(sent.get("usage_details", "{}"))),
        user_id=sent.get("user.id"),
        session_id=sent.get("session.id"),
        metadata=metadata,
        **{n: sent.get(n) for n in ("input", "output", "level", "status_message", "environment")},
    )


def flattened(usage):
    """Split OpenAI's counts into ones that do not overlap, as the server does."""
    if not any(name.endswith("_tokens_details") for name in usage):
        return usage
    flat = {"total": usage["total_tokens"]}
    for side, other_name in [("input", "prompt"), ("output", "completion")]:
        name = f"{side}_tokens" if f"{side}_tokens" in usage else f"{other_name}_tokens"
        details = {k: v for k, v in (usage.get(f"{name}_details") or {}).items() if v is not None}
        flat[side] = usage[name] - sum(details.values())
        flat |= {f"{side}_{detail}": count for detail, count in details.items()}
    return flat


exporter = InMemorySpanExporter()
langfuse = Langfuse(span_exporter=exporter, environment="production")
with (
    langfuse.start_as_current_observation(name="answer"),
    propagate_attributes(session_id=SESSION, user_id=USER, metadata={"feature": "help"}),
):
    if sys.argv[1] == "langchain":
        from langfuse.langchain import CallbackHandler
        from through_langchain import call_langchain

        call_langchain({"callbacks": [CallbackHandler()]})
    else:
        from langfuse.openai import OpenAI

        call_openai(OpenAI())
langfuse.flush()
lines = [as_observation(span).json() + "\n" for span in exporter.get_finished_spans()]
Path(f"out/{sys.argv[1]}.jsonl").write_text("".join(lines))
