"""Matrix products, by the rules of `torch.matmul`."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import Any

import torch
from torch import Tensor

from .._library import library
from ._common import (
    ACTIVATIONS,
    Activation,
    autocast,
    autocast_dtype,
    check_activation,
    check_tensors,
    is_better_unfused,
    launch,
    save_for_gradients,
    through_activation,
)
from ._registry import register

# The types of result that each type of operand can give. The first is the default.
_RESULTS = {
    torch.bfloat16: (torch.bfloat16, torch.float32),
    torch.float16: (torch.float16, torch.float32),
    torch.float32: (torch.float32,),
    torch.float64: (torch.float64,),
    torch.complex64: (torch.complex64,),
    torch.complex128: (torch.complex128,),
    torch.int8: (torch.int32,),
}
_exported = library.gemm


def gemm(
    a: Tensor,
    b: Tensor,
    *,
    bias: Tensor | None = None,
    activation: Activation | None = None,
    out_dtype: torch.dtype | None = None,
) -> Tensor:
    """Computes `activation(a @ b + bias)`, with the shapes and the broadcasting of `torch.matmul`.

    Args:
        a, b: Of one type and any strides: bfloat16, float16, float32, float64, complex or int8.
        bias: Broadcasts to the result. It has the result's type, or that of `a`.
        activation: Applied to the accumulators, before they are rounded.
        out_dtype: That of `a` by default, and int32 for int8. 16-bit floats may also give float32.

    Raises:
        TypeError, ValueError: For a wrong type, device or shape, with the argument's name.
    """
    if not (isinstance(a, Tensor) and isinstance(b, Tensor) and (bias is None or isinstance(bias, Tensor))):
        check_tensors(a=a, b=b, bias=bias)
    if out_dtype is not None and not isinstance(out_dtype, torch.dtype):
        raise TypeError(f"`out_dtype` must be a torch.dtype, not {out_dtype!r}")
    if dtype := autocast_dtype(a):
        a, b, bias = autocast(a, dtype), autocast(b, dtype), autocast(bias, out_dtype or dtype)
    if activation and is_better_unfused(activation, a, b, bias):
        return ACTIVATIONS[activation](_operator(a, b, bias, None, out_dtype))
    result: Tensor = _operator(a, b, bias, activation, out_dtype)
    return result


def _result_shape(a: Sequence[int], b: Sequence[int], bias: Sequence[int] | None) -> tuple[int, ...]:
    def refuse(reason: str) -> ValueError:
        return ValueError(f"cannot multiply `a` of shape {tuple(a)} by `b` of shape {tuple(b)}: {reason}")

    if not a or not b:
        raise refuse("each needs at least one axis")
    if a[-1] != b[-2 if len(b) > 1 else 0]:
        raise refuse("`a` must have as many columns as `b` has rows")
    batch = _broadcast(a[:-2], b[:-2])
    if batch is None:
        raise refuse("their batches do not broadcast")
    shape = (*batch, *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))
    # The compiler may not know the number of rows, so it is not compared with 1.
    if bias and (len(bias) > len(shape) or any(x != 1 and x != y for x, y in zip(bias[::-1], shape[::-1]))):
        raise ValueError(f"`bias` has shape {tuple(bias)}, which does not broadcast to the result's {shape}")
    return shape


def _broadcast(first: Sequence[int], second: Sequence[int]) -> tuple[int, ...] | None:
    rank = max(len(first), len(second))
    pairs = list(zip(*((1,) * (rank - len(shape)) + tuple(shape) for shape in (first, second))))
    if any(x != 1 and y != 1 and x != y for x, y in pairs):
        return None
    return tuple(y if x == 1 else x for x, y in pairs)


def _result_dtype(
    a: torch.dtype, b: torch.dtype, bias: torch.dtype | None, activation: str | None, wanted: torch.dtype | None
) -> torch.dtype:
    if a not in _RESULTS:
        raise TypeError(f"`a` is of {a}, but must be of one of {list(_RESULTS)}")
    if b != a:
        raise TypeError(f"`b` is of {b}, but `a` is of {a}")
    dtype = wanted or _RESULTS[a][0]
    if dtype not in _RESULTS[a]:
        raise TypeError(f"`out_dtype` is {dtype}, but a product of {a} gives one of {list(_RESULTS[a])}")
    if bias not in (None, a, dtype):
        raise TypeError(f"`bias` is of {bias}, but the result is of {dtype}")
    check_activation(activation, dtype)
    return dtype


@lru_cache(4096)
def _checked(
    a: Sequence[int], b: Sequence[int], bias: Sequence[int] | None, *types: Any
) -> tuple[tuple[int, ...], torch.dtype]:
    return _result_shape(a, b, bias), _result_dtype(*types)


def _fake(a: Tensor, b: Tensor, bias: Tensor | None, activation: str | None, out_dtype: torch.dtype | None) -> Tensor:
    dtype = _result_dtype(a.dtype, b.dtype, None if bias is None else bias.dtype, activation, out_dtype)
    return a.new_empty(_result_shape(a.shape, b.shape, None if bias is None else bias.shape), dtype=dtype)


def _run(a: Tensor, b: Tensor, bias: Tensor | None, activation: str | None, out_dtype: torch.dtype | None) -> Tensor:
    of_a, of_b = a.shape, b.shape
    of_bias, bias_dtype = (None, None) if bias is None else (bias.shape, bias.dtype)
    shape, dtype = _checked(of_a, of_b, of_bias, a.dtype, b.dtype, bias_dtype, activation, out_dtype)
    result = out = a.new_empty(shape, dtype=dtype)
    if bias is not None and bias_dtype != dtype:
        bias = bias.to(dtype)
    if len(of_a) != 2 or len(of_b) != 2:
        a, b, bias, out = _as_matrices(a, b, bias, out)
    tf32 = dtype == torch.float32 and a.is_cuda and torch.backends.cuda.matmul.fp32_precision == "tf32"
    launch(_exported, a, b, bias, activation, tf32, out)
    return result


def _as_matrices(
    a: Tensor, b: Tensor, bias: Tensor | None, out: Tensor
) -> tuple[Tensor, Tensor, Tensor | None, Tensor]:
    """Gives each at most one axis of batch. As in `torch.matmul`, one is copied where strides cannot do that."""
    if b.dim() == 2 and a.dim() > 2 and (bias is None or bias.dim() < 2):
        return a.flatten(0, -2), b, bias, out.flatten(0, -2)
    if bias is not None:
        bias = bias.expand(out.shape)
    if b.dim() == 1:
        b, out, bias = b[:, None], out[..., None], None if bias is None else bias[..., None]
    if a.dim() == 1:
        a, out, bias = a[None], out.unsqueeze(-2), None if bias is None else bias.unsqueeze(-2)
    batch = out.shape[:-2]

    def batched(matrices: Tensor) -> Tensor:
        own = matrices.shape[-2:]
        return matrices.expand(*batch, *own).reshape(prod(batch), *own)

    return batched(a), batched(b), None if bias is None else batched(bias), batched(out)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    a, b, bias, ctx.activation, ctx.out_dtype = inputs
    ctx.dtype, ctx.layouts = a.dtype, [(operand.shape, operand.stride()) for operand in (a, b)]
    ctx.bias = None if bias is None else (bias.shape, bias.dtype)
    save_for_gradients(ctx, a, b, bias, output)


def _backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    (a, b, bias, result), wants = ctx.saved_tensors, ctx.needs_input_grad
    gradient = through_activation(gradient, ctx.activation, result, lambda: _operator(a, b, bias, None, ctx.out_dtype))
    of_bias = gradient.sum_to_size(ctx.bias[0]).to(ctx.bias[1]) if wants[2] else None

    # A vector is a column on the right, and a row on the left.
    is_row, is_column = (len(shape) == 1 for shape, _ in ctx.layouts)
    gradient = (gradient[..., None] if is_column else gradient).to(ctx.dtype)
    gradient = gradient.unsqueeze(-2) if is_row else gradient
    of_a = _gradient_of(ctx.layouts[0], gradient, (b[:, None] if is_column else b).mH) if wants[0] else None
    of_b = _gradient_of(ctx.layouts[1], (a[None] if is_row else a).mH, gradient) if wants[1] else None
    return of_a, of_b, of_bias, None, None


def _gradient_of(layout: tuple[Sequence[int], Sequence[int]], left: Tensor, right: Tensor) -> Tensor:
    """Computes `left @ right`, summed to an operand's shape, and with its order of rows and columns."""
    shape, strides = layout
    if len(shape) <= 2 and left.dim() > 2:
        # The sum over the batch becomes part of the product.
        left, right = left.movedim(-2, 0).flatten(1), right.flatten(0, -2)
    is_column_major = len(shape) > 1 and strides[-2] == 1 and strides[-1] != 1
    left, right = (right.mT, left.mT) if is_column_major else (left, right)
    product: Tensor = _operator(left, right, None, None, None)
    return product.flatten() if len(shape) == 1 else (product.mT if is_column_major else product).sum_to_size(shape)


_operator = register("gemm", _run, _fake, _backward, _save)
