"""Trains a small network to find a bright row in noise, on our kernels and on PyTorch's, from the same start."""

import argparse
import copy

import torch
import torch.nn.functional as F
from audit import OnlyOurs
from torch import Tensor, nn

import tilewright.torch as tw


def train(model: nn.Module, images: Tensor, labels: Tensor) -> list[float]:
    optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9), []
    for _ in range(15):
        optimizer.zero_grad()
        with torch.autocast(images.device.type, torch.bfloat16):
            loss = F.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--device", default="cpu", help="cuda for a GPU; cpu is the emulator")
torch.set_default_device(parser.parse_args().device)
torch.manual_seed(0)

labels = torch.arange(16) % 8
images = 0.3 * torch.randn(16, 1, 8, 8) + 2 * F.one_hot(labels)[:, None, :, None]
model = nn.Sequential(
    nn.Conv2d(1, 8, 3, padding=1),
    nn.ReLU(),
    nn.Conv2d(8, 8, 3, stride=2, padding=1),
    nn.GELU(),
    nn.Flatten(),
    nn.Linear(128, 8),
)

expected = train(copy.deepcopy(model), images, labels)
with OnlyOurs() as audit:
    losses = train(tw.swap_modules(model), images, labels)

print("step   ours  PyTorch")
for step, (ours, theirs) in enumerate(zip(losses, expected)):
    print(f"{step:4} {ours:6.3f} {theirs:8.3f}")
print(dict(audit.calls))
assert losses[-1] < losses[0] / 10, "it did not learn"
torch.testing.assert_close(losses, expected, rtol=0.02, atol=0.005)
