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
    keys = {key: _expanded(value) for key, value in file.items() if value is not None}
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

    settled: dict[str, Any] = {"routes": _settled(config.routes, source)}
    if not (config.router or config.kev.checkpoint or config.kev_url):
        settled["kev_url"] = KEV_URL
    return config.model_copy(update=settled)


def _default_routes() -> dict[str, Any]:
    return {
        name: {"target": {"type": "env", "env": VARIABLES[name]}, "criteria": criteria}
        for name, criteria in CRITERIA.items()
    }


def _expanded(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _expanded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_expanded(item) for item in value]
    return os.path.expandvars(value) if isinstance(value, str) else value


def _settled(routes: dict[str, Route], source: object) -> dict[str, Route]:
    """What a route's silence means there: it is offered to kev and gets the client's key, and
    it leaves images to any route that is marked multimodal."""
    reserves = {name for route in routes.values() for name in (*route.relay, route.primary)}
    sighted = any(route.multimodal for route in routes.values())
    settled, origins, open_question = {}, set(), []
    for name, route in routes.items():
        silent = not {"api_key_env", "pass_client_key"} & route.model_fields_set
        implied: dict[str, object] = {"pass_client_key": True} if silent else {}
        if route.criteria is None and name not in reserves:
            implied["criteria"] = ""
        if sighted and route.multimodal is None:
            implied["multimodal"] = False
        settled[name] = route.model_copy(update=implied)
        if route.url and route.remote and settled[name].pass_client_key and not route.api_key_env:
            origins.add(str(route.url.origin()))
            open_question += [name] if silent else []
    if len(origins) > 1 and open_question:
        raise RouterlabError(
            f"{source} would send each client's key to several providers: "
            f"{', '.join(sorted(origins))}. In a config file, give each of the routes "
            f"{open_question} its own api_key_env, or pass_client_key: true or false."
        )
    return settled
