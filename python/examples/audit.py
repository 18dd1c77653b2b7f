"""Shows that no product or convolution was left to PyTorch."""

from collections import Counter
from typing import Any

from torch.utils._python_dispatch import TorchDispatchMode

_THEIRS = ("mm", "mv", "dot", "matmul", "linear", "conv", "attention")


class OnlyOurs(TorchDispatchMode):
    """Counts the calls of tilewright's operations, and raises on one of PyTorch's that multiplies matrices."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: Counter[str] = Counter()

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = operator.overloadpacket.__name__
        if operator.namespace == "tilewright":
            self.calls[name] += 1
        elif any(word in name for word in _THEIRS):
            raise AssertionError(f"{operator} ran on PyTorch's kernels")
        return operator(*args, **(kwargs or {}))
