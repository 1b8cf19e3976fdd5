"""Writing an export's routerlab.yaml, and updating it without losing the user's edits."""

import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from routerlab.config.files import FILE_NAME, read_keys
from routerlab.config.schema import Config
from routerlab.export.routes import CREDENTIAL_KEYS, RouteKeys, origins

HEADING = "Edit this freely: exporting again keeps your changes. docs/config.md lists the keys."


def updated_document(
    file: Path, old_keys: Mapping[str, Any], new_keys: Mapping[str, Any], given: RouteKeys
) -> Any:
    """Return the YAML document that `file` should hold now. Nothing is written.

    Args:
        old_keys: What the last export wanted to write. Whatever differs from it is the user's.
        new_keys: What this export wants to write.
        given: The endpoints named in this call, which overrule the user's edits.
    """
    document = read_keys(file, _yaml().load) if file.exists() else {}
    if not document:
        new_document = _styled(dict(new_keys))
        new_document.yaml_set_start_comment(HEADING)
        return new_document
    Config.check(document, file)
    document["router"] = new_keys["router"]
    for key in ("default_route", "routed_models", "other_models"):
        if new_keys.get(key) != old_keys.get(key) == document.get(key):
            document[key] = _styled(new_keys.get(key))
    routes, old_routes, new_routes = document["routes"], old_keys["routes"], new_keys["routes"]
    for model, new in new_routes.items():
        if model in routes:
            _update_route(routes[model], old_routes.get(model, {}), new, set(given.get(model, ())))
        else:
            routes[_styled(model)] = _styled(new)
    _remove_routes(document, {m: old for m, old in old_routes.items() if m not in new_routes})
    return document


def dump_document(document: object) -> str:
    """Return a document as YAML, with its comments."""
    _yaml().dump(document, text := io.StringIO())
    return text.getvalue()


def _update_route(route: CommentedMap, old: Any, new: Any, given_keys: set[str]) -> None:
    """Apply each key that has changed, unless the user has edited it and not given it again."""

    def is_unedited(key: str) -> bool:
        return bool(old) and route.get(key) == old.get(key)

    changed = [key for key in new | old if new.get(key) != old.get(key)]
    changed = [key for key in changed if key in given_keys or is_unedited(key)]
    # The credentials for one provider must not reach another.
    if origins(new["target"]) != origins(route.get("target")):
        if "target" in changed:
            changed += CREDENTIAL_KEYS
        else:  # the user has moved the route
            changed = [key for key in changed if key in given_keys or key not in CREDENTIAL_KEYS]
    for key in changed:
        if new.get(key) is None and key not in route.ca.items:
            route.pop(key, None)
        else:  # a key that carries a comment stays, if only as null
            route[key] = _styled(new.get(key))


def _remove_routes(document: Any, as_written: RouteKeys) -> None:
    """Remove these routes, except those that the user has edited or something still refers to."""
    routes = document["routes"]
    present = [model for model in as_written if model in routes]
    # The weaker go first, as their relay lists name the stronger.
    for model in sorted(present, key=lambda model: -len(as_written[model]["relay"])):
        has_comment = model in routes.ca.items or "#" in dump_document(routes[model])
        is_named = any(name == model for _, name in Config.check(document, FILE_NAME).references())
        if routes[model] == as_written[model] and not (has_comment or is_named):
            del routes[model]


def _styled(value: Any) -> Any:
    """Return a value with lists on one line, and quotes around text that YAML could misread."""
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
