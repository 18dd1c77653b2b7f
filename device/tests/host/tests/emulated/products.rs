use tilewright_device_test_kernels::products::*;
use tilewright_host::Result;

use crate::Emulated;

fn numbers(count: usize, seed: usize) -> impl Iterator<Item = i8> {
    (seed..seed + count).map(|n| (n * n % 1009 % 9) as i8 - 4)
}

fn product(n: usize, k: usize) -> Vec<i32> {
    let (a, b) = (
        Vec::from_iter(numbers(64 * k, 0)),
        Vec::from_iter(numbers(n * k, 7)),
    );
    let dot = |a: &[i8], b: &[i8]| a.iter().zip(b).map(|(&a, &b)| i32::from(a * b)).sum();
    a.chunks(k)
        .flat_map(|a| b.chunks(k).map(move |b| dot(a, b)))
        .collect()
}

#[test]
fn wgmma_takes_bytes_and_tf32() -> Result<()> {
    let gpu = Emulated::new()?;
    let a = gpu.tensor(&[64, 64], &Vec::from_iter(numbers(64 * 64, 0)))?;
    let b = gpu.tensor(&[48, 64], &Vec::from_iter(numbers(48 * 64, 7)))?;
    let mut d = gpu.full(&[64, 48], 0)?;
    gpu.launch::<whole_i8>(1, (a.lend()?, b.lend()?, d.lend_mut()?))?;
    assert_eq!(d.to_vec()?, product(48, 64));
    let a = gpu.tensor(
        &[64, 16],
        &Vec::from_iter(numbers(64 * 16, 0).map(f32::from)),
    )?;
    let b = gpu.tensor(
        &[16, 16],
        &Vec::from_iter(numbers(16 * 16, 7).map(f32::from)),
    )?;
    let mut d = gpu.full(&[64, 16], 0.0)?;
    gpu.launch::<whole_tf32>(1, (a.lend()?, b.lend()?, d.lend_mut()?))?;
    assert_eq!(
        Vec::from_iter(d.to_vec()?.iter().map(|&x| x as i32)),
        product(16, 16)
    );
    Ok(())
}
