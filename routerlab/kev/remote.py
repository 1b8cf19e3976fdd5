"""The backend that calls a URL: kev's own server, TypeSafe, OpenRouter or any System One API."""

import functools
import json
import os
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import httpx2
import numpy as np
import pydantic
from numpy.typing import NDArray

from routerlab.errors import RouterlabError
from routerlab.kev.backend import MAX_STATE_CHARACTERS, KevBackend, StoredKev
from routerlab.kev.questions import COMPLEXITY
from routerlab.kev.request import DEFAULT_MODEL, Json, Question, parse_questions, parse_request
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
_PROBABILITIES = pydantic.TypeAdapter(list[Annotated[float, pydantic.Field(ge=0, le=1)]])


class RemoteKev(KevBackend):
    """A client for one System One URL. It connects only when it is asked something."""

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
        self._key = _read_key(api_key_env)
        self._has_answered = False
        self._client = httpx2.Client(
            headers={"authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=timeout or DEFAULT_TIMEOUT_S,
            mounts=dict.fromkeys(NEVER_PROXIED),
        )

    def answer(self, request: Json) -> dict[str, Any]:
        _, questions = parse_request(request)
        body = dict(request)
        if body.get("model") in (None, DEFAULT_MODEL):
            body["model"] = self._model
        response = self._post(json.dumps(body, default=str))
        try:
            reply: dict[str, Any] = response.json()
            if not isinstance(reply["answers"], dict):
                raise TypeError
        except (ValueError, LookupError, TypeError):
            raise self._malformed_error(", ".join(map(str, questions))) from None
        return reply

    def _post(self, body: str) -> httpx2.Response:
        try:
            headers = {"content-type": "application/json", "accept": "application/json"}
            response = self._client.post(self._address, content=body, headers=headers)
        except httpx2.HTTPError as error:
            raise self._connection_error(error) from None
        self._has_answered = True
        if not response.is_success:
            raise self._status_error(response)
        return response

    def _connection_error(self, error: httpx2.HTTPError) -> RouterlabError:
        message = (
            f"kev at {self.url} did not answer ({type(error).__name__}). "
            "Check that it is running, or allow a longer timeout."
        )
        # Where nothing has ever answered, the address is more likely wrong than the server busy.
        cannot_connect = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
        if cannot_connect and not self._has_answered:
            return RouterlabError(message)
        return TransientError(message)

    def _status_error(self, response: httpx2.Response) -> RouterlabError:
        status, reason = response.status_code, _error_message(response)
        reason = reason.replace(self._key, "[key]") if self._key else reason
        remedy = REMEDIES.get(status, "Check the server and the request.")
        message = f"kev at {self.url} answered {status} ({reason[:200]}). {remedy}"
        if is_worth_retrying(status, classify_failure(status, reason)):
            return TransientError(message, retry_after(response.headers), status == 429)
        return RouterlabError(message)

    def truncate(self, text: str) -> str:
        return text[:MAX_STATE_CHARACTERS]  # its tokenizer is unknown

    @functools.cached_property
    def fingerprint(self) -> str:
        # A URL does not say which weights are behind it today. An answer to a fixed request does.
        state = "Compare two mortgage offers, and say which costs less."
        (probabilities,) = self.outputs([state], {"complexity": COMPLEXITY})
        return f"{self.url} {self._model} {probabilities.round(2).tolist()}"

    def outputs(self, states: Sequence[str], questions: Json) -> Iterator[NDArray[np.float32]]:
        parsed = parse_questions(questions)
        for state in states:
            answers = self.answer({"state": state, "questions": questions})["answers"]
            by_question = [self._probabilities(answers, name, parsed[name]) for name in parsed]
            yield np.concatenate(by_question)

    def _probabilities(self, answers: Json, name: str, question: Question) -> NDArray[np.float32]:
        """Return the probability of each of a question's options, from the server's answers."""
        try:
            answer = answers[name]
            if question.type == "noul":
                listed = [1 - answer["noul"], answer["noul"]]
            else:
                listed = [answer["probabilities"][key] for key in question.options]
            probabilities = np.array(_PROBABILITIES.validate_python(listed), np.float32)
        except (LookupError, TypeError, pydantic.ValidationError):
            raise self._malformed_error(name) from None
        if not probabilities.any():
            raise self._malformed_error(name)
        return probabilities

    def _malformed_error(self, questions: str) -> RouterlabError:
        return RouterlabError(
            f"The reply from {self.url} has no proper answer to {questions}. "
            "Check that this is a System One URL."
        )

    def to_stored(self) -> StoredKev:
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


def _read_key(variable: str | None) -> str:
    """Return the key in an environment variable, or "" if no variable is named."""
    key = os.environ.get(variable, "").strip() if variable else ""
    if variable and not (key and key.isascii() and key.isprintable()):
        # Someone who passed the key itself must not see it printed.
        named = variable if variable.isidentifier() and variable.isupper() else "in api_key_env"
        raise RouterlabError(f"The environment variable {named} holds no key for kev. Set it.")
    return key


def _error_message(response: httpx2.Response) -> str:
    """Return the server's own error message, without the input that it may quote."""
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
