"""8-bit floats: quantising, and products with scales."""

from typing import Literal

import torch
from torch import Tensor

from .._library import library
from ._common import check_rank, check_tensors, launch
from ._registry import register

Scaling = Literal["tensor", "rows", "columns", "row_blocks", "blocks"]

# The rows and the columns that share a scale, with None for all of them.
_REGIONS = {"rows": (1, None), "columns": (None, 1), "row_blocks": (1, 128), "blocks": (128, 128)}
_WIDE = (torch.bfloat16, torch.float16, torch.float32)
_exported_quantize, _exported_product = library.quantize, library.scaled_gemm


def quantize(x: Tensor, scaling: Scaling, *, dtype: torch.dtype = torch.float8_e4m3fn) -> tuple[Tensor, Tensor]:
    """Rounds a matrix, or a batch of them, to 8-bit floats. Gives those and their float32 scales. Needs Hopper.

    Args:
        x: Of bfloat16, float16 or float32. The result has its order of rows and columns in memory.
        scaling: Which elements share a scale. For the `a` of `scaled_gemm` it is "tensor", "rows" or
            "row_blocks" (1 × 128), and for its `b` "tensor", "columns" or "blocks" (128 × 128).
        dtype: `torch.float8_e4m3fn` or `torch.float8_e5m2`.
    """
    check_tensors(x=x)
    result: tuple[Tensor, Tensor] = _quantize(x, scaling, dtype)
    return result


def scaled_gemm(
    a: Tensor, b: Tensor, a_scales: Tensor, b_scales: Tensor, *, out_dtype: torch.dtype = torch.bfloat16
) -> Tensor:
    """Multiplies matrices of 8-bit floats, each element of which stands for itself times a scale. Needs Hopper.

    Args:
        a: (M, K).
        b: (K, N). Column-major is fastest, as `weight.t()` is; otherwise each call copies it.
        a_scales: float32, of shape (), (M, 1) or (M, ⌈K/128⌉).
        b_scales: float32, of shape (), (1, N) or (⌈K/128⌉, ⌈N/128⌉).
        out_dtype: bfloat16, float16 or float32.
    """
    check_tensors(a=a, b=b, a_scales=a_scales, b_scales=b_scales)
    result: Tensor = _product(a, b, a_scales, b_scales, out_dtype)
    return result


def check_out_dtype(out_dtype: torch.dtype) -> None:
    """Refuses a type that these products cannot give."""
    if out_dtype not in _WIDE:
        raise TypeError(f"`out_dtype` is {out_dtype}, but must be one of {list(_WIDE)}")


def _fake_quantize(x: Tensor, scaling: str, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    check_rank("x", x, "(rows, columns)", "(batch, rows, columns)")
    if dtype not in (torch.float8_e4m3fn, torch.float8_e5m2):
        raise TypeError(f"`dtype` is {dtype}, but must be torch.float8_e4m3fn or torch.float8_e5m2")
    if scaling != "tensor" and scaling not in _REGIONS:
        raise ValueError(f"`scaling` must be one of {['tensor', *_REGIONS]}, not {scaling!r}")
    counts = [
        (extent + side - 1) // side if side else 1 for extent, side in zip(x.shape[-2:], _REGIONS.get(scaling, ()))
    ]
    return torch.empty_like(x, dtype=dtype), x.new_empty((*x.shape[:-2], *counts), dtype=torch.float32)


def _run_quantize(x: Tensor, scaling: str, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    out, scales = _fake_quantize(x, scaling, dtype)
    launch(_exported_quantize, x, scaling, scales, out)
    return out, scales


def _fake_product(a: Tensor, b: Tensor, a_scales: Tensor, b_scales: Tensor, out_dtype: torch.dtype) -> Tensor:
    check_rank("a", a, "(M, K)")
    check_rank("b", b, "(K, N)")
    check_out_dtype(out_dtype)
    return a.new_empty((a.shape[0], b.shape[1]), dtype=out_dtype)


def _run_product(a: Tensor, b: Tensor, a_scales: Tensor, b_scales: Tensor, out_dtype: torch.dtype) -> Tensor:
    out = _fake_product(a, b, a_scales, b_scales, out_dtype)
    launch(_exported_product, a, b, a_scales, b_scales, out)
    return out


_quantize = register("quantize", _run_quantize, _fake_quantize)
_product = register("scaled_gemm", _run_product, _fake_product)
