"""A fitted router on disk: `router.json`, and the arrays that it names by checksum."""

import dataclasses
import hashlib
import json
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from routerlab.config.schema import MANIFEST
from routerlab.errors import RouterlabError
from routerlab.export.atomic import replace_file
from routerlab.export.encoder_copy import COPY_NAME, copy_encoder, is_local, remove_copies
from routerlab.kev.api import backend_of, kev_from_stored
from routerlab.routers.base import (
    FittedState,
    Router,
    fitted_state,
    make_learner,
    options,
    with_state,
)
from routerlab.routers.policy import Policy
from routerlab.text import RoutingText
from routerlab.wire.values import as_builtin

FORMAT = 1
KEV_PREFIX = "kev/"  # starts the names of the arrays that are a local kev's adapter and head
# The routers that can be exported. A manifest picks from these, and can never name its own code.
KINDS = {
    "blend": ("routerlab.routers.blend", "BlendRouter"),
    "kev": ("routerlab.routers.kev.router", "KevRouter"),
    "knn": ("routerlab.routers.knn", "KNNRouter"),
}


def kind_of(router: object) -> str | None:
    """Return the name of a router's class in an export, or None if it cannot be exported."""
    place = type(router).__module__, type(router).__name__
    return next((kind for kind in KINDS if KINDS[kind] == place), None)


def check_exportable(router: Router, with_encoder: bool = False) -> None:
    """Raise unless this is one of routerlab's own routers, with an encoder if one is asked for."""
    if not kind_of(router):
        name = getattr(router, "class_name", type(router).__name__)
        raise RouterlabError(
            f"{name} cannot be exported: an export holds data and no code, so the endpoint runs "
            "only routerlab's own routers. Choose one of those."
        )
    if with_encoder and "encoder" not in options(router):
        raise RouterlabError(
            "with_encoder is for the blend and KNN, and does not copy kev's base model. "
            "Leave it out, and give the serving machine that model's Hugging Face cache."
        )


def router_as_data(router: Router) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """Return one of our own fitted routers as JSON values and named arrays."""
    state = fitted_state(router)
    predictor, policy = state.predictor, state.predictor.policy
    arguments = {name: value for name, value in options(router).items() if name != "kev"}
    kev_values, kev_arrays = backend_of(predictor.kev).to_stored() if predictor.kev else (None, {})
    arrays = {**predictor.arrays(), **{KEV_PREFIX + k: array for k, array in kev_arrays.items()}}
    values = {
        "kind": kind_of(router),
        "options": as_builtin(arguments),
        "kev": kev_values,
        "text": dataclasses.asdict(state.text),
        "models": policy.models,
        "dropped": policy.dropped,
        "chooses_among": policy.only,
        "score": policy.score.tolist(),
        "cost": policy.cost.tolist(),
        "curve": state.curve,
    }
    return values, {name: np.ascontiguousarray(array) for name, array in arrays.items()}


def router_from_data(values: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Router:
    """Return the router of which `router_as_data` gave these values and arrays."""
    arguments = dict(values["options"])
    if values.get("kev"):
        kev_names = [name for name in arrays if name.startswith(KEV_PREFIX)]
        kev_arrays = {name.removeprefix(KEV_PREFIX): arrays.pop(name) for name in kev_names}
        arguments["kev"] = kev_from_stored(values["kev"], kev_arrays)

    module, class_name = KINDS[values["kind"]]
    router: Router = getattr(import_module(module), class_name)(**arguments)
    score, cost = np.array([values["score"], values["cost"]], float)
    policy = Policy(tuple(values["models"]), score, cost, tuple(values.get("dropped", ())))
    predictor = make_learner(router).load(policy.among(values.get("chooses_among")), arrays)
    text = RoutingText(**values["text"])
    return with_state(router, FittedState(predictor, text, curve=values["curve"]))


def write_router(router: Router, folder: Path, with_encoder: bool = False) -> None:
    """Replace the router in `folder`. A reader finds the old one or the new one, whole."""
    check_exportable(router, with_encoder)
    values, arrays = router_as_data(router)
    folder.mkdir(parents=True, exist_ok=True)

    arguments, encoder = values["options"], fitted_state(router).predictor.learner.encoder_name
    # An encoder in a folder always comes along, or the export could not be moved.
    if encoder and (with_encoder or is_local(encoder)):
        arguments["encoder"] = copy_encoder(encoder, folder)
    content = safetensors.numpy.save(arrays)
    arrays_file = folder / _arrays_file_name(content)
    manifest = {"format": FORMAT, **values, "arrays": arrays_file.name}

    replace_file(arrays_file, content)
    replace_file(folder / MANIFEST, json.dumps(manifest, allow_nan=False).encode())
    for stale in set(folder.glob("arrays-*.safetensors")) - {arrays_file}:
        stale.unlink()
    remove_copies(folder, but=arguments.get("encoder"))


def read_router(folder: Path) -> Router:
    """Return the router that `write_router` saved in a folder."""
    try:
        return _load(json.loads((folder / MANIFEST).read_bytes()), folder)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise RouterlabError(
            f"The router in {folder} is missing or damaged ({type(error).__name__}: {error}). "
            "Export it again."
        ) from error


def _load(manifest: dict[str, Any], folder: Path) -> Router:
    if manifest["format"] != FORMAT or manifest["kind"] not in KINDS:
        raise RouterlabError(
            f"The router in {folder} is of kind {manifest['kind']!r} in format "
            f"{manifest['format']!r}, which this routerlab does not know. Upgrade routerlab."
        )
    content = (folder / Path(manifest["arrays"]).name).read_bytes()
    if _arrays_file_name(content) != manifest["arrays"]:
        raise ValueError(f"the checksum of {manifest['arrays']} is wrong")
    arguments, arrays = manifest["options"], safetensors.numpy.load(content)

    if COPY_NAME.fullmatch(arguments.get("encoder", "")):
        arguments["encoder"] = str(folder.absolute() / arguments["encoder"])
        if not Path(arguments["encoder"]).is_dir():
            raise FileNotFoundError(arguments["encoder"])
    return router_from_data(manifest, arrays)


def _arrays_file_name(content: bytes) -> str:
    return f"arrays-{hashlib.sha256(content).hexdigest()[:16]}.safetensors"
