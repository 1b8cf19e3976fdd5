"""The config for a trained router: one route per model, from the endpoints that the user names."""

import re
from collections.abc import Mapping
from itertools import count
from typing import Any, TypeAlias

from yarl import URL

from routerlab.config.schema import Config
from routerlab.errors import RouterlabError
from routerlab.routers.policy import Policy
from routerlab.urls import USUAL_KEYS, is_remote, web_url

# By model: a base URL, or a mapping of route keys.
Endpoints: TypeAlias = Mapping[str, str | Mapping[str, Any]]

SECRET_PARAMETER = re.compile("key|token|secret|sig|pass|auth|code|credential", re.IGNORECASE)


def plan(policy: Policy, endpoints: Endpoints | None, owners: dict[str, str]) -> dict[str, Any]:
    """The keys of routerlab.yaml. `owners` holds what each variable stands for, and grows."""
    given = checked_endpoints(endpoints, policy.models)
    score = dict(zip(policy.models, policy.score.tolist(), strict=True))
    routes = {}
    for model in policy.models:
        keys = given.get(model, {})
        route: dict[str, Any] = {"target": keys.get("target"), "model": model}
        if route["target"] is None:
            route["target"] = {"type": "env", "env": _variable("TARGET", model, owners)}
        if not keys.get("pass_client_key") and (key := _key_variable(route, owners)):
            route["api_key_env"] = key
        route["relay"] = [other for other in policy.models if score[other] > score[model]]
        routes[model] = route | {key: value for key, value in keys.items() if value is not None}
    return {"format": 1, "default_route": max(score, key=score.__getitem__), "routes": routes}


def checked_endpoints(
    endpoints: Endpoints | None, models: tuple[str, ...]
) -> dict[str, dict[str, Any]]:
    if not isinstance(endpoints, Mapping | None):
        raise RouterlabError(f"endpoints must map each of the models {list(models)} to a base URL.")
    given = {}
    for model, endpoint in (endpoints or {}).items():
        if model not in models:
            raise RouterlabError(
                f"endpoints names {model!r}, which this router does not know. "
                f"Its models are {list(models)}."
            )
        given[model] = dict(endpoint) if isinstance(endpoint, Mapping) else {"target": endpoint}
        if any(map(_holds_secret, _urls(given[model].get("target")))):
            raise RouterlabError(
                f"The URL for {model!r} holds a password or a key, and an export stores no secret. "
                "Put the key in an environment variable and give {'target': URL, 'api_key_env': "
                "NAME}, or leave this endpoint out to have the whole URL read from one."
            )
    return given


def describe(config: Config) -> list[str]:
    """One line for each variable that the routes read."""
    uses: dict[tuple[str, str], list[str]] = {}
    for name, route in config.routes.items():
        if route.target.env:
            uses.setdefault((route.target.env, "the base URL of {}"), []).append(name)
        if route.api_key_env:
            purpose = "the key for {}" + (", if it needs one" if route.target.env else "")
            uses.setdefault((route.api_key_env, purpose), []).append(name)
    width = max((len(variable) for variable, _ in uses), default=0)
    return [
        f"  {variable:{width}}  {purpose.format(', '.join(names))}"
        for (variable, purpose), names in uses.items()
    ]


def origins(target: object) -> list[URL]:
    return [url.origin() for url in _urls(target)]


def _urls(target: object) -> list[URL]:
    texts = target.values() if isinstance(target, Mapping) else [target]
    return [url for text in texts if isinstance(text, str) and (url := web_url(text))]


def _holds_secret(url: URL) -> bool:
    return bool(url.user or url.password) or any(map(SECRET_PARAMETER.search, url.query))


def _key_variable(route: Mapping[str, Any], owners: dict[str, str]) -> str | None:
    for origin in origins(route["target"]):
        if not is_remote(origin):
            return None
        return USUAL_KEYS.get(str(origin)) or _variable("KEY", str(origin), owners)
    return _variable("KEY", route["model"], owners)


def _variable(kind: str, owner: str, owners: dict[str, str]) -> str:
    """A name that no other model or origin has, so that no key goes to the wrong provider."""
    words = re.findall("[A-Z0-9]+", re.sub("^https?://", "", owner).upper())
    stem = "_".join(["ROUTERLAB", kind, *words])
    names = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
    return next(name for name in names if owners.setdefault(name, owner) == owner)
