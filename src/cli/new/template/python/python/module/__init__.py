"""The kernel as a PyTorch operation. CUDA tensors run on their GPU, and CPU tensors on the emulator."""

from pathlib import Path
from typing import Any

import torch
import tvm_ffi
from torch import Tensor

_library = tvm_ffi.load_module(next(Path(__file__).parent.glob("_native/*.so")))


def _result(source: Tensor) -> Tensor:
    """All that `torch.compile` needs to know of the result."""
    return source.new_empty(source.shape[::-1])


@torch.library.custom_op("@MODULE@::transpose", mutates_args=())
def transpose(source: Tensor) -> Tensor:
    """Gives the transpose of a float32 matrix, as a new contiguous tensor."""
    target = _result(source)
    _library.transpose(source.contiguous(), target)
    return target


def _backward(ctx: Any, gradient: Tensor) -> Any:
    return transpose(gradient)


transpose.register_fake(_result)
transpose.register_autograd(_backward)
