"""Faster linear layers for a CPU. Everything between them stays in float32."""

import functools

import scipy.linalg
import torch
from torch import Tensor, nn

ROTATION = 64  # inputs that are mixed with each other before rounding to int8


class FloatLinear(nn.Module):
    """float32 or bfloat16, with weights laid out once for oneDNN where torch has it."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__()
        self._dtype, self._weight, self._bias = dtype, weight.data.to(dtype), bias
        if torch.backends.mkldnn.is_available() and (
            dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported()
        ):
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, 256)

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self._dtype)
        if self._weight.is_mkldnn:
            y: Tensor = torch.ops.mkldnn._linear_pointwise(x, self._weight, None, "none", [], "")
        else:
            y = nn.functional.linear(x, self._weight)
        return y.float() if self._bias is None else y + self._bias


class Int8Linear(nn.Module):
    """Weights scaled per output and activations per token, both in int8.

    A few huge activations would round all the others to zero. So both sides are first turned by
    the same orthogonal matrix, which spreads outliers and leaves the product unchanged.
    """

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight, scale = _to_int8(linear.weight)
        self._weight, self._scale, self._bias = weight.T.contiguous(), scale.T, linear.bias

    def forward(self, x: Tensor) -> Tensor:
        rounded, scale = _to_int8(x.flatten(end_dim=-2))
        y: Tensor = torch._int_mm(rounded, self._weight).float().mul_(scale).mul_(self._scale)
        return (y if self._bias is None else y + self._bias).view(*x.shape[:-1], -1)


def _to_int8(rows: Tensor) -> tuple[Tensor, Tensor]:
    width = rows.shape[1]
    size = min(ROTATION, width & -width)
    turned = _rotation(size)(rows.reshape(-1, size)).view(-1, width)
    scale = turned.abs().amax(dim=1, keepdim=True).clamp_(min=1e-12) / 127
    return turned.div_(scale).round_().to(torch.int8), scale


@functools.cache
def _rotation(size: int) -> FloatLinear:
    return FloatLinear(torch.tensor(scipy.linalg.hadamard(size) / size**0.5), None, torch.float32)


def cpu_has_bfloat16() -> bool:
    return any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16", "bf16")))


def fast_linear(linear: nn.Linear, precision: str) -> nn.Module:
    if precision == "int8":
        return Int8Linear(linear)
    return FloatLinear(linear.weight, linear.bias, getattr(torch, precision))
