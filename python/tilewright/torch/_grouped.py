"""Products whose rows come in groups, as in a mixture of experts."""

import torch
from torch import Tensor

from .._library import library
from ._common import check_rank, check_tensors, launch
from ._fp8 import check_out_dtype
from ._registry import register

_exported = library.grouped_gemm


def grouped_gemm(
    a: Tensor,
    b: Tensor,
    ends: Tensor,
    *,
    a_scales: Tensor | None = None,
    b_scales: Tensor | None = None,
    out_dtype: torch.dtype = torch.bfloat16,
) -> Tensor:
    """Multiplies each group of rows of `a` by its own matrix of `b`, with no wait for the GPU. Needs Hopper.

    Args:
        a: (rows, K), of bfloat16, or with scales of `torch.float8_e4m3fn`.
        b: (groups, K, N), of the same type.
        ends: Each group's last row + 1, as int32. An end counts as at least the one before it, and at
            most the rows of `a`. Rows past the last end give zeros.
        a_scales, b_scales: As for `scaled_gemm`, with the groups as the first axis of `b_scales`.
        out_dtype: bfloat16, float16 or float32.
    """
    check_tensors(a=a, b=b, ends=ends)
    result: Tensor = _operator(a, b, ends, a_scales, b_scales, out_dtype)
    return result


def _fake(
    a: Tensor, b: Tensor, ends: Tensor, a_scales: Tensor | None, b_scales: Tensor | None, out_dtype: torch.dtype
) -> Tensor:
    check_rank("a", a, "(rows, K)")
    check_rank("b", b, "(groups, K, N)")
    check_out_dtype(out_dtype)
    return a.new_empty((a.shape[0], b.shape[2]), dtype=out_dtype)


def _run(
    a: Tensor, b: Tensor, ends: Tensor, a_scales: Tensor | None, b_scales: Tensor | None, out_dtype: torch.dtype
) -> Tensor:
    out = _fake(a, b, ends, a_scales, b_scales, out_dtype)
    launch(_exported, a, b, ends, a_scales, b_scales, out)
    return out


_operator = register("grouped_gemm", _run, _fake)
