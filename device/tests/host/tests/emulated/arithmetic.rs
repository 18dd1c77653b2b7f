use tilewright_device::{MatrixMut, Vector};
use tilewright_device_test_kernels::arithmetic::*;
use tilewright_host::emulator::Report;
use tilewright_host::{Plain, Result, bf16, f16};
use tilewright_layout::launch::Kernel;

use crate::{Emulated, ptx_of};

#[test]
fn each_function_is_the_one_that_it_names() -> Result<()> {
    let gpu = Emulated::new()?;
    let numbers = Vec::from_iter((1..=50).map(|n| n as f32 * 0.173));
    let inputs = gpu.tensor(&[50], &numbers)?;
    let mut results = gpu.full(&[50, 14], 0.0)?;
    gpu.launch::<functions>(1, (inputs.lend()?, results.lend_mut()?))?;
    for (&x, row) in numbers.iter().zip(results.to_vec()?.chunks(14)) {
        let (root, lost) = (x.sqrt(), x.mul_add(x, -(x * x)));
        let expected = [
            (-x).exp(),
            x.exp2(),
            x.log2(),
            x.recip(),
            root.recip(),
            root,
            x.tanh(),
            x.sin(),
            x.cos(),
            x.ln(),
            (4.0 - x).floor(),
            (4.0 - x).ceil(),
            (4.0 - x) / (1.0 + (x - 4.0).exp()),
            lost,
        ];
        for (found, expected) in row.iter().zip(expected) {
            assert!(
                (found - expected).abs() <= 2e-6 * expected.abs(),
                "{x}: {row:?}"
            );
        }
    }
    Ok(())
}

#[test]
fn both_gelus_keep_their_bound_and_their_limits() -> Result<()> {
    let gpu = Emulated::new()?;
    let mut numbers = vec![f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 1e30, -1e30];
    numbers.extend((-400..400).map(|n| n as f32 * 0.0273));
    let inputs = gpu.tensor(&[numbers.len()], &numbers)?;
    let mut results = gpu.full(&[numbers.len(), 2], 1.0)?;
    gpu.launch::<gelus>(1, (inputs.lend()?, results.lend_mut()?))?;
    let results = results.to_vec()?;
    assert!(results[0].is_nan() && results[1].is_nan());
    assert_eq!(results[2..6], [f32::INFINITY, f32::INFINITY, 0.0, 0.0]);
    for (&x, row) in numbers.iter().zip(results.chunks(2)).skip(3) {
        let x = f64::from(x);
        let inner = (2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3));
        let gates = [libm::erfc(-x / 2_f64.sqrt()), 1.0 + inner.tanh()];
        for (&found, gate) in row.iter().zip(gates) {
            let error = f64::from(found) - 0.5 * x * gate;
            assert!(error.abs() <= 5e-7 * x.abs(), "{x}: {row:?}");
        }
    }
    Ok(())
}

#[test]
fn fragments_round_to_nearest_even() -> Result<()> {
    let gpu = Emulated::new()?;
    // These include ties for both types.
    let numbers = Vec::from_iter((0..96).map(|n| 2048.0 + n as f32));
    let [mut halves, mut brains] = [gpu.tensor(&[96], &numbers)?, gpu.tensor(&[96], &numbers)?];
    gpu.launch::<round_trip_f16>(1, (halves.lend_mut()?,))?;
    gpu.launch::<round_trip_bf16>(1, (brains.lend_mut()?,))?;
    let rounded = |round: fn(f32) -> f32| Vec::from_iter(numbers.iter().copied().map(round));
    assert_eq!(halves.to_vec()?, rounded(|x| f16::from_f32(x).into()));
    assert_eq!(brains.to_vec()?, rounded(|x| bf16::from_f32(x).into()));
    Ok(())
}

/// Compares with the host's operators, on the edges of the format in all pairs and on scattered bits.
fn check_operators<K, T>(from_bits: fn(u16) -> T, of: fn(f64) -> T) -> Result<Report>
where
    K: Kernel<Arguments = (Vector<T>, Vector<T>, MatrixMut<T>)>,
    T: Arithmetic + Plain + Into<f64>,
{
    let edges = [
        0, 1, 0x7f, 0x80, 0x3ff, 0x400, 0x3c00, 0x3f80, 0x7bff, 0x7c00, 0x7f7f, 0x7f80,
    ];
    let edges = edges.map(|bits| [bits, bits | 0x8000]).concat();
    let pairs = edges
        .iter()
        .flat_map(|&a| edges.iter().map(move |&b| (a, b)));
    let scattered = (0..9024_u16).map(|n| (n.wrapping_mul(40_503), n.wrapping_mul(n ^ 25_117)));
    let (a, b): (Vec<_>, Vec<_>) = (pairs.chain(scattered))
        .map(|(a, b)| (from_bits(a), from_bits(b)))
        .unzip();

    let (gpu, count) = (Emulated::new()?, a.len());
    let (left, right) = (gpu.tensor(&[count], &a)?, gpu.tensor(&[count], &b)?);
    let mut results = gpu.full(&[14, count], of(7.0))?;
    gpu.launch::<K>(
        count / 96,
        (left.lend()?, right.lend()?, results.lend_mut()?),
    )?;
    let bits = |value: T| Some(value.into()).filter(|x| !x.is_nan()).map(f64::to_bits);
    let results = results.to_vec()?;
    for (index, (&a, &b)) in a.iter().zip(&b).enumerate() {
        let found = |row: usize| bits(results[row * count + index]);
        let expected = [a + b, a - b, a * b, a / b].repeat(2);
        let operands = (a.into(), b.into());
        for (row, expected) in expected.into_iter().enumerate() {
            assert_eq!(found(row), bits(expected), "row {row} of {operands:?}");
        }
        for (row, holds) in (9..).zip([a == b, a < b, a <= b, a > b, a >= b]) {
            let expected = if holds { a } else { of(0.0) };
            assert_eq!(found(row), bits(expected), "row {row} of {operands:?}");
        }
        // Where an f32 holds the exact result, the host rounds it only once too.
        let exact = operands.0.mul_add(operands.1, operands.0);
        let is_exact = exact - operands.0 == operands.0 * operands.1
            && exact - operands.0 * operands.1 == operands.0;
        if is_exact && f64::from(exact as f32) == exact {
            assert_eq!(found(8), bits(of(exact)), "fma of {operands:?}");
        }
    }
    Ok(gpu.0.take_reports().remove(0))
}

#[test]
fn operators_on_halves_give_the_bits_of_the_host_and_fragments_go_in_pairs() -> Result<()> {
    let halves = check_operators::<operators_f16, _>(f16::from_bits, f16::from_f64)?;
    let brains = check_operators::<operators_bf16, _>(bf16::from_bits, bf16::from_f64)?;
    // 100 warps each have three values, which are two pairs.
    for operation in ["add", "sub", "mul"] {
        assert_eq!(halves.executions(&format!("{operation}.rn.f16x2")), 200);
    }
    assert_eq!(brains.executions("fma.rn.bf16x2"), 600);
    Ok(())
}

#[test]
fn operators_on_halves_are_as_short_as_those_on_floats() {
    if tilewright_testing::has_cuda_tools() {
        let length = |entry| {
            let code = tilewright_sass::assemble(ptx_of(entry), "sm_80")
                .unwrap()
                .code;
            let instructions = code.instructions().iter();
            instructions.filter(|one| one.name() != "NOP").count()
        };
        let most = length("multiply_add_f32") + 2;
        for entry in ["multiply_add_f16", "multiply_add_bf16"] {
            assert!(length(entry) <= most, "{entry} has {}", length(entry));
        }
    }
}
