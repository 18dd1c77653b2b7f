"""The host's time for a call whose plan is cached, beyond that of an empty `torch.library` operation.

It runs on the fake driver, with the launch itself left out. Install a release build, and then:

    FAKE_DRIVER=nolaunch FAKE_DRIVER_PROFILE=release host/fake-driver/run python python/benchmarks/overhead.py
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import torch
from torch import Tensor

import tilewright.torch as tw

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from fake_gpu import FakeGpu  # noqa: E402

ROUNDS, CALLS, TARGET = 41, 500, 10


def zeros(*shape: int) -> Tensor:
    return torch.zeros(shape, dtype=torch.bfloat16)


@torch.library.custom_op("benchmark::empty", mutates_args=())
def empty(a: Tensor, b: Tensor) -> Tensor:
    """An operation may not give one of its arguments, so this is the least that one with a result does."""
    return a.new_empty(0)


def microseconds(call: Callable[[], Tensor]) -> float:
    start = time.perf_counter()
    for _ in range(CALLS):
        call()
    return (time.perf_counter() - start) / CALLS * 1e6


FakeGpu()
a, tokens, weight, bias, long = zeros(128, 256), zeros(2, 64, 256), zeros(256, 256), zeros(256), zeros(8, 8192)
x, w = (tensor.to(memory_format=torch.channels_last) for tensor in (zeros(1, 64, 14, 14), zeros(256, 64, 3, 3)))
wide, operator = long.t(), torch.ops.benchmark.empty.default
# Launches are kept for addresses that come again. These never do.
rows = zeros(ROUNDS * CALLS + 128, 256)
moving = iter([rows[start : start + 128] for start in range(ROUNDS * CALLS)])
cases: dict[str, Callable[[], Tensor]] = {
    "empty operation": lambda: operator(a, weight),
    "gemm": lambda: tw.gemm(a, weight),
    "gemm, bias, GELU": lambda: tw.gemm(a, weight, bias=bias, activation="gelu"),
    "gemm of a batch": lambda: tw.gemm(tokens, weight),
    "gemm with a workspace": lambda: tw.gemm(long, wide),
    "conv": lambda: tw.conv(x, w, padding=1),
    "conv, bias, ReLU": lambda: tw.conv(x, w, bias=bias, padding=1, activation="relu"),
    "gemm at new addresses": lambda: tw.gemm(next(moving), weight),
}
# The cases take turns, so that a change in the machine's speed reaches them all.
times = zip(*([microseconds(call) for call in cases.values()] for _ in range(ROUNDS)))
(_, base), *others = zip(cases, map(median, times))
print(f"an empty operation takes {base:.1f} µs; beyond that, with a target of {TARGET}:")
for name, own in others:
    print(f"{own - base:+6.1f} µs  {name}")
