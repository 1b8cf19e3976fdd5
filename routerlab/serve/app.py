"""The FastAPI app: its paths, behind one gate."""

from dataclasses import dataclass
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from routerlab.serve import endpoint
from routerlab.serve.http.access import Access
from routerlab.serve.http.incoming import Incoming
from routerlab.serve.http.outgoing import error_response
from routerlab.serve.http.refusal import Refusal
from routerlab.serve.passthrough import PASSED_PATHS
from routerlab.serve.services import Services
from routerlab.wire.chat import CHAT
from routerlab.wire.messages import COUNT_TOKENS, MESSAGES
from routerlab.wire.responses import RESPONSES
from routerlab.wire.values import Json

PROTOCOL_BY_PATH = {protocol.path: protocol for protocol in (CHAT, MESSAGES, RESPONSES)}
PROTOCOL_BY_PATH[COUNT_TOKENS] = MESSAGES
PROTOCOL_BY_PATH |= {path: RESPONSES if RESPONSES.path in path else CHAT for path in PASSED_PATHS}
PREFIXES = ("/v1", "", "/v1/v1")  # clients disagree on whether a base URL has the /v1
FORWARDED_PATHS = {prefix + path: path for path in PROTOCOL_BY_PATH for prefix in PREFIXES}


def create_app(services: Services, access: Access) -> ASGIApp:
    """Return the ASGI app that serves every path of docs/endpoint.md."""
    app = FastAPI(openapi_url=None, redirect_slashes=False, lifespan=lambda _: services.running())

    @app.post("/v1/route")
    async def route(request: Request) -> Response:
        return await endpoint.decide_only(services, request.scope["incoming"])

    @app.post("/router/feedback")
    async def feedback(request: Request) -> Json:
        await endpoint.save_feedback(services, request.scope["incoming"])
        return {"ok": True}

    @app.get("/v1/models")
    @app.get("/models")
    async def models() -> Json:
        return _model_list(services.revisions.current.config.offered_models())

    @app.get("/router/health")
    async def health() -> Json:
        return services.health()

    @app.get("/metrics")
    async def metrics() -> Response:
        text = generate_latest(services.metrics.registry)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.exception_handler(HTTPException)
    async def unknown(request: Request, error: HTTPException) -> Response:
        status = 405 if request.scope["path"] in FORWARDED_PATHS else error.status_code
        served = ", ".join(f"/v1{path}" for path in PROTOCOL_BY_PATH)
        message = f"{HTTPStatus(status).phrase}. This endpoint forwards POST to {served}."
        return _refuse(request.scope, Refusal(status, message))

    @app.exception_handler(Refusal)
    async def refused(request: Request, refusal: Refusal) -> Response:
        return _refuse(request.scope, refusal)

    @app.exception_handler(ClientDisconnect)
    async def disconnected(request: Request, error: ClientDisconnect) -> Response:
        return Response(status_code=400)

    return Gate(app, services, access)


@dataclass
class Gate:
    """Admits each request. Those to be forwarded skip the framework's layers, for speed."""

    app: ASGIApp
    services: Services
    access: Access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        try:
            request = Incoming(scope, receive, self.access)
            if scope["method"] == "POST" and (path := FORWARDED_PATHS.get(scope["path"])):
                await endpoint.forward(self.services, PROTOCOL_BY_PATH[path], path, request, send)
            else:
                await self.app({**scope, "incoming": request}, receive, send)
        except Refusal as refusal:
            await _refuse(scope, refusal)(scope, receive, send)
        except ClientDisconnect:
            pass  # it left while sending its body


def _refuse(scope: Scope, refusal: Refusal) -> Response:
    return error_response(MESSAGES if MESSAGES.path in scope["path"] else CHAT, refusal)


def _model_list(names: list[str]) -> Json:
    """Return one list that both OpenAI's and Anthropic's clients can read."""
    data = [
        {"id": name, "object": "model", "created": 0, "owned_by": "kev-router"}
        | {"type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}
        for name in names
    ]
    page = {
        "has_more": False,
        "first_id": next(iter(names), None),
        "last_id": next(reversed(names), None),
    }
    return {"object": "list", "data": data, **page}
