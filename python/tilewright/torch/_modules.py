"""PyTorch's layers, on our kernels."""

from typing import Any, TypeVar

import torch.nn.functional as F
from torch import Tensor, nn

from ._conv import conv
from ._gemm import gemm

Model = TypeVar("Model", bound=nn.Module)


class Linear(nn.Linear):
    """A `torch.nn.Linear` that runs `gemm`."""

    def forward(self, input: Tensor) -> Tensor:
        return gemm(input, self.weight.t(), bias=self.bias)


def _convolve(self: Any, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    padding = self.padding
    if self.padding_mode != "zeros":
        input, padding = F.pad(input, self._reversed_padding_repeated_twice, mode=self.padding_mode), 0
    return conv(
        input, weight, bias=bias, stride=self.stride, padding=padding, dilation=self.dilation, groups=self.groups
    )


class Conv1d(nn.Conv1d):
    """A `torch.nn.Conv1d` that runs `conv`."""

    _conv_forward = _convolve


class Conv2d(nn.Conv2d):
    """A `torch.nn.Conv2d` that runs `conv`."""

    _conv_forward = _convolve


class Conv3d(nn.Conv3d):
    """A `torch.nn.Conv3d` that runs `conv`."""

    _conv_forward = _convolve


_OURS: dict[type, type] = {nn.Linear: Linear, nn.Conv1d: Conv1d, nn.Conv2d: Conv2d, nn.Conv3d: Conv3d}


def swap_modules(model: Model) -> Model:
    """Makes every `Linear`, `Conv1d`, `Conv2d` and `Conv3d` in a model ours, in place, and gives the model.

    Only their classes change, so parameters, hooks, optimisers and checkpoints stay valid. Subclasses
    are left alone, since they may compute something else.
    """
    for module in model.modules():
        if ours := _OURS.get(type(module)):
            module.__class__ = ours
    return model
