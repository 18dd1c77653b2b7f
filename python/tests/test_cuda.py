"""What only a GPU, or the fake driver, can show."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from support import ACTIVATIONS, assert_near, exact, random

import tilewright.torch as tw
from tilewright._library import library
from tilewright.torch._common import launch


@pytest.mark.parametrize("depth", [16, 8192], ids=["alone", "with a workspace"])
def test_a_cached_plan_goes_on_the_stream_of_each_call(graph, depth):
    a, b = torch.ones(8, depth, dtype=torch.bfloat16), torch.ones(depth, 8, dtype=torch.bfloat16)
    assert (tw.gemm(a, b) == depth).all()
    with graph() as replay:
        result = tw.gemm(a, b)
    a.fill_(2)
    replay()
    assert (result == 2 * depth).all()


@pytest.mark.usefixtures("graph")
def test_calls_that_differ_in_one_thing_do_not_share_their_launches():
    a, b, out = random(17, 16, dtype=torch.float16), random(16, 16, dtype=torch.float16), torch.empty(16, 16)
    variants = [(a[:16], b), (a[1:], b), (a[1:], b.t()), (a[1:, :8], b[:8]), (a[1:, :8], b[0].expand(8, 16))]
    for _ in range(2):
        for x, y in variants:
            for activation in None, "relu", "silu":
                launch(tw._gemm._exported, x, y, None, activation, False, out)
                assert_near(out, ACTIVATIONS[activation](exact(x) @ exact(y)))
        a.neg_()


def test_a_first_call_of_several_kernels_can_be_captured(graph):
    x, w = torch.zeros(2, 3, 11, 13, dtype=torch.float16), random(8, 3, 5, 5, dtype=torch.float16)
    with graph() as replay:
        y = tw.conv(x, w, stride=2, activation="relu")
    x.copy_(random(*x.shape))
    replay()
    assert_near(y, F.conv2d(exact(x), exact(w), stride=2).relu())


@pytest.mark.usefixtures("graph")
def test_the_current_context_is_left_as_it_was_found():
    def current():
        context = ctypes.c_void_p()
        assert ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(ctypes.byref(context)) == 0
        return context.value

    def contexts_around_a_call():
        return current(), library.gemm(empty, empty, None, None, False, empty, None), current()

    empty = torch.ones(0, 0)
    before, _, after = contexts_around_a_call()
    assert before == after is not None
    with ThreadPoolExecutor(1) as other_thread:
        before, _, after = other_thread.submit(contexts_around_a_call).result()
    assert before == after
