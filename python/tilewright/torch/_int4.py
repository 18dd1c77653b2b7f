"""Products with 4-bit weights."""

from math import prod
from typing import TypedDict

import torch
from torch import Tensor

from .._library import library
from ._common import autocast, autocast_dtype, check_rank, check_tensors, launch
from ._registry import register

_VERSION = 1
_exported = library.int4_gemm


class PackedInt4(TypedDict):
    """Packed weights of shape (k, n). It is a plain `dict`, which `torch.save` stores and every later release reads."""

    version: int
    k: int
    n: int
    group: int
    words: Tensor
    scales: Tensor


def pack_int4(q: Tensor, scales: Tensor, zeros: Tensor, *, group: int | None = None) -> PackedInt4:
    """Packs weights for `int4_gemm`, on the device of `q`. A weight is `(q - zero) * scale`.

    Args:
        q: (K, N), of uint8 from 0 to 15. Rows must be in the order of their groups: for GPTQ's
            act-order, sort them by group, and the columns of the activations alike.
        scales: (K / group, N), in the type of the activations: bfloat16 or float16.
        zeros: (K / group, N), of integers or floats. It is the zero point itself, not one less.
        group: The rows that share a scale: a multiple of 32, or K. It is needed only if it does not divide K.
    """
    check_tensors(q=q, scales=scales, zeros=zeros)
    check_rank("q", q, "(K, N)")
    check_rank("scales", scales, "(K / group, N)")
    if scales.dtype not in (torch.bfloat16, torch.float16):
        raise TypeError(f"`scales` is of {scales.dtype}: convert it to the activations' type, bfloat16 or float16")
    (k, n), groups = q.shape, scales.shape[0]
    if group is None:
        group, rest = divmod(k, max(groups, 1))
        if rest:
            raise ValueError(f"the {groups} rows of `scales` do not divide the {k} rows of `q`: give `group`")
    strips = (n + 15) // 16
    words, packed = (
        q.new_empty(((k + 63) // 64, strips, 128), dtype=torch.int32),
        scales.new_empty((groups, strips, 32)),
    )
    _pack(q, scales.detach(), zeros.detach().to(scales.dtype), _VERSION, k, n, group, words, packed)
    return {"version": _VERSION, "k": k, "n": n, "group": group, "words": words, "scales": packed}


def int4_gemm(a: Tensor, packed: PackedInt4, *, bias: Tensor | None = None) -> Tensor:
    """Computes `a @ weights + bias`.

    Args:
        a: (..., K), in the type of the scales that were packed. Autocast converts it to that type.
        packed: From `pack_int4`.
        bias: (N), of the same type.
    """
    check_tensors(a=a, bias=bias)
    if not isinstance(packed, dict) or "version" not in packed:
        raise TypeError(f"`packed` must be what `pack_int4` gave, not this {type(packed).__name__}")
    if packed["version"] != _VERSION:
        raise ValueError(f"`packed` has version {packed['version']}, but this release reads only version {_VERSION}")
    words, scales = packed["words"], packed["scales"]
    if autocast_dtype(a):
        a, bias = autocast(a, scales.dtype), autocast(bias, scales.dtype)
    result: Tensor = _operator(a, words, scales, packed["version"], packed["k"], packed["n"], packed["group"], bias)
    return result


def _fake(
    a: Tensor, words: Tensor, scales: Tensor, version: int, k: int, n: int, group: int, bias: Tensor | None
) -> Tensor:
    if a.dim() == 0 or a.shape[-1] != k:
        raise ValueError(f"`a` has shape {tuple(a.shape)}, but `packed` has {k} rows")
    return a.new_empty((*a.shape[:-1], n))


def _run(
    a: Tensor, words: Tensor, scales: Tensor, version: int, k: int, n: int, group: int, bias: Tensor | None
) -> Tensor:
    result = out = _fake(a, words, scales, version, k, n, group, bias)
    if a.dim() != 2:
        rows = prod(a.shape[:-1])
        a, out = a.reshape(rows, k), out.view(rows, n)
    launch(_exported, a, words, scales, version, k, n, group, bias, out)
    return result


_pack = library.pack_int4
_operator = register("int4_gemm", _run, _fake)
