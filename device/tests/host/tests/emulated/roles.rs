//! Roles, and the barriers between them.

use tilewright_device_test_kernels::roles::{hand_over, last_block_adds, two_pipelines};
use tilewright_host::Result;

use crate::{Emulated, KERNELS, assert_faults};

#[test]
fn two_pipelines_feed_consumers_that_take_turns() -> Result<()> {
    // Seven tiles, the last ragged: more than three laps of each ring.
    let (gpu, shape) = (Emulated::new()?, [100, 32]);
    let a = Vec::from_iter(0..3200_u32);
    let b = Vec::from_iter(a.iter().map(|number| number * number));
    let (first, second) = (gpu.tensor(&shape, &a)?, gpu.tensor(&shape, &b)?);
    let (mut sums, mut order) = (gpu.full(&shape, 0_u32)?, gpu.full(&[1], 0_u32)?);
    let arguments = (
        first.lend()?,
        second.lend()?,
        sums.lend_mut()?,
        order.lend_mut()?,
    );
    gpu.launch::<two_pipelines>(1, arguments)?;
    let expected = (0..3200).map(|at| a[at] + 2 * b[at] + a[at % 512]);
    assert_eq!(sums.to_vec()?, Vec::from_iter(expected));
    assert_eq!(order.to_vec()?, [1212121]);
    Ok(())
}

#[test]
fn roles_trade_the_registers_that_the_launch_bounds_give() {
    let kernel = KERNELS.iter().find(|ptx| ptx.entry() == "two_pipelines");
    let lines = kernel.unwrap().for_gpu().lines().map(str::trim);
    let mut trades = Vec::from_iter(lines.filter_map(|line| line.strip_prefix("setmaxnreg.")));
    trades.sort_unstable();
    let expected = [("dec", 32), ("dec", 96), ("inc", 192)];
    assert_eq!(
        trades,
        expected.map(|(way, count)| format!("{way}.sync.aligned.u32 {count};"))
    );
}

#[test]
fn a_named_barrier_orders_what_came_before_an_arrival() -> Result<()> {
    let gpu = Emulated::new()?;
    let mut values = gpu.full(&[32], 0_u32)?;
    gpu.launch::<hand_over>(1, (values.lend_mut()?, false))?;
    assert_eq!(values.to_vec()?, Vec::from_iter((0..32).rev()));
    assert_faults(
        gpu.launch::<hand_over>(1, (values.lend_mut()?, true)),
        "shared",
    );
    Ok(())
}

fn totals(is_ordered: bool) -> Result<Vec<u32>> {
    let gpu = Emulated::new()?;
    let (mut parts, mut totals) = (gpu.full(&[5, 128], 0)?, gpu.full(&[128], 0)?);
    let mut arrivals = gpu.full(&[1], 0)?;
    let arguments = (
        parts.lend_mut()?,
        arrivals.lend_mut()?,
        totals.lend_mut()?,
        is_ordered,
    );
    gpu.launch::<last_block_adds>(5, arguments)?;
    totals.to_vec()
}

#[test]
fn an_atomic_that_releases_and_acquires_passes_data_between_blocks() -> Result<()> {
    assert_eq!(
        totals(true)?,
        Vec::from_iter((0..128).map(|thread| 10 + 5 * thread))
    );
    assert_faults(totals(false).map(drop), "no release and acquire");
    Ok(())
}
