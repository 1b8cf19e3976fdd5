"""Calling a model and waiting for its whole reply, with retries."""

import json
import threading
import time
from typing import NamedTuple

import httpx2

from routerlab.providers.addresses import call_url, is_wrong_path
from routerlab.providers.model import Model
from routerlab.providers.retries import is_worth_retrying, wait_to_retry
from routerlab.wire.failures import Failure, classify_failure, read_error, retry_after
from routerlab.wire.protocol import Protocol
from routerlab.wire.reply import Reply
from routerlab.wire.values import Json, parse_object, valid_unicode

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


class Client:
    """Connections to one model, which several threads may share. Close it after use."""

    def __init__(self, model: Model, protocol: Protocol) -> None:
        self._model, self._protocol = model, protocol
        credentials = model.key_headers(protocol) or {}
        self._http = httpx2.Client(
            headers={"content-type": "application/json", **credentials, **model.extra_headers},
            timeout=TIMEOUT,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            # A redirect to another host drops `authorization`, but would take other secrets along.
            follow_redirects=not model.header_variables,
            trust_env=model.remote,  # a proxy is not for this machine
        )

    def call(self, body: Json, stopping: threading.Event) -> CallResult:
        """Send a request, and again after a passing failure, unless `stopping` is set."""
        content = json.dumps(self._model.adapt_body(body, self._protocol)).encode()
        for retry in range(RETRIES):
            result = self._call_once(content)
            is_transient = is_worth_retrying(result.status, result.failure)
            if not (is_transient and wait_to_retry(retry, result.retry_after, stopping)):
                return result
        return self._call_once(content)

    def close(self) -> None:
        self._http.close()

    def _call_once(self, content: bytes) -> CallResult:
        started = time.perf_counter()
        try:
            response = self._post(content)
        except httpx2.HTTPError as error:
            reply = Reply(error=self._redact(f"{type(error).__name__}: {error}"))
            return CallResult(reply, time.perf_counter() - started, None, Failure.UNAVAILABLE)
        seconds, status = time.perf_counter() - started, response.status_code
        reply = self._protocol.read_reply(parse_object(response.content))
        if status == 200 and not reply.error and (reply.parts or reply.stop_reason):
            return CallResult(reply, seconds, status)
        words = read_error(response.content)
        if status == 200:
            words = reply.error or f"The answer is not a model's reply: {words}"
        reply = reply._replace(error=self._redact(f"Status {status}: {words}"))
        failure = classify_failure(status, words)
        return CallResult(reply, seconds, status, failure, retry_after(response.headers))

    def _post(self, content: bytes) -> httpx2.Response:
        base_urls, protocol = self._model.base_urls, self._protocol
        for base in base_urls.to_try(protocol.name):
            response = self._http.post(str(call_url(base, protocol.path)), content=content)
            if response.status_code == 200:
                base_urls.confirm(protocol.name, base)
            if not is_wrong_path(response.status_code):
                break
        return response

    def _redact(self, words: str) -> str:
        """Return an error without secrets, as some providers quote a key that they refuse."""
        for secret in filter(None, (self._model.key, *self._model.secrets)):
            words = words.replace(secret, "***")
        return valid_unicode(words[:MAX_ERROR_LENGTH])
