"""How a filter slides over an image.

A window is one flat list, which is quick to pass: the groups, and then for each axis the strides,
the padding before, the padding after and the dilations.
"""

from collections.abc import Sequence
from typing import SupportsIndex

Sizes = int | Sequence[int]


def window_of(w: Sequence[int], stride: Sizes, padding: Sizes | str, dilation: Sizes, groups: int) -> list[int]:
    """Reads PyTorch's arguments, for filters of the shape `w`."""
    axes = len(w) - 2
    if not 1 <= axes <= 3:
        raise ValueError(f"`w` has shape {tuple(w)}, but must have 3, 4 or 5 axes")
    if (
        type(stride) is type(padding) is type(dilation) is tuple
        and len(stride) == len(padding) == len(dilation) == axes
    ):
        window = [groups, *stride, *padding, *padding, *dilation]
        if type(sum(window)) is int:
            return window
    if type(stride) is type(padding) is type(dilation) is type(groups) is int:
        return [groups] + [stride] * axes + [padding] * (2 * axes) + [dilation] * axes
    strides, dilations = _for_each(axes, "stride", stride), _for_each(axes, "dilation", dilation)
    if not isinstance(padding, str):
        before = after = _for_each(axes, "padding", padding)
    elif padding == "valid":
        before = after = [0] * axes
    elif padding == "same" and all(step == 1 for step in strides):
        totals = [gap * (taps - 1) for gap, taps in zip(dilations, w[2:])]
        before, after = [total // 2 for total in totals], [total - total // 2 for total in totals]
    else:
        raise ValueError(f'`padding` is {padding!r}, but must be numbers, "valid", or with a stride of 1 "same"')
    return [_integer("groups", groups), *strides, *before, *after, *dilations]


def _for_each(axes: int, name: str, sizes: Sizes) -> list[int]:
    numbers = [_integer(name, size) for size in (sizes if isinstance(sizes, (tuple, list)) else [sizes])]
    if len(numbers) not in (1, axes):
        raise ValueError(f"`{name}` is {sizes}, but must be one number, or one for each of {axes} axes")
    return numbers * (axes // len(numbers))


def _integer(name: str, value: object) -> int:
    if isinstance(value, int):
        return value
    if not isinstance(value, SupportsIndex):
        raise TypeError(f"`{name}` must be an integer or a tuple of them, not {value!r}")
    return value.__index__()


def result_shape(x: Sequence[int], w: Sequence[int], window: Sequence[int]) -> tuple[int, ...]:
    """Checks a convolution of tensors of these shapes, and gives its result's."""
    x, w, groups, axes = tuple(x), tuple(w), window[0], len(w) - 2
    strides, before, after, dilations = (tuple(window[1 + part * axes :][:axes]) for part in range(4))
    if len(x) != len(w):
        raise ValueError(f"`x` has shape {x}, but for `w` of shape {w} must have {axes + 1} or {axes + 2} axes")
    limits = (
        ("groups", (groups,), 1),
        ("stride", strides, 1),
        ("dilation", dilations, 1),
        ("padding", before + after, 0),
    )
    for name, values, least in limits:
        for value in values:
            if value < least:
                raise ValueError(f"`{name}` must be at least {least}, not {value}")
    if x[1] != w[1] * groups or w[0] % groups != 0:
        raise ValueError(
            f"`x` of shape {x} and `w` of shape {w} do not make {groups} `groups`: "
            "they must divide the filters, and each must have a filter's channels"
        )
    image = []
    for axis in range(axes):
        padded, reach = x[2 + axis] + before[axis] + after[axis], dilations[axis] * (w[2 + axis] - 1) + 1
        if w[2 + axis] < 1 or reach > padded:
            raise ValueError(
                f"`w` of shape {w} with dilation {dilations} does not fit `x` of shape {x} with padding {before}"
            )
        image.append((padded - reach) // strides[axis] + 1)
    return (x[0], w[0], *image)
