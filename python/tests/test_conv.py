import random as draw

import pytest
import torch
import torch.nn.functional as F
from support import ACTIVATIONS, assert_near, assert_same_gradients, exact, random

from tilewright.torch import conv

THEIRS = {3: F.conv1d, 4: F.conv2d, 5: F.conv3d}


def channels_last(tensor):
    return tensor.detach().movedim(1, -1).contiguous().movedim(-1, 1).requires_grad_(tensor.requires_grad)


def compare(x, w, bias=None, activation=None, **options):
    assert_same_gradients(
        lambda x, w, bias: conv(x, w, bias=bias, activation=activation, **options),
        lambda x, w, bias: ACTIVATIONS[activation](THEIRS[w.dim()](x, w, bias, **options)),
        *(x, w, bias),
    )


@pytest.mark.parametrize("seed", range(24))
def test_results_and_gradients_are_pytorchs(seed):
    rng, axes = draw.Random(seed), 1 + seed % 3
    dtype, groups = rng.choice([torch.bfloat16, torch.float16, torch.float32]), rng.choice([1, 1, 2, 4])
    channels, filters = rng.choice([1, 3, 8, 16]), groups * rng.choice([1, 2, 8])

    def each(*choices):
        return tuple(rng.choice(choices) for _ in range(axes))

    x = random(rng.choice([1, 2]), groups * channels, *each(5, 6, 7), dtype=dtype, grad=True)
    w = random(filters, channels, *each(1, 2, 3), dtype=dtype, grad=True)
    x, w = (channels_last(tensor) if rng.random() < 0.5 else tensor for tensor in (x, w))
    bias = random(filters, dtype=dtype, grad=True) if rng.random() < 0.5 else None
    compare(x, w, bias, stride=each(1, 1, 2, 3), padding=each(0, 1, 2), dilation=each(1, 2), groups=groups)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations_fused_and_with_gradients(activation):
    x, w, bias = (random(*shape, grad=True) for shape in ((2, 4, 6), (5, 4, 3), (5,)))
    compare(x, w, bias, activation)
    assert_same_gradients(
        lambda *inputs: torch.ops.tilewright.conv(*inputs, [1, 1, 0, 0, 1], activation),
        lambda *inputs: ACTIVATIONS[activation](F.conv1d(*inputs)),
        *(x, w, bias),
    )


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("padding", ["same", "valid", 1, [1]])
def test_pytorchs_forms_of_padding_and_one_image(padding):
    compare(random(3, 7, 6, grad=True), random(2, 3, 2, 3, grad=True), padding=padding, dilation=(1, 2))


def test_the_memory_format_is_pytorchs():
    x, w = random(2, 8, 5, 5), random(8, 8, 3, 3)
    photograph, sequence = random(5, 5, 8).permute(2, 0, 1), random(2, 5, 8).transpose(1, 2)
    assert conv(channels_last(x), w).stride() == conv(x, channels_last(w)).stride() == (72, 1, 24, 8)
    for operands in (x, w), (photograph, w), (photograph[None], w), (x[:, :1].expand_as(x), w), (sequence, w[..., 0]):
        assert conv(*operands).is_contiguous()


def test_an_empty_batch():
    compare(random(0, 3, 5, 5, grad=True), random(4, 3, 3, 3, grad=True), random(4, grad=True))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_sliced_and_repeated_operands(dtype):
    x, w = random(2, 17, 9, 12, dtype=dtype)[:, 1:, :, ::2], random(1, 16, 3, 1, dtype=dtype).expand(8, 16, 3, 3)
    ours, theirs = [x.requires_grad_(), w.requires_grad_()], [exact(x), exact(w)]
    # The gradient of a sum has strides of 0.
    found, wanted = torch.autograd.grad(conv(*ours).sum(), ours), torch.autograd.grad(F.conv2d(*theirs).sum(), theirs)
    for gradient, reference in zip([conv(*ours), *found], [F.conv2d(*theirs), *wanted]):
        assert_near(gradient, reference)


def test_second_derivatives():
    def penalty(convolve):
        def of(x, w):
            dx, dw = torch.autograd.grad(convolve(x, w, stride=2, padding=1).square().sum(), (x, w), create_graph=True)
            return dx.square().sum() + dw.square().sum()

        return of

    inputs = random(2, 3, 6, 5, grad=True), random(4, 3, 3, 3, grad=True)
    assert_same_gradients(penalty(conv), penalty(F.conv2d), *inputs)


@pytest.mark.parametrize(
    "change, error, words",
    [
        ({"w": None}, TypeError, "`w` must be a tensor"),
        ({"x": torch.ones(1, 4, 5, 5, dtype=torch.float64)}, TypeError, "`x` is of torch.float64"),
        ({"w": torch.ones(2, 4, 3, 3, dtype=torch.float16)}, TypeError, "`w` is of torch.float16"),
        ({"stride": (1.0, 1.0), "padding": (0, 0), "dilation": (1, 1)}, TypeError, "`stride` must be an integer"),
        ({"groups": None}, TypeError, "`groups` must be an integer"),
        ({"stride": 1.5}, TypeError, "`stride` must be an integer"),
        ({"w": torch.ones(2, 4)}, ValueError, r"`w` has shape \(2, 4\)"),
        ({"x": torch.ones(5, 5)}, ValueError, r"`x` has shape \(5, 5\)"),
        ({"x": torch.ones(1, 3, 5, 5)}, ValueError, r"`x` of shape \(1, 3, 5, 5\)"),
        ({"x": torch.ones(1, 4, 2, 5)}, ValueError, "does not fit"),
        ({"bias": torch.ones(3)}, ValueError, "`bias` has shape"),
        ({"stride": (1, 1, 1)}, ValueError, "`stride` is"),
        ({"stride": 0}, ValueError, "`stride` must be at least 1"),
        ({"padding": -1}, ValueError, "`padding` must be at least 0"),
        ({"padding": "same", "stride": 2}, ValueError, "`padding` is 'same'"),
        ({"groups": 0}, ValueError, "`groups` must be at least 1"),
        ({"activation": "tanh"}, ValueError, "`activation` must be"),
        ({"w": torch.ones(2, 4, 3, 3, device="meta")}, ValueError, "`w` is on meta"),
    ],
)
def test_bad_arguments_are_named(change, error, words):
    with torch.device("cpu"), pytest.raises(error, match=words):
        conv(**{"x": torch.ones(1, 4, 5, 5), "w": torch.ones(2, 4, 3, 3)} | change)
