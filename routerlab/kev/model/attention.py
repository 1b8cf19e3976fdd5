"""Faster attention for a CPU: by blocks of queries, each against the keys that precede its end."""

import functools
from typing import Any

import torch
import transformers
from torch import Tensor, nn

BLOCK = 96


def _attend(
    dtype: torch.dtype,
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    scaling: float,
    **_: Any,
) -> tuple[Tensor, None]:
    """Tensors are batch x heads x tokens x width. Without a mask, attention is plainly causal."""
    query, key, value = (x.to(dtype).contiguous() for x in (query * scaling, key, value))
    earlier, blocks = key.shape[2] - query.shape[2], []
    for start in range(0, query.shape[2], BLOCK):
        q = query[:, :, start : start + BLOCK]
        end = earlier + start + q.shape[2]
        k, v = key[:, :, :end], value[:, :, :end]
        if mask is None:
            seen = torch.ones(1, 1, q.shape[2], end, dtype=torch.bool).tril_(earlier + start)
        else:
            seen = mask[:, :, start : start + BLOCK, :end]
        if dtype == torch.float32:
            mixed = nn.functional.scaled_dot_product_attention(
                q, k, v, seen, scale=1, enable_gqa=True
            )
        else:
            # The fused kernel gains nothing from bfloat16, and plain products do.
            shared = (*k.shape[:2], -1)  # the query heads that share a key head, as more rows
            scores = (q.reshape(*shared, q.shape[3]) @ k.mT).view(*q.shape[:3], end)
            weights = scores.add_(torch.where(seen, 0, -torch.inf).to(dtype)).softmax(dim=-1)
            mixed = (weights.view(*shared, end) @ v).view(*q.shape[:3], -1)
        blocks.append(mixed.transpose(1, 2))
    return torch.cat(blocks, dim=1).float(), None


def use_blocked_attention(backbone: Any, dtype: torch.dtype) -> None:
    name = f"routerlab_{dtype}"
    transformers.AttentionInterface.register(name, functools.partial(_attend, dtype))
    backbone.set_attn_implementation(name)
