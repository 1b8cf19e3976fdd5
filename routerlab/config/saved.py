"""A fitted router on disk: `router.json`, and the arrays that it names by checksum."""

import dataclasses
import hashlib
import json
import os
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from routerlab.config.encoder_copy import COPY_NAME, copy_encoder, remove_copies
from routerlab.errors import RouterlabError
from routerlab.kev import Kev
from routerlab.routers.base import Router
from routerlab.routers.policy import Policy
from routerlab.text import RoutingText

FORMAT = 1
MANIFEST = "router.json"
KEV = "kev/"  # starts the names of the arrays that are a local kev's adapter and head
# A manifest picks from this list, and can never name code of its own.
KINDS = {
    "blend": ("routerlab.routers.blend", "BlendRouter"),
    "kev": ("routerlab.routers.kev", "KevRouter"),
    "knn": ("routerlab.routers.knn", "KNNRouter"),
}


def check_exportable(router: object, with_encoder: bool = False) -> None:
    kind = type(router)
    if (kind.__module__, kind.__name__) not in KINDS.values():
        name = getattr(router, "class_name", kind.__name__)
        raise RouterlabError(
            f"{name} cannot be exported: an export holds data and no code, so the endpoint runs "
            "only routerlab's own routers. Choose one of those."
        )
    if with_encoder and not hasattr(router, "encoder"):
        raise RouterlabError(
            "with_encoder is for the blend and KNN, and does not copy kev's base model. "
            "Leave it out, and give the serving machine that model's Hugging Face cache."
        )


def write_router(router: Router[Any], folder: Path, with_encoder: bool = False) -> None:
    """Replace the router in `folder`. A reader finds the old one or the new one, whole."""
    check_exportable(router, with_encoder)
    folder.mkdir(parents=True, exist_ok=True)
    options = router.options()
    # An encoder in a folder always comes along, or the export could not be moved.
    if "encoder" in options and (with_encoder or Path(options["encoder"]).is_dir()):
        options["encoder"] = copy_encoder(options["encoder"], folder)
    policy, named, kev = router.policy, router.arrays(), None
    if hasattr(router, "kev"):
        kev, weights = router.kev.saved()
        named = named | {KEV + name: array for name, array in weights.items()}
    arrays = safetensors.numpy.save(
        {name: np.ascontiguousarray(array) for name, array in named.items()}
    )
    arrays_file = folder / _arrays_name(arrays)
    manifest = {
        "format": FORMAT,
        "kind": router.kind,
        "options": options,
        "kev": kev,
        "text": dataclasses.asdict(router.text),
        "models": policy.models,
        "score": policy.score.tolist(),
        "cost": policy.cost.tolist(),
        "arrays": arrays_file.name,
        "curve": router.measured,
    }
    replace_file(arrays_file, arrays)
    replace_file(folder / MANIFEST, json.dumps(manifest, allow_nan=False).encode())
    for stale in set(folder.glob("arrays-*.safetensors")) - {arrays_file}:
        stale.unlink()
    remove_copies(folder, but=options.get("encoder"))


def read_router(folder: Path) -> Router[Any]:
    try:
        return _restore(json.loads((folder / MANIFEST).read_bytes()), folder)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise RouterlabError(
            f"The router in {folder} is missing or damaged ({type(error).__name__}: {error}). "
            "Export it again."
        ) from error


def _restore(manifest: dict[str, Any], folder: Path) -> Router[Any]:
    if manifest["format"] != FORMAT or manifest["kind"] not in KINDS:
        raise RouterlabError(
            f"The router in {folder} is of kind {manifest['kind']!r} in format "
            f"{manifest['format']!r}, which this routerlab does not know. Upgrade routerlab."
        )
    arrays = (folder / Path(manifest["arrays"]).name).read_bytes()
    if _arrays_name(arrays) != manifest["arrays"]:
        raise ValueError(f"the checksum of {manifest['arrays']} is wrong")
    module, name = KINDS[manifest["kind"]]
    options, named = manifest["options"], safetensors.numpy.load(arrays)
    weights = {key.removeprefix(KEV): named.pop(key) for key in [*named] if key.startswith(KEV)}
    if COPY_NAME.fullmatch(options.get("encoder", "")):
        options["encoder"] = str(folder.absolute() / options["encoder"])
        if not Path(options["encoder"]).is_dir():
            raise FileNotFoundError(options["encoder"])
    if manifest.get("kev"):
        options = options | {"kev": Kev.restore(manifest["kev"], weights)}
    router: Router[Any] = getattr(import_module(module), name)(**options)
    means = np.array([manifest["score"], manifest["cost"]], float)
    policy = Policy(tuple(manifest["models"]), *means)
    router.restore(RoutingText(**manifest["text"]), policy, named)
    router.measured = manifest["curve"]
    return router


def _arrays_name(content: bytes) -> str:
    return f"arrays-{hashlib.sha256(content).hexdigest()[:16]}.safetensors"


def replace_file(path: Path, content: bytes) -> None:
    """Write a file so that no reader, and no crash, sees half of it."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as scratch:
        with (draft := Path(scratch, path.name)).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
