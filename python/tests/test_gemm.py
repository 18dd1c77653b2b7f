import random as draw

import pytest
import torch
from support import ACTIVATIONS, assert_near, assert_same_gradients, exact, random

from tilewright.torch import gemm

SHAPES = [
    ((5, 7), (7, 3)),
    ((7,), (7,)),
    ((7,), (7, 3)),
    ((5, 7), (7,)),
    ((3,), (2, 3, 4)),
    ((2, 3, 4), (4,)),
    ((2, 5, 7), (7, 3)),
    ((5, 7), (2, 7, 3)),
    ((2, 1, 5, 7), (3, 7, 4)),
    ((1, 5, 7), (2, 3, 7, 1)),
    ((0, 7), (7, 3)),
    ((5, 0), (0, 3)),
    ((0, 5, 7), (7, 3)),
    ((2, 0, 5, 7), (1, 7, 3)),
    ((2, 5, 0), (0, 3)),
]


@pytest.mark.parametrize("a, b", SHAPES)
def test_shapes_and_gradients_are_matmuls(a, b):
    a, b = random(*a, grad=True), random(*b, grad=True)
    shape = (a @ b).shape
    for bias in None, random(*shape[-1:], grad=True), random(*shape[:-1], *(1,)[: len(shape)], grad=True):
        assert_same_gradients(
            lambda a, b, bias: gemm(a, b, bias=bias),
            lambda a, b, bias: a @ b + (0 if bias is None else bias),
            *(a, b, bias),
        )


def test_a_vector_against_a_batch():
    assert torch.equal(gemm(torch.ones(3), torch.ones(2, 3, 4)), torch.full((2, 4), 3.0))
    assert torch.equal(gemm(torch.ones(2, 3, 4), torch.ones(4)), torch.full((2, 3), 4.0))


@pytest.mark.parametrize(
    "dtype", [torch.bfloat16, torch.float16, torch.float32, torch.float64, torch.complex64, torch.complex128]
)
def test_each_type_with_its_gradients(dtype):
    inputs = [random(*shape, dtype=dtype, grad=True) for shape in ((40, 72), (72, 24), (24,))]
    assert_same_gradients(lambda a, b, bias: gemm(a, b, bias=bias), lambda a, b, bias: a @ b + bias, *inputs)


def test_wider_results():
    a, b, bias = (random(*shape, dtype=torch.bfloat16) for shape in ((9, 64), (64, 16), (16,)))
    for addend in bias, bias.float():
        result = gemm(a, b, bias=addend, out_dtype=torch.float32)
        assert result.dtype == torch.float32
        assert_near(result, exact(a) @ exact(b) + exact(bias))
    a, b = torch.randint(-128, 128, (2, 33, 33), dtype=torch.int8)
    assert torch.equal(gemm(a, b), (a.double() @ b.double()).int())


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations_fused_and_with_gradients(activation):
    def reference(a, b, bias):
        return ACTIVATIONS[activation](a @ b + bias)

    inputs = [random(*shape, grad=True) for shape in ((2, 9, 12), (12, 10), (10,))]
    assert_same_gradients(lambda a, b, bias: gemm(a, b, bias=bias, activation=activation), reference, *inputs)
    assert_same_gradients(lambda *inputs: torch.ops.tilewright.gemm(*inputs, activation, None), reference, *inputs)


def strided(rows, columns, rng, dtype):
    """A matrix that is transposed, sliced, misaligned or repeated."""
    steps, start = rng.choice([(1, 1), (1, 1), (2, 1), (1, 3)]), rng.choice([0, 0, 1, 8])
    whole = random(2 * rows + 9, 3 * columns + 16, dtype=dtype)
    whole = whole if rng.random() < 0.5 else whole.T.contiguous().T
    matrix = whole[start :: steps[0], start :: steps[1]][:rows, :columns]
    return rng.choice([matrix] * 4 + [matrix[:1], matrix[:, :1], matrix[:1, :1]]).expand(rows, columns)


@pytest.mark.parametrize("seed", range(30))
def test_any_strides(seed):
    rng = draw.Random(seed)
    dtype = rng.choice([torch.bfloat16, torch.float16, torch.float32])
    m, n, k = (rng.choice([1, 8, 31, 64, 130]) for _ in range(3))
    a, b, bias = strided(m, k, rng, dtype), strided(k, n, rng, dtype), strided(m, n, rng, dtype)
    assert_near(gemm(a, b, bias=bias), exact(a) @ exact(b) + exact(bias))


def test_a_sums_gradient_has_strides_of_zero():
    a, b = random(16, 24, dtype=torch.bfloat16, grad=True), random(24, 8, dtype=torch.bfloat16, grad=True)
    gemm(a, b).sum().backward()
    assert_near(a.grad, exact(b).sum(1).expand(16, 24))
    assert_near(b.grad, exact(a).sum(0)[:, None].expand(24, 8))


def test_conjugated_and_negated_views():
    a, b = random(4, 5, dtype=torch.complex64), random(5, 3, dtype=torch.complex64)
    assert_near(gemm(a.conj(), b), exact(a).conj() @ exact(b))
    assert_near(gemm(a.conj().imag, b.real), -exact(a).imag @ exact(b).real)


def test_a_long_sum_gets_its_workspace():
    a, b = random(8, 8192, dtype=torch.bfloat16), random(8192, 16, dtype=torch.bfloat16)
    assert_near(gemm(a, b), exact(a) @ exact(b))


def test_second_derivatives():
    inputs = [random(*shape, dtype=torch.float64, grad=True) for shape in ((2, 2, 3), (3, 2), (2,))]
    assert torch.autograd.gradgradcheck(
        lambda a, b, bias: gemm(a, b, bias=bias, activation="silu"), inputs, fast_mode=True
    )


def test_the_result_can_be_changed_in_place():
    a = random(4, 4, grad=True)
    assert_same_gradients(lambda a: gemm(a, a).relu_(), lambda a: (a @ a).relu_(), a)


@pytest.mark.parametrize(
    "change, error, words",
    [
        ({"a": [[1.0]]}, TypeError, "`a` must be a tensor, not list"),
        ({"b": None}, TypeError, "`b` must be a tensor"),
        ({"a": torch.ones(2, 3, dtype=torch.int64)}, TypeError, "`a` is of torch.int64"),
        ({"b": torch.ones(3, 4, dtype=torch.float16)}, TypeError, "`b` is of torch.float16"),
        ({"bias": torch.ones(4, dtype=torch.float64)}, TypeError, "`bias` is of torch.float64"),
        ({"out_dtype": "float32"}, TypeError, "`out_dtype` must be a torch.dtype"),
        ({"activation": torch.relu}, ValueError, "`activation` must be"),
        ({"out_dtype": torch.float16}, TypeError, "`out_dtype` is torch.float16"),
        ({"b": torch.ones(5, 4)}, ValueError, r"`a` of shape \(2, 3\) by `b` of shape \(5, 4\)"),
        ({"a": torch.ones(())}, ValueError, "at least one axis"),
        ({"a": torch.ones(2, 2, 3), "b": torch.ones(3, 3, 4)}, ValueError, "do not broadcast"),
        ({"bias": torch.ones(3)}, ValueError, r"`bias` has shape \(3,\)"),
        ({"bias": torch.ones(1, 2, 4)}, ValueError, r"`bias` has shape \(1, 2, 4\)"),
        ({"activation": "tanh"}, ValueError, "`activation` must be"),
        ({"b": torch.ones(3, 4, device="meta")}, ValueError, "`b` is on meta"),
    ],
)
def test_bad_arguments_are_named(change, error, words):
    with torch.device("cpu"), pytest.raises(error, match=words):
        gemm(**{"a": torch.ones(2, 3), "b": torch.ones(3, 4)} | change)
