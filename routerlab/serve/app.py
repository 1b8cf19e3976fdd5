"""The FastAPI app: its paths, behind one gate."""

from dataclasses import dataclass

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from routerlab.config.urls import shown
from routerlab.serve.access import Access
from routerlab.serve.endpoint import COUNT_TOKENS, Endpoint, error_response
from routerlab.serve.protocols import CHAT, MESSAGES, RESPONSES, Json, Protocol
from routerlab.serve.refusal import Refusal

FORWARDED = {protocol.path: protocol for protocol in (CHAT, MESSAGES, RESPONSES)}
FORWARDED[COUNT_TOKENS] = MESSAGES


def create_app(endpoint: Endpoint, access: Access) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False, lifespan=lambda _: endpoint.running())
    app.add_middleware(Gate, access)
    for path, protocol in FORWARDED.items():
        for prefix in ("/v1", "", "/v1/v1"):  # clients disagree on whether a base URL has the /v1
            app.router.add_route(prefix + path, Forward(endpoint, protocol, path), ["POST"])  # type: ignore[arg-type]

    @app.post("/v1/route")
    async def route(request: Request) -> Json:
        return await endpoint.advise(request)

    @app.get("/v1/models")
    @app.get("/models")
    async def models() -> Json:
        return _models(list(dict.fromkeys([*endpoint.revision.config.routes, "auto"])))

    @app.get("/router/health")
    async def health() -> Json:
        routes = endpoint.revision.config.routes
        return {
            "ok": True,  # requests are being answered, if only by the default route
            "routes": {name: route.url and shown(route.url) for name, route in routes.items()},
            "stats": endpoint.metrics.stats,
            "decider": endpoint.revision.decider.health(),
        }

    @app.get("/metrics")
    async def metrics() -> Response:
        text = generate_latest(endpoint.metrics.registry)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.exception_handler(HTTPException)
    async def unknown(request: Request, error: HTTPException) -> Response:
        served = ", ".join(f"/v1{path}" for path in FORWARDED)
        raise Refusal(
            error.status_code, f"{error.detail}. This endpoint forwards POST to {served}."
        )

    return app


@dataclass
class Gate:
    """Admits each request, and words a refusal in the protocol of the path."""

    app: ASGIApp
    access: Access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["type"] == "http":
                request = Request(scope)
                request.state.headers = _headers(scope)
                request.state.keys = self.access.admit(request.state.headers)
            await self.app(scope, receive, send)
        except Refusal as refusal:
            protocol = MESSAGES if MESSAGES.path in scope["path"] else CHAT
            await error_response(protocol, refusal)(scope, receive, send)
        except ClientDisconnect:
            pass  # it left while sending its body


@dataclass
class Forward:
    """Plain ASGI, so that one function sees a request through to its last byte."""

    endpoint: Endpoint
    protocol: Protocol
    path: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.endpoint.forward(self.protocol, self.path, Request(scope, receive), send)


def _headers(scope: Scope) -> dict[str, str]:
    """Decoded as aiohttp will encode them again, with the values of a repeated one joined."""
    headers: dict[str, str] = {}
    for raw_name, raw_value in scope["headers"]:
        name, value = raw_name.decode(), raw_value.decode(errors="replace")
        headers[name] = f"{headers[name]},{value}" if name in headers else value
    return headers


def _models(names: list[str]) -> Json:
    """One list that both OpenAI's and Anthropic's clients can read."""
    data = [
        {"id": name, "object": "model", "created": 0, "owned_by": "kev-router"}
        | {"type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}
        for name in names
    ]
    page = {"has_more": False, "first_id": names[0], "last_id": names[-1]}
    return {"object": "list", "data": data, **page}
