"""The backbone and the pointer head, for training and for inference."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import peft
import torch
import transformers
from torch import Tensor, nn

from routerlab.errors import RouterlabError
from routerlab.kev.model.checkpoint import Checkpoint, Tensors
from routerlab.kev.model.prompt import Branch, Packed, Prompter

MAX_PACKED_TOKENS = 2048  # beyond this a square mask costs more than a second pass


class Reading(NamedTuple):
    logits: list[Tensor]  # per question, at temperature 1
    hidden: Tensor  # the state's mean hidden state, then each question's at its decision


class Network(nn.Module):
    """A checkpoint on its base, in float32. Weights that it leaves empty start fresh."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        settings = checkpoint.settings
        self.backbone = _load_backbone(checkpoint)
        config = self.backbone.config
        # Recurrent layers ignore masks, so there each question needs a sequence of its own.
        self.recurrent = "linear_attention" in (getattr(config, "layer_types", None) or ())
        if self.recurrent and settings.option_isolation:
            raise RouterlabError(
                f"{settings.base} has recurrent layers, which cannot isolate options. "
                "Use a base with attention alone, or no option_isolation."
            )
        self.prompter = Prompter(
            checkpoint.base_folder,
            settings.delimiters,
            settings.option_isolation,
            config.max_position_embeddings,
        )
        shape = config.hidden_size, settings.head_dim
        self.head = nn.ModuleDict({"q": nn.Linear(*shape), "k": nn.Linear(*shape)})
        if settings.weights == "lora":
            self.backbone = _with_adapter(self.backbone, checkpoint)
        if checkpoint.source or checkpoint.head:
            _check_fit("head", checkpoint.head, self.head.state_dict(), checkpoint)
            self.head.load_state_dict(checkpoint.head)
            if settings.weights == "lora":
                _check_fit("adapter", checkpoint.adapter, self.adapter(), checkpoint)
                peft.set_peft_model_state_dict(self.backbone, dict(checkpoint.adapter))

    def adapter(self) -> Tensors:
        return dict(peft.get_peft_model_state_dict(self.backbone, save_embedding_layers=False))

    def merge(self) -> None:
        """Fold the adapter into the base, for inference."""
        if isinstance(self.backbone, peft.PeftModel):
            self.backbone = self.backbone.merge_and_unload()
        self.eval().requires_grad_(False)

    def forward(self, batch: Sequence[Packed]) -> list[Reading]:
        """Several requests in one pass."""
        if not self.recurrent:
            rows = zip(batch, self._hidden(batch), strict=True)
            return [self._reading(packed, *_parts(packed, hidden)) for packed, hidden in rows]
        singles = [Packed(p.state, [branch]) for p in batch for branch in p.branches]
        parts = map(_parts, singles, self._hidden(singles))
        readings = []
        for packed in batch:
            own = [next(parts) for _ in packed.branches]
            readings.append(self._reading(packed, own[0][0], *(branch for _, branch in own)))
        return readings

    def read(self, packed: Packed) -> Reading:
        """One request of any length. Its state is run once, however many questions it has."""
        if self.packs(packed):
            return self.forward([packed])[0]
        cache = transformers.DynamicCache(config=self.backbone.config)
        state = self._run(torch.tensor([packed.state]), None, None, cache)[0]
        branches = [self._continue(packed.state, branch, cache) for branch in packed.branches]
        return self._reading(packed, state, *branches)

    def packs(self, packed: Packed) -> bool:
        return len(packed.branches) == 1 if self.recurrent else len(packed) <= MAX_PACKED_TOKENS

    def _continue(self, state: list[int], branch: Branch, cache: Any) -> Tensor:
        isolated = any(branch.options)
        mask = Packed(state, [branch]).visible(len(state))[None, None] if isolated else None
        positions = torch.tensor([branch.positions]) + len(state)
        return self._run(torch.tensor([branch.ids]), mask, positions, copy.deepcopy(cache))[0]

    def _hidden(self, batch: Sequence[Packed]) -> Tensor:
        # Padding is on the right, where no real token sees it.
        ids = nn.utils.rnn.pad_sequence([torch.tensor(p.ids) for p in batch], batch_first=True)
        if self.recurrent:
            return self._run(ids, None, None, None)
        positions = torch.zeros_like(ids)
        mask = torch.eye(ids.shape[1], dtype=torch.bool).repeat(len(batch), 1, 1, 1)
        for row, packed in enumerate(batch):
            positions[row, : len(packed)] = torch.tensor(packed.positions)
            mask[row, 0, : len(packed), : len(packed)] = packed.visible()
        return self._run(ids, mask, positions, None)

    def _run(
        self, ids: Tensor, mask: Tensor | None, positions: Tensor | None, cache: Any
    ) -> Tensor:
        device = next(self.head.parameters()).device
        inputs = [
            None if tensor is None else tensor.to(device) for tensor in (ids, mask, positions)
        ]
        model = getattr(self.backbone, "get_base_model", lambda: self.backbone)()
        # By position, as transformers has renamed the cache's keyword.
        hidden: Tensor = model(*inputs, cache, use_cache=cache is not None).last_hidden_state
        return hidden.float()

    def _reading(self, packed: Packed, state: Tensor, *branches: Tensor) -> Reading:
        logits, decisions = [], []
        with torch.autocast(state.device.type, enabled=False):
            for branch, hidden in zip(packed.branches, branches, strict=True):
                read = hidden[branch.read]
                query = self.head["q"](read[-1])
                logits.append(self.head["k"](read[:-1]) @ query / len(query) ** 0.5)
                decisions.append(read[-1])
        return Reading(logits, torch.cat([state.mean(dim=0), *decisions]))


def _parts(packed: Packed, hidden: Tensor) -> Sequence[Tensor]:
    sizes = [len(packed.state), *(len(branch.ids) for branch in packed.branches)]
    return list(hidden[: len(packed)].split(sizes))


def _load_backbone(checkpoint: Checkpoint) -> Any:
    folder = checkpoint.weights_folder
    bars, loader = transformers.utils.logging, cast(Any, transformers.AutoModelForCausalLM)
    bars_shown = bars.is_progress_bar_enabled()
    bars.disable_progress_bar()
    try:
        # Not AutoModel: for Qwen3.5 that is the multimodal wrapper, which no adapter key matches.
        model, report = loader.from_pretrained(
            folder,
            dtype=torch.float32,
            attn_implementation="sdpa",
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
    except Exception as error:
        raise RouterlabError(
            f"The base model in {folder} cannot be loaded ({error}). Fetch it again."
        ) from error
    finally:
        if bars_shown:
            bars.enable_progress_bar()
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("lm_head")):
        raise RouterlabError(f"The base model in {folder} lacks {missing[0]}. Fetch it again.")
    return model.base_model


def _with_adapter(backbone: Any, checkpoint: Checkpoint) -> Any:
    # Dropout is slow on a CPU, and Megatron's setting imports any module.
    ours = {"lora_dropout": 0.0, "inference_mode": False, "megatron_config": None}
    stored = {**checkpoint.adapter_config, **ours, "base_model_name_or_path": None}
    try:
        return peft.get_peft_model(backbone, peft.LoraConfig.from_peft_type(**stored))
    except (ValueError, TypeError, LookupError) as error:
        raise _misfit("adapter", str(error), checkpoint) from error


def _check_fit(part: str, stored: Tensors, needed: Tensors, checkpoint: Checkpoint) -> None:
    faults = [
        *(f"the key {key} matches nothing" for key in stored if key not in needed),
        *(f"the key {key} is missing" for key in needed if key not in stored),
        *(
            f"{key} has shape {list(stored[key].shape)} instead of {list(needed[key].shape)}"
            for key in stored
            if key in needed and stored[key].shape != needed[key].shape
        ),
    ]
    if faults:
        others = f", and {len(faults) - 1} more like it" if faults[1:] else ""
        raise _misfit(part, faults[0] + others, checkpoint)


def _misfit(part: str, fault: str, checkpoint: Checkpoint) -> RouterlabError:
    return RouterlabError(
        f"The {part} of {checkpoint.title} does not fit the base {checkpoint.settings.base}: "
        f"{fault}. Use the base that it was trained on, or fetch the checkpoint again."
    )
