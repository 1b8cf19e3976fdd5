"""kev-router's file, which has no `format`: the same keys, with that program's defaults."""

import logging
import os
from collections.abc import Mapping
from typing import Any

from routerlab.config.schema import Config, Route
from routerlab.errors import RouterlabError

log = logging.getLogger(__name__)

KEV_URL = "http://127.0.0.1:8009/v1/systemone"
CRITERIA = {
    "fast": "Plain facts, extracting, labelling, translating, short creative text, small edits",
    "code": "Writing, debugging or restructuring software, queries and scripts",
    "powerful": "Hard reasoning, design, analysis of long texts, decisions with much at stake",
}
VARIABLES = {name: f"KEV_ROUTER_TARGET_{name.upper()}" for name in CRITERIA}


def kev_router_config(file: Mapping[str, Any], source: object) -> Config:
    """Return the config that behaves as kev-router would with these keys."""
    keys = {key: _expand_variables(value) for key, value in file.items() if value is not None}
    routes = keys.setdefault("routes", _default_routes())
    names = [str(name) for name in routes] if isinstance(routes, Mapping) else []
    default = str(keys.pop("default_model", "fast"))
    if str(keys.setdefault("default_route", default)) not in names:
        keys["default_route"] = next(iter(names), "")
    if str(keys.setdefault("complexity_route", "powerful")) not in names:
        del keys["complexity_route"]
    if characters := os.environ.get("KEV_ROUTER_MAX_STATE_CHARS"):
        keys["max_state_chars"] = characters
    defaults = {"decide": "conversation", "lowconf_min_confidence": 0.5}
    config = Config.check(defaults | keys, source, strict=False)

    unknown = keys.keys() - Config.model_fields.keys()
    unknown |= {key for route in routes.values() for key in route} - Route.model_fields.keys()
    if unknown:
        log.warning("%s: ignoring the unknown keys %s.", source, sorted(map(str, unknown)))

    _check_client_key_stays_with_one_provider(config.routes, source)
    names_a_decider = config.router or config.kev.checkpoint or config.kev_url
    multimodal = (name for name, route in config.routes.items() if route.multimodal)
    return config.replace(
        routes=_with_implied_keys(config.routes),
        kev_url=config.kev_url if names_a_decider else KEV_URL,
        image_route=None if config.router else next(multimodal, None),
        # kev-router sends the latest message alone, but a stage cannot be rated without its turns.
        kev_reads_history=any(route.primary for route in config.routes.values()),
    )


def _default_routes() -> dict[str, Any]:
    return {
        name: {"target": {"type": "env", "env": VARIABLES[name]}, "criteria": criteria}
        for name, criteria in CRITERIA.items()
    }


def _expand_variables(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _expand_variables(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_expand_variables(item) for item in value]
    return os.path.expandvars(value) if isinstance(value, str) else value


def _with_implied_keys(routes: dict[str, Route]) -> dict[str, Route]:
    """Return the routes with what kev-router assumes of a key that is left out."""
    reserves = {name for route in routes.values() for name in (*route.relay, route.primary)}
    has_multimodal_route = any(route.multimodal for route in routes.values())
    completed = {}
    for name, route in routes.items():
        implied: dict[str, object] = {}
        if not _says_whose_key(route):
            implied["pass_client_key"] = True
        if route.criteria is None and name not in reserves:
            implied["criteria"] = ""  # so that it is offered to kev
        if has_multimodal_route and route.multimodal is None:
            implied["multimodal"] = False
        completed[name] = route.replace(**implied)
    return completed


def _check_client_key_stays_with_one_provider(routes: dict[str, Route], source: object) -> None:
    """Raise if, without the file saying so, several providers would get each client's key."""
    origins, by_default = set(), []
    for name, route in routes.items():
        gets_client_key = route.pass_client_key or not _says_whose_key(route)
        if route.url and route.remote and gets_client_key and not route.api_key_env:
            origins.add(str(route.url.origin()))
            if not _says_whose_key(route):
                by_default.append(name)
    if len(origins) > 1 and by_default:
        raise RouterlabError(
            f"{source} would send each client's key to several providers: "
            f"{', '.join(sorted(origins))}. In a config file, give each of the routes "
            f"{by_default} its own api_key_env, or pass_client_key: true or false."
        )


def _says_whose_key(route: Route) -> bool:
    return bool({"api_key_env", "pass_client_key"} & route.model_fields_set)
