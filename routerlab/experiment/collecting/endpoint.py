"""One model at one place, and one call to it."""

import json
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, TypeAlias

import openai
from yarl import URL

from routerlab.errors import RouterlabError
from routerlab.experiment.collecting.store import Call
from routerlab.experiment.costs import CHARACTERS_PER_TOKEN
from routerlab.experiment.inputs import as_builtin
from routerlab.experiment.prices import FORMS, Price, given_price, list_price
from routerlab.urls import OPENAI, USUAL_KEYS, is_remote, web_url

Messages: TypeAlias = list[Mapping[str, Any]]
KEYS = ("target", "model", "api_key_env", "price", "request")


@dataclass(frozen=True, eq=False)
class Endpoint:
    name: str
    url: URL
    price: Price
    request: Mapping[str, Any]  # the body of every request, but for its messages
    key: str = field(repr=False)

    @classmethod
    def parse(cls, name: str, given: object, request: Mapping[str, Any]) -> Self:
        keys: dict[str, Any] = dict(given) if isinstance(given, Mapping) else {"target": given}
        if unknown := keys.keys() - set(KEYS):
            raise RouterlabError(
                f"The model {name!r} has the key {min(unknown)!r}. Use {', '.join(KEYS)}. An API "
                "key goes in an environment variable, which api_key_env names."
            )
        if (url := web_url(str(keys.get("target")))) is None:
            raise RouterlabError(
                f"The model {name!r} needs a base URL, such as 'http://localhost:11434/v1', alone "
                "or under the key 'target'."
            )
        variable = keys.get("api_key_env") or USUAL_KEYS.get(str(url.origin()))
        key = os.environ.get(variable or "", "").strip()
        if variable and not (key and key.isascii() and key.isprintable()):
            # A key that was pasted where its variable's name belongs must not be shown.
            shown = variable if variable.isupper() else "The variable that api_key_env names"
            raise RouterlabError(f"{shown} holds no key. Set it to the key for {name!r}.")
        model = keys.get("model", name)
        if "price" in keys:
            price: Price | None = given_price(model, keys["price"], tokens_known=True)
        else:
            price = list_price(model, str(url))
        if price is None:
            raise RouterlabError(
                f"No list price is known for {model!r} at {url.origin()}. Give the model as "
                f"{{'target': URL, 'price': PRICE}}. {FORMS}."
            )
        try:
            body = as_builtin({**request, **keys.get("request", {}), "model": model})
            json.dumps(body, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise RouterlabError(
                f"The request for {name!r} cannot be sent: {error}. Give a mapping of JSON "
                "values, such as {'max_tokens': 200}."
            ) from error
        if reserved := body.keys() & {"messages", "stream", "n"}:
            raise RouterlabError(f"request sets {min(reserved)!r}, which collect does. Remove it.")
        return cls(name, url, price, body, key)

    @property
    def local(self) -> bool:
        return not is_remote(self.url)

    @cached_property
    def client(self) -> openai.OpenAI:
        # The SDK sends what the environment holds for OpenAI to whichever host it is given.
        custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
        names = [
            "OpenAI-Organization",
            "OpenAI-Project",
            *(h.split(":")[0].strip() for h in custom),
        ]
        withheld = [] if str(self.url.origin()) == OPENAI else filter(None, names)
        key = self.key or "none"
        headers: dict[str, Any] = {n: openai.omit for n in withheld if n.lower() != "authorization"}
        return openai.OpenAI(
            base_url=str(self.url.with_query(None)),
            default_query=dict(self.url.query),
            api_key=key,
            default_headers=headers | {"Authorization": f"Bearer {key}"},
        )

    def ask(self, messages: Messages) -> Call:
        """Raises `openai.OpenAIError`, after the SDK's retries."""
        start = time.perf_counter()
        request = {**self.request, "messages": messages}
        try:
            body: Any = self.client.post("/chat/completions", body=request, cast_to=object)
        except ValueError as error:
            raise openai.OpenAIError("The request or its answer is not JSON") from error
        latency = round(time.perf_counter() - start, 4)
        match body:
            case {"choices": [{"message": dict(message)} as choice, *_]} if not choice.get("error"):
                reply = _text(message.get("content") or message.get("refusal") or "")
                usage = body.get("usage") or {}
            case _:
                raise openai.OpenAIError(f"The answer is not a chat completion: {body}")
        sent, received = usage.get("prompt_tokens"), usage.get("completion_tokens")
        if sent and usage.get("total_tokens"):
            # Some providers bill for reasoning, and count it only in the total.
            received = max(received or 0, usage["total_tokens"] - sent)
        return Call(
            reply=reply,
            input_tokens=sent,
            output_tokens=received,
            cache_read_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
            cost=usage.get("cost") if isinstance(usage.get("cost"), int | float) else None,
            latency=latency,
            cut_off=choice.get("finish_reason") == "length",
        )

    def cost(self, messages: Messages, call: Call) -> tuple[float, str]:
        """In USD, and where that figure comes from. A price that the user gave comes first."""
        if self.price.listed and call.cost is not None:
            return call.cost, "reported"
        sent, received = call.input_tokens, call.output_tokens
        guessed = not sent or received is None
        if not sent or received is None:
            sent = sum(len(_text(m.get("content"))) for m in messages) / CHARACTERS_PER_TOKEN
            received = len(call.reply) / CHARACTERS_PER_TOKEN
        cost = self.price.cost(sent, received, call.cache_read_tokens or 0)
        return float(cost), self.price.source(from_lengths=guessed and self.price.by_token)

    def describe(self, error: openai.OpenAIError) -> str:
        """The error in words. Some providers quote the key that they refused."""
        words = f"{error} ({error.__cause__})" if error.__cause__ else str(error)
        for secret in filter(None, (self.key, self.url.password, *self.url.query.values())):
            words = words.replace(secret, "***")
        return words[:500]


def _text(content: object) -> str:
    if isinstance(content, list):
        content = "".join(part.get("text", "") for part in content if isinstance(part, Mapping))
    return str(content or "").encode(errors="replace").decode()
