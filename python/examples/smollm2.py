"""Decodes with SmolLM2, with our attention and with its linear layers in 4 bits or in fp8. Needs `transformers`.

The reference is PyTorch in float32, on the same quantised weights.
"""

import argparse
import copy
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AutoModelForCausalLM, AutoTokenizer

import tilewright.torch as tw

GROUP = 32


class FourBits(nn.Module):
    """Rounds each group of 32 weights to the nearest of 16 levels between its least and its greatest."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        groups = weight.t().unflatten(0, (-1, GROUP))
        least, greatest = groups.aminmax(dim=1, keepdim=True)
        scales = ((greatest - least) / 15).half()
        zeros = (-least / scales).round()
        q = (groups / scales + zeros).round().clamp(0, 15)
        self.packed = tw.pack_int4(q.flatten(0, 1).to(torch.uint8), scales[:, 0], zeros[:, 0])
        self.rounded = ((q - zeros) * scales).flatten(0, 1).half()

    def forward(self, x: Tensor) -> Tensor:
        return tw.int4_gemm(x.half(), self.packed).float()

    def reference(self, x: Tensor) -> Tensor:
        return x @ self.rounded.float()


class EightBits(nn.Module):
    """Has a scale for each 128 × 128 weights, and in each call for each 1 × 128 activations."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        # Quantising all the weights with `tw.quantize` would take the emulator minutes.
        self.q, self.scales, self.rounded = to_fp8(weight.t(), (128, 128))

    def forward(self, x: Tensor) -> Tensor:
        q, scales = tw.quantize(x.flatten(0, -2), "row_blocks")
        y = tw.scaled_gemm(q, self.q, scales, self.scales, out_dtype=x.dtype).unflatten(0, x.shape[:-1])
        # The least difference in an activation can round it a sixteenth away, and later layers spread that.
        # So only a layer that is given the same input can be compared closely.
        assert distance(y, self.reference(x)) < 1e-5, "a product in fp8 is not PyTorch's"
        return y

    def reference(self, x: Tensor) -> Tensor:
        return to_fp8(x.flatten(0, -2), (1, 128))[2].view_as(x) @ self.rounded


def to_fp8(x: Tensor, block: tuple[int, int]) -> tuple[Tensor, Tensor, Tensor]:
    """Gives the 8-bit floats, their scales, and the values that they stand for."""
    scales = nn.functional.max_pool2d(x.abs()[None], block, ceil_mode=True)[0] / 448
    spread = scales.repeat_interleave(block[0], 0).repeat_interleave(block[1], 1)[: x.shape[0], : x.shape[1]]
    q = torch.empty_like(x, dtype=torch.float8_e4m3fn).copy_(x / spread)
    return q, scales, q.float() * spread


def attend(module: Any, q: Tensor, k: Tensor, v: Tensor, mask: Any, **options: Any) -> tuple[Tensor, None]:
    return tw.attention(q.half(), k.half(), v.half(), causal=True).transpose(1, 2).float(), None


def distance(logits: Tensor, expected: Tensor) -> float:
    return float((logits - expected).norm() / expected.norm())


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("weights", choices=["int4", "fp8"])
parser.add_argument("--prompt", default="A, B, C,", help="in fp8, a near tie may fall either way")
parser.add_argument("--tokens", type=int, default=2)
parser.add_argument("--device", default="cpu", help="cuda for a GPU; cpu is the emulator")
arguments = parser.parse_args()
torch.set_grad_enabled(False)

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
tokenizer = AutoTokenizer.from_pretrained(NAME)
original = AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32).eval().to(arguments.device)
model, reference = copy.deepcopy(original), copy.deepcopy(original)
for name, layer in original.named_modules():
    if isinstance(layer, nn.Linear):
        quantized = FourBits(layer.weight) if arguments.weights == "int4" else EightBits(layer.weight)
        model.set_submodule(name, quantized)
        reference.get_submodule(name).forward = quantized.reference
AttentionInterface.register("tilewright", attend)
model.set_attn_implementation("tilewright")

prompt = tokenizer(arguments.prompt, return_tensors="pt").to(arguments.device)
options = {"max_new_tokens": arguments.tokens, "do_sample": False, "output_logits": True}
decoded = model.generate(**prompt, **options, return_dict_in_generate=True)
logits, seen = torch.cat(decoded.logits), decoded.sequences[:, :-1]
expected, unquantized = (other(seen).logits[0, -len(logits) :] for other in (reference, original))

error, of_quantizing = distance(logits, expected), distance(expected, unquantized)
print(repr(tokenizer.decode(decoded.sequences[0])))
print(f"relative error of the logits: {error:.1e}; quantising alone moves them by {of_quantizing:.1e}")
assert torch.equal(logits.argmax(1), expected.argmax(1)), "PyTorch chooses other tokens"
if arguments.weights == "int4":
    assert error < 0.01, "the logits are not PyTorch's"
