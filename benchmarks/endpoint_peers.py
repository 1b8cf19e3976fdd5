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


async def provider(scope, receive, send):
    body = [await receive()]
    while body[-1].get("more_body"):
        body.append(await receive())
    small = len(body) == 1 and len(body[0]["body"]) < 10_000
    streamed = small and json.loads(body[0]["body"]).get("stream")
    headers = [(b"content-type", b"text/event-stream" if streamed else b"application/json")]
    headers += [] if streamed else [(b"content-length", b"%d" % len(ANSWER))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    for piece in STREAM if streamed else ():
        await send({"type": "http.response.body", "body": piece, "more_body": True})
    await send({"type": "http.response.body", "body": b"" if streamed else ANSWER})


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
