"""Finding a config and reading it."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from routerlab.config.kev_router import VARIABLES, kev_router_config
from routerlab.config.schema import Config
from routerlab.errors import RouterlabError

FILE_NAME = "routerlab.yaml"
OWN_PLACES = (FILE_NAME, f"router/{FILE_NAME}")
KEV_ROUTER_PLACES = ("kev-router.yaml", "kev-router.json", "~/.config/kev-router/config.yaml")


def find_config(given: str | os.PathLike[str] | None = None) -> Path | None:
    """Return the file to serve, or None if kev-router's environment variables are the config."""
    if given is None:
        named = os.environ.get("KEV_ROUTER_CONFIG")
        places = OWN_PLACES if named else OWN_PLACES + KEV_ROUTER_PLACES
        given = next((place for place in places if Path(place).expanduser().is_file()), named)
    if given:
        path = Path(given).expanduser()
        return path / FILE_NAME if path.is_dir() else path
    if not any(map(os.environ.get, VARIABLES.values())):
        raise RouterlabError(
            f"There is nothing to serve: none of {', '.join(OWN_PLACES + KEV_ROUTER_PLACES)} "
            "exists. Export a router, name a config file or its folder, or set "
            f"{', '.join(VARIABLES.values())}."
        )
    return None


def load_config(path: Path | None) -> Config:
    """Return the config in a file, or for None the one in kev-router's environment variables."""
    if path is None:
        return kev_router_config({}, "The environment")
    parse = json.loads if path.suffix == ".json" else YAML(typ="safe", pure=True).load
    keys = read_keys(path, parse)
    config = Config.check(keys, path) if keys.get("format") else kev_router_config(keys, path)
    return _with_paths_from(path.parent, config)


def _with_paths_from(folder: Path, config: Config) -> Config:
    """Return a config whose paths start at its file's folder, so that the folder can be moved."""
    changes: dict[str, object] = {}
    if config.records and config.records.path:
        records_path = (folder / config.records.path.expanduser()).absolute()
        changes["records"] = config.records.replace(path=records_path)
    if config.router:
        changes["router"] = folder / config.router.expanduser()
    if config.kev.checkpoint and (checkpoint := folder / config.kev.checkpoint).is_dir():
        changes["kev"] = config.kev.replace(checkpoint=str(checkpoint.resolve()))
    return config.replace(**changes)


def read_keys(path: Path, parse: Callable[[bytes], Any]) -> dict[str, Any]:
    """Return the keys of a YAML or JSON file."""
    try:
        keys = parse(path.read_bytes())
    except OSError as error:
        raise RouterlabError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    except (YAMLError, ValueError, RecursionError) as error:
        # The parser's message quotes the line, which may hold a secret.
        mark = getattr(error, "problem_mark", None)
        line = mark.line + 1 if mark else getattr(error, "lineno", None)
        where = f"line {line}" if line else "its encoding"
        raise RouterlabError(
            f"{path} is not valid YAML or JSON ({type(error).__name__}). Check {where}."
        ) from None
    if not isinstance(keys, dict | None):
        raise RouterlabError(f"{path} must hold keys and values, such as `routes:`.")
    return keys or {}
