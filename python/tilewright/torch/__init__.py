"""tilewright's operations for PyTorch. CUDA tensors run on their GPU, and CPU tensors on the emulator."""

from ._common import Activation
from ._conv import conv
from ._gemm import gemm
from ._modules import Conv1d, Conv2d, Conv3d, Linear, swap_modules

__all__ = [
    "Activation",
    "Conv1d",
    "Conv2d",
    "Conv3d",
    "Linear",
    "conv",
    "gemm",
    "swap_modules",
]
