"""What the operations share: the workspace, autocast, checks and activations."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor

Activation = Literal["relu", "gelu", "gelu_tanh", "silu"]
MaybeTensor = TypeVar("MaybeTensor", Tensor, Tensor | None)

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": F.relu,
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
    "silu": F.silu,
}


def launch(function: Callable[..., int], *arguments: Any) -> None:
    """Calls an exported operation, whose last argument is its result, with the workspace that it asks for."""
    if needed := function(*arguments, None):
        # PyTorch's allocator reuses it only in the order of the stream, so it may be dropped at once.
        function(*arguments, arguments[-1].new_empty(needed, dtype=torch.uint8))


def autocast_dtype(tensor: Tensor) -> torch.dtype | None:
    """The type that autocast wants for a product on this tensor's device, if it is on."""
    device = "cuda" if tensor.is_cuda else "cpu"
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else None


def autocast(tensor: MaybeTensor, dtype: torch.dtype) -> MaybeTensor:
    """Casts what PyTorch's own autocast would: floats, but for float64."""
    if tensor is None or not tensor.is_floating_point() or tensor.dtype == torch.float64:
        return tensor
    return tensor.to(dtype)


def check_tensors(**tensors: object) -> None:
    """Refuses an argument that is neither a tensor nor an absent bias."""
    for name, value in tensors.items():
        if not isinstance(value, Tensor) and not (value is None and name == "bias"):
            raise TypeError(f"`{name}` must be a tensor, not {type(value).__name__}")


def check_rank(name: str, tensor: Tensor, *forms: str) -> None:
    """Refuses a tensor unless it has as many axes as one of the forms, such as "(M, K)"."""
    for form in forms:
        if form.count(",") + 1 == tensor.dim():
            return
    raise ValueError(f"`{name}` has shape {tuple(tensor.shape)}, but must be {' or '.join(forms)}")


def check_activation(activation: object, dtype: torch.dtype) -> None:
    """Refuses an activation that is unknown, or has no meaning for the result's type."""
    if activation is None:
        return
    if activation not in ACTIVATIONS:
        raise ValueError(f"`activation` must be None or one of {list(ACTIVATIONS)}, not {activation!r}")
    if not (dtype.is_floating_point or (activation == "relu" and dtype == torch.int32)):
        raise TypeError(f"`activation` is {activation!r}, which does not apply to {dtype}")


def is_better_unfused(activation: object, first: Tensor, *others: Tensor | None) -> bool:
    """Whether autograd will need the activation's input, which costs a whole product to compute again."""
    if activation == "relu":
        return False
    check_activation(activation, first.dtype)
    inputs = first, *others
    return torch.is_grad_enabled() and any(tensor is not None and tensor.requires_grad for tensor in inputs)


def save_for_gradients(ctx: Any, first: Tensor, second: Tensor, bias: Tensor | None, result: Tensor) -> None:
    """Saves what the gradients need, and no more: the rest may be freed, or changed in place."""
    wants, recomputes = ctx.needs_input_grad, ctx.activation not in (None, "relu")
    ctx.save_for_backward(
        first if wants[1] or recomputes else None,
        second if wants[0] or recomputes else None,
        bias if recomputes else None,
        result if ctx.activation == "relu" else None,
    )


def through_activation(
    gradient: Tensor, activation: str | None, result: Tensor, recompute: Callable[[], Tensor]
) -> Tensor:
    """The gradient of a fused activation's input, which `recompute` gives."""
    aten = torch.ops.aten
    if activation == "relu":
        gradient = aten.threshold_backward(gradient, result, 0)
    elif activation == "silu":
        gradient = aten.silu_backward(gradient, recompute())
    elif activation is not None:
        form = "tanh" if activation == "gelu_tanh" else "none"
        gradient = aten.gelu_backward(gradient, recompute(), approximate=form)
    return gradient
