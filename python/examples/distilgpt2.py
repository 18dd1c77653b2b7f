"""Decodes greedily with DistilGPT2, on our kernels and on PyTorch's. Needs `transformers`."""

import argparse
from typing import Any

import torch
from audit import OnlyOurs
from torch import Tensor
from transformers import AttentionInterface, AutoModelForCausalLM, AutoTokenizer
from transformers.pytorch_utils import Conv1D

import tilewright.torch as tw


class Projection(Conv1D):
    """GPT-2's linear layer, whose weight is (inputs, outputs)."""

    def forward(self, x: Tensor) -> Tensor:
        return tw.gemm(x, self.weight, bias=self.bias)


def attend(module: Any, q: Tensor, k: Tensor, v: Tensor, mask: Any, **options: Any) -> tuple[Tensor, None]:
    queries, keys = q.shape[2], k.shape[2]
    future = q.new_full((queries, keys), -torch.inf).triu(keys - queries + 1)
    weights = tw.gemm(q * q.shape[3] ** -0.5, k.mT, bias=future).softmax(-1)
    return tw.gemm(weights, v).transpose(1, 2), None


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--prompt", default="The quick brown fox jumps over")
parser.add_argument("--tokens", type=int, default=4)
parser.add_argument("--device", default="cpu", help="cuda for a GPU; cpu is the emulator")
arguments = parser.parse_args()

tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2")
model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").eval().to(arguments.device)
prompt = tokenizer(arguments.prompt, return_tensors="pt").to(arguments.device)
options = {"max_new_tokens": arguments.tokens, "do_sample": False, "pad_token_id": tokenizer.eos_token_id}
expected = model.generate(**prompt, **options)[0]

tw.swap_modules(model).half()
for layer in model.modules():
    if type(layer) is Conv1D:
        layer.__class__ = Projection
AttentionInterface.register("tilewright", attend)
model.set_attn_implementation("tilewright")
with OnlyOurs() as audit:
    tokens = model.generate(**prompt, **options)[0]

print(f"{tokenizer.decode(tokens)!r}\n{dict(audit.calls)}")
assert torch.equal(tokens, expected), f"PyTorch's float32 gives {tokenizer.decode(expected)!r}"
