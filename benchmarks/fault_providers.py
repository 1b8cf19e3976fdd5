"""Providers that fail by a seeded draw, and a kev that can die, for the fault run."""

import asyncio
import collections
import json
import random

from aiohttp import web

from tests.serve import replies

FAULTS = {None: 78, 429: 3, 500: 3, 400: 1, "reset": 3, "stall": 1, "error first": 2}
FAULTS |= {"cut": 3, "ends early": 3, "error later": 2, "stalls later": 1}
PROTOCOLS = {path: protocol for protocol, path in replies.PATHS.items()}


def answer_text(route, number):
    """It names the route and the request, so that a splice shows."""
    return f"{route} → {number}"


def answer(protocol, streamed, route, number):
    """The pieces of the one right reply."""
    text = answer_text(route, number)
    if streamed:
        return replies.stream(protocol, text)
    body = json.dumps(replies.whole(protocol, text)).encode()
    return [body[:20], body[20:40], body[40:]]


class Providers:
    def __init__(self, seed):
        self.seed, self.kev_alive = seed, True
        self.calls = collections.defaultdict(list)  # by request: each route, key and model called
        self.faults = collections.Counter()
        self.app = web.Application(client_max_size=2**24)
        self.app.router.add_post("/kev/v1/systemone", self.kev)
        self.app.router.add_post("/{route}/v1{path:/.*}", self.provider)

    async def kev(self, request):
        hard = "hard" in (await request.json())["state"]
        if not self.kev_alive:
            request.transport.close()
        levels = (0, 0, 0, 1) if hard else (1, 0, 0, 0)
        return web.json_response(replies.kev_answer("regular", 0.9, levels))

    async def provider(self, request):
        route, protocol = request.match_info["route"], PROTOCOLS[request.match_info["path"]]
        number, body = int(request.headers["x-request-id"]), await request.json()
        key = request.headers.get("x-api-key") or request.headers["authorization"].split()[1]
        self.calls[number].append((route, key, body["model"]))
        draw = random.Random(f"{self.seed} {number} {route}")
        (fault,) = draw.choices(list(FAULTS), list(FAULTS.values()))
        self.faults[fault] += 1

        failure, streamed = replies.error(protocol), body.get("stream")
        if isinstance(fault, int) or (fault == "error first" and not streamed):
            status = fault if isinstance(fault, int) else 200
            return web.json_response(failure, status=status, headers={"retry-after-ms": "200"})
        pieces = answer(protocol, streamed, route, number)
        response = web.StreamResponse()
        response.content_type = "text/event-stream" if streamed else "application/json"
        if not streamed:
            response.content_length = sum(map(len, pieces))

        if fault:
            pieces = pieces[: 0 if fault in ("reset", "stall", "error first") else 2]
        if fault in ("error first", "error later") and streamed:
            pieces.append(replies.event(failure))
        for piece in pieces:
            await response.prepare(request)
            await response.write(piece)
        if fault in ("stall", "stalls later"):
            await asyncio.Event().wait()
        if fault in ("reset", "cut") or (fault and not streamed):
            request.transport.close()
        return response
