"""The language model (the backbone) and the pointer head, for training and for inference.

The head scores an option by comparing the hidden state at its end with that at the decision token.
"""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import peft
import torch
import transformers
from torch import Tensor, nn

from routerlab.errors import RouterlabError
from routerlab.kev.model.checkpoint import Checkpoint, Tensors
from routerlab.kev.model.prompt import Branch, PackedRequest, PromptBuilder

MAX_PACKED_TOKENS = 2048  # beyond this a square mask costs more than a second pass


class NetworkOutput(NamedTuple):
    """What the network computes for one request."""

    logits: list[Tensor]  # for each question, one for each option, at temperature 1
    hidden: Tensor  # the state's mean hidden state, then each question's at its decision


class Network(nn.Module):
    """A checkpoint on its base, in float32. Weights that it lacks start at random."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        settings = checkpoint.settings
        self.backbone = _load_backbone(checkpoint)
        config = self.backbone.config
        # Recurrent layers ignore masks, so there each question needs a sequence of its own.
        layer_types = getattr(config, "layer_types", None) or ()
        self.is_recurrent = "linear_attention" in layer_types
        if self.is_recurrent and settings.option_isolation:
            raise RouterlabError(
                f"{settings.base} has recurrent layers, which cannot isolate options. "
                "Use a base with attention alone, or no option_isolation."
            )
        self.prompt_builder = PromptBuilder(
            checkpoint.base_folder,
            settings.delimiters,
            settings.option_isolation,
            config.max_position_embeddings,
        )
        shape = config.hidden_size, settings.head_dim
        self.head = nn.ModuleDict({"q": nn.Linear(*shape), "k": nn.Linear(*shape)})
        if settings.weights == "lora":
            self.backbone = _with_adapter(self.backbone, checkpoint)
        is_trained = checkpoint.source or checkpoint.head
        if is_trained:
            _check_fit("head", checkpoint.head, self.head.state_dict(), checkpoint)
            self.head.load_state_dict(checkpoint.head)
            if settings.weights == "lora":
                _check_fit("adapter", checkpoint.adapter, self.adapter(), checkpoint)
                peft.set_peft_model_state_dict(self.backbone, dict(checkpoint.adapter))

    def adapter(self) -> Tensors:
        """Return the adapter's weights, under the names that peft saves them by."""
        return dict(peft.get_peft_model_state_dict(self.backbone, save_embedding_layers=False))

    def merge_adapter(self) -> None:
        """Fold the adapter into the base, for inference."""
        if isinstance(self.backbone, peft.PeftModel):
            self.backbone = self.backbone.merge_and_unload()
        self.eval().requires_grad_(False)

    def forward(self, batch: Sequence[PackedRequest]) -> list[NetworkOutput]:
        """Run several requests in one pass, and return the output of each."""
        if self.is_recurrent:
            return self._forward_recurrent(batch)
        rows = zip(batch, self._hidden_states(batch), strict=True)
        return [self._apply_head(packed, *_split(packed, hidden)) for packed, hidden in rows]

    def run_one(self, packed: PackedRequest) -> NetworkOutput:
        """Run one request of any length. Its state is run once, however many questions it has."""
        if self.fits_one_pass(packed):
            return self.forward([packed])[0]
        cache = transformers.DynamicCache(config=self.backbone.config)
        (state,) = self._run_backbone(torch.tensor([packed.state]), cache=cache)
        branches = [self._run_branch(packed.state, branch, cache) for branch in packed.branches]
        return self._apply_head(packed, state, branches)

    def fits_one_pass(self, packed: PackedRequest) -> bool:
        """Tell whether a request is best run as a single sequence."""
        return len(packed.branches) == 1 if self.is_recurrent else len(packed) <= MAX_PACKED_TOKENS

    def _forward_recurrent(self, batch: Sequence[PackedRequest]) -> list[NetworkOutput]:
        """Give each question a sequence of its own, which starts with a copy of the state."""
        sequences = [
            PackedRequest(packed.state, [branch]) for packed in batch for branch in packed.branches
        ]
        split_sequences = map(_split, sequences, self._hidden_states(sequences))
        outputs = []
        for packed in batch:
            by_question = [next(split_sequences) for _ in packed.branches]
            state, _ = by_question[0]
            branches = [branch for _, (branch,) in by_question]
            outputs.append(self._apply_head(packed, state, branches))
        return outputs

    def _run_branch(self, state: list[int], branch: Branch, cache: Any) -> Tensor:
        """Return the hidden states of a branch, given the cache that running its state left."""
        mask = None
        if any(branch.option_numbers):  # its options are isolated
            mask = PackedRequest(state, [branch]).attention_mask(first=len(state))[None, None]
        ids, positions = torch.tensor([branch.ids]), torch.tensor([branch.positions]) + len(state)
        return self._run_backbone(ids, mask, positions, copy.deepcopy(cache))[0]

    def _hidden_states(self, batch: Sequence[PackedRequest]) -> Tensor:
        """Return the last layer's states, of shape (requests, tokens, width)."""
        # Padding is on the right, where no real token sees it.
        rows = [torch.tensor(packed.ids) for packed in batch]
        ids = nn.utils.rnn.pad_sequence(rows, batch_first=True)
        if self.is_recurrent:
            return self._run_backbone(ids)
        positions = torch.zeros_like(ids)
        mask = torch.eye(ids.shape[1], dtype=torch.bool).repeat(len(batch), 1, 1, 1)
        for row, packed in enumerate(batch):
            positions[row, : len(packed)] = torch.tensor(packed.positions)
            mask[row, 0, : len(packed), : len(packed)] = packed.attention_mask()
        return self._run_backbone(ids, mask, positions)

    def _run_backbone(
        self,
        ids: Tensor,
        mask: Tensor | None = None,
        positions: Tensor | None = None,
        cache: Any = None,
    ) -> Tensor:
        device = next(self.head.parameters()).device
        inputs = [
            None if tensor is None else tensor.to(device) for tensor in (ids, mask, positions)
        ]
        has_adapter = isinstance(self.backbone, peft.PeftModel)
        model = self.backbone.get_base_model() if has_adapter else self.backbone
        # The cache is passed by position, as transformers has renamed its keyword before.
        hidden: Tensor = model(*inputs, cache, use_cache=cache is not None).last_hidden_state
        return hidden.float()

    def _apply_head(
        self, packed: PackedRequest, state: Tensor, branches: Sequence[Tensor]
    ) -> NetworkOutput:
        """Return a request's output, given the hidden states of its state and of each branch."""
        logits, decisions = [], []
        with torch.autocast(state.device.type, enabled=False):
            for branch, hidden in zip(packed.branches, branches, strict=True):
                head_inputs = hidden[branch.head_inputs]
                option_ends, decision = head_inputs[:-1], head_inputs[-1]
                query = self.head["q"](decision)
                logits.append(self.head["k"](option_ends) @ query / len(query) ** 0.5)
                decisions.append(decision)
        return NetworkOutput(logits, torch.cat([state.mean(dim=0), *decisions]))


def _split(packed: PackedRequest, hidden: Tensor) -> tuple[Tensor, list[Tensor]]:
    """Return the hidden states of a request's state, and those of each of its branches."""
    sizes = [len(packed.state), *(len(branch.ids) for branch in packed.branches)]
    state, *branches = hidden[: len(packed)].split(sizes)
    return state, branches


def _load_backbone(checkpoint: Checkpoint) -> Any:
    folder = checkpoint.weights_folder
    logging = transformers.utils.logging
    loader = cast(Any, transformers.AutoModelForCausalLM)
    bars_shown = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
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
            logging.enable_progress_bar()
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("lm_head")):
        raise RouterlabError(f"The base model in {folder} lacks {missing[0]}. Fetch it again.")
    return model.base_model


def _with_adapter(backbone: Any, checkpoint: Checkpoint) -> Any:
    # Dropout is slow on a CPU, and Megatron's setting imports any module.
    overrides = {"lora_dropout": 0.0, "inference_mode": False, "megatron_config": None}
    stored = {**checkpoint.adapter_config, **overrides, "base_model_name_or_path": None}
    try:
        return peft.get_peft_model(backbone, peft.LoraConfig.from_peft_type(**stored))
    except (ValueError, TypeError, LookupError) as error:
        raise _mismatch_error("adapter", str(error), checkpoint) from error


def _check_fit(part: str, stored: Tensors, needed: Tensors, checkpoint: Checkpoint) -> None:
    """Raise unless the stored tensors have exactly the names and shapes that are needed."""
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
        raise _mismatch_error(part, faults[0] + others, checkpoint)


def _mismatch_error(part: str, fault: str, checkpoint: Checkpoint) -> RouterlabError:
    return RouterlabError(
        f"The {part} of {checkpoint.title} does not fit the base {checkpoint.settings.base}: "
        f"{fault}. Use the base that it was trained on, or fetch the checkpoint again."
    )
