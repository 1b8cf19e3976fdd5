"""The keys of routerlab.yaml. A checked config is frozen, so a request can keep the one it met."""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

import pydantic
from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt
from yarl import URL

from routerlab.errors import RouterlabError
from routerlab.providers.model import AnyPrice, Model, Target, Url
from routerlab.providers.settings import Amount, Settings, Share, Variable
from routerlab.urls import web_url

MANIFEST = "router.json"  # in the folder of a trained router


def _records(value: object) -> object:
    with contextlib.suppress(pydantic.ValidationError):  # "off" and "no" are not paths
        return {} if pydantic.TypeAdapter(bool).validate_python(value) else None
    return {"path": value} if isinstance(value, str | Path) else value


class Route(Model):
    """A model, and its place in routing."""

    criteria: str | None = None
    pass_client_key: bool = False
    relay: tuple[str, ...] = ()
    primary: str | None = None
    simple_threshold: Share | None = None


class KevSection(Settings):
    checkpoint: str | None = None
    precision: str = "auto"
    api_key_env: Variable | None = None
    price: AnyPrice | None = None


class Records(Settings):
    path: Path | None = None  # None is the user's data directory
    prompts: bool = False
    retention_days: PositiveFloat | None = None


class Config(Settings):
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
        return self.router / MANIFEST if self.router else None

    @cached_property
    def trained(self) -> str:
        """What tells one exported router from another."""
        with contextlib.suppress(OSError):
            return hashlib.sha256(self.manifest.read_bytes()).hexdigest() if self.manifest else ""
        return f"nothing in {self.router}"

    @cached_property
    def fingerprint(self) -> str:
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
        own = {os.environ.get(name, "").strip() for name in variables if name}
        return own.union(*(route.secrets for route in self.routes.values()))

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
