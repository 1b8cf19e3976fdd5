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
    """The file to serve. None means that kev-router's environment variables are the config."""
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
    if path is None:
        return kev_router_config({}, "The environment")
    keys = read_keys(
        path, json.loads if path.suffix == ".json" else YAML(typ="safe", pure=True).load
    )
    config = Config.check(keys, path) if keys.get("format") else kev_router_config(keys, path)
    # Paths are relative to the file, so that its folder can be moved.
    if config.records and config.records.path:
        place = (path.parent / config.records.path.expanduser()).absolute()
        config = config.model_copy(
            update={"records": config.records.model_copy(update={"path": place})}
        )
    if config.router:
        return config.model_copy(update={"router": path.parent / config.router.expanduser()})
    if config.kev.checkpoint and (folder := path.parent / config.kev.checkpoint).is_dir():
        kev = config.kev.model_copy(update={"checkpoint": str(folder.resolve())})
        return config.model_copy(update={"kev": kev})
    return config


def read_keys(path: Path, parse: Callable[[bytes], Any]) -> dict[str, Any]:
    """The keys of a YAML or JSON file."""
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
