"""Tests run on the emulator, or with `TILEWRIGHT_DEVICE=cuda` on a GPU or the fake driver."""

import os
from contextlib import contextmanager

import pytest
import torch
from support import NO_DATA

CHOSEN = os.environ.get("TILEWRIGHT_DEVICE", "")


@pytest.fixture(scope="session")
def fake_gpu():
    if not CHOSEN.startswith("cuda") or torch.cuda.is_available():
        return None
    from fake_gpu import FakeGpu

    gpu = FakeGpu()
    gpu.lend_memory_to_operations()
    return gpu


@pytest.fixture(autouse=True)
def seeded_on_the_chosen_device(fake_gpu):
    torch.manual_seed(0)
    # The references are compared with true float32.
    torch.backends.cudnn.conv.fp32_precision = "ieee"
    if CHOSEN.startswith("cuda") and not fake_gpu:
        torch.set_default_device(CHOSEN)


@pytest.fixture
def graph(fake_gpu):
    """A context that captures a CUDA graph, and gives the function that replays it."""
    if not CHOSEN.startswith("cuda"):
        pytest.skip("the emulator has no graphs: set TILEWRIGHT_DEVICE=cuda")

    @contextmanager
    def real():
        with torch.cuda.graph(captured := torch.cuda.CUDAGraph()):
            yield captured.replay

    return fake_gpu.graph if fake_gpu else real


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped", [])
    if os.environ.get("TILEWRIGHT_NO_SKIP") and any(NO_DATA not in str(test.longrepr) for test in skipped):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
