"""Each example checks its own results against PyTorch's."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from support import NO_DATA

EXAMPLES = Path(__file__).parents[1] / "examples"
SHARED = Path(os.environ.get("SHARED_DIR", Path(__file__).parents[3] / "shared"))


def run(*arguments, device=None):
    command = [sys.executable, *arguments, "--device", device or torch.get_default_device().type]
    done = subprocess.run(command, cwd=EXAMPLES, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def require(library, model):
    pytest.importorskip(library)
    try:
        pytest.importorskip("huggingface_hub").hf_hub_download(model, "config.json")
    except OSError as error:
        pytest.skip(f"{NO_DATA}: the hub did not give {model}: {error}")


def test_a_network_trains():
    assert "'conv_filter_gradient': 30" in run("train.py")


def test_tensor_parallel_on_two_processes():
    launcher = "-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2".split()
    output = run(*launcher, "tensor_parallel.py", device="cpu" if torch.cuda.device_count() < 2 else None)
    assert "process 0 of 2" in output and "process 1 of 2" in output


@pytest.mark.slow
def test_resnet18():
    if not SHARED.exists():
        pytest.skip(f"{NO_DATA}: there is no {SHARED}, which has the photograph")
    require("timm", "timm/resnet18.a1_in1k")
    assert "{'conv': 20, 'gemm': 1}" in run("resnet18.py", SHARED / "real/photo.npy")


@pytest.mark.slow
def test_distilgpt2():
    require("transformers", "distilbert/distilgpt2")
    assert "{'gemm': 148}" in run("distilgpt2.py")


@pytest.mark.slow
@pytest.mark.parametrize("weights", ["int4", "fp8"])
def test_smollm2(weights):
    require("transformers", "HuggingFaceTB/SmolLM2-135M-Instruct")
    assert "'A, B, C, D,'" in run("smollm2.py", weights)
