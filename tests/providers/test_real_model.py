"""A real model's answer, translated from a server that is called only in Chat Completions."""

import pytest

from tests.real_model import MODEL, real_model  # noqa: F401

pytestmark = pytest.mark.slow
QUESTION = "What is the capital of France?"


@pytest.fixture
def client(real_model, endpoint):  # noqa: F811
    route = {"target": real_model, "model": MODEL, "protocols": ["chat"]}
    return endpoint(only=route | {"request": {"temperature": 0}})


def test_the_anthropic_client_gets_the_answer_streamed_and_whole(client):
    messages = client.sdk("messages")
    asked = {"model": "auto", "messages": [{"role": "user", "content": QUESTION}], "max_tokens": 30}
    with messages.stream(**asked) as stream:
        pieces, streamed = list(stream.text_stream), stream.get_final_message()
    assert len(pieces) > 1
    for message in (streamed, messages.create(**asked)):
        assert "Paris" in message.content[0].text
        assert message.usage.input_tokens > 0 and message.usage.output_tokens > 0
    assert messages.create(**asked | {"max_tokens": 2}).stop_reason == "max_tokens"


def test_a_responses_client_gets_the_answer_streamed_and_whole(client):
    responses = client.sdk("responses")
    asked = {"model": "auto", "input": QUESTION, "max_output_tokens": 30}
    with responses.stream(**asked) as stream:
        streamed = stream.get_final_response()
    for response in (streamed, responses.create(**asked)):
        assert "Paris" in response.output_text
        assert response.usage.input_tokens > 0 and response.usage.output_tokens > 0
