"""An export: routerlab.yaml, which is the user's to edit, and the router in a folder beside it."""

import contextlib
import json
import os
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from routerlab.config.files import FILE_NAME, find_config, load_config
from routerlab.config.schema import MANIFEST, Config
from routerlab.errors import RouterlabError
from routerlab.export.atomic import replace_file
from routerlab.export.config_file import dump_document, updated_document
from routerlab.export.router_files import (
    check_exportable,
    read_router,
    write_router,
)
from routerlab.export.routes import (
    Endpoints,
    RouteKeys,
    check_endpoints,
    config_keys,
    describe_variables,
    with_known_endpoints,
)
from routerlab.routers.base import Router, fitted_state

TRAINED = "trained"
LAST_EXPORT = "plan.json"  # what the last export wrote: whatever differs from it is the user's
BY_MODEL_IN_USE = ("routed_models", "other_models")
IGNORED_FILES = {".DS_Store", ".gitkeep", ".ipynb_checkpoints"}


@dataclass(frozen=True, repr=False)
class Export:
    """Where a router was saved. It can be used as a path, and prints how to serve it."""

    folder: Path
    config: Config = field(compare=False)
    point: str = field(compare=False)  # what was saved, in words

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        variables = describe_variables(self.config)
        return "\n".join(
            [
                f"The router is saved in {self.folder}.",
                f"Its point is {self.point}.",
                *(["Set these environment variables:", *variables] if variables else []),
                "Serve it with:",
                f"  python -m routerlab.serve {shlex.quote(str(self.folder))}",
            ]
        )


def save_router(
    router: Router,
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
        with_encoder: Copy the encoder in, so that the folder serves with no network. A
            sentence-transformers model is converted to ONNX, so that it needs no torch either.

    Returns:
        The folder's path, which displays the variables to set and the command to run.

    >>> rl.save_router(study.router(), "router", {"SmolLM2-135M": "http://localhost:8000/v1"})
    The router is saved in ...
    """
    check_exportable(router, with_encoder)
    folder = Path(folder).expanduser().absolute()
    try:
        return _save(router, folder, check_endpoints(endpoints, router), with_encoder)
    except OSError as error:
        raise RouterlabError(
            f"The router cannot be saved in {folder}: {error.strerror}. Choose another folder."
        ) from error


def load_router(folder: str | os.PathLike[str] = "router") -> Router:
    """Return the fitted router in an export's folder, with its `.curve`.

    To serve another point of the curve, save it again:

    >>> exported = study.export("router")
    >>> _ = rl.save_router(rl.load_router("router").at(cost_weight=0.3), "router")
    >>> rl.load_router("router").cost_weight
    0.3
    """
    config = load_config(find_config(Path(folder)))
    if config.router is None:
        raise RouterlabError(f"The config in {folder} names no trained router. Give an export.")
    return read_router(config.router)


def _save(router: Router, folder: Path, given: RouteKeys, with_encoder: bool) -> Export:
    file, last = folder / FILE_NAME, _read_last_export(folder)
    known = fitted_state(router).predictor.policy.models  # another point may use them again
    earlier = {model: keys for model, keys in last["endpoints"].items() if model in known}
    endpoints = earlier | given
    completed = with_known_endpoints(router, endpoints, for_file=True)
    keys = config_keys(router, completed, last["variables"])
    if "routed_models" not in keys:  # a reopened router no longer knows the model in use
        keys |= {key: last["keys"][key] for key in BY_MODEL_IN_USE if key in last["keys"]}
        if "routed_models" in keys and keys["default_route"] != last["keys"]["default_route"]:
            keys["other_models"] = "refuse"
    document = updated_document(file, last["keys"], {"format": 1, "router": TRAINED} | keys, given)
    config = Config.check(document, f"The config for {folder}")

    write_router(router, folder / TRAINED, with_encoder)
    replace_file(file, dump_document(document).encode())
    record = {"keys": keys, "endpoints": endpoints, "variables": last["variables"]}
    replace_file(folder / TRAINED / LAST_EXPORT, json.dumps(record).encode())
    return Export(folder, config, _describe_point(router))


def _describe_point(router: Router) -> str:
    if len(router.models) == 1:
        return f"{router.models[0]} alone"
    k = f", K={router.k}" if router.k else ""
    return f"{type(router).__name__}{k}, cost weight {router.cost_weight:g}"


def _read_last_export(folder: Path) -> dict[str, Any]:
    """Return what the last export into a folder wrote, or raise if it holds something else."""
    is_export = any((folder / TRAINED / name).exists() for name in (MANIFEST, LAST_EXPORT))
    if (
        not is_export
        and folder.exists()
        and (held := {p.name for p in folder.iterdir()} - IGNORED_FILES)
    ):
        raise RouterlabError(
            f"{folder} holds something other than an exported router, such as {min(held)}. "
            "Choose a new or an empty folder."
        )
    last: dict[str, Any] = {"keys": {"routes": {}}, "endpoints": {}, "variables": {}}
    # Without the record, everything in the file counts as the user's.
    with contextlib.suppress(OSError, ValueError, TypeError):
        last |= json.loads((folder / TRAINED / LAST_EXPORT).read_bytes())
    return last
