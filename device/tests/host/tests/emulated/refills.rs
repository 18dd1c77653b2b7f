//! The fences before TMA fills a tile again, and the registers of a pipeline that splits its block.

use tilewright_device::MatrixMut;
use tilewright_device_test_kernels::refills::*;
use tilewright_host::{Result, f16};
use tilewright_layout::launch::Kernel;

use crate::{Emulated, ptx_of};

const STEPS: usize = 5;

fn element(row: usize, column: usize) -> f32 {
    ((row * 7 + column * column) % 5) as f32 - 2.0
}

fn elements(columns: usize) -> Vec<f16> {
    Vec::from_iter((0..64 * columns).map(|at| f16::from_f32(element(at / columns, at % columns))))
}

fn square(columns: usize) -> Vec<f32> {
    let sum = |at: usize| (0..columns).map(move |k| element(at / 64, k) * element(at % 64, k));
    Vec::from_iter((0..64 * 64).map(|at| sum(at).sum::<f32>()))
}

/// Gives the result, and how many times a warp fenced.
fn run<K>(shape: [usize; 2]) -> Result<(Vec<f32>, usize)>
where
    K: Kernel<Arguments = (Source, MatrixMut<f32>)>,
{
    let gpu = Emulated::new()?;
    let a = gpu.tensor(&[64, 16 * STEPS], &elements(16 * STEPS))?;
    let mut d = gpu.full(&shape, f32::NAN)?;
    gpu.launch::<K>(1, (a.lend()?, d.lend_mut()?))?;
    let fences = gpu.0.take_reports()[0].executions("fence.proxy.async");
    // One follows the setting up of the barriers.
    Ok((d.to_vec()?, fences as usize - 1))
}

#[test]
fn a_stage_is_fenced_only_if_threads_have_read_it() -> Result<()> {
    let expected = square(16 * STEPS);
    assert_eq!(run::<squares_by_wgmma>([64, 64])?, (expected.clone(), 0));
    assert_eq!(ptx_of("squares_by_wgmma").matches("fence.proxy").count(), 1);
    assert_eq!(run::<squares_by_threads>([64, 64])?, (expected, 4 * STEPS));
    Ok(())
}

#[test]
fn a_barrier_fences_before_each_filling() -> Result<()> {
    let found = run::<squares_by_one_barrier>([64, 64])?;
    assert_eq!(found, (square(16 * STEPS), STEPS));
    Ok(())
}

#[test]
fn wgmma_sees_what_a_lone_producer_wrote_itself() -> Result<()> {
    let gpu = Emulated::new()?;
    let (a, mut d) = (
        gpu.tensor(&[64, 16], &elements(16))?,
        gpu.full(&[64, 64], 0.0)?,
    );
    gpu.launch::<squares_by_hand>(1, (a.lend()?, d.lend_mut()?))?;
    assert_eq!(d.to_vec()?, square(16));
    Ok(())
}

/// The sums of the first 128 elements of every tile.
fn sums_over_tiles() -> Vec<f32> {
    let sum = |at: usize| (0..STEPS).map(move |step| element(at % 64, at / 64 + 16 * step));
    Vec::from_iter((0..128).map(|at| sum(at).sum::<f32>()))
}

#[test]
fn another_block_refills_what_threads_have_read() -> Result<()> {
    let gpu = Emulated::new()?;
    let a = gpu.tensor(&[64, 16 * STEPS], &elements(16 * STEPS))?;
    let mut d = gpu.full(&[2, 128], f32::NAN)?;
    gpu.launch::<shared_by_two>(2, (a.lend()?, d.lend_mut()?))?;
    assert_eq!(d.to_vec()?, sums_over_tiles().repeat(2));
    Ok(())
}

/// The kernel must be right, and trade just these registers, from as many as `ptxas` starts it with.
fn check_budget<K>(at_launch: usize, trades: &[(&str, usize)]) -> Result<()>
where
    K: Kernel<Arguments = (Source, MatrixMut<f32>)>,
{
    let consumers = K::THREADS as usize / 128 - 1;
    let (sums, fences) = run::<K>([consumers, 128])?;
    assert_eq!(sums, sums_over_tiles().repeat(consumers));
    assert!(fences >= 4 * consumers * STEPS, "{fences} fences");

    let lines = ptx_of(K::ENTRY).lines().map(str::trim);
    let mut found = Vec::from_iter(lines.filter_map(|line| line.strip_prefix("setmaxnreg.")));
    found.sort_unstable();
    let trade = |(way, count): &(_, _)| format!("{way}.sync.aligned.u32 {count};");
    assert_eq!(found, Vec::from_iter(trades.iter().map(trade)));
    if !trades.is_empty() && tilewright_testing::has_cuda_tools() {
        let report = tilewright_testing::assemble(ptx_of(K::ENTRY), "sm_90a");
        assert!(
            report.contains(&format!("Used {at_launch} registers")),
            "{report}"
        );
    }
    Ok(())
}

#[test]
fn specialize_budgets_from_the_launch_bounds() -> Result<()> {
    check_budget::<alone>(168, &[("dec", 40), ("inc", 232)])?;
    check_budget::<two_to_a_multiprocessor>(80, &[("dec", 32), ("inc", 104)])?;
    check_budget::<three_to_a_multiprocessor>(56, &[])?;
    check_budget::<four_consumers>(96, &[])
}
