"""Tests run on the emulator, or with `TILEWRIGHT_DEVICE=cuda` on a GPU."""

import os

import pytest
import torch


@pytest.fixture(autouse=True)
def seeded_on_the_chosen_device():
    torch.manual_seed(0)
    torch.compiler.reset()
    # The references are compared with true float32.
    torch.backends.cudnn.conv.fp32_precision = "ieee"
    chosen = os.environ.get("TILEWRIGHT_DEVICE", "")
    torch.set_default_device(chosen if chosen.startswith("cuda") else None)


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("TILEWRIGHT_NO_SKIP"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
