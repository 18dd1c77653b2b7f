"""What only a GPU, or the fake driver, can show."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from support import assert_near, exact, random

import tilewright.torch as tw


@pytest.mark.parametrize("depth", [16, 8192], ids=["alone", "with a workspace"])
def test_a_cached_plan_goes_on_the_stream_of_each_call(graph, depth):
    a, b = torch.ones(8, depth, dtype=torch.bfloat16), torch.ones(depth, 8, dtype=torch.bfloat16)
    assert (tw.gemm(a, b) == depth).all()
    with graph() as replay:
        result = tw.gemm(a, b)
    a.fill_(2)
    replay()
    assert (result == 2 * depth).all()


def test_a_first_call_of_several_kernels_can_be_captured(graph):
    x, w = torch.zeros(2, 3, 11, 13, dtype=torch.float16), random(8, 3, 5, 5, dtype=torch.float16)
    with graph() as replay:
        y = tw.conv(x, w, stride=2, activation="relu")
    x.copy_(random(*x.shape))
    replay()
    assert_near(y, F.conv2d(exact(x), exact(w), stride=2).relu())


@pytest.mark.usefixtures("graph")
def test_the_current_context_is_left_as_it_was_found():
    from tilewright._library import library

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
