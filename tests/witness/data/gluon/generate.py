#!/usr/bin/env python3
"""Compiles small convolutions that load in TMA's im2col mode, and records how to launch each.

Needs no GPU: `pip install triton==3.9.0 setuptools`, then `python generate.py`.
"""
import json
import math
import os
from dataclasses import dataclass
from pathlib import Path

os.environ["TRITON_DISABLE_LINE_INFO"] = "1"

import triton
from triton.backends.compiler import GPUTarget
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon._runtime import GluonASTSource
from triton.experimental.gluon.language.nvidia.hopper import fence_async_shared, mbarrier, tma, warpgroup_mma

SWIZZLE_BYTES = [0, 32, 64, 128]
PIXELS, FILTERS = 64, 16  # of a block


@gluon.jit
def digit(index, RADICES: gl.constexpr, AXIS: gl.constexpr):
    for faster in gl.static_range(AXIS + 1, len(RADICES)):
        index //= RADICES[faster]
    return index % RADICES[AXIS] if AXIS >= 0 else index


@gluon.jit
def convolve(images, filters, c, M, CHANNELS: gl.constexpr, STEPS: gl.constexpr, OUTPUTS: gl.constexpr,
             TAPS: gl.constexpr, STRIDE: gl.constexpr, DILATION: gl.constexpr, PADDING: gl.constexpr):
    BM: gl.constexpr = images.block_type.shape[0]
    BK: gl.constexpr = images.block_type.shape[1]
    BN: gl.constexpr = filters.block_type.shape[0]
    sums: gl.constexpr = gl.NVMMADistributedLayout([3, 0], [4, 1], [16, BN, 16])
    x = gl.allocate_shared_memory(images.dtype, [BM, BK], images.layout)
    w = gl.allocate_shared_memory(filters.dtype, [BN, BK], filters.layout)
    full = gl.allocate_shared_memory(gl.int64, [1], mbarrier.MBarrierLayout())
    mbarrier.init(full, count=1)
    fence_async_shared()

    m = gl.program_id(0) * BM
    base = (digit(m, OUTPUTS, -1),)
    for axis in gl.static_range(len(TAPS)):
        base += (digit(m, OUTPUTS, axis) * STRIDE[axis] - PADDING[axis],)
    acc = gl.zeros([BM, BN], gl.float32, sums)
    for step in range(STEPS):
        tap, channel = step // gl.cdiv(CHANNELS, BK), step % gl.cdiv(CHANNELS, BK) * BK
        offsets = ()
        for axis in gl.static_range(len(TAPS)):
            offsets += ((digit(tap, TAPS, axis) * DILATION[axis]).to(gl.int16),)
        mbarrier.expect(full, images.block_type.nbytes + filters.block_type.nbytes)
        tma.async_load_im2col(images, base + (channel,), offsets, full, x)
        # Past a tap's channels the images read as zero, which cancels the next tap's weights.
        tma.async_load(filters, [0, tap * CHANNELS + channel], full, w)
        mbarrier.wait(full, step & 1)
        acc = warpgroup_mma(x, w.permute((1, 0)), acc)
    mbarrier.invalidate(full)
    rows = m + gl.arange(0, BM, gl.SliceLayout(1, sums))[:, None]
    gl.store(c + rows * BN + gl.arange(0, BN, gl.SliceLayout(0, sums))[None, :], acc, rows < M)


@dataclass
class Case:
    """Its tuples have the slowest axis first, as Triton's do."""
    name: str
    images: int
    extents: tuple
    channels: int
    step: int  # the channels of a box
    taps: tuple
    stride: tuple
    dilation: tuple
    before: tuple
    after: tuple


def build(case: Case, folder: Path) -> dict:
    upper = [after - (taps - 1) * dilation for after, taps, dilation in zip(case.after, case.taps, case.dilation)]
    outputs = tuple((before + extent + corner - 1) // stride + 1
                    for before, extent, corner, stride in zip(case.before, case.extents, upper, case.stride))
    shape = [case.images, *case.extents, case.channels]
    strides = [math.prod(shape[axis + 1:]) for axis in range(len(shape))]
    m, k = case.images * math.prod(outputs), math.prod(case.taps) * case.channels
    assert m % PIXELS, "the last box should be ragged"

    layout = gl.NVMMASharedLayout(swizzle_byte_width=2 * case.step, element_bitwidth=16)
    signature = {"images": f"tensordesc_im2col<fp16[{PIXELS},{case.step}],input_rank={len(shape)},{layout!r}>",
                 "filters": f"tensordesc<fp16[{FILTERS},{case.step}],{layout!r}>", "c": "*fp32", "M": "i32"}
    constants = {"CHANNELS": case.channels, "STEPS": math.prod(case.taps) * triton.cdiv(case.channels, case.step),
                 "OUTPUTS": outputs, "TAPS": case.taps, "STRIDE": case.stride, "DILATION": case.dilation,
                 "PADDING": case.before}
    compiled = triton.compile(GluonASTSource(convolve, signature | dict.fromkeys(constants, "constexpr"), constants),
                              target=GPUTarget("cuda", 90, 32), options={"num_warps": 4})

    # Triton's launcher reverses each list for the driver, the corners among them.
    def descriptor(buffer, shape, strides, meta, **more):
        tensor_map = {"buffer": buffer, "dims": shape[::-1], "stride_bytes": [2 * s for s in strides[-2::-1]],
                      "box": meta["block_size"][::-1], "swizzle_bytes": SWIZZLE_BYTES[meta["swizzle"]]}
        return [{"tensor_map": tensor_map | more}, *({"u32": n} for n in shape), *({"u64": s} for s in strides)]

    window = {"lower": [-before for before in case.before[::-1]], "upper": upper[::-1], "strides": case.stride[::-1]}
    of_images, of_filters = compiled.metadata.tensordesc_meta
    params = descriptor("a", shape, strides, of_images, window=window) + descriptor("b", [FILTERS, k], [k, 1], of_filters)
    params += [{"pointer": "c"}, {"u32": m}, {"u64": 0}, {"u64": 0}]  # the last two are Triton's scratch pointers
    ptx = compiled.asm["ptx"]
    assert compiled.metadata.global_scratch_size == 0 and ptx.count("\t.param ") == len(params)
    (folder / f"{case.name}.ptx").write_text(ptx)

    axes = zip(case.extents, outputs, case.taps, case.stride, case.dilation, case.before)
    return {"ptx": f"{case.name}.ptx", "entry": compiled.metadata.name, "grid": [triton.cdiv(m, PIXELS), 1, 1],
            "block": [128, 1, 1], "shared_bytes": compiled.metadata.shared, "has_proxy_fences": True,
            "slides": [dict(zip(["extent", "outputs", "taps", "stride", "dilation", "padding"], axis)) for axis in axes],
            "buffers": {"a": {"dtype": "f16", "shape": [math.prod(shape[:-1]), case.channels], "strides": [case.channels, 1]},
                        "b": {"dtype": "f16", "shape": [k, FILTERS], "strides": [1, k]},
                        "c": {"dtype": "f32", "shape": [m, FILTERS], "strides": [FILTERS, 1]}},
            "params": params}


CASES = [
    Case("sm90_im2col_1d", 3, (101,), 24, 16, (4,), (3,), (2,), (5,), (2,)),
    Case("sm90_im2col_2d", 3, (11, 14), 72, 64, (3, 2), (1, 2), (2, 1), (2, 1), (1, 0)),
    Case("sm90_im2col_3d", 2, (5, 6, 9), 32, 32, (2, 3, 4), (2, 1, 3), (1, 2, 1), (0, 2, 3), (1, 1, 2)),
]

if __name__ == "__main__":
    here = Path(__file__).parent
    (here / "launches.jsonl").write_text("".join(json.dumps(build(case, here)) + "\n" for case in CASES))
