"""kev behind a URL: its own server, TypeSafe, OpenRouter, or anything that speaks System One."""

import functools
import json
import os
from collections.abc import Iterator, Sequence
from typing import Any

import httpx2
import numpy as np
from numpy.typing import NDArray

from routerlab.errors import RouterlabError
from routerlab.kev.base import MAX_CHARACTERS, Kev
from routerlab.kev.questions import COMPLEXITY
from routerlab.kev.request import DEFAULT_MODEL, Json, Question, parse
from routerlab.kev.retries import TransientError
from routerlab.providers.retries import is_worth_retrying
from routerlab.wire.failures import classify_failure, retry_after

DEFAULT_TIMEOUT_S = 30.0
LATEST_MODELS = {"api.typesafe.ai": "jev-latest", "openrouter.ai": "~typesafe/jev-latest"}
NEVER_PROXIED = ("all://localhost", "all://127.0.0.1", "all://[::1]", "all://0.0.0.0")
REMEDIES = {
    401: "Name the variable that holds its key with api_key_env, and check the key.",
    403: "Check the key, and that it may use this model.",
    404: "Give the whole URL, which usually ends in /v1/systemone.",
    429: "Check the key's rate limit and credit.",
}


class RemoteKev(Kev):
    def __init__(
        self, url: str, api_key_env: str | None, timeout: float | None, model: str | None
    ) -> None:
        self._options = {"url": url, "api_key_env": api_key_env, "timeout": timeout, "model": model}
        try:
            address = httpx2.URL(url.strip())
        except httpx2.InvalidURL:
            raise RouterlabError("kev's URL is malformed. Check its host and port.") from None
        if address.path.rstrip("/") in ("", "/v1"):
            address = address.copy_with(path="/v1/systemone")
        self._address = address
        self.url = str(address.copy_with(userinfo=b"", query=None, fragment=None))
        self._model = model or LATEST_MODELS.get(address.host, DEFAULT_MODEL)
        self._key = _key(api_key_env)
        self._has_answered = False
        self._client = httpx2.Client(
            headers={"authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=timeout or DEFAULT_TIMEOUT_S,
            mounts=dict.fromkeys(NEVER_PROXIED),
        )

    def answer(self, request: Json) -> dict[str, Any]:
        questions = parse(request)[1]
        body = dict(request)
        if body.get("model") in (None, DEFAULT_MODEL):
            body["model"] = self._model
        response = self._post(json.dumps(body, default=str))
        try:
            reply: dict[str, Any] = response.json()
            if not isinstance(reply["answers"], dict):
                raise TypeError
        except (ValueError, LookupError, TypeError):
            raise self._malformed(", ".join(map(str, questions))) from None
        return reply

    def _post(self, body: str) -> httpx2.Response:
        try:
            headers = {"content-type": "application/json", "accept": "application/json"}
            response = self._client.post(self._address, content=body, headers=headers)
        except httpx2.HTTPError as error:
            raise self._no_answer(error) from None
        self._has_answered = True
        if not response.is_success:
            raise self._refusal(response)
        return response

    def _no_answer(self, error: httpx2.HTTPError) -> RouterlabError:
        message = (
            f"kev at {self.url} did not answer ({type(error).__name__}). "
            "Check that it is running, or allow a longer timeout."
        )
        # Where nothing has ever answered, the address is more likely wrong than the server busy.
        cannot_connect = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
        if cannot_connect and not self._has_answered:
            return RouterlabError(message)
        return TransientError(message)

    def _refusal(self, response: httpx2.Response) -> RouterlabError:
        status, reason = response.status_code, _reason(response)
        reason = reason.replace(self._key, "[key]") if self._key else reason
        remedy = REMEDIES.get(status, "Check the server and the request.")
        message = f"kev at {self.url} answered {status} ({reason[:200]}). {remedy}"
        if is_worth_retrying(status, classify_failure(status, reason)):
            return TransientError(message, retry_after(response.headers), status == 429)
        return RouterlabError(message)

    def truncate(self, text: str) -> str:
        return text[:MAX_CHARACTERS]  # its tokenizer is unknown

    @functools.cached_property
    def fingerprint(self) -> str:
        # A URL does not say which weights are behind it today. An answer to a fixed request does.
        state = "Compare two mortgage offers, and say which costs less."
        (shares,) = self.measure([state], {"complexity": COMPLEXITY})
        return f"{self.url} {self._model} {shares.round(2).tolist()}"

    def measure(self, states: Sequence[str], questions: Json) -> Iterator[NDArray[np.float32]]:
        for state in states:
            request = {"state": state, "questions": questions}
            answers, asked = self.answer(request)["answers"], parse(request)[1]
            yield np.concatenate([self._probabilities(answers, *item) for item in asked.items()])

    def _probabilities(self, answers: Json, name: str, question: Question) -> NDArray[np.float32]:
        try:
            answer = answers[name]
            if question.type == "noul":
                listed = [1 - answer["noul"], answer["noul"]]
            else:
                listed = [answer["probabilities"][key] for key in question.options]
            shares = np.array(listed, np.float32)
        except (LookupError, TypeError, ValueError):
            raise self._malformed(name) from None
        if shares.ndim != 1 or not ((shares >= 0) & (shares <= 1)).all() or not shares.any():
            raise self._malformed(name)
        return shares

    def _malformed(self, questions: str) -> RouterlabError:
        return RouterlabError(
            f"The reply from {self.url} has no proper answer to {questions}. "
            "Check that this is a System One URL."
        )

    def saved(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        if self._address.userinfo or self._address.query:
            raise RouterlabError(
                f"The URL of kev at {self.url} has a password or a query, and an export holds no "
                "secrets. Put the key in an environment variable, and name it with api_key_env."
            )
        return dict(self._options), {}

    def __reduce__(self) -> tuple[Any, ...]:
        return RemoteKev, tuple(self._options.values())

    def __repr__(self) -> str:
        return f"Kev({self.url}, {self._model})"


def _key(variable: str | None) -> str:
    key = os.environ.get(variable, "").strip() if variable else ""
    if variable and not (key and key.isascii() and key.isprintable()):
        # Someone who passed the key itself must not see it printed.
        named = variable if variable.isidentifier() and variable.isupper() else "in api_key_env"
        raise RouterlabError(f"The environment variable {named} holds no key for kev. Set it.")
    return key


def _reason(response: httpx2.Response) -> str:
    """The server's own words, without the input that validation errors quote."""
    try:
        body = response.json()
    except ValueError:
        body = None
    match body:
        case {"detail": str(text)} | {"error": str(text)} | {"message": str(text)}:
            return text
        case {"error": {"message": str(text)}} | {"detail": [{"msg": str(text)}, *_]}:
            return text
    return response.reason_phrase
