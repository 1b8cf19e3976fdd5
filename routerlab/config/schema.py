"""The keys of routerlab.yaml. A checked config is frozen, so a request can keep the one it met."""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn, Self

import pydantic
from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt
from yarl import URL

from routerlab.errors import RouterlabError
from routerlab.providers.model import AnyPrice, Model, Target, Url
from routerlab.providers.params import Params
from routerlab.providers.settings import Amount, Settings, Share, Variable, read_variable
from routerlab.urls import web_url

MANIFEST = "router.json"  # in the folder of a trained router


def _refuse_key(value: object) -> NoReturn:
    raise ValueError("there is no such key; docs/config.md lists them")


NotAKey = BeforeValidator(_refuse_key)


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _read_records(value: object) -> object:
    """Turn the short forms of `records`, a switch or a path, into its keys."""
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

    @cached_property
    def for_any_model(self) -> Self:
        """This route's provider and key, without what is particular to its own model."""
        general = self.model_copy(
            update={"model": None, "request": {}, "params": Params(), "price": None}
        )
        vars(general).pop("addresses", None)  # another model may be served in other protocols
        vars(general)["is_for_any_model"] = True
        return general

    @cached_property
    def is_for_any_model(self) -> bool:
        """Whether this is what `for_any_model` made of a route."""
        return False


class KevSection(Settings):
    """The keys under `kev`."""

    checkpoint: str | None = None
    precision: str = "auto"
    api_key_env: Variable | None = None
    price: AnyPrice | None = None


class Records(Settings):
    """The keys under `records`."""

    path: Path | None = None  # None is the user's data directory
    prompts: bool = False
    retention_days: PositiveFloat | None = None


class Config(Settings):
    """All the settings of an endpoint. docs/config.md describes each key."""

    format: Literal[1] | None = None  # None is kev-router's file
    routes: Annotated[dict[str, Route], Field(min_length=1)]
    default_route: str
    routed_models: Annotated[tuple[str, ...] | None, BeforeValidator(_as_list)] = None
    other_models: Literal["pass", "refuse"] = "pass"

    router: Path | None = None
    kev: KevSection = KevSection()
    kev_url: Url | None = None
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

    records: Annotated[Records | None, BeforeValidator(_read_records)] = Records()
    control_share: Share = 0
    state_url: str | None = None

    listen_port: Annotated[int, Field(ge=0, le=65535)] = 8323
    auth_token_env: Variable | None = None
    read_timeout_s: PositiveFloat = 600

    # A file cannot set these. They are how kev-router's file differs from ours in deciding.
    image_route: Annotated[str | None, NotAKey] = None  # takes any image, with no decider asked
    kev_reads_history: Annotated[bool, NotAKey] = True

    _kev_address: URL | None
    _kev_key: str
    _auth_token: str
    _expanded_state_url: str
    _router_digest: str

    def model_post_init(self, context: object) -> None:
        """Read the environment and the router's manifest, once. Afterwards it is plain data."""
        self._kev_address = Target(url=self.kev_url).resolve()
        self._kev_key = read_variable(self.kev.api_key_env)
        self._auth_token = read_variable(self.auth_token_env)
        self._expanded_state_url = os.path.expandvars(self.state_url or "").strip()
        self._router_digest = _file_digest(self.manifest) if self.manifest else ""

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_misplaced_key(cls, keys: Any) -> Any:
        # kev-router's file may hold unknown keys, but to ignore this one would lose kev's key.
        if isinstance(keys, Mapping) and keys.get("kev_api_key_env"):
            raise ValueError(
                "kev_api_key_env: there is no such key. Use kev.api_key_env, as in "
                "`kev: {api_key_env: NAME}`"
            )
        return keys

    @pydantic.model_validator(mode="after")
    def _check_consistent(self) -> Self:
        for key, name in self.references():
            if name not in self.routes:
                raise ValueError(f"{key}: {name!r} is not one of the routes {list(self.routes)}")
        if sum(map(bool, (self.router, self.kev.checkpoint, self.kev_url))) > 1:
            raise ValueError("keep only one of router, kev.checkpoint and kev_url")
        if self.kev_url and not self.kev_address:
            raise ValueError("kev_url: set the environment variable that it names to a URL")
        return self

    @property
    def kev_address(self) -> URL | None:
        """`kev_url`, with its variables filled in."""
        return self._kev_address

    @property
    def kev_key(self) -> str:
        """The API key for kev, or "" if there is none."""
        return self._kev_key

    @property
    def auth_token(self) -> str:
        """The token that clients must send, or "" if there is none."""
        return self._auth_token

    @property
    def manifest(self) -> Path | None:
        """The file that changes with every export of another router."""
        return self.router / MANIFEST if self.router else None

    @property
    def router_digest(self) -> str:
        """A hash that tells one exported router from another, or "" if there is no router."""
        return self._router_digest

    @cached_property
    def fingerprint(self) -> str:
        """A name for these settings and their router, the same in every process."""
        settings = self.model_dump_json(exclude={"router": True, "records": {"path"}})
        return hashlib.sha256(f"{settings}{self.router_digest}".encode()).hexdigest()[:12]

    @cached_property
    def rates_stages(self) -> bool:
        """Whether kev is asked to rate each stage."""
        asks_kev = self.kev.checkpoint or self.kev_url
        return bool(asks_kev) and any(route.primary for route in self.routes.values())

    @cached_property
    def strongest_route(self) -> str:
        """An export's default route, which scored best. In any other config, the dearest route."""
        prices = {name: r.price.cost(1, 1) for name, r in self.routes.items() if r.price}
        if self.router or not prices:
            return self.default_route
        return max(prices, key=lambda name: (prices[name], name == self.default_route))

    @cached_property
    def secrets(self) -> set[str]:
        """Every key and token of this config, none of which may be shown or recorded."""
        of_routes = (secret for route in self.routes.values() for secret in route.secrets)
        return {self.auth_token, self.kev_key, *of_routes} - {""}

    def state_address(self) -> str | None:
        """Return `state_url` as the Redis client takes it, or raise if it is no such URL.

        Loading does not check it, as only serving needs its variable to be set.
        """
        if not self.state_url:
            return None
        address = re.sub("^valkey", "redis", self._expanded_state_url)
        is_socket = re.match("unix:///.", address)
        is_server = re.match("rediss?://", address) and web_url(re.sub("^redis", "http", address))
        if is_socket or is_server:
            return address
        raise RouterlabError(
            "state_url must be a URL like redis://localhost:6379, or a $VARIABLE that holds one."
        )

    def references(self) -> Iterator[tuple[str, str]]:
        """Yield each key that names a route, with that name."""
        yield "default_route", self.default_route
        if self.complexity_route:
            yield "complexity_route", self.complexity_route
        for name, route in self.routes.items():
            yield from ((f"routes.{name}.relay", spare) for spare in route.relay)
            if route.primary:
                yield f"routes.{name}.primary", route.primary

    def is_routed(self, model: str | None) -> bool:
        """Tell whether a request for this `model` is for the decider to route."""
        return self.routed_models is None or not model or model in self.routed_models

    def route_named(self, model: str | None) -> str | None:
        """Return the route whose name or `model` this is. Of several, the default route wins."""
        if model is None or model in self.routes:
            return model
        names = (self.default_route, *self.routes)
        return next((name for name in names if self.routes[name].model == model), None)

    def offered_models(self) -> list[str]:
        """Return the values of `model` that a client can ask for, and really gets."""
        if self.routed_models is None:
            return ["auto"]
        named = [name for name, route in self.routes.items() if route.url]
        return list(dict.fromkeys([*self.routed_models, *named]))

    def chain(self, name: str) -> list[str]:
        """Return a route, then those to try when it fails: its own group, then its primary's."""
        route = self.routes[name]
        above = [route.primary, *self.routes[route.primary].relay] if route.primary else []
        return list(dict.fromkeys([name, *route.relay, *above]))

    def routes_at_or_above(self, name: str) -> list[str]:
        """Return the routes that count as no weaker than this one."""
        chain = self.chain(name)
        return [*chain, self.complexity_route] if self.complexity_route else chain


def _file_digest(path: Path) -> str:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:  # loading the router will report it
        return f"nothing in {path.parent}"
