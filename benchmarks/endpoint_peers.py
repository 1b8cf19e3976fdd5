"""The provider that the speed run calls, and the least that a forwarder can do. Both are apps for
uvicorn. The provider answers at once, so what is measured is all the proxy's."""

import contextlib
import json
import os

import aiohttp
from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse

EVENTS = 2000
JSON = "application/json"
COMMON = {"id": "chatcmpl-1", "created": 1, "model": "m"}
CHOICE = {"index": 0, "message": {"role": "assistant", "content": "Yes."}, "finish_reason": "stop"}
USAGE = {"prompt_tokens": 11, "completion_tokens": 2, "total_tokens": 13}
ANSWER = json.dumps(
    COMMON | {"object": "chat.completion", "choices": [CHOICE], "usage": USAGE}
).encode()


def event(delta, finish_reason=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    chunk = COMMON | {"object": "chat.completion.chunk", "choices": [choice]}
    return f"data: {json.dumps(chunk)}\n\n".encode()


STREAM = [event({"content": f" word{number}"}) for number in range(EVENTS - 2)]
STREAM += [event({}, "stop"), b"data: [DONE]\n\n"]


def messages_event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()


MESSAGE = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": []}
MESSAGE |= {"usage": {"input_tokens": 11, "output_tokens": 2}}
MESSAGES_ANSWER = json.dumps(
    MESSAGE | {"content": [{"type": "text", "text": "Yes."}], "stop_reason": "end_turn"}
).encode()
MESSAGES_STREAM = [
    messages_event("message_start", message=MESSAGE),
    messages_event("content_block_start", index=0, content_block={"type": "text", "text": ""}),
    *(
        messages_event("content_block_delta", index=0, delta={"type": "text_delta", "text": word})
        for word in (f" word{number}" for number in range(EVENTS - 5))
    ),
    messages_event("content_block_stop", index=0),
    messages_event("message_delta", delta={"stop_reason": "end_turn"}, usage=MESSAGE["usage"]),
    messages_event("message_stop"),
]


async def provider(scope, receive, send):
    body = [await receive()]
    while body[-1].get("more_body"):
        body.append(await receive())
    is_messages = scope["path"].endswith("/messages")
    answer, stream = (MESSAGES_ANSWER, MESSAGES_STREAM) if is_messages else (ANSWER, STREAM)
    small = len(body) == 1 and len(body[0]["body"]) < 10_000
    streamed = small and json.loads(body[0]["body"]).get("stream")
    headers = [(b"content-type", b"text/event-stream" if streamed else b"application/json")]
    headers += [] if streamed else [(b"content-length", b"%d" % len(answer))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    for piece in stream if streamed else ():
        await send({"type": "http.response.body", "body": piece, "more_body": True})
    await send({"type": "http.response.body", "body": b"" if streamed else answer})


@contextlib.asynccontextmanager
async def lifespan(app):
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as app.state.session:
        yield


forwarder = FastAPI(lifespan=lifespan)


@forwarder.post("/v1/chat/completions")
async def forward(request: Request):
    """It reads neither the request nor the reply."""
    url, headers = f"{os.environ['PROVIDER_URL']}/chat/completions", {"content-type": JSON}
    reply = await request.app.state.session.post(url, data=await request.body(), headers=headers)
    if reply.content_type != JSON:
        return StreamingResponse(reply.content.iter_any(), media_type=reply.content_type)
    return Response(await reply.read(), reply.status, media_type=JSON)
