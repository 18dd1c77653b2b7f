"""An MLP whose hidden units are divided among processes, as in Megatron-LM.

    torchrun --standalone --nproc-per-node 2 tensor_parallel.py [--device cuda]

Each process runs our kernels on its own device, and `torch.distributed` adds up their results.
"""

import argparse
import os

import torch
import torch.distributed as dist
import torch.nn.functional as F
from audit import OnlyOurs

import tilewright.torch as tw

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--device", default="cpu", help="cuda for a GPU in each process; cpu is the emulator")
device = torch.device(parser.parse_args().device)
if device.type == "cuda":
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
rank, processes = dist.get_rank(), dist.get_world_size()

torch.manual_seed(0)
x, up, bias, down = (torch.randn(shape).to(device, torch.bfloat16) for shape in ((32, 64), (64, 256), 256, (256, 64)))
# These are views, and nothing is copied.
own_up, own_bias, own_down = up.chunk(processes, 1)[rank], bias.chunk(processes)[rank], down.chunk(processes)[rank]

with OnlyOurs():
    hidden = tw.gemm(x, own_up, bias=own_bias, activation="gelu")
    y = tw.gemm(hidden, own_down, out_dtype=torch.float32)
dist.all_reduce(y)

expected = F.gelu(x.double() @ up.double() + bias.double()) @ down.double()
error = (y - expected).norm() / expected.norm()
print(f"process {rank} of {processes}: relative error {error:.1e} against float64")
dist.destroy_process_group()
assert error < 2**-8
