"""Convolution in one to three dimensions, and its two gradients."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal

import torch
from torch import Tensor
from tvm_ffi import Shape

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
from ._window import Sizes, result_shape, window_of

_DTYPES = (torch.bfloat16, torch.float16, torch.float32)
_SETTINGS = torch.backends.cudnn.conv  # type: ignore[attr-defined]
_forward, _of_input, _of_filter = library.conv, library.conv_input_gradient, library.conv_filter_gradient


def conv(
    x: Tensor,
    w: Tensor,
    *,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | Literal["same", "valid"] = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    activation: Activation | None = None,
) -> Tensor:
    """Computes what `torch.nn.functional.conv1d`, `conv2d` or `conv3d` does, and then the activation.

    Args:
        x: (batch, channels, *image) or (channels, *image), of bfloat16, float16 or float32. Any
            memory format works, and channels-last needs no transposing.
        w: (filters, channels / groups, *taps). Its rank sets the number of dimensions.
        bias: One number for each filter.

    Returns:
        A tensor with the memory format that PyTorch would choose: in two or three dimensions,
        channels-last if `x` or `w` is.

    Raises:
        TypeError, ValueError: For a wrong type, device or shape, with the argument's name.
    """
    if not (isinstance(x, Tensor) and isinstance(w, Tensor) and (bias is None or isinstance(bias, Tensor))):
        check_tensors(x=x, w=w, bias=bias)
    if dtype := autocast_dtype(x):
        x, w, bias = autocast(x, dtype), autocast(w, dtype), autocast(bias, dtype)
    window = window_of(w.shape, stride, padding, dilation, groups)
    is_one_image = x.dim() == w.dim() - 1
    images = x[None] if is_one_image else x
    if activation and is_better_unfused(activation, x, w, bias):
        y = ACTIVATIONS[activation](_conv(images, w, bias, window, None))
    else:
        y = _conv(images, w, bias, window, activation)
    return y[0] if is_one_image else y


def _is_channels_last(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """By PyTorch's rule, on which a model's `view` of the result may rely. It takes what is ambiguous for contiguous."""
    if len(shape) not in (4, 5) or strides[1] == 0:
        return False
    reach = 0
    for axis in (1, *range(len(shape) - 1, 1, -1), 0):
        if shape[axis] == 0 or strides[axis] < reach or (axis == 0 and reach == strides[1]):
            return False
        reach = strides[axis] * shape[axis]
    return True


def _strides(shape: Sequence[int], is_channels_last: bool) -> tuple[int, ...]:
    order = (0, *range(2, len(shape)), 1) if is_channels_last else range(len(shape))
    strides = [0] * len(shape)
    step: Any = 1
    for axis in reversed(order):
        strides[axis], step = step, step * torch.sym_max(shape[axis], 1)  # type: ignore[no-untyped-call]
    return tuple(strides)


def _check_dtypes(**dtypes: torch.dtype | None) -> None:
    (first, dtype), *others = dtypes.items()
    if dtype not in _DTYPES:
        raise TypeError(f"`{first}` is of {dtype}, but must be of one of {list(_DTYPES)}")
    for name, other in others:
        if other not in (None, dtype):
            raise TypeError(f"`{name}` is of {other}, but `{first}` is of {dtype}")


def _layout(
    shapes: tuple[Sequence[int], Sequence[int], Sequence[int] | None],
    dtypes: tuple[torch.dtype, torch.dtype, torch.dtype | None],
    window: Sequence[int],
    activation: str | None,
    strides: tuple[Sequence[int], Sequence[int]],
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Checks a forward pass, given all that is known of x, w and the bias. Gives the result's shape and strides."""
    x, w, bias = shapes
    _check_dtypes(x=dtypes[0], w=dtypes[1], bias=dtypes[2])
    check_activation(activation, dtypes[0])
    shape = result_shape(x, w, window)
    if bias is not None and tuple(bias) != (w[0],):
        raise ValueError(f"`bias` has shape {tuple(bias)}, but `w` has {w[0]} filters")
    return shape, _strides(shape, _is_channels_last(x, strides[0]) or _is_channels_last(w, strides[1]))


_cached_layout = lru_cache(4096)(_layout)
# A sequence takes a microsecond to convert.
_cached_shape = lru_cache(1024)(Shape)


def _result(
    layout: Any, x: Tensor, w: Tensor, bias: Tensor | None, window: Sequence[int], activation: str | None
) -> Tensor:
    of_bias, bias_dtype = (None, None) if bias is None else (bias.shape, bias.dtype)
    shapes, dtypes = (x.shape, w.shape, of_bias), (x.dtype, w.dtype, bias_dtype)
    return x.new_empty_strided(*layout(shapes, dtypes, window, activation, (x.stride(), w.stride())))


def _queue(function: Any, operands: tuple[Any, ...], window: Sequence[int], out: Tensor) -> Tensor:
    tf32 = out.dtype == torch.float32 and out.is_cuda and _SETTINGS.fp32_precision == "tf32"
    launch(function, *operands, _cached_shape(tuple(window)), tf32, out)
    return out


def _fake_conv(x: Tensor, w: Tensor, bias: Tensor | None, window: Sequence[int], activation: str | None) -> Tensor:
    return _result(_layout, x, w, bias, window, activation)


def _run_conv(x: Tensor, w: Tensor, bias: Tensor | None, window: Sequence[int], activation: str | None) -> Tensor:
    window = tuple(window)
    return _queue(_forward, (x, w, bias, activation), window, _result(_cached_layout, x, w, bias, window, activation))


def _fake_gradient(
    first: Tensor, second: Tensor, shape: Sequence[int], channels_last: bool, window: Sequence[int]
) -> Tensor:
    return first.new_empty_strided(shape, _strides(shape, channels_last))


def _run_input_gradient(
    dy: Tensor, w: Tensor, shape: Sequence[int], channels_last: bool, window: Sequence[int]
) -> Tensor:
    return _queue(_of_input, (dy, w), window, _fake_gradient(dy, w, shape, channels_last, window))


def _run_filter_gradient(
    x: Tensor, dy: Tensor, shape: Sequence[int], channels_last: bool, window: Sequence[int]
) -> Tensor:
    return _queue(_of_filter, (x, dy), window, _fake_gradient(x, dy, shape, channels_last, window))


def _form(tensor: Tensor) -> tuple[Sequence[int], bool]:
    """All that is needed of a tensor to make its gradient."""
    return tensor.shape, _is_channels_last(tensor.shape, tensor.stride())


def _save_conv(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, w, bias, ctx.window, ctx.activation = inputs
    ctx.forms = _form(x), _form(w)
    save_for_gradients(ctx, x, w, bias, output)


def _backward_conv(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
    (x, w, bias, y), wants = ctx.saved_tensors, ctx.needs_input_grad
    dy = through_activation(dy, ctx.activation, y, lambda: _conv(x, w, bias, ctx.window, None))
    dx = _input_gradient(dy, w, *ctx.forms[0], ctx.window) if wants[0] else None
    dw = _filter_gradient(x, dy, *ctx.forms[1], ctx.window) if wants[1] else None
    return dx, dw, dy.sum((0, *range(2, dy.dim()))) if wants[2] else None, None, None


# Each pass is linear in both its operands, and its gradients are the other two passes.
def _save_gradient(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    first, second, _, _, ctx.window = inputs
    ctx.save_for_backward(first, second)


def _backward_input_gradient(ctx: Any, x: Tensor) -> tuple[Tensor | None, ...]:
    (dy, w), wants = ctx.saved_tensors, ctx.needs_input_grad
    of_dy = _conv(x, w, None, ctx.window, None) if wants[0] else None
    return of_dy, _filter_gradient(x, dy, *_form(w), ctx.window) if wants[1] else None, None, None, None


def _backward_filter_gradient(ctx: Any, w: Tensor) -> tuple[Tensor | None, ...]:
    (x, dy), wants = ctx.saved_tensors, ctx.needs_input_grad
    of_dy = _conv(x, w, None, ctx.window, None) if wants[1] else None
    return _input_gradient(dy, w, *_form(x), ctx.window) if wants[0] else None, of_dy, None, None, None


_conv = register("conv", _run_conv, _fake_conv, _backward_conv, _save_conv)
_input_gradient = register(
    "conv_input_gradient", _run_input_gradient, _fake_gradient, _backward_input_gradient, _save_gradient
)
_filter_gradient = register(
    "conv_filter_gradient", _run_filter_gradient, _fake_gradient, _backward_filter_gradient, _save_gradient
)
