"""Faster linear layers for a CPU. Everything between them stays in float32.

torch has no public name for its two fastest kernels. Each is tried once on a small matrix, and
where a release has dropped or changed it, a slower public operation takes its place.
"""

import functools
import math
from collections.abc import Callable

import scipy.linalg
import torch
from torch import Tensor, nn

ROTATION_SIZE = 64  # the number of inputs that are mixed with each other before rounding to int8
TYPICAL_TOKENS = 256  # oneDNN lays out weights for inputs of about this length


def fast_linear(linear: nn.Linear, precision: str) -> nn.Module:
    """Return a layer for inference that computes the same as `linear`, in the given precision."""
    if precision == "int8":
        return Int8Linear(linear)
    return FloatLinear(linear.weight, linear.bias, getattr(torch, precision))


def cpu_has_bfloat16() -> bool:
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))


class FloatLinear(nn.Module):
    """A layer in float32 or bfloat16, with weights laid out once for oneDNN where torch has it."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__()
        self._dtype, self._weight, self._bias = dtype, weight.detach().to(dtype), bias
        if _has_onednn_kernel(dtype):
            self._weight = _onednn_weight(self._weight)

    def forward(self, x: Tensor) -> Tensor:
        linear = _onednn_linear if self._weight.is_mkldnn else nn.functional.linear
        y = linear(x.to(self._dtype), self._weight)
        return y.float() if self._bias is None else y + self._bias


class Int8Linear(nn.Module):
    """A layer in int8, with one scale for each output's weights and one for each token.

    A few huge activations would round all the others to zero. So both sides are first rotated by
    the same orthogonal matrix, which spreads outliers and leaves the product unchanged.
    """

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight, scale = _to_int8(linear.weight)
        self._weight, self._scale, self._bias = weight.T.contiguous(), scale.T, linear.bias

    def forward(self, x: Tensor) -> Tensor:
        tokens, token_scale = _to_int8(x.flatten(end_dim=-2))
        if _has_int8_kernel():
            product = torch._int_mm(tokens, self._weight).float()
        else:
            product = tokens.float() @ self._weight.float()
        y = product.mul_(token_scale).mul_(self._scale)
        return (y if self._bias is None else y + self._bias).view(*x.shape[:-1], -1)


def _to_int8(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Return the rows rotated and rounded to int8, and the scale of each row."""
    width = rows.shape[1]
    size = math.gcd(ROTATION_SIZE, width)
    rotated = _rotation(size)(rows.reshape(-1, size)).view(-1, width)
    scale = rotated.abs().amax(dim=1, keepdim=True).clamp_(min=1e-12) / 127
    return rotated.div_(scale).round_().to(torch.int8), scale


@functools.cache
def _rotation(size: int) -> FloatLinear:
    orthogonal = torch.tensor(scipy.linalg.hadamard(size) / size**0.5)
    return FloatLinear(orthogonal, None, torch.float32)


def _onednn_weight(weight: Tensor) -> Tensor:
    laid_out: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight, TYPICAL_TOKENS)
    return laid_out


def _onednn_linear(x: Tensor, weight: Tensor) -> Tensor:
    y: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, None, "none", [], "")
    return y


@functools.cache
def _has_onednn_kernel(dtype: torch.dtype) -> bool:
    return _kernel_works(lambda a, b: _onednn_linear(a, _onednn_weight(b)), dtype)


@functools.cache
def _has_int8_kernel() -> bool:
    return _kernel_works(lambda a, b: torch._int_mm(a, b), torch.int8)


def _kernel_works(multiply: Callable[[Tensor, Tensor], Tensor], dtype: torch.dtype) -> bool:
    """Tell whether a kernel exists here, and multiplies two matrices of ones correctly."""
    size = 32
    ones = torch.ones(size, size, dtype=dtype)
    try:
        return bool((multiply(ones, ones) == size).all())
    except (AttributeError, RuntimeError, TypeError):
        return False
