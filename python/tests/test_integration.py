"""The operations as the rest of PyTorch sees them."""

import copy
import io
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch._functorch.config
import torch.nn.functional as F
from support import assert_near, assert_same_gradients, exact, random
from torch import nn
from torch.autograd import forward_ad
from torch.utils._python_dispatch import TorchDispatchMode

import tilewright.torch as tw

ops = torch.ops.tilewright
WINDOW = [1, 2, 1, 1, 0, 1, 0, 1, 1]


@pytest.mark.parametrize(
    "operator, shapes, rest",
    [
        (ops.gemm, [(4, 8), (8, 6), (6,)], ["gelu", None]),
        (ops.gemm, [(2, 4, 8), (8,)], [None, "relu", None]),
        (ops.conv, [(2, 3, 6, 5), (4, 3, 3, 2), (4,)], [WINDOW, "silu"]),
        (ops.conv_input_gradient, [(2, 4, 3, 4), (4, 3, 3, 2)], [[2, 3, 6, 5], True, WINDOW]),
        (ops.conv_filter_gradient, [(2, 3, 6, 5), (2, 4, 3, 4)], [[4, 3, 3, 2], False, WINDOW]),
    ],
)
def test_opcheck(operator, shapes, rest):
    torch.library.opcheck(operator, (*(random(*shape, grad=True) for shape in shapes), *rest))


def ours(x, w, bias, weights):
    features = tw.conv(x, w, bias=bias, stride=2, padding=1, activation="relu")
    return tw.gemm(features.flatten(2), weights, activation="gelu")


def theirs(x, w, bias, weights):
    return F.gelu(F.conv2d(x, w, bias, stride=2, padding=1).relu().flatten(2) @ weights)


def inputs(batch):
    return [random(*shape, grad=True) for shape in ((batch, 3, 6, 6), (4, 3, 3, 3), (4,), (9, 5))]


@pytest.fixture(autouse=True)
def nothing_is_compiled_yet():
    torch.compiler.reset()


# That cache would keep the backward pass of an earlier build.
@torch._functorch.config.patch(enable_autograd_cache=False)
def test_compiled_as_one_graph():
    assert_same_gradients(torch.compile(ours, fullgraph=True), theirs, *inputs(2))


def test_one_graph_serves_every_batch():
    compiled = torch.compile(ours, fullgraph=True, dynamic=True, backend="aot_eager")
    assert_same_gradients(compiled, theirs, *inputs(7))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_same_gradients(compiled, theirs, *inputs(8))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("is_compiled", [False, True])
def test_autocast(dtype, is_compiled):
    function = torch.compile(ours, fullgraph=True, backend="aot_eager") if is_compiled else ours
    tensors = inputs(2)
    with torch.autocast(tensors[0].device.type, dtype):
        result = function(*tensors)
        assert tw.gemm(*random(2, 3, 3, dtype=torch.float64)).dtype == torch.float64
    assert result.dtype == dtype
    assert torch.equal(result, ours(*(tensor.to(dtype) for tensor in tensors)))
    result.sum().backward()
    assert all(tensor.grad.dtype == torch.float32 for tensor in tensors)


class Doubling(nn.Linear):
    def forward(self, input):
        return 2 * super().forward(input)


def test_a_swapped_model_is_the_same_model():
    model = nn.Sequential(
        nn.Conv3d(2, 4, 2, groups=2),
        nn.Flatten(1, 2),
        nn.Conv2d(8, 4, 3, padding=1, padding_mode="reflect", bias=False),
        nn.Flatten(2),
        nn.Conv1d(4, 3, 3, padding="same", dilation=2),
        nn.Linear(16, 5),
        Doubling(5, 2),
    )
    reference, parameters = copy.deepcopy(model).double(), list(model.parameters())
    assert tw.swap_modules(model) is model
    assert [type(layer) for layer in model[::2]] == [tw.Conv3d, tw.Conv2d, tw.Conv1d, Doubling]
    assert type(model[5]) is tw.Linear
    assert all(x is y for x, y in zip(parameters, model.parameters()))
    assert model.state_dict().keys() == reference.state_dict().keys()

    assert_same_gradients(model, reference, random(2, 2, 3, 5, 5, grad=True))
    torch.save(model, file := io.BytesIO())
    file.seek(0)
    assert type(torch.load(file, weights_only=False)[5]) is tw.Linear


def test_a_dispatch_mode_sees_calls_that_need_no_gradient():
    seen = []

    class Watching(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            seen.append(operator)
            return operator(*args, **(kwargs or {}))

    a = random(2, 2)
    with Watching():
        tw.gemm(a, a)
    assert seen == [ops.gemm.default]


def test_forward_mode_is_refused_and_not_taken_for_zero():
    a = random(2, 2)
    with pytest.raises(NotImplementedError, match="no forward-mode derivative"):
        torch.func.jvp(lambda x: tw.gemm(x, a), (a,), (a,))
    with forward_ad.dual_level():
        assert_near(tw.gemm(a, a), exact(a) @ exact(a))
        with pytest.raises(NotImplementedError, match="no forward-mode derivative"):
            tw.conv(forward_ad.make_dual(a, a), a[None])


@pytest.mark.parametrize("layer", [lambda: tw.Linear(4, 4), lambda: tw.Conv1d(4, 4, 1)])
def test_a_frozen_layer_does_not_keep_its_input(layer):
    frozen, x = layer().requires_grad_(False), random(4, 4, grad=True)
    (expected,) = torch.autograd.grad(frozen(x).sum(), x)
    y = frozen(changed := x + 0)
    changed += 1
    frozen.bias += 1
    assert torch.equal(torch.autograd.grad(y.sum(), x)[0], expected)


def test_rows_that_depend_on_the_data_compile():
    def chosen(a, b):
        return tw.gemm(a[a[:, 0] > 0], b, bias=b[0])

    a, b = random(9, 4), random(4, 3)
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        assert torch.equal(torch.compile(chosen, fullgraph=True, backend="aot_eager")(a, b), chosen(a, b))


def test_threads_share_the_cache_of_plans():
    pairs = [(random(8 + index % 3, 16), random(16, 8)) for index in range(12)]
    with ThreadPoolExecutor(4) as pool:
        for (a, b), result in zip(pairs, pool.map(lambda pair: tw.gemm(*pair), pairs)):
            assert_near(result, exact(a) @ exact(b))
