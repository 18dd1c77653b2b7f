"""tilewright's operations for PyTorch. CUDA tensors run on their GPU, and CPU tensors on the emulator."""

from ._attention import attention
from ._common import Activation
from ._conv import conv
from ._fp8 import Scaling, quantize, scaled_gemm
from ._gemm import gemm
from ._grouped import grouped_gemm
from ._int4 import PackedInt4, int4_gemm, pack_int4
from ._modules import Conv1d, Conv2d, Conv3d, Linear, swap_modules

__all__ = [
    "Activation",
    "Conv1d",
    "Conv2d",
    "Conv3d",
    "Linear",
    "PackedInt4",
    "Scaling",
    "attention",
    "conv",
    "gemm",
    "grouped_gemm",
    "int4_gemm",
    "pack_int4",
    "quantize",
    "scaled_gemm",
    "swap_modules",
]
