"""An app that OpenInference watches."""

import anthropic
import openai
from openinference.instrumentation import using_attributes
from openinference.instrumentation.anthropic import AnthropicInstrumentor
from openinference.instrumentation.openai import OpenAIInstrumentor
from scenario import BODIES, SESSION, USER, call_openai, trace_to_console_and_collector

provider = trace_to_console_and_collector()
OpenAIInstrumentor().instrument(tracer_provider=provider)
AnthropicInstrumentor().instrument(tracer_provider=provider)
with (
    using_attributes(session_id=SESSION, user_id=USER, metadata={"feature": "help"}),
    provider.get_tracer("app").start_as_current_span("answer"),
):
    call_openai(openai.OpenAI())
    anthropic.Anthropic().messages.create(**BODIES["messages"])
provider.shutdown()
