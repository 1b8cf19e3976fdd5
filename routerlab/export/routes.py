"""The config for a trained router: one route per model, from the endpoints that the user names."""

import json
import re
from collections.abc import Mapping
from itertools import count
from typing import Any, TypeAlias

from yarl import URL

from routerlab.config.files import FILE_NAME
from routerlab.config.schema import Config
from routerlab.errors import RouterlabError
from routerlab.providers.names import model_id
from routerlab.providers.prices import read_price
from routerlab.routers.base import Router, fitted_state
from routerlab.urls import USUAL_KEYS, is_remote, web_url
from routerlab.wire.values import as_builtin

# By model: a base URL, or a mapping of route keys.
Endpoints: TypeAlias = Mapping[str, str | Mapping[str, Any]]
RouteKeys: TypeAlias = dict[str, dict[str, Any]]

CREDENTIAL_KEYS = ("api_key_env", "headers")  # these must never follow a route to another origin
SECRET_PARAMETER = re.compile("key|token|secret|sig|pass|auth|code|credential", re.IGNORECASE)
MAX_VARIABLES_LISTED = 12
MAX_NAMES_IN_A_LINE = 3


def config_keys(router: Router, endpoints: RouteKeys, variables: dict[str, str]) -> dict[str, Any]:
    """Return the keys of routerlab.yaml that serve a fitted router.

    Args:
        variables: Each environment variable named so far, with the model or origin that it is for.
            New ones are added to it.
    """
    policy = fitted_state(router).predictor.policy
    score = {policy.models[index]: float(policy.score[index]) for index in policy.allowed}
    routes = {}
    for name in score:
        keys = {key: value for key, value in endpoints.get(name, {}).items() if value is not None}
        url = next(iter(_urls(keys.get("target"))), None)
        route = {
            "target": keys.get("target")
            or {"type": "env", "env": _new_variable("TARGET", name, variables)},
            "model": model_id(name, url),
        }
        if not keys.get("pass_client_key") and (key := _key_variable(name, url, variables)):
            route["api_key_env"] = key
        route["relay"] = [other for other in score if score[other] > score[name]]
        routes[name] = route | keys
    config: dict[str, Any] = {"format": 1, "default_route": max(score, key=score.__getitem__)}
    if current := fitted_state(router).current:
        known = endpoints.get(current, {})
        asked_for = routes.get(current, known).get("model") or model_id(current, None)
        config["routed_models"] = ["auto", asked_for]
        # A program's calls to its provider's other models must not reach another vendor.
        usual = origins(routes.get(current, known).get("target"))
        is_same_provider = usual and usual == origins(routes[config["default_route"]]["target"])
        if config["default_route"] != current and not is_same_provider:
            config["other_models"] = "refuse"
    return config | {"routes": routes}


def check_endpoints(endpoints: Endpoints | None, router: Router) -> RouteKeys:
    """Return the endpoints that a user gave as JSON values, or raise if one cannot be exported.

    They may name any model that the router was fitted on, whether or not it chooses that one.
    """
    models = fitted_state(router).predictor.policy.models
    if not isinstance(endpoints, Mapping | None):
        raise RouterlabError(f"endpoints must map each of the models {list(models)} to a base URL.")
    given = {}
    for name, endpoint in (endpoints or {}).items():
        if hasattr(endpoint, "predict"):
            continue  # it took part in `collect`, whose `models` may be given here as they are
        if name not in models:
            raise RouterlabError(
                f"endpoints names {name!r}, which this router does not know. "
                f"Its models are {list(models)}."
            )
        keys = endpoint if isinstance(endpoint, Mapping) else {"target": endpoint}
        given[name] = _as_json(name, keys)
        if _holds_secret(given[name].get("target")):
            raise RouterlabError(
                f"The URL for {name!r} holds a password or a key, and an export stores no secret. "
                "Put the key in an environment variable and give {'target': URL, 'api_key_env': "
                "NAME}, or leave this endpoint out to have the whole URL read from one."
            )
    return given


def with_known_endpoints(router: Router, given: RouteKeys, *, for_file: bool) -> RouteKeys:
    """Return the given endpoints, completed by what the router's experiment knew of its models.

    Args:
        for_file: Leave out a URL that holds a secret, so that it is read from a variable.
    """
    endpoints = {}
    for name in fitted_state(router).predictor.policy.models:
        known, own = (
            _as_json(name, fitted_state(router).endpoints.get(name, {})),
            given.get(name, {}),
        )
        if own.get("target") and origins(own["target"]) != origins(known.get("target")):
            of_old_server = (*CREDENTIAL_KEYS, "protocols")
            known = {key: value for key, value in known.items() if key not in of_old_server}
        if known.get("model") and not known.get("target"):
            # A file of results names a provider's model, which a gateway may spell another way.
            known["model"] = model_id(known["model"], next(iter(_urls(own.get("target"))), None))
        if for_file and _holds_secret(known.get("target")):
            del known["target"]
        endpoints[name] = known | own
    return endpoints


def storable_endpoints(endpoints: Mapping[str, Mapping[str, Any]]) -> RouteKeys:
    """Return an experiment's endpoints as JSON values, without any URL that holds a secret."""
    stored = {name: _as_json(name, keys) for name, keys in endpoints.items()}
    for keys in stored.values():
        if _holds_secret(keys.get("target")):
            del keys["target"]
    return stored


def describe_variables(config: Config) -> list[str]:
    """Return a line for each environment variable that is read, or for each kind if many."""
    uses: dict[tuple[str, str], list[str]] = {}
    for name, route in config.routes.items():
        if route.target.env:
            uses.setdefault((route.target.env, "the base URL of {}"), []).append(name)
        if route.api_key_env:
            purpose = "the key for {}" + (", if it needs one" if route.target.env else "")
            uses.setdefault((route.api_key_env, purpose), []).append(name)
        for variable in route.header_variables:
            uses.setdefault((variable, "a header for {}"), []).append(name)
    lines = [
        (variable, purpose.format(_few(names, "models")))
        for (variable, purpose), names in uses.items()
    ]
    if len(lines) > MAX_VARIABLES_LISTED:
        by_purpose: dict[str, list[str]] = {}
        for variable, purpose in uses:
            by_purpose.setdefault(purpose, []).append(variable)
        lines = [
            (_few(variables, f"that {FILE_NAME} names"), purpose.format("each model"))
            for purpose, variables in by_purpose.items()
        ]
    width = max((len(variables) for variables, _ in lines), default=0)
    return [f"  {variables:{width}}  {purpose}" for variables, purpose in lines]


def _few(names: list[str], others: str) -> str:
    """Return all of a few names, or the first of many with a count of the others."""
    if len(names) <= MAX_NAMES_IN_A_LINE:
        return ", ".join(names)
    return f"{names[0]} and {len(names) - 1} more {others}"


def origins(target: object) -> list[URL]:
    """Return the scheme, host and port of each URL in a route's `target`."""
    return [url.origin() for url in _urls(target)]


def _urls(target: object) -> list[URL]:
    texts = target.values() if isinstance(target, Mapping) else [target]
    return [url for text in texts if isinstance(text, str) and (url := web_url(text))]


def _as_json(name: str, keys: Mapping[str, Any]) -> dict[str, Any]:
    """Return a model's mapping as a file holds it, with its price in numbers."""
    keys = dict(keys)
    if keys.get("price") is not None:
        keys["price"] = read_price(keys["price"], keys.get("model") or name).as_keys()
    plain: dict[str, Any] = json.loads(json.dumps(as_builtin(keys), default=str))
    return plain


def _holds_secret(target: object) -> bool:
    return any(
        url.user or url.password or any(map(SECRET_PARAMETER.search, url.query))
        for url in _urls(target)
    )


def _key_variable(name: str, url: URL | None, variables: dict[str, str]) -> str | None:
    if url is None:
        return _new_variable("KEY", name, variables)
    if not is_remote(url):
        return None
    return USUAL_KEYS.get(origin := str(url.origin())) or _new_variable("KEY", origin, variables)


def _new_variable(kind: str, purpose: str, variables: dict[str, str]) -> str:
    """Return a name that no other model or origin has, so no key goes to the wrong provider."""
    words = re.findall("[A-Z0-9]+", re.sub("^https?://", "", purpose).upper())
    stem = "_".join(["ROUTERLAB", kind, *words])
    names = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
    return next(name for name in names if variables.setdefault(name, purpose) == purpose)
