"""Where training starts when there is no checkpoint yet."""

from pathlib import Path

import torch

from routerlab.errors import RouterlabError
from routerlab.kev.model.checkpoint import Checkpoint, Settings, pinned
from routerlab.kev.model.hub import locate_base
from routerlab.kev.model.network import Network
from routerlab.kev.model.prompt import DELIMITERS, load_tokenizer

ADAPTED = [
    *("q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"),
    *("in_proj_qkv", "in_proj_z", "in_proj_a", "in_proj_b", "out_proj"),  # recurrent layers'
]
# A borrowed delimiter starts as one of these. A base has often never seen its spare tokens, and
# then cannot tell them apart.
STAND_INS = ("\n", "Question", "-", ".", "Answer")


def check_counts(**counts: object) -> None:
    for name, count in counts.items():
        if not isinstance(count, int) or count < 1:
            raise RouterlabError(f"{name} is {count!r}. Give a whole number, 1 or more.")


def fresh_checkpoint(
    base: str, rank: int = 16, head_dim: int = 256, option_isolation: bool = False
) -> Checkpoint:
    check_counts(rank=rank, head_dim=head_dim)
    folder, source = locate_base(base)
    borrowed = _borrowed_delimiters(folder)
    settings = Settings.model_validate(
        pinned(source)
        | {"lora": rank, "head_dim": head_dim, "option_isolation": option_isolation}
        | {"special_embeddings": bool(borrowed), "delimiters": tuple(borrowed) or None}
    )
    config = {
        "peft_type": "LORA",
        "task_type": "FEATURE_EXTRACTION",
        "base_model_name_or_path": settings.base,
        "r": rank,
        "lora_alpha": 2 * rank,
        "target_modules": ADAPTED,
        "trainable_token_indices": {"embed_tokens": [*borrowed.values()]} if borrowed else None,
    }
    return Checkpoint(f"a new kev on {base}", settings, {}, {}, config)


def _borrowed_delimiters(base: Path) -> dict[str, int]:
    """Five spare tokens with their ids, or none if the base has kev's own."""
    tokenizer = load_tokenizer(base)
    if set(DELIMITERS) <= tokenizer.get_vocab().keys():
        return {}
    spare = [(t.content, i) for i, t in sorted(tokenizer.added_tokens_decoder.items()) if t.special]
    if len(spare) < len(DELIMITERS):
        raise RouterlabError(
            f"The base in {base} has {len(spare)} special tokens, and kev needs "
            f"{len(DELIMITERS)} as delimiters. Use another base, such as Qwen3 or SmolLM2."
        )
    return dict(spare[-len(DELIMITERS) :])


def prepare_delimiters(network: Network, checkpoint: Checkpoint) -> None:
    """Give trained delimiters their first values if they are new, and a cheap look-up."""
    if not (trained := checkpoint.adapter_config.get("trainable_token_indices")):
        return
    embedding = network.backbone.get_input_embeddings()
    (rows,) = (p for p in embedding.parameters() if p.requires_grad)
    table = embedding.token_adapter.get_base_layer()
    if not checkpoint.adapter:
        rows.data = table.weight[[network.prompter.tokens(word)[0] for word in STAND_INS]]

    def look_up(ids: torch.Tensor) -> torch.Tensor:
        # peft's own copies the whole table on every pass, forward and back.
        found, row = (ids[..., None] == ids.new_tensor(trained["embed_tokens"])).max(dim=-1)
        return torch.where(found[..., None], torch.nn.functional.embedding(row, rows), table(ids))

    embedding.forward = look_up
