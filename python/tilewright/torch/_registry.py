"""Makes a function an operation of `torch.library`."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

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
            if keys.raw_repr() not in _PLAIN:
                return autograd(keys, *arguments)
            if torch.is_grad_enabled():
                for argument in arguments:
                    if isinstance(argument, Tensor) and argument.requires_grad:
                        return autograd(keys, *arguments)
            return run(*arguments)

        super().impl(name, kernel, *rest, **options)  # type: ignore[no-untyped-call]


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

    def refuse(ctx: Any, *gradients: Tensor) -> None:
        raise NotImplementedError(f"tilewright's `{name}` has no gradient")

    qualified = f"tilewright::{name}"
    schema = torch.library.infer_schema(run, mutates_args=())
    torch.library.define(qualified, schema, lib=_LIBRARY, tags=(torch.Tag.pt2_compliant_tag,))
    torch.library.impl(qualified, ("cpu", "cuda"), run, lib=_LIBRARY)
    torch.library.register_fake(qualified, fake, lib=_LIBRARY)
    _SHORTCUTS.append(_Shortcut(run))
    torch.library.register_autograd(qualified, backward or refuse, setup_context=save, lib=_SHORTCUTS[-1])
    return getattr(torch.ops.tilewright, name).default
