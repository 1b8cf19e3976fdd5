"""The scenario's calls as LangChain makes them."""

from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from scenario import BODIES, CLAUDE, call_chat


def call_langchain(config):
    def create(model, messages, stream=False, stream_options=None, **options):
        chat = ChatOpenAI(model=model, stream_usage=True).bind(**options)
        return (chat.stream if stream else chat.invoke)(messages, config)

    call_chat(create)
    body = BODIES["messages"]
    claude = ChatAnthropic(model=CLAUDE, max_tokens=body["max_tokens"]).bind_tools(body["tools"])
    history = [
        ("system", body["system"]),
        body["messages"][0],
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"id": "toolu_1", "name": "weather", "args": {"city": "Rome"}}],
        },
        {"role": "tool", "tool_call_id": "toolu_1", "content": "Warm"},
    ]
    claude.invoke(history, config, stop=body["stop_sequences"])
