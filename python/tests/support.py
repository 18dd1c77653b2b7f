"""References and inputs for the tests."""

import torch
import torch.nn.functional as F

# Starts the reason of the only kind of skip that `TILEWRIGHT_NO_SKIP` allows.
NO_DATA = "no data from outside the repository"
ACTIVATIONS = {
    None: lambda x: x,
    "relu": F.relu,
    "gelu": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "silu": F.silu,
}
# One rounding of the result, and for the wider types the roundings of a short sum.
ERROR = {torch.bfloat16: 2**-8, torch.float16: 2**-11, torch.float32: 2e-6, torch.float64: 1e-14}
ERROR |= {torch.complex64: ERROR[torch.float32], torch.complex128: ERROR[torch.float64]}


def random(*shape, dtype=torch.float32, grad=False):
    # Made on the CPU, so that a seed gives the same numbers on every device.
    values = torch.randn(shape, dtype=dtype, device="cpu")
    return values.to(torch.get_default_device()).requires_grad_(grad)


def exact(tensor):
    """The same values in float64, as a leaf of its own."""
    if tensor is None:
        return None
    wide = tensor.detach().to(torch.complex128 if tensor.is_complex() else torch.float64)
    return wide.clone().requires_grad_(tensor.requires_grad)


def assert_near(ours, expected, roundings=1):
    """Each element is within so many roundings, in its own type, of the largest."""
    assert ours.shape == expected.shape
    largest = expected.detach().abs().max().item() if expected.numel() else 0
    torch.testing.assert_close(ours.to(expected.dtype), expected, rtol=0, atol=roundings * ERROR[ours.dtype] * largest)


def assert_same_gradients(ours, theirs, *inputs, roundings=1):
    """Compares the results and all gradients of two functions, the second in float64."""
    wide = [exact(tensor) for tensor in inputs]
    result, expected = ours(*inputs), theirs(*wide)
    assert_near(result, expected, roundings)
    weights = random(*result.shape, dtype=result.dtype)
    pairs = [(x, y) for x, y in zip(inputs, wide) if x is not None and x.requires_grad]
    found = torch.autograd.grad(result, [x for x, _ in pairs], weights)
    wanted = torch.autograd.grad(expected, [y for _, y in pairs], exact(weights))
    for (x, _), gradient, reference in zip(pairs, found, wanted):
        assert gradient.dtype == x.dtype
        assert_near(gradient, reference, roundings)
