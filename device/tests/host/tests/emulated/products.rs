use tilewright_device::{Matrix, MatrixMut};
use tilewright_device_test_kernels::products::*;
use tilewright_host::{Result, Scalar, f16};
use tilewright_layout::Element;
use tilewright_layout::launch::Kernel;

use crate::numbers::Numbers;
use crate::{Emulated, ptx_of};

/// Runs a kernel on an A and a B of these extents, and compares its D with `expected` of them.
fn check<K, T: Scalar + Element, Sum: Scalar + Element>(
    [m, n, k]: [usize; 3],
    expected: impl Fn(&Numbers, &Numbers) -> Numbers,
) -> Result<Emulated>
where
    K: Kernel<Arguments = (Matrix<T>, Matrix<T>, MatrixMut<Sum>)>,
{
    let (gpu, a, b) = (
        Emulated::new()?,
        Numbers::new(m, k, 0),
        Numbers::new(n, k, 7),
    );
    let (left, right) = (a.upload::<T>(&gpu)?, b.upload::<T>(&gpu)?);
    let mut d = Numbers::new(m, n, 1).upload::<Sum>(&gpu)?;
    gpu.launch::<K>(1, (left.lend()?, right.lend()?, d.lend_mut()?))?;
    expected(&a, &b).assert_is(&d)?;
    Ok(gpu)
}

#[test]
fn wgmma_takes_bytes_and_tf32_from_shared_memory_and_from_registers() -> Result<()> {
    let twice = |a: &Numbers, b: &Numbers| {
        let once = a.times(b);
        Numbers::from_fn(64, b.0.len(), |i, j| 2.0 * once.0[i][j])
    };
    check::<twice_i8, i8, i32>([64, 48, 64], twice)?;
    check::<twice_tf32, f32, f32>([64, 8, 16], twice).map(drop)
}

/// The emulator reads an operand's registers at once, so it cannot see this.
#[test]
fn a_loop_waits_before_it_overwrites_the_registers_of_an_operand() {
    let lines: Vec<_> = ptx_of("twice_tf32").lines().map(str::trim).collect();
    let is_from_registers = |line: &&str| line.starts_with("wgmma.mma") && line.contains("}, {");
    let product = lines.iter().position(is_from_registers).unwrap();
    let label = lines[..product]
        .iter()
        .rposition(|line| line.starts_with("$L"));
    let before = &lines[label.unwrap()..product];
    let wait = before
        .iter()
        .position(|&line| line == "wgmma.wait_group.sync.aligned 0;");
    let operand = lines[product].split("}, {").nth(1).unwrap();
    let write = format!("or.b32 {},", operand.split(',').next().unwrap());
    assert!(
        before[wait.unwrap()..]
            .iter()
            .any(|line| line.starts_with(&write))
    );
}

#[test]
fn an_operand_may_start_inside_a_panel() -> Result<()> {
    let (gpu, a, b) = (
        Emulated::new()?,
        Numbers::new(64, 96, 0),
        Numbers::new(16, 96, 7),
    );
    let (left, right) = (a.upload::<f16>(&gpu)?, b.transposed().upload::<f16>(&gpu)?);
    for (half, columns) in [0..48, 48..96].into_iter().enumerate() {
        let mut d = gpu.full(&[64, 16], f32::NAN)?;
        gpu.launch::<within_panels>(1, (left.lend()?, right.lend()?, d.lend_mut()?, half))?;
        a.times_over(&b, columns).assert_is(&d)?;
    }
    Ok(())
}

#[test]
fn products_of_transposed_views_overlap_and_feed_the_next() -> Result<()> {
    check::<chain, f16, f32>([64; 3], |a, b| {
        let chained = a.times(b).times(&b.transposed());
        let start = a.transposed().times(&b.transposed());
        Numbers::from_fn(64, 64, |i, j| chained.0[i][j] + 3.0 * start.0[i][j])
    })
    .map(drop)
}

#[test]
fn another_crate_can_add_an_mma_sync() -> Result<()> {
    check::<own_mma_sync, f16, f16>([32, 16, 16], Numbers::times).map(drop)
}

#[test]
fn another_crate_can_add_a_wgmma() -> Result<()> {
    let (gpu, a, b) = (
        Emulated::new()?,
        Numbers::new(64, 64, 0),
        Numbers::new(48, 64, 7),
    );
    let e4m3 = |x: &f64| [0x00, 0x38, 0x40, 0x44, 0x48][x.abs() as usize] | u8::from(*x < 0.0) << 7;
    let upload =
        |x: &Numbers| gpu.tensor(&x.shape(), &Vec::from_iter(x.0.iter().flatten().map(e4m3)));
    let (left, right, mut d) = (upload(&a)?, upload(&b)?, gpu.full(&[64, 48], f16::NAN)?);
    gpu.launch::<own_wgmma>(1, (left.lend()?, right.lend()?, d.lend_mut()?))?;
    a.times(&b).assert_is(&d)
}

#[test]
fn doubles_reach_the_tensor_cores_without_bank_conflicts() -> Result<()> {
    let ampere = check::<doubles_on_ampere, f64, f64>([16; 3], Numbers::times)?;
    let hopper = check::<doubles_on_hopper, f64, f64>([16; 3], Numbers::times)?;
    for (gpu, instruction, count) in [(ampere, "m8n8k4", 16), (hopper, "m16n8k8", 4)] {
        let profile = gpu.0.take_reports().pop().unwrap();
        assert_eq!(
            profile.executions(&format!("mma.sync.aligned.{instruction}")),
            count
        );
        assert_eq!(profile.traffic("").bank_conflicts, 0);
    }
    Ok(())
}
