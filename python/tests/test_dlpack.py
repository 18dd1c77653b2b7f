"""Tensors as any producer may describe them, given straight to the library."""

import ctypes
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p

import numpy
import pytest
import tvm_ffi
from fake_gpu import capsule

from tilewright._library import library


class Managed(ctypes.Structure):
    """A `DLManagedTensor`."""

    _fields_ = [
        *[("data", c_void_p), ("device_type", c_int32), ("device_id", c_int32), ("rank", c_int32)],
        *[("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16)],
        *[("shape", POINTER(c_int64)), ("strides", POINTER(c_int64)), ("byte_offset", c_uint64)],
        *[("context", c_void_p), ("deleter", c_void_p)],
    ]


KEPT = []


def described(array, shape, strides=None, byte_offset=0, device_type=1, code=2):
    shape, strides = (values and (c_int64 * len(values))(*values) for values in (shape, strides))
    managed = Managed(
        array.ctypes.data, device_type, 0, len(shape), code, 8 * array.itemsize, 1, shape, strides, byte_offset
    )
    KEPT.append((array, managed))
    return tvm_ffi.from_dlpack(capsule(ctypes.addressof(managed), b"dltensor"))


def ones(*shape):
    return numpy.ones(shape, numpy.float32)


def gemm(a, b, out, bias=None, activation=None, tf32=False, workspace=None):
    if needed := library.gemm(a, b, bias, activation, tf32, out, workspace):
        assert library.gemm(a, b, bias, activation, tf32, out, numpy.full(needed, 0xFF, numpy.uint8)) == 0
    return out


def test_byte_offset():
    a = described(numpy.arange(8, dtype=numpy.float32), (2, 2), byte_offset=16)
    assert gemm(a, numpy.eye(2, dtype=numpy.float32), ones(2, 2)).tolist() == [[4, 5], [6, 7]]


def test_alignment_is_that_of_the_sum():
    values, identity = numpy.arange(64 * 16 + 8, dtype=numpy.float16), numpy.eye(64, dtype=numpy.float16)
    for skipped in 0, 1, 4, 8:
        a = described(values, (16, 64), byte_offset=2 * skipped)
        assert numpy.array_equal(gemm(a, identity, ones(16, 64)).ravel(), values[skipped:][: 64 * 16])


@pytest.mark.parametrize("strides", [(1, 1), (64, 1), (0, 1), (-5, 1), (2**62, 1), None])
def test_an_axis_of_one_position_may_have_any_stride(strides):
    a, b = described(numpy.ones(64, numpy.float16), (1, 64), strides), numpy.ones((64, 8), numpy.float16)
    # An operand that seemed unaligned would ask for a workspace, to be repacked in.
    assert library.gemm(a, b, None, None, False, out := ones(1, 8), None) == 0
    assert (out == 64).all()


def test_only_the_results_elements_are_written():
    whole = ones(4, 6)
    gemm(whole[:, :2], ones(2, 3), whole[:, 3:])
    assert whole.tolist() == [[1, 1, 1, 2, 2, 2]] * 4


def test_a_workspace_that_is_too_small_changes_nothing():
    a, out = numpy.ones((8, 8192), numpy.float16), ones(8, 8)
    needed = library.gemm(a, a.T, None, None, False, out, None)
    assert library.gemm(a, a.T, None, None, False, out, numpy.zeros(needed - 1, numpy.uint8)) == needed
    assert (out == 1).all()
    assert (gemm(a, a.T, out) == 8192).all()


SQUARE = ones(2, 2)


@pytest.mark.parametrize(
    "change, error, words",
    [
        ({"a": 1}, TypeError, "gemm: `a` must be a tensor, not an integer"),
        ({"b": ones(2, 2).astype(numpy.float16)}, TypeError, "`b` must be a tensor of f32, not of f16"),
        ({"b": described(ones(4), (2, 2), code=3)}, TypeError, "`b` has elements of a type that tilewright lacks"),
        ({"out": ones(2, 2).astype(numpy.int32)}, TypeError, r"`out` must be a tensor of one of \[f32\], not of i32"),
        ({"tf32": "yes"}, TypeError, "`tf32` must be a bool, not a string"),
        ({"activation": "a long name"}, ValueError, '`activation` must be .* not "a long name"'),
        ({"b": described(ones(4), (2, 2), device_type=2)}, ValueError, "`b` is on cuda:0, but `a` is on the CPU"),
        ({"a": described(ones(4), (2, 2), device_type=10)}, ValueError, "`a` is on a device of DLPack's type 10"),
        ({"a": ones(2, 2)[::-1]}, ValueError, "`a` has shape .* no stride may be negative"),
        ({"a": described(ones(4), (2, 2), (2**62, 1))}, ValueError, "`a` has shape .* past the end of memory"),
        ({"a": described(ones(5), (2, 2), byte_offset=2)}, ValueError, "`a`: .* aligned to 4 bytes"),
        ({"out": described(ones(2), (2, 2), (0, 1))}, ValueError, "`out`: "),
        ({"a": SQUARE, "out": SQUARE}, ValueError, "`out` overlaps `a`"),
        ({"out": ones(2, 3)}, ValueError, r"has shape \[2, 3\]"),
    ],
)
def test_bad_arguments_are_named(change, error, words):
    with pytest.raises(error, match=words):
        gemm(**{"a": ones(2, 2), "b": ones(2, 2), "out": ones(2, 2)} | change)


def test_the_arguments_are_listed_if_some_are_missing():
    with pytest.raises(TypeError, match=r"takes 7 arguments \(a, b, bias, .*\), but was given 1"):
        library.gemm(SQUARE)
