"""The keys of routerlab.yaml. A checked config is frozen, so a request can keep the one it met."""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, PositiveInt
from yarl import URL

from routerlab.errors import RouterlabError
from routerlab.urls import is_remote, shown, web_url


def _variable_name(name: str) -> str:
    like_a_key = len(name) > 24 and re.search("[a-z]", name) and re.search(r"\d", name)
    if like_a_key or not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise ValueError("give the name of an environment variable, not the secret itself")
    return name


def _url(text: str) -> str:
    if text and "$" not in text and not web_url(text):
        raise ValueError("give a URL that starts with http:// or https://")
    return text


def _target(value: object) -> object:
    return {"url": value} if isinstance(value, str) else value


def _records(value: object) -> object:
    with contextlib.suppress(pydantic.ValidationError):  # "off" and "no" are not paths
        return {} if pydantic.TypeAdapter(bool).validate_python(value) else None
    return {"path": value} if isinstance(value, str | Path) else value


Variable = Annotated[str, AfterValidator(_variable_name)]
Url = Annotated[str, AfterValidator(_url)]
Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0)]


class Section(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False
    )

    @pydantic.model_validator(mode="before")
    @classmethod
    def _tidy(cls, keys: Any) -> Any:
        if not isinstance(keys, Mapping):
            return keys
        if secrets := {"api_key", "key", "token", "auth_token", "password"} & keys.keys():
            raise ValueError(
                f"{min(secrets)} would store a secret. Put it in an environment variable, and "
                "name that in api_key_env or auth_token_env"
            )
        return {key: value for key, value in keys.items() if value is not None}


class Target(Section):
    type: str = "url"
    env: Variable | None = None
    url: Url | None = None
    fallback: Url | None = None

    def resolve(self) -> URL | None:
        given = os.environ.get(self.env or "") or os.path.expandvars(
            self.fallback or self.url or ""
        )
        return None if re.search(r"\$[A-Z_{]", given) else web_url(given)


class Params(Section):
    drop: tuple[str, ...] = ()
    rename: dict[str, str] = {}
    cap: dict[str, int | float] = {}


class Price(Section):
    """USD per million tokens."""

    input: Amount
    output: Amount
    cache_read: Amount | None = None
    cache_write: Amount | None = None

    def cost(self, input: int, output: int, cache_read: int = 0, cache_write: int = 0) -> float:
        """`input` includes the cache's tokens, which cost as much unless they have a price."""
        read = self.input if self.cache_read is None else self.cache_read
        write = self.input if self.cache_write is None else self.cache_write
        plain = max(input - cache_read - cache_write, 0) * self.input
        return (plain + cache_read * read + cache_write * write + output * self.output) / 1e6


class Route(Section):
    """One model at one place. A capability that is left out means "try it"."""

    target: Annotated[Target, BeforeValidator(_target)] = Target()
    model: str | None = None
    criteria: str | None = None
    api_key_env: Variable | None = None
    pass_client_key: bool = False
    max_context_tokens: PositiveInt | None = None
    multimodal: bool | None = None
    tools: bool | None = None
    protocols: tuple[Literal["chat", "messages", "responses"], ...] | None = None
    relay: tuple[str, ...] = ()
    primary: str | None = None
    simple_threshold: Share | None = None
    params: Params = Params()
    price: Price | None = None

    @cached_property
    def url(self) -> URL | None:
        """None while the variable that should hold it does not."""
        return self.target.resolve()

    @cached_property
    def shown_url(self) -> str | None:
        return shown(self.url) if self.url else None

    @cached_property
    def key(self) -> str:
        return os.environ.get(self.api_key_env or "", "").strip()

    @cached_property
    def remote(self) -> bool:
        return self.url is not None and is_remote(self.url)


class KevSection(Section):
    checkpoint: str | None = None
    precision: str = "auto"
    api_key_env: Variable | None = None
    price: Price | None = None


class Records(Section):
    path: Path | None = None  # None is the user's data directory
    prompts: bool = False
    retention_days: PositiveFloat | None = None


class Config(Section):
    format: Literal[1] | None = None  # None is kev-router's file
    routes: Annotated[dict[str, Route], Field(min_length=1)]
    default_route: str

    router: Path | None = None
    kev: KevSection = KevSection()
    kev_url: Url | None = None
    kev_api_key_env: Variable | None = None
    kev_timeout_s: PositiveFloat | None = None
    max_state_chars: PositiveInt = 6000

    decide: Literal["turn", "conversation"] = "turn"
    simple_threshold: Share = 0.8
    competence_threshold: Share = 0.5
    lowconf_min_confidence: Share = 0
    complexity_route: str | None = None
    complexity_threshold: float = 3
    cache_ttl_s: Amount = 3600
    fail_cache_ttl_s: Amount = 45
    prompt_cache_ttl_s: Amount = 300

    records: Annotated[Records | None, BeforeValidator(_records)] = Records()
    control_share: Share = 0
    state_url: str | None = None

    listen_port: Annotated[int, Field(ge=0, le=65535)] = 8323
    auth_token_env: Variable | None = None
    read_timeout_s: PositiveFloat = 600

    @classmethod
    def check(cls, keys: Mapping[str, Any], source: object, *, strict: bool = True) -> Self:
        try:
            return cls.model_validate(keys, extra="forbid" if strict else "ignore")
        except pydantic.ValidationError as error:
            # Pydantic's own message and the traceback would quote values, which may be secret.
            faults = "".join(f"\n  {explain(fault)}" for fault in error.errors())
            raise RouterlabError(f"{source} cannot be used. Correct this:{faults}") from None

    @pydantic.model_validator(mode="after")
    def _consistent(self) -> Self:
        for key, name in self.references():
            if name not in self.routes:
                raise ValueError(f"{key}: {name!r} is not one of the routes {list(self.routes)}")
        if sum(map(bool, (self.router, self.kev.checkpoint, self.kev_url))) > 1:
            raise ValueError("keep only one of router, kev.checkpoint and kev_url")
        if self.kev_url and not self.kev_address:
            raise ValueError("kev_url: set the environment variable that it names to a URL")
        return self

    def state_address(self) -> str | None:
        """Only serving needs this, so only serving needs its variable to be set."""
        if not self.state_url:
            return None
        address = re.sub("^valkey", "redis", os.path.expandvars(self.state_url).strip())
        if re.match("unix:///.", address) or (
            re.match("rediss?://", address) and web_url(re.sub("^redis", "http", address))
        ):
            return address
        raise RouterlabError(
            "state_url must be a URL like redis://localhost:6379, or a $VARIABLE that holds one."
        )

    @property
    def manifest(self) -> Path | None:
        """The file that changes with every export of another router."""
        if not self.router:
            return None
        from routerlab.config.saved import MANIFEST

        return self.router / MANIFEST

    @cached_property
    def trained(self) -> str:
        """What tells one exported router from another."""
        with contextlib.suppress(OSError):
            return hashlib.sha256(self.manifest.read_bytes()).hexdigest() if self.manifest else ""
        return f"nothing in {self.router}"

    @cached_property
    def revision(self) -> str:
        """A name for these settings and their router, the same in every process."""
        settings = self.model_dump_json(exclude={"router": True, "records": {"path"}})
        return hashlib.sha256(f"{settings}{self.trained}".encode()).hexdigest()[:12]

    @cached_property
    def judges(self) -> bool:
        """Whether kev is asked to rate each stage."""
        asks_kev = self.kev.checkpoint or self.kev_url
        return bool(asks_kev) and any(route.primary for route in self.routes.values())

    @cached_property
    def strongest(self) -> str:
        """An export's default scored best. Elsewhere, the price is all there is to go by."""
        prices = {name: r.price.cost(1, 1) for name, r in self.routes.items() if r.price}
        if self.router or not prices:
            return self.default_route
        return max(prices, key=lambda name: (prices[name], name == self.default_route))

    @cached_property
    def secrets(self) -> set[str]:
        variables = [self.auth_token_env, self.kev.api_key_env, self.kev_api_key_env]
        variables += [route.api_key_env for route in self.routes.values()]
        return {os.environ.get(name, "").strip() for name in variables if name}

    @property
    def kev_address(self) -> URL | None:
        return Target(url=self.kev_url).resolve()

    def references(self) -> Iterator[tuple[str, str]]:
        """Each key that names a route, with that name."""
        yield "default_route", self.default_route
        if self.complexity_route:
            yield "complexity_route", self.complexity_route
        for name, route in self.routes.items():
            yield from ((f"routes.{name}.relay", spare) for spare in route.relay)
            if route.primary:
                yield f"routes.{name}.primary", route.primary

    def chain(self, name: str) -> list[str]:
        """A route, then those to try when it fails: its own group, then its primary's."""
        route = self.routes[name]
        above = [route.primary, *self.routes[route.primary].relay] if route.primary else []
        return list(dict.fromkeys([name, *route.relay, *above]))


def explain(fault: Mapping[str, Any], page: str = "docs/config.md") -> str:
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "extra_forbidden":
        message = f"there is no such key; {page} lists them"
    return ": ".join(filter(None, [".".join(map(str, fault["loc"])), message]))
