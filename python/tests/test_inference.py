"""fp8, grouped, 4-bit and attention. The Rust tests cover their kernels, and these the way from PyTorch."""

import io

import pytest
import torch
from support import assert_near, exact, random

import tilewright.torch as tw

E4M3, E5M2, BF16 = torch.float8_e4m3fn, torch.float8_e5m2, torch.bfloat16
REGIONS = {"tensor": (999, 999), "rows": (1, 999), "columns": (999, 1), "row_blocks": (1, 128), "blocks": (128, 128)}


def ones(*shape, dtype=BF16):
    return torch.ones(shape).to(dtype)


def dequantized(q, scales, scaling):
    scales = scales[..., None, None] if scaling == "tensor" else scales
    down, across = REGIONS[scaling]
    spread = scales.repeat_interleave(down, -2).repeat_interleave(across, -1)
    return q.double() * spread[..., : q.shape[-2], : q.shape[-1]]


@pytest.mark.parametrize("of_a, of_b", [("tensor", "tensor"), ("rows", "columns"), ("row_blocks", "blocks")])
@pytest.mark.parametrize("dtype, step", [(E4M3, 2**-4), (E5M2, 2**-3)])
def test_quantizing_and_the_scaled_product(of_a, of_b, dtype, step):
    x, weight = random(5, 200, dtype=BF16), random(130, 200)
    (a, a_scales), (b, b_scales) = tw.quantize(x, of_a, dtype=dtype), tw.quantize(weight.t(), of_b)
    assert (a.dtype, b.dtype, b.stride()) == (dtype, E4M3, (1, 200))
    wide_a, wide_b = dequantized(a, a_scales, of_a), dequantized(b, b_scales, of_b)
    torch.testing.assert_close(wide_a, exact(x), rtol=step, atol=1e-4)
    for operand in b, b.contiguous():
        assert_near(tw.scaled_gemm(a, operand, a_scales, b_scales), wide_a @ wide_b)


@pytest.mark.parametrize("depth, expected", [(192, 640), (144, 256)])
def test_a_partial_block_of_k(depth, expected):
    scales = torch.tensor([[1.0, 2]]), torch.tensor([[1.0], [4]])
    assert tw.scaled_gemm(ones(1, depth, dtype=E4M3), ones(depth, 1, dtype=E4M3), *scales).item() == expected


def test_scales_of_any_strides_with_ragged_edges():
    a_scales, b_scales = torch.tensor([[1.0, 3, 5], [2, 4, 6]]).t(), torch.tensor([1.0, 2]).expand(2, 2)
    d = tw.scaled_gemm(
        ones(3, 256, dtype=E4M3), ones(256, 144, dtype=E4M3), a_scales, b_scales, out_dtype=torch.float32
    )
    assert d.tolist() == [[value] * 128 + [2 * value] * 16 for value in (384, 896, 1408)]


def ends(*values):
    return torch.tensor(values, dtype=torch.int32)


def test_empty_and_wrong_groups():
    b = torch.arange(1, 6, dtype=BF16)[:, None, None].expand(5, 16, 8)
    assert tw.grouped_gemm(ones(3, 16), b, ends(0, 2, 2, 3, 3))[:, 0].tolist() == [32, 32, 64]
    assert tw.grouped_gemm(ones(0, 16), b, ends(0, 0, 0, 0, 0)).shape == (0, 8)
    assert tw.grouped_gemm(ones(3, 16), b, ends(-4, 2, 1, 99, 3))[:, 0].tolist() == [32, 32, 64]


def test_groups_in_fp8():
    (a, a_scales), (b, b_scales) = tw.quantize(random(20, 144), "row_blocks"), tw.quantize(random(3, 144, 24), "blocks")
    rows, matrices = dequantized(a, a_scales, "row_blocks").split([7, 0, 13]), dequantized(b, b_scales, "blocks")
    result = tw.grouped_gemm(a, b, ends(7, 7, 20), a_scales=a_scales, b_scales=b_scales)
    assert_near(result, torch.cat([x @ w for x, w in zip(rows, matrices)]))


def packed_weights(k, n, group, dtype):
    groups = -(-k // group)
    q, zeros = torch.randint(16, (k, n), dtype=torch.uint8), torch.randint(16, (groups, n), dtype=torch.uint8)
    scales = random(groups, n, dtype=dtype)
    weights = (q.to(dtype) - zeros.repeat_interleave(group, 0)[:k]) * scales.repeat_interleave(group, 0)[:k]
    return tw.pack_int4(q, scales, zeros, group=group if k % group else None), exact(weights)


@pytest.mark.parametrize("dtype", [BF16, torch.float16])
@pytest.mark.parametrize("rows, k, group", [((), 256, 128), ((2, 9), 96, 32), ((0,), 64, 64), ((70,), 200, 200)])
def test_four_bit_weights(dtype, rows, k, group):
    (packed, weights), a, bias = (
        packed_weights(k, 21, group, dtype),
        random(*rows, k, dtype=dtype),
        random(21, dtype=dtype),
    )
    assert_near(tw.int4_gemm(a, packed, bias=bias), exact(a) @ weights + exact(bias))


def test_zero_points_are_not_off_by_one():
    q, zeros = torch.full((128, 3), 3, dtype=torch.uint8), torch.tensor([[0, 8, 15]])
    assert tw.int4_gemm(ones(1, 128), tw.pack_int4(q, ones(1, 3) / 2, zeros)).tolist() == [[192, -320, -768]]


def test_packed_weights_are_saved_and_loaded_as_plain_data():
    (packed, weights), a = packed_weights(80, 16, 32, BF16), random(3, 80)
    torch.save(packed, file := io.BytesIO())
    file.seek(0)
    loaded = torch.load(file, weights_only=True)
    assert list(loaded) == ["version", "k", "n", "group", "words", "scales"]
    with torch.autocast(a.device.type, torch.float16):
        assert_near(tw.int4_gemm(a, loaded), exact(a.to(BF16)) @ weights)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("dtype, size", [(BF16, 64), (torch.float16, 128)])
def test_attention_on_split_heads_and_a_longer_cache(causal, dtype, size):
    q, (k, v) = random(1, 9, 6, size, dtype=dtype).transpose(1, 2), random(2, 1, 2, 50, size, dtype=dtype)[..., :33, :]
    wide_k, wide_v = (exact(tensor).repeat_interleave(3, 1) for tensor in (k, v))
    scores = exact(q) @ wide_k.mT * 0.1 + (torch.full((9, 33), -torch.inf).triu(25) if causal else 0)
    out, logarithms = tw.attention(q, k, v, causal=causal, scale=0.1, log_sum_exp=True)
    # The weights are rounded too.
    assert_near(out, scores.softmax(-1) @ wide_v, roundings=2)
    assert_near(logarithms, scores.logsumexp(-1))
    assert out.transpose(1, 2).is_contiguous()


def test_the_corner_of_the_causal_mask_and_rows_that_see_no_key():
    for queries, values, expected in (2, [0, 1, 2, 3, 4], [1.5, 2]), (4, [2, 4], [0, 0, 2, 3]):
        v = torch.tensor(values, dtype=BF16)[:, None].expand(1, 1, -1, 64)
        assert tw.attention(0 * ones(1, 1, queries, 64), v, v, causal=True)[0, 0, :, 0].tolist() == expected


def calls():
    """Each operation, with arguments for it."""
    fp8, scale, heads = ones(16, 16, dtype=E4M3), torch.ones(()), random(1, 2, 5, 64, dtype=BF16)
    packed, _ = packed_weights(64, 16, 32, BF16)
    return {
        "quantize": (random(4, 130), "row_blocks", E4M3),
        "scaled_gemm": (fp8, fp8.t(), scale, scale, BF16),
        "grouped_gemm": (ones(4, 16), ones(2, 16, 8), ends(1, 4), None, None, BF16),
        "int4_gemm": (ones(2, 3, 64), packed["words"], packed["scales"], 1, 64, 16, 32, ones(16)),
        "attention": (heads, heads, heads, True, None, True),
    }


@pytest.mark.parametrize("name", ["quantize", "scaled_gemm", "grouped_gemm", "int4_gemm", "attention"])
def test_opcheck(name, monkeypatch):
    # It looks for changed inputs with `allclose`, which PyTorch lacks for 8-bit floats.
    allclose = torch.allclose
    monkeypatch.setattr(torch, "allclose", lambda x, y, **options: allclose(x.double(), y.double(), **options))
    torch.library.opcheck(getattr(torch.ops.tilewright, name), calls()[name])


@pytest.mark.parametrize("name", ["scaled_gemm", "grouped_gemm", "int4_gemm", "attention"])
def test_a_tensor_on_the_meta_device_is_named(name):
    first, second, *rest = calls()[name]
    with pytest.raises(ValueError, match="is on meta, but"):
        getattr(torch.ops.tilewright, name)(first, second.to("meta"), *rest)


def test_all_compile_as_one_graph():
    def layer(x, packed, experts, ends):
        heads = tw.int4_gemm(x, packed)[None, None]
        x = tw.grouped_gemm(tw.attention(heads, heads, heads, causal=True)[0, 0], experts, ends)
        q, scales = tw.quantize(x, "rows")
        return tw.scaled_gemm(q, q.t(), scales, scales.t())

    arguments = (
        random(6, 64, dtype=BF16),
        packed_weights(64, 64, 32, BF16)[0],
        random(2, 64, 16, dtype=BF16),
        ends(2, 6),
    )
    assert torch.equal(torch.compile(layer, fullgraph=True, backend="aot_eager")(*arguments), layer(*arguments))


@pytest.mark.parametrize("prepare", [lambda f: f, torch.compile(fullgraph=True, backend="aot_eager")])
def test_a_gradient_is_refused_and_not_dropped(prepare):
    heads = random(1, 1, 4, 64, dtype=BF16, grad=True)
    out = prepare(tw.attention)(heads, heads, heads)
    with pytest.raises(NotImplementedError, match="`attention` has no gradient"):
        out.sum().backward()


def fp8(*shape):
    return ones(*shape, dtype=E4M3)


def f32(*shape):
    return torch.ones(shape)


def pack(q=None, groups=2, dtype=BF16):
    return tw.pack_int4(
        ones(64, 8, dtype=torch.uint8) if q is None else q, ones(groups, 8, dtype=dtype), ones(groups, 8)
    )


@pytest.mark.parametrize(
    "call, error, words",
    [
        (lambda: tw.quantize(f32(4), "rows"), ValueError, r"`x` has shape \(4,\)"),
        (lambda: tw.quantize(f32(4, 4), "row"), ValueError, "`scaling` must be"),
        (lambda: tw.quantize(f32(4, 4), "rows", dtype=BF16), TypeError, "`dtype` is"),
        (lambda: tw.scaled_gemm(ones(2, 4), fp8(4, 2), f32(), f32()), TypeError, "`a` must be a tensor of one of"),
        (lambda: tw.scaled_gemm(fp8(2, 4), fp8(4, 2), 1.0, f32()), TypeError, "`a_scales` must be a tensor"),
        (lambda: tw.scaled_gemm(fp8(2, 4), fp8(4, 2), f32(), ones()), TypeError, "`b_scales` must be a tensor of f32"),
        (lambda: tw.scaled_gemm(fp8(2, 4), fp8(4, 2), f32(3, 1), f32()), ValueError, r"a_scales.* \[3, 1\]"),
        (lambda: tw.scaled_gemm(fp8(2, 4), fp8(5, 2), f32(), f32()), ValueError, r"B of shape \[5, 2\]"),
        (lambda: tw.grouped_gemm(ones(2, 4), ones(4, 2), ends(2)), ValueError, "`b` has shape"),
        (
            lambda: tw.grouped_gemm(ones(2, 4), ones(1, 4, 2), ends(2).long()),
            TypeError,
            "`ends` must be a tensor of i32",
        ),
        (lambda: tw.grouped_gemm(ones(2, 4), ones(1, 4, 2), ends(1, 2)), ValueError, r"ends.* \[2\]"),
        (lambda: pack(ones(64, 8, dtype=torch.uint8) * 16), ValueError, "16"),
        (lambda: pack(groups=4), ValueError, "16"),
        (lambda: pack(groups=3), ValueError, "give `group`"),
        (lambda: pack(dtype=torch.float32), TypeError, "`scales` is of torch.float32"),
        (lambda: tw.int4_gemm(ones(1, 32), pack()), ValueError, "`packed` has 64 rows"),
        (lambda: tw.int4_gemm(ones(1, 64), pack() | {"version": 2}), ValueError, "version 2"),
        (lambda: tw.int4_gemm(ones(1, 64), pack() | {"n": 32}), ValueError, "packed words"),
        (lambda: tw.int4_gemm(ones(1, 64), ones(64, 8)), TypeError, "`packed` must be"),
        (lambda: tw.int4_gemm(f32(1, 64), pack()), TypeError, "`a` must be a tensor of bf16, not of f32"),
        (lambda: tw.attention(*[f32(1, 1, 2, 64)] * 3), TypeError, "`q` must be a tensor of one of"),
        (lambda: tw.attention(ones(1, 1, 2, 64), ones(2, 64), ones(2, 64)), ValueError, "`k` has shape"),
        (lambda: tw.attention(ones(1, 3, 2, 64), *[ones(1, 2, 2, 64)] * 2), ValueError, "heads of K must divide"),
    ],
)
def test_bad_arguments_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call()
