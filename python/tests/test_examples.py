"""Each example checks its own results against PyTorch's."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

EXAMPLES = Path(__file__).parents[1] / "examples"
PHOTOGRAPH = Path(os.environ.get("SHARED_DIR", Path(__file__).parents[3] / "shared")) / "real" / "photo.npy"


def run(*arguments, device=None):
    command = [sys.executable, *arguments, "--device", device or torch.get_default_device().type]
    done = subprocess.run(command, cwd=EXAMPLES, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_network_trains():
    assert "'conv_filter_gradient': 30" in run("train.py")


def test_tensor_parallel_on_two_processes():
    launcher = "-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2".split()
    output = run(*launcher, "tensor_parallel.py", device="cpu" if torch.cuda.device_count() < 2 else None)
    assert "process 0 of 2" in output and "process 1 of 2" in output


@pytest.mark.slow
def test_resnet18():
    pytest.importorskip("timm")
    if not PHOTOGRAPH.exists():
        pytest.skip(f"there is no {PHOTOGRAPH}")
    assert "{'conv': 20, 'gemm': 1}" in run("resnet18.py", PHOTOGRAPH)


@pytest.mark.slow
def test_distilgpt2():
    pytest.importorskip("transformers")
    assert "{'gemm': 148}" in run("distilgpt2.py")


@pytest.mark.slow
@pytest.mark.parametrize("weights", ["int4", "fp8"])
def test_smollm2(weights):
    pytest.importorskip("transformers")
    assert "Paris" in run("smollm2.py", weights)
