"""An export: routerlab.yaml, which is the user's to edit, and the router in a folder beside it."""

import contextlib
import io
import json
import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from routerlab.config.files import FILE_NAME, find_config, load_config, read_keys
from routerlab.config.plan import (
    CREDENTIAL_KEYS,
    Endpoints,
    RouteKeys,
    checked_endpoints,
    describe,
    origins,
    plan,
    with_known_endpoints,
)
from routerlab.config.saved import (
    MANIFEST,
    check_exportable,
    read_router,
    replace_file,
    write_router,
)
from routerlab.config.schema import Config
from routerlab.errors import RouterlabError
from routerlab.routers.base import Router

TRAINED = "trained"
LAST_PLAN = "plan.json"  # what the last export wrote: whatever differs from it is the user's
LITTER = {".DS_Store", ".gitkeep", ".ipynb_checkpoints"}
HEADING = "Edit this freely: exporting again keeps your changes. docs/config.md lists the keys."


@dataclass(frozen=True, repr=False)
class Export:
    """Where a router was saved. It can be used as a path, and prints how to serve it."""

    folder: Path
    config: Config = field(compare=False)

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        variables = describe(self.config)
        return "\n".join(
            [
                f"The router is saved in {self.folder}.",
                *(["Set these environment variables:", *variables] if variables else []),
                "Serve it with:",
                f"  python -m routerlab.serve {shlex.quote(str(self.folder))}",
            ]
        )


def save_router(
    router: Router[Any],
    folder: str | os.PathLike[str] = "router",
    endpoints: Endpoints | None = None,
    *,
    with_encoder: bool = False,
) -> Export:
    """Save a fitted router, at its present K and cost weight, for `python -m routerlab.serve`.

    Args:
        folder: A new folder, or an earlier export, whose routerlab.yaml keeps your edits.
        endpoints: For each model, a base URL or a mapping of route keys. One that is left out
            stays as it was, or as `collect` was told, or is read from an environment variable
            that the result names.
        with_encoder: Copy the encoder in, so that the folder serves with no network.
    """
    check_exportable(router, with_encoder)
    folder = Path(folder).expanduser().absolute()
    try:
        return _save(router, folder, checked_endpoints(endpoints, router.models), with_encoder)
    except OSError as error:
        raise RouterlabError(
            f"The router cannot be saved in {folder}: {error.strerror}. Choose another folder."
        ) from error


def load_router(folder: str | os.PathLike[str] = "router") -> Router[Any]:
    """An exported router, with its `.curve`. Save `.at(cost_weight=...)` to serve another point."""
    config = load_config(find_config(Path(folder)))
    if config.router is None:
        raise RouterlabError(f"The config in {folder} names no trained router. Give an export.")
    return read_router(config.router)


def _save(router: Router[Any], folder: Path, given: RouteKeys, with_encoder: bool) -> Export:
    file, last = folder / FILE_NAME, _last_plan(folder)
    earlier = {model: keys for model, keys in last["endpoints"].items() if model in router.models}
    endpoints = earlier | given
    completed = with_known_endpoints(router, endpoints, for_file=True)
    keys = plan(router.policy, completed, last["variables"])

    document: Any = read_keys(file, _yaml().load) if file.exists() else {}
    if document:
        Config.check(document, file)
        _merge(document, last["keys"], keys, given)
    else:
        document = _styled({"format": 1, "router": TRAINED} | keys)
        document.yaml_set_start_comment(HEADING)
    document["router"] = TRAINED
    config = Config.check(document, f"The config for {folder}")

    write_router(router, folder / TRAINED, with_encoder)
    replace_file(file, _dump(document).encode())
    record = {"keys": keys, "endpoints": endpoints, "variables": last["variables"]}
    replace_file(folder / TRAINED / LAST_PLAN, json.dumps(record).encode())
    return Export(folder, config)


def _last_plan(folder: Path) -> dict[str, Any]:
    ours = any((folder / TRAINED / name).exists() for name in (MANIFEST, LAST_PLAN))
    if not ours and folder.exists() and (held := {p.name for p in folder.iterdir()} - LITTER):
        raise RouterlabError(
            f"{folder} holds something other than an exported router, such as {min(held)}. "
            "Choose a new or an empty folder."
        )
    last: dict[str, Any] = {"keys": {"routes": {}}, "endpoints": {}, "variables": {}}
    # Without the record, everything in the file counts as the user's.
    with contextlib.suppress(OSError, ValueError, TypeError):
        last |= json.loads((folder / TRAINED / LAST_PLAN).read_bytes())
    return last


def _merge(document: Any, old: Any, new: Any, given: Mapping[str, Mapping[str, Any]]) -> None:
    """Carry into the user's file what changed from the `old` plan to the `new` one."""
    if document["default_route"] == old.get("default_route"):
        document["default_route"] = _styled(new["default_route"])
    routes = document["routes"]
    for model, now in new["routes"].items():
        if model not in routes:
            routes[_styled(model)] = _styled(now)
            continue
        _merge_route(routes[model], old["routes"].get(model, {}), now, {*given.get(model, ())})

    gone = [model for model in old["routes"] if model in routes and model not in new["routes"]]
    # The weaker go first, as their relay lists name the stronger.
    for model in sorted(gone, key=lambda model: -len(old["routes"][model]["relay"])):
        commented = model in routes.ca.items or "#" in _dump(routes[model])
        needed = any(name == model for _, name in Config.check(document, FILE_NAME).references())
        if routes[model] == old["routes"][model] and not (commented or needed):
            del routes[model]


def _merge_route(route: CommentedMap, before: Any, now: Any, asked: set[str]) -> None:
    """Apply each changed key that the user has not edited, or has now `asked` for."""
    old_origins = origins(route.get("target"))
    changed = [
        key
        for key in now | before
        if now.get(key) != before.get(key)
        and (key in asked or (before and route.get(key) == before.get(key)))
    ]
    # The credentials for one provider must not reach another.
    if "target" in changed and origins(now["target"]) != old_origins:
        changed += CREDENTIAL_KEYS
    elif origins(now["target"]) != old_origins:  # the user has moved the route
        changed = [key for key in changed if key in asked or key not in CREDENTIAL_KEYS]
    for key in changed:
        _put(route, key, now.get(key))


def _put(route: CommentedMap, key: str, value: object) -> None:
    if value is None and key not in route.ca.items:
        route.pop(key, None)
    else:  # a key that carries a comment stays, if only as null
        route[key] = _styled(value)


def _styled(value: Any) -> Any:
    """Lists on one line, and quotes around any text that a YAML reader could take for more."""
    if isinstance(value, dict):
        return CommentedMap((_styled(key), _styled(item)) for key, item in value.items())
    if isinstance(value, list):
        items = CommentedSeq(map(_styled, value))
        items.fa.set_flow_style()
        return items
    if isinstance(value, str) and not re.fullmatch(r"[A-Za-z][\w./-]{3,}", value, re.ASCII):
        return DoubleQuotedScalarString(value)
    return value


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    return yaml


def _dump(document: object) -> str:
    _yaml().dump(document, text := io.StringIO())
    return text.getvalue()
