use tilewright_device::{MatrixMut, Vector};
use tilewright_device_test_kernels::warps::*;
use tilewright_host::{Plain, Result};
use tilewright_layout::Element;
use tilewright_layout::launch::Kernel;

use crate::{Emulated, assert_faults};

fn check_shuffles<T, K>(value: fn(usize) -> T) -> Result<()>
where
    T: Plain + Element + PartialEq + std::fmt::Debug,
    K: Kernel<Arguments = (Vector<T>, MatrixMut<T>)>,
{
    let gpu = Emulated::new()?;
    let values = gpu.tensor(&[64], &Vec::from_iter((0..64).map(value)))?;
    let mut results = gpu.full(&[64, 6], value(0))?;
    gpu.launch::<K>(1, (values.lend()?, results.lend_mut()?))?;
    for (thread, row) in results.to_vec()?.chunks(6).enumerate() {
        let lane = thread % 32;
        let up = lane.checked_sub(3).unwrap_or(lane);
        let down = if lane < 29 { lane + 3 } else { lane };
        let sources = [3 * thread % 32, lane ^ 5, up, down, 0, 1];
        assert_eq!(row, sources.map(|source| value(thread - lane + source)));
    }
    Ok(())
}

#[test]
fn shuffles_move_values_narrower_and_wider_than_a_register() -> Result<()> {
    check_shuffles::<_, shuffles_u8>(|thread| 255 - thread as u8)?;
    check_shuffles::<_, shuffles_u64>(|thread| 0x0102_0304_0506_0708_u64 * (thread as u64 + 1))
}

#[test]
fn a_ballot_has_a_bit_for_each_lane() -> Result<()> {
    let gpu = Emulated::new()?;
    let mut results = gpu.full(&[64], 0)?;
    gpu.launch::<votes>(1, (results.lend_mut()?,))?;
    assert_eq!(
        results.to_vec()?,
        [[0x4924_9249; 32], [0x9249_2492; 32]].concat()
    );
    Ok(())
}

#[test]
fn warps_and_blocks_tell_all_from_some_and_none() -> Result<()> {
    let gpu = Emulated::new()?;
    let mut results = gpu.full(&[192, 5], 9)?;
    gpu.launch::<polls>(3, (100, results.lend_mut()?))?;
    let of_warps = [
        [1, 1, 1, 1, 64],
        [1, 1, 1, 1, 64],
        [1, 1, 0, 1, 36],
        [0, 1, 0, 1, 36],
        [0; 5],
        [0; 5],
    ];
    for (thread, row) in results.to_vec()?.chunks(5).enumerate() {
        assert_eq!(row, of_warps[thread / 32], "thread {thread}");
    }
    Ok(())
}

fn check_reductions<K: Kernel<Arguments = <reductions_32 as Kernel>::Arguments>>() -> Result<()> {
    let (gpu, threads) = (Emulated::new()?, K::THREADS as usize);
    // All are negative, so that a stray zero would be the largest.
    let numbers: Vec<_> = (0..threads as i64)
        .map(|n| -(((n * 37 + 11) % 101 + 1) << 33) - n)
        .collect();
    let values = gpu.tensor(&[threads], &numbers)?;
    let mut results = gpu.full(&[threads, 3], 0)?;
    gpu.launch::<K>(1, (values.lend()?, results.lend_mut()?))?;
    let (sum, largest) = (numbers.iter().sum(), *numbers.iter().max().unwrap());
    for (thread, row) in results.to_vec()?.chunks(3).enumerate() {
        assert_eq!(
            row,
            [sum, largest, numbers[thread / 32 * 32..][..32].iter().sum()]
        );
    }
    Ok(())
}

#[test]
fn blocks_of_any_number_of_warps_reduce() -> Result<()> {
    check_reductions::<reductions_32>()?;
    check_reductions::<reductions_160>()?;
    check_reductions::<reductions_1024>()
}

#[test]
fn a_block_with_part_of_a_warp_is_refused() {
    assert_faults(
        check_reductions::<reductions_48>(),
        "a group of 32 threads does not divide a block of 48",
    );
}

#[test]
fn only_a_whole_warp_can_reduce() -> Result<()> {
    let gpu = Emulated::new()?;
    let mut counts = gpu.full(&[48], 0)?;
    gpu.launch::<count_lanes>(1, (1, counts.lend_mut()?))?;
    assert_eq!(counts.to_vec()?[..32], [32; 32]);
    assert_faults(
        gpu.launch::<count_lanes>(1, (2, counts.lend_mut()?)),
        "a group of 32 threads does not divide a block of 48",
    );
    Ok(())
}
