"""kev's checkpoint format: a LoRA adapter and a pointer head, for a base that lives elsewhere."""

import functools
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

import pydantic
import safetensors.torch
import torch
from numpy.typing import NDArray

from routerlab.errors import RouterlabError
from routerlab.kev.backend import StoredKev
from routerlab.kev.model.hub import ADAPTER, ADAPTER_CONFIG, HEAD, locate_base, locate_checkpoint
from routerlab.kev.request import Json

STARTER = Path(__file__).parents[1] / "starter"
STARTER_TITLE = "routerlab's starter on SmolLM2-135M"

Tensors = dict[str, torch.Tensor]


class CheckpointSettings(pydantic.BaseModel, frozen=True):
    """The settings that head.pt holds beside the head's weights, under kev's own names."""

    base: str
    base_revision: str | None = None
    lora: int = 0  # the adapter's rank
    head_dim: pydantic.PositiveInt = 256
    option_isolation: bool = False
    special_embeddings: bool = False
    temperature: float = pydantic.Field(1.0, gt=0, allow_inf_nan=False)
    weights: Literal["lora", "full"] = "lora"
    lora_placement: Literal["full"] = "full"
    delimiters: tuple[str, str, str, str, str] | None = None  # routerlab's own addition

    @property
    def pinned_base(self) -> str:
        return f"{self.base}@{self.base_revision}" if self.base_revision else self.base


@dataclass(frozen=True, eq=False, repr=False)
class Checkpoint:
    """A checkpoint in memory. One that is yet to be trained has an empty head and adapter."""

    title: str
    settings: CheckpointSettings
    head: Tensors
    adapter: Tensors = field(default_factory=dict)
    adapter_config: Json = field(default_factory=dict)
    source: str | None = None  # the name that reads it again, unless it is only in memory

    @functools.cached_property
    def base_folder(self) -> Path:
        settings = self.settings
        return locate_base(settings.pinned_base, needs_weights=settings.weights == "lora")[0]

    @functools.cached_property
    def weights_folder(self) -> Path:
        """The folder of the language model's weights: the base's, or the checkpoint's own."""
        if self.settings.weights == "lora":
            return self.base_folder
        return locate_checkpoint(self.source or "")[0]

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of the settings and the weights."""
        # The base is gigabytes, so its files count by size and time rather than by content.
        files = [file for file in sorted(self.weights_folder.iterdir()) if file.is_file()]
        stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        described = json.dumps([self.settings.model_dump(), self.adapter_config, stamps])
        weights = safetensors.torch.save(self.head | self.adapter)
        return hashlib.sha256(described.encode() + weights).hexdigest()

    def with_temperature(self, temperature: float) -> Self:
        return replace(self, settings=self.settings.model_copy(update={"temperature": temperature}))

    def write(self, folder: Path) -> None:
        """Write the adapter and the head into a folder, in kev's format."""
        (folder / ADAPTER_CONFIG).write_text(json.dumps(self.adapter_config, indent=2) + "\n")
        (folder / ADAPTER).write_bytes(safetensors.torch.save(self.adapter, {"format": "pt"}))
        # The head comes last and in one step, so a folder that has it holds a whole checkpoint.
        draft = folder / f"{HEAD}.draft"
        torch.save(self.settings.model_dump() | {"head": self.head}, draft)
        draft.replace(folder / HEAD)

    def to_stored(self) -> StoredKev:
        """Return the checkpoint as the JSON values and the arrays that an export holds."""
        values = {
            "title": self.title,
            "settings": self.settings.model_dump(),
            "adapter_config": self.adapter_config,
            "source": self.source if self.settings.weights == "full" else None,
        }
        head = {f"head/{name}": tensor.numpy() for name, tensor in self.head.items()}
        adapter = {f"adapter/{name}": tensor.numpy() for name, tensor in self.adapter.items()}
        return values, head | adapter

    @classmethod
    def from_stored(cls, values: Json, arrays: Mapping[str, NDArray[Any]]) -> Self:
        def tensors_under(prefix: str) -> Tensors:
            names = [name for name in arrays if name.startswith(prefix)]
            return {name.removeprefix(prefix): torch.tensor(arrays[name]) for name in names}

        return cls(
            title=values["title"],
            settings=CheckpointSettings(**values["settings"]),
            head=tensors_under("head/"),
            adapter=tensors_under("adapter/"),
            adapter_config=values["adapter_config"],
            source=values["source"],
        )


def read_checkpoint(name: str) -> Checkpoint:
    """Return the checkpoint in a folder, the one with a Hub id, or the bundled "starter"."""
    if name == "starter" and not Path(name, HEAD).exists():
        folder, source, title = STARTER, name, STARTER_TITLE
    else:
        folder, source = locate_checkpoint(name)
        title = Path(source).name if source == str(folder) else name
    if not (folder / HEAD).is_file():
        raise RouterlabError(f"{name} has no {HEAD}, so it is not a kev checkpoint. Name one.")
    settings, head = _read_head(folder / HEAD)
    if settings.weights != ("lora" if (folder / ADAPTER).exists() else "full"):
        raise RouterlabError(
            f"{name} says that its weights are {settings.weights!r}, but {ADAPTER} is "
            f"{'missing' if settings.weights == 'lora' else 'there'}. Fetch the checkpoint again."
        )
    settings = settings.model_copy(update=_find_base(settings, folder))
    if settings.weights == "full":
        return Checkpoint(title, settings, head, source=source)
    try:
        adapter = _as_float32(safetensors.torch.load((folder / ADAPTER).read_bytes()))
        config = dict(json.loads((folder / ADAPTER_CONFIG).read_bytes()))
    except (OSError, ValueError, TypeError, safetensors.SafetensorError) as error:
        raise RouterlabError(
            f"The adapter of {name} cannot be read ({error}). Fetch the checkpoint again."
        ) from error
    return Checkpoint(title, settings, head, adapter, config, source)


def pin_base(base: str, *, needs_weights: bool = True) -> dict[str, str | None]:
    """Return settings that name a base exactly: an absolute folder, or a Hub id and its commit."""
    folder, source = locate_base(base, needs_weights=needs_weights)
    if source == str(folder):
        return {"base": source, "base_revision": None}
    return {"base": source.partition("@")[0], "base_revision": folder.name}


def _find_base(settings: CheckpointSettings, folder: Path) -> dict[str, str | None]:
    """Look for a checkpoint's base in its folder, then beside it, then by its name alone."""
    for place in (folder / settings.base, folder.parent / settings.base):
        if (place / "config.json").is_file():
            return pin_base(str(place))
    return pin_base(settings.pinned_base, needs_weights=settings.weights == "lora")


def _read_head(file: Path) -> tuple[CheckpointSettings, Tensors]:
    try:
        stored = torch.load(file, map_location="cpu", weights_only=True)
        return CheckpointSettings(**stored), _as_float32(stored["head"])
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        raise RouterlabError(
            f"{file} has a `{fault['loc'][0]}` that routerlab cannot use ({fault['msg']}). "
            "Name another checkpoint."
        ) from None
    except Exception as error:
        raise RouterlabError(
            f"{file} is damaged, or holds more than a head's tensors and plain settings "
            f"({type(error).__name__}). Fetch the checkpoint again."
        ) from error


def _as_float32(tensors: Tensors) -> Tensors:
    return {name: tensor.detach().float().contiguous() for name, tensor in tensors.items()}
