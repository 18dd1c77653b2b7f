"""Classifies a photograph with timm's ResNet-18, on our kernels and on PyTorch's. Needs `timm`.

The photograph is a .npy file of shape (1, 224, 224, 3), normalised as for ImageNet.
"""

import argparse

import numpy
import timm
import torch
from audit import OnlyOurs

import tilewright.torch as tw

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photograph")
parser.add_argument("--device", default="cpu", help="cuda for a GPU; cpu is the emulator")
arguments = parser.parse_args()

# The top five are close together, so a GPU must not round to tf32.
torch.backends.cudnn.conv.fp32_precision = "ieee"
image = torch.from_numpy(numpy.load(arguments.photograph)).permute(0, 3, 1, 2).to(arguments.device, torch.float32)
model = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True).eval().to(arguments.device)

with torch.no_grad():
    expected = model(image)[0]
    tw.swap_modules(model)
    with OnlyOurs() as audit:
        logits = model(image)[0]

top, names = logits.topk(5).indices.tolist(), timm.data.ImageNetInfo()
for index in top:
    print(f"{logits.softmax(0)[index]:6.1%}  {names.index_to_description(index)}")
print(f"{dict(audit.calls)}; logits differ from PyTorch's by at most {(logits - expected).abs().max():.1e}")
assert top == expected.topk(5).indices.tolist(), "the top five are not PyTorch's"
