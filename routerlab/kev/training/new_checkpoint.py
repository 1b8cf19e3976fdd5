"""Where training starts when there is no checkpoint yet."""

from pathlib import Path

import torch
from torch import nn

from routerlab.errors import RouterlabError
from routerlab.kev.model.checkpoint import Checkpoint, CheckpointSettings, pin_base
from routerlab.kev.model.hub import locate_base
from routerlab.kev.model.network import Network
from routerlab.kev.model.prompt import DELIMITERS, load_tokenizer
from routerlab.kev.training.schedule import check_counts

ADAPTED_LAYERS = [
    *("q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"),
    *("in_proj_qkv", "in_proj_z", "in_proj_a", "in_proj_b", "out_proj"),  # recurrent layers'
]
# A borrowed delimiter starts with the embedding of one of these. A base has often never seen its
# spare tokens, and then cannot tell them apart.
INITIAL_WORDS = ("\n", "Question", "-", ".", "Answer")


def new_checkpoint(
    base: str, rank: int = 16, head_dim: int = 256, option_isolation: bool = False
) -> Checkpoint:
    """Return the settings of an untrained kev on a base model, with no weights yet."""
    check_counts(rank=rank, head_dim=head_dim)
    folder, source = locate_base(base)
    borrowed = _borrowed_delimiters(folder)
    settings = CheckpointSettings.model_validate(
        {
            **pin_base(source),
            "lora": rank,
            "head_dim": head_dim,
            "option_isolation": option_isolation,
            "special_embeddings": bool(borrowed),
            "delimiters": tuple(borrowed) or None,
        }
    )
    config = {
        "peft_type": "LORA",
        "task_type": "FEATURE_EXTRACTION",
        "base_model_name_or_path": settings.base,
        "r": rank,
        "lora_alpha": 2 * rank,
        "target_modules": ADAPTED_LAYERS,
        "trainable_token_indices": {"embed_tokens": [*borrowed.values()]} if borrowed else None,
    }
    return Checkpoint(f"a new kev on {base}", settings, head={}, adapter_config=config)


def _borrowed_delimiters(base: Path) -> dict[str, int]:
    """Return five spare tokens to use as delimiters, with their ids; none if the base has kev's."""
    tokenizer = load_tokenizer(base)
    if set(DELIMITERS) <= tokenizer.get_vocab().keys():
        return {}
    added = sorted(tokenizer.added_tokens_decoder.items())
    spare = [(token.content, token_id) for token_id, token in added if token.special]
    if len(spare) < len(DELIMITERS):
        raise RouterlabError(
            f"The base in {base} has {len(spare)} special tokens, and kev needs "
            f"{len(DELIMITERS)} as delimiters. Use another base, such as Qwen3 or SmolLM2."
        )
    return dict(spare[-len(DELIMITERS) :])


def prepare_delimiters(network: Network, checkpoint: Checkpoint) -> None:
    """Make the embeddings of borrowed delimiters ready to train, if the checkpoint has any."""
    trainable = checkpoint.adapter_config.get("trainable_token_indices")
    if not trainable:
        return
    embedding = network.backbone.get_input_embeddings()  # peft's wrapper around the base's table
    (table,) = (module for module in embedding.modules() if isinstance(module, nn.Embedding))
    (trained_rows,) = (weight for weight in embedding.parameters() if weight.requires_grad)
    if not checkpoint.adapter:
        first_ids = [network.prompt_builder.tokens(word)[0] for word in INITIAL_WORDS]
        with torch.no_grad():
            trained_rows.copy_(table.weight[first_ids])

    def look_up(ids: torch.Tensor) -> torch.Tensor:
        matches = ids[..., None] == ids.new_tensor(trainable["embed_tokens"])
        is_delimiter, row = matches.max(dim=-1)
        trained = nn.functional.embedding(row, trained_rows)
        return torch.where(is_delimiter[..., None], trained, table(ids))

    # peft's own look-up copies the whole table on every pass, forward and back.
    embedding.forward = look_up
