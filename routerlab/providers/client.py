"""Calling a model and waiting for its whole reply, with retries."""

import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

import httpx2

from routerlab.providers.addresses import call_url
from routerlab.providers.calls import CallSearch, PreparedCall, model_id_for
from routerlab.providers.hosts import BEARER
from routerlab.providers.model import Model
from routerlab.providers.retries import is_worth_retrying, wait_to_retry
from routerlab.wire.drafts import Untranslatable
from routerlab.wire.failures import Failure, classify_failure, read_error, retry_after
from routerlab.wire.parts import ToolCall
from routerlab.wire.reply import Reply
from routerlab.wire.translation.request import ClientRequest
from routerlab.wire.values import dump_json, parse_object, valid_unicode

RETRIES = 2
TIMEOUT = httpx2.Timeout(600, connect=10)
MAX_ERROR_LENGTH = 500


class CallResult(NamedTuple):
    """How one call to a model ended."""

    reply: Reply  # its `error` is set if the call failed, and holds no secret
    seconds: float
    status: int | None = None  # None if no response came
    failure: Failure | None = None
    retry_after: float | None = None
    left_out: Sequence[str] = ()  # the names of the request's fields that the model did not get


class Client:
    """Connections to one model, which several threads may share. Close it after use."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._http = httpx2.Client(
            headers={"content-type": "application/json"},
            timeout=TIMEOUT,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            trust_env=model.remote,  # a proxy is not for this machine
        )

    def call(self, request: ClientRequest, stopping: threading.Event) -> CallResult:
        """Send a request, and again after a passing failure, unless `stopping` is set."""
        for retry in range(RETRIES):
            result = self._call_once(request)
            is_transient = is_worth_retrying(result.status, result.failure)
            if not (is_transient and wait_to_retry(retry, result.retry_after, stopping)):
                return result
        return self._call_once(request)

    def close(self) -> None:
        self._http.close()

    def _call_once(self, request: ClientRequest) -> CallResult:
        foreign = self._count_foreign_reasoning(request)
        search = CallSearch(self._model, request, foreign_reasoning=foreign, is_own_request=True)
        try:
            for call in search:
                started = time.perf_counter()
                response = self._post(call)
                error = "" if response.is_success else read_error(response.content)
                content_type = response.headers.get("content-type", "")
                if search.is_settled(call, response.status_code, content_type, error):
                    break
        except Untranslatable as problem:
            reply = Reply(error=f"The model's protocol cannot express {problem}")
            return CallResult(reply, 0, 400, Failure.BAD_REQUEST)
        except httpx2.HTTPError as problem:
            reply = Reply(error=self._redact(f"{type(problem).__name__}: {problem}"))
            return CallResult(reply, time.perf_counter() - started, None, Failure.UNAVAILABLE)
        return self._read(call, response, time.perf_counter() - started)

    def _count_foreign_reasoning(self, request: ClientRequest) -> int:
        """Count the reasoning to leave out of a history: all, if another vendor signed any."""
        dialect = self._model.dialects.of(model_id_for(self._model, request))
        is_own_field = {
            "thinking": dialect.is_claude,
            "redacted_thinking": dialect.is_claude,
            "thought_signature": dialect.is_gemini,
        }
        reasoning = request.content.reasoning
        is_foreign = any(each.signature and not is_own_field.get(each.field) for each in reasoning)
        return len(reasoning) if is_foreign else 0

    def _post(self, call: PreparedCall) -> httpx2.Response:
        model, (protocol, base, key_header) = self._model, call.address
        credentials = model.key_headers(key_header) or {}
        return self._http.post(
            str(call_url(base, protocol.path)),
            content=dump_json(call.body),
            headers={**protocol.headers, **credentials, **model.extra_headers},
            # A redirect to another host drops `authorization`, but would take other secrets along.
            follow_redirects=not model.header_variables and credentials.keys() <= {BEARER},
        )

    def _read(self, call: PreparedCall, response: httpx2.Response, seconds: float) -> CallResult:
        status = response.status_code
        reply = call.address.protocol.read_reply(parse_object(response.content))
        if status == 200 and not reply.error and (reply.parts or reply.stop_reason):
            if call.translated:
                restore = call.translated.tools.restore
                parts = [restore(p) if isinstance(p, ToolCall) else p for p in reply.parts]
                reply = reply._replace(parts=parts)
            return CallResult(reply, seconds, status, left_out=call.left_out)
        words = read_error(response.content)
        if status == 200:
            words = reply.error or f"The answer is not a model's reply: {words}"
        reply = reply._replace(error=self._redact(f"Status {status}: {words}"))
        failure = classify_failure(status, words)
        return CallResult(reply, seconds, status, failure, retry_after(response.headers))

    def _redact(self, words: str) -> str:
        """Return an error without secrets, as some providers quote a key that they refuse."""
        for secret in filter(None, (self._model.key, *self._model.secrets)):
            words = words.replace(secret, "***")
        return valid_unicode(words[:MAX_ERROR_LENGTH])
