"""The forward pass of attention."""

from typing import Literal, overload

import torch
from torch import Tensor

from .._library import library
from ._common import autocast, autocast_dtype, check_rank, check_tensors, launch
from ._registry import register

_exported = library.attention


@overload
def attention(
    q: Tensor, k: Tensor, v: Tensor, *, causal: bool = ..., scale: float | None = ..., log_sum_exp: Literal[False] = ...
) -> Tensor: ...


@overload
def attention(
    q: Tensor, k: Tensor, v: Tensor, *, causal: bool = ..., scale: float | None = ..., log_sum_exp: Literal[True]
) -> tuple[Tensor, Tensor]: ...


def attention(
    q: Tensor, k: Tensor, v: Tensor, *, causal: bool = False, scale: float | None = None, log_sum_exp: bool = False
) -> Tensor | tuple[Tensor, Tensor]:
    """Computes `softmax(scale * q @ k.mT) @ v`. A query that sees no key gives zeros.

    Args:
        q, k, v: (batch, heads, tokens, size), of bfloat16 or float16, with any strides. The heads of
            `k` and `v` may be any divisor of those of `q`. The size is a multiple of 8, up to 256.
        causal: The last query sees the last key. PyTorch's `is_causal` has the first see the first,
            which differs unless there are as many queries as keys.
        scale: By default `size ** -0.5`.
        log_sum_exp: Also give each query's `logsumexp` of its scaled scores, in float32.
    """
    check_tensors(q=q, k=k, v=v)
    if dtype := autocast_dtype(q):
        q, k, v = autocast(q, dtype), autocast(k, dtype), autocast(v, dtype)
    results: tuple[Tensor, Tensor] = _operator(q, k, v, causal, scale, log_sum_exp)
    return results if log_sum_exp else results[0]


def _fake(
    q: Tensor, k: Tensor, v: Tensor, causal: bool, scale: float | None, log_sum_exp: bool
) -> tuple[Tensor, Tensor]:
    for name, tensor in ("q", q), ("k", k), ("v", v):
        check_rank(name, tensor, "(batch, heads, tokens, size)")
    batch, heads, tokens, _ = q.shape
    # As in PyTorch, heads that were split from a projection can be joined again with no copy.
    order = (0, 2, 1, 3) if not q.is_contiguous() and q.stride(1) < q.stride(2) else (0, 1, 2, 3)
    out = torch.empty_permuted((batch, heads, tokens, v.shape[3]), order, dtype=q.dtype, device=q.device)
    return out, q.new_empty((batch, heads, tokens) if log_sum_exp else 0, dtype=torch.float32)


def _run(
    q: Tensor, k: Tensor, v: Tensor, causal: bool, scale: float | None, log_sum_exp: bool
) -> tuple[Tensor, Tensor]:
    out, logarithms = _fake(q, k, v, causal, scale, log_sum_exp)
    launch(_exported, q, k, v, causal, scale, logarithms if log_sum_exp else None, out)
    return out, logarithms


_operator = register("attention", _run, _fake)
