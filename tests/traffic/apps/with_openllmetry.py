"""An app that OpenLLMetry watches, in a release that writes numbered attributes."""

import openai
from opentelemetry.instrumentation.openai import OpenAIInstrumentor
from scenario import call_openai, trace_to_console_and_collector

provider = trace_to_console_and_collector()
OpenAIInstrumentor().instrument(tracer_provider=provider)
with provider.get_tracer("app").start_as_current_span("answer"):
    call_openai(openai.OpenAI())
provider.shutdown()
