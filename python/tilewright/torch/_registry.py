"""Makes a function an operation of `torch.library`."""

from collections.abc import Callable, Sequence
from inspect import signature
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

_LIBRARY = torch.library.Library("tilewright", "DEF")  # type: ignore[no-untyped-call]

# The dispatch keys of ordinary tensors, with no mode, subclass or conjugation that needs a say.
_PLAIN = {
    torch.DispatchKeySet(backend).add(autograd).raw_repr()
    for backend, autograd in [
        (torch.DispatchKey.CPU, torch.DispatchKey.AutogradCPU),
        (torch.DispatchKey.CUDA, torch.DispatchKey.AutogradCUDA),
    ]
}


class _Shortcut(torch.library.Library):
    """Has a call that needs no gradient go from the autograd kernel straight to `run`.

    Going through the dispatcher a second time takes as long as all that we do in a call.
    """

    def __init__(self, run: Callable[..., Any]) -> None:
        super().__init__("tilewright", "FRAGMENT")  # type: ignore[no-untyped-call]
        self.run = run

    def impl(self, name: Any, autograd: Callable[..., Any], *rest: Any, **options: Any) -> None:  # type: ignore[override]
        run = self.run

        def kernel(keys: Any, *arguments: Any) -> Any:
            if forward_ad._current_level >= 0:
                _refuse_tangents(name, arguments)
            if keys.raw_repr() not in _PLAIN:
                return autograd(keys, *arguments)
            if torch.is_grad_enabled():
                for argument in arguments:
                    if isinstance(argument, Tensor) and argument.requires_grad:
                        return autograd(keys, *arguments)
            return run(*arguments)

        super().impl(name, kernel, *rest, **options)  # type: ignore[no-untyped-call]


def _refuse_tangents(name: str, arguments: tuple[Any, ...]) -> None:
    """PyTorch would take their derivatives for zero."""
    tensors = (value for value in arguments if isinstance(value, Tensor))
    if any(forward_ad.unpack_dual(tensor).tangent is not None for tensor in tensors):  # type: ignore[no-untyped-call]
        raise NotImplementedError(f"tilewright's `{name}` has no forward-mode derivative")


# A library's registrations end with it.
_SHORTCUTS: list[_Shortcut] = []


def register(
    name: str,
    run: Callable[..., Any],
    fake: Callable[..., Any],
    backward: Callable[..., Any] | None = None,
    save: Callable[..., None] | None = None,
) -> Any:
    """Defines `torch.ops.tilewright.<name>` with the signature of `run`, and gives it.

    `fake` allocates the result, as the compiler needs. With no `backward`, asking for a gradient is
    an error, where PyTorch would only warn and drop it.
    """
    names = list(signature(run).parameters)

    def on_one_device(*arguments: Any) -> Any:
        # One tensor on the meta device is enough to bring a real call here.
        (first, device), *others = ((own, t.device) for own, t in zip(names, arguments) if isinstance(t, Tensor))
        for own, other in others:
            if other != device:
                raise ValueError(f"`{own}` is on {other}, but `{first}` is on {device}")
        return fake(*arguments)

    def save_forms(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.forms = [(value.shape, value.dtype) if isinstance(value, Tensor) else None for value in inputs]

    def refuse(ctx: Any, gradient: Tensor, *others: Tensor) -> tuple[Tensor | None, ...]:
        wanted = zip(ctx.needs_input_grad, ctx.forms)
        return tuple(_missing_gradient(gradient, *form, name) if wants else None for wants, form in wanted)

    qualified = f"tilewright::{name}"
    schema = torch.library.infer_schema(run, mutates_args=())
    torch.library.define(qualified, schema, lib=_LIBRARY, tags=(torch.Tag.pt2_compliant_tag,))
    torch.library.impl(qualified, ("cpu", "cuda"), run, lib=_LIBRARY)
    torch.library.register_fake(qualified, on_one_device, lib=_LIBRARY)
    _SHORTCUTS.append(_Shortcut(run))
    torch.library.register_autograd(qualified, backward or refuse, setup_context=save or save_forms, lib=_SHORTCUTS[-1])
    return getattr(torch.ops.tilewright, name).default


def _fake_missing(gradient: Tensor, shape: Sequence[int], dtype: torch.dtype, name: str) -> Tensor:
    return gradient.new_empty(shape, dtype=dtype)


def _run_missing(gradient: Tensor, shape: Sequence[int], dtype: torch.dtype, name: str) -> Tensor:
    raise NotImplementedError(f"tilewright's `{name}` has no gradient")


# The compiler traces a backward pass that may never run, so only running it may fail.
_missing_gradient = register("missing_gradient", _run_missing, _fake_missing)
