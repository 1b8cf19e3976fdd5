"""The calls that every app makes, whichever tool is watching it."""

import contextlib
import os

GPT, CLAUDE, SESSION, USER = "gpt-4o-mini", "claude-haiku-4-5", "session-1", "private-user-7"
CITY = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
WEATHER = {"name": "weather", "description": "Tell the weather."}
TOOLS = [{"type": "function", "function": WEATHER | {"parameters": CITY}}]
SYSTEM = {"role": "system", "content": "Be brief."}
CALL = {"name": "weather", "arguments": '{"city": "Oslo"}'}


def user(text):
    return {"role": "user", "content": text}


CHAT_BODIES = {
    "turns": {
        "messages": [SYSTEM, user("Hi"), {"role": "assistant", "content": "Hello"}, user("2+2?")],
        "temperature": 0.5,
        "max_completion_tokens": 50,
    },
    "tool call": {"messages": [SYSTEM, user("Is it cold in Oslo?")], "tools": TOOLS},
    "tool result": {
        "messages": [
            user("Does it rain in Oslo?"),
            {
                "role": "assistant",
                "content": None,
                "tool_calls": [{"id": "call_1", "type": "function", "function": CALL}],
            },
            {"role": "tool", "tool_call_id": "call_1", "content": '{"rain": true}'},
        ],
        "tools": TOOLS,
    },
    "schema": {
        "messages": [user("Name a city.")],
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "place", "schema": CITY, "strict": True},
        },
    },
    "stream": {
        "messages": [user("Count to two.")],
        "stream": True,
        "stream_options": {"include_usage": True},
    },
    "failure": {"messages": [user("Fail.")]},
}
RESPONSES_BODY = {
    "instructions": "Be brief.",
    "input": [user("Is it cold in Bergen?")],
    "tools": [{"type": "function", **WEATHER, "parameters": CITY}],
    "max_output_tokens": 60,
}
USE = {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {"city": "Rome"}}
MESSAGES_BODY = {
    "system": "Be brief.",
    "messages": [
        user("Is Rome warmer than Oslo?"),
        {"role": "assistant", "content": [USE]},
        user([{"type": "tool_result", "tool_use_id": "toolu_1", "content": "Warm"}]),
    ],
    "tools": [WEATHER | {"input_schema": CITY}],
    "max_tokens": 70,
    "stop_sequences": ["END"],
}
BODIES = {name: {"model": GPT} | body for name, body in CHAT_BODIES.items()} | {
    "responses": {"model": GPT} | RESPONSES_BODY,
    "messages": {"model": CLAUDE} | MESSAGES_BODY,
}


def call_chat(create, **extra):
    """Make each call of Chat Completions, and read a stream to its end."""
    for name in CHAT_BODIES:
        with contextlib.suppress(Exception) if name == "failure" else contextlib.nullcontext():
            reply = create(**BODIES[name], **extra)
            if name == "stream":
                list(reply)


def call_openai(client):
    call_chat(client.chat.completions.create)
    client.responses.create(**BODIES["responses"])
    client.embeddings.create(model="text-embedding-3-small", input="Oslo")


def trace_to_console_and_collector():
    """Return a tracer provider that writes `console.json`, and sends OTLP to the collector."""
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk import trace
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import export
    from opentelemetry.trace import set_tracer_provider

    about = {"service.name": "shop", "deployment.environment.name": "production"}
    provider = trace.TracerProvider(resource=Resource(about))
    console = export.ConsoleSpanExporter(out=open("out/console.json", "w"))  # noqa: PTH123, SIM115
    provider.add_span_processor(export.SimpleSpanProcessor(console))
    collector = OTLPSpanExporter(os.environ["COLLECTOR"] + "/v1/traces")
    provider.add_span_processor(export.BatchSpanProcessor(collector))
    set_tracer_provider(provider)  # Anthropic's SDK then makes a span of its own for each call
    return provider
