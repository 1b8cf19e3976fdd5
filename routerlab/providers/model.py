"""One model at one address. `collect`, an export and the config all describe it this way."""

import base64
import json
import os
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt
from yarl import URL

from routerlab.errors import RouterlabError
from routerlab.providers.addresses import Addresses
from routerlab.providers.dialects import Dialects
from routerlab.providers.fields import add_fields
from routerlab.providers.hosts import BEARER
from routerlab.providers.params import Params
from routerlab.providers.prices import Price, read_price
from routerlab.providers.settings import Settings, Variable, read_variable
from routerlab.urls import is_remote, shown, web_url
from routerlab.wire.messages.thinking import fit_budget
from routerlab.wire.protocol import Protocol, model_name
from routerlab.wire.request import output_limit
from routerlab.wire.values import Json, as_builtin

RESERVED_FIELDS = {"messages", "input", "stream", "n"}
RESERVED_HEADERS = {"host", "content-length", "content-type", "transfer-encoding"}
SECRET_HEADER = re.compile("auth|key|token|secret|cookie|credential|password", re.IGNORECASE)
VARIABLE = re.compile(r"\$\{?([A-Za-z_]\w*)\}?")
MIN_SECRET_LENGTH = 8  # a shorter placeholder, such as "none", is also an ordinary word


def _check_url(text: str) -> str:
    if text and "$" not in text and not web_url(text):
        raise ValueError("give a base URL that starts with http:// or https://")
    return text


def check_request_fields(fields: object) -> Json:
    """Return fields that can be added to a request's body, or raise ValueError."""
    try:
        checked: Json = json.loads(json.dumps({**as_builtin(fields)}, allow_nan=False))
    except (TypeError, ValueError):
        raise ValueError(
            "it cannot be sent. Give a mapping of JSON values, such as {'max_tokens': 200}"
        ) from None
    if reserved := checked.keys() & RESERVED_FIELDS:
        raise ValueError(f"it sets {min(reserved)!r}, which belongs to each call. Remove that")
    return checked


def _check_headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not re.fullmatch(r"[\w-]+", name, re.ASCII) or name.lower() in RESERVED_HEADERS:
            raise ValueError(f"{name!r} is not a header that can be set")
        if not (value.isascii() and value.isprintable()):
            raise ValueError(f"the value of {name} must be one line of ASCII")
        if SECRET_HEADER.search(name) and not VARIABLE.search(value):
            raise ValueError(
                f"{name} would store a secret. Put it in an environment variable, and write $NAME"
            )
    return {name.lower(): value for name, value in headers.items()}


def _read_price(given: object, fields: pydantic.ValidationInfo) -> Price:
    try:
        return read_price(given, fields.data.get("model") or "this model")
    except RouterlabError as error:
        raise ValueError(str(error).removesuffix(".")) from None


Url = Annotated[str, AfterValidator(_check_url)]
Headers = Annotated[dict[str, str], AfterValidator(_check_headers)]
RequestFields = Annotated[dict[str, Any], BeforeValidator(check_request_fields)]
Protocols = Annotated[tuple[Literal["chat", "messages", "responses"], ...], Field(min_length=1)]
AnyPrice = Annotated[Price, BeforeValidator(_read_price)]


def key_header(header: str, key: str) -> dict[str, str]:
    """Return the one header that carries an API key."""
    return {header: f"Bearer {key}" if header == BEARER else key}


class Target(Settings):
    """A base URL, or the environment variable that holds one."""

    type: str = "url"
    env: Variable | None = None
    url: Url | None = None
    fallback: Url | None = None

    @pydantic.model_validator(mode="before")
    @classmethod
    def _from_url(cls, given: object) -> object:
        return given if isinstance(given, Mapping | Target) else {"url": str(given)}

    def resolve(self) -> URL | None:
        """Return the URL, or None while the variable that should hold it does not."""
        given = os.environ.get(self.env or "") or os.path.expandvars(
            self.fallback or self.url or ""
        )
        return None if re.search(r"\$[A-Z_{]", given) else web_url(given)


class Model(Settings):
    """How to reach a model, and what it charges. A capability that is left out means "try it"."""

    target: Target = Target()
    model: str | None = None  # its id at the target
    api_key_env: Variable | None = None
    headers: Headers = Field(default_factory=dict)
    request: RequestFields = Field(default_factory=dict)
    params: Params = Params()
    protocols: Protocols | None = None
    price: AnyPrice | None = None
    max_context_tokens: PositiveInt | None = None
    multimodal: bool | None = None
    tools: bool | None = None

    _url: URL | None
    _key: str
    _header_variables: dict[str, str]

    def model_post_init(self, context: object) -> None:
        """Read the environment, once. The properties below depend on nothing else outside."""
        self._url = self.target.resolve()
        self._key = read_variable(self.api_key_env)
        names = VARIABLE.findall(" ".join(self.headers.values()))
        self._header_variables = {name: read_variable(name) for name in names}

    # Every request reads these, and a cached property is quicker than a private attribute.

    @cached_property
    def url(self) -> URL | None:
        """The base URL, or None if the variable that should hold it did not."""
        return self._url

    @cached_property
    def key(self) -> str:
        """The API key, or "" if there is none."""
        return self._key

    @cached_property
    def header_variables(self) -> dict[str, str]:
        """Each environment variable that the headers name, with its value or ""."""
        return self._header_variables

    @cached_property
    def addresses(self) -> Addresses:
        """The ways of reaching it that calls are to try."""
        return Addresses(self.url, self.protocols)

    @cached_property
    def dialects(self) -> Dialects:
        """Which fields it accepts."""
        return Dialects(self.url)

    @cached_property
    def shown_url(self) -> str | None:
        """The base URL without credentials or query."""
        return shown(self.url) if self.url else None

    @cached_property
    def remote(self) -> bool:
        """Whether calls leave this machine."""
        return self.url is not None and is_remote(self.url)

    @cached_property
    def extra_headers(self) -> dict[str, str]:
        """The headers with their variables filled in. One that lacks a value is left out."""
        values = self.header_variables
        return {
            name: VARIABLE.sub(lambda found: values[found[1]], text)
            for name, text in self.headers.items()
            if all(values[variable] for variable in VARIABLE.findall(text))
        }

    @cached_property
    def secrets(self) -> list[str]:
        """What must not be shown, even when a provider quotes it in an error."""
        in_url = [self.url.password or "", *self.url.query.values()] if self.url else []
        texts = [self.key, self._login(), *in_url, *self.header_variables.values()]
        return [text for text in texts if len(text) >= MIN_SECRET_LENGTH]

    def key_headers(self, header: str = BEARER) -> dict[str, str] | None:
        """Return the headers with the model's own credentials, or None if it is given none."""
        if self.key:
            return key_header(header, self.key)
        if login := self._login():
            return {"authorization": f"Basic {login}"}
        return {} if self.api_key_env else None

    def adapt_body(self, body: Json, protocol: Protocol, fields: Json | None = None) -> Json:
        """Return a request's body as this model gets it: with its `request`, `params` and id.

        Args:
            fields: What to add in place of its `request`.
        """
        adapted, fields = body, self.request if fields is None else fields
        if fields:
            dialect = self.dialects.of(self.model or model_name(body) or "")
            adapted = add_fields(body, fields, protocol, dialect)
        adapted = self.params.apply(adapted)
        if adapted is not body and (limit := output_limit(adapted)) < output_limit(body):
            adapted = fit_budget(adapted, limit)
        return adapted | {"model": self.model} if self.model else adapted

    def _login(self) -> str:
        """Return the URL's user and password as basic authentication sends them, or ""."""
        if not (self.url and (self.url.user or self.url.password)):
            return ""
        login = f"{self.url.user or ''}:{self.url.password or ''}"
        return base64.b64encode(login.encode()).decode()
