"""Writes the files of two batches. The replies are the scripted provider's, through the SDKs."""

import json
from pathlib import Path

import anthropic
import openai
from anthropic.types.messages import MessageBatchIndividualResponse
from anthropic.types.messages.batch_create_params import Request
from scenario import BODIES, CHAT_BODIES


def save(name, lines):
    Path(f"out/{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


def answer(line):
    try:
        path = line["url"].removeprefix("/v1")
        status, body = 200, openai.OpenAI().post(path, body=line["body"], cast_to=object)
    except openai.APIStatusError as error:
        status, body = error.status_code, error.response.json()
    response = {"status_code": status, "request_id": "req_1", "body": body}
    return {
        "id": "batch_req_1",
        "custom_id": line["custom_id"],
        "response": response,
        "error": None,
    }


calls = [(name, "chat/completions", BODIES[name]) for name in CHAT_BODIES if name != "stream"]
calls.append(("responses", "responses", BODIES["responses"]))
calls.append(("embedding", "embeddings", {"model": "text-embedding-3-small", "input": "Oslo"}))
inputs = [
    {"custom_id": name, "method": "POST", "url": f"/v1/{path}", "body": body}
    for name, path, body in calls
]
save("openai-input", inputs)
save("openai-output", map(answer, reversed(inputs)))

message = anthropic.Anthropic().messages.create(**BODIES["messages"])
result = {"type": "succeeded", "message": message}
save("anthropic-input", [Request(custom_id="messages", params=BODIES["messages"])])
line = MessageBatchIndividualResponse(custom_id="messages", result=result)
save("anthropic-output", [line.to_dict(mode="json")])
