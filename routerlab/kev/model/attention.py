"""Faster causal attention for a CPU, which skips the keys that come after a block of queries."""

import functools
from typing import Any

import torch
import transformers
from torch import Tensor, nn

QUERIES_PER_BLOCK = 96


def use_blocked_attention(backbone: Any, dtype: torch.dtype) -> None:
    """Make a transformers model compute its attention in blocks, in the given precision."""
    name = f"routerlab_{dtype}"
    transformers.AttentionInterface.register(name, functools.partial(_attend, dtype))
    backbone.set_attn_implementation(name)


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
    """Return attention over tensors of (batch, heads, tokens, width). With no mask it is causal."""
    query, key, value = (x.to(dtype).contiguous() for x in (query * scaling, key, value))
    cached_tokens = key.shape[2] - query.shape[2]
    blocks = []
    for start in range(0, query.shape[2], QUERIES_PER_BLOCK):
        rows = slice(start, start + QUERIES_PER_BLOCK)
        q = query[:, :, rows]
        end = cached_tokens + start + q.shape[2]
        k, v = key[:, :, :end], value[:, :, :end]
        if mask is None:
            everything = torch.ones(1, 1, q.shape[2], end, dtype=torch.bool)
            visible = everything.tril_(cached_tokens + start)
        else:
            visible = mask[:, :, rows, :end]
        if dtype == torch.float32:
            attended = nn.functional.scaled_dot_product_attention(
                q, k, v, visible, scale=1, enable_gqa=True
            )
        else:  # the fused kernel gains nothing from bfloat16, and plain products do
            attended = _attend_by_products(q, k, v, visible)
        blocks.append(attended.transpose(1, 2))
    return torch.cat(blocks, dim=1).float(), None


def _attend_by_products(q: Tensor, k: Tensor, v: Tensor, visible: Tensor) -> Tensor:
    batch, query_heads, queries, width = q.shape
    _, key_heads, keys, _ = k.shape
    # The query heads that share a key head are multiplied with it together, as more rows.
    grouped = q.reshape(batch, key_heads, -1, width)
    scores = (grouped @ k.mT).view(batch, query_heads, queries, keys)
    weights = scores.add_(torch.where(visible, 0, -torch.inf).to(q.dtype)).softmax(dim=-1)
    return (weights.view(batch, key_heads, -1, keys) @ v).view(batch, query_heads, queries, -1)
