use tilewright_device_test_kernels::groups::*;
use tilewright_host::Result;

use crate::{Emulated, assert_faults};

#[test]
fn coordinates_undo_their_layouts() -> Result<()> {
    let gpu = Emulated::new()?;
    let mut results = gpu.full(&[192, 4], 0)?;
    gpu.launch::<coordinates>(1, (results.lend_mut()?,))?;
    for (thread, found) in (0..).zip(results.to_vec()?.chunks(4)) {
        let (member, warp) = (thread % 96, thread / 32);
        assert_eq!(
            found,
            [
                member / 3 % 4,
                member % 3 + member / 12 * 3,
                warp / 3,
                warp % 3
            ]
        );
    }
    Ok(())
}

#[test]
fn blocks_know_their_grid_and_cluster() -> Result<()> {
    let gpu = Emulated::new()?;
    gpu.launch::<block_indices>((4, 2, 3), ())?;
    let output = gpu.0.take_reports().remove(0).output;
    let mut lines: Vec<_> = output.lines().collect();
    lines.sort_unstable();
    let expected = (0..24).map(|n| {
        format!(
            "{} {} {}: {} {}",
            n / 6,
            n / 3 % 2,
            n % 3,
            n / 12,
            n / 6 % 2
        )
    });
    assert_eq!(lines, Vec::from_iter(expected));
    Ok(())
}

#[test]
fn a_range_is_shared_out_in_turn() -> Result<()> {
    let gpu = Emulated::new()?;
    for (start, end) in [(5, 90), (7, 9), (9, 7), (usize::MAX - 3, 50)] {
        let mut owners = gpu.full(&[100], -1)?;
        gpu.launch::<shares>(1, (start, end, owners.lend_mut()?))?;
        let owner = |index| match (start..end).contains(&index) {
            true => (index - start) as i32 % 32,
            false => -1,
        };
        assert_eq!(owners.to_vec()?, Vec::from_iter((0..100).map(owner)));
    }
    Ok(())
}

#[test]
fn warps_copy_ragged_tiles_in_vectors() -> Result<()> {
    let gpu = Emulated::new()?;
    let source = gpu.tensor(&[13, 12], &Vec::from_iter(1..=156))?;
    let mut target = gpu.full(&[13, 12], 0)?;
    gpu.launch::<warp_copies_64>(1, (source.lend()?, target.lend_mut()?))?;
    assert_eq!(target.to_vec()?, source.to_vec()?);
    assert_eq!(gpu.0.take_reports()[0].executions("ld.global.v4"), 2);

    assert_faults(
        gpu.launch::<warp_copies_16>(1, (source.lend()?, target.lend_mut()?)),
        "a group of 32 threads does not divide a block of 16",
    );
    Ok(())
}

#[test]
fn work_for_absent_threads_is_refused_with_both_numbers() -> Result<()> {
    let gpu = Emulated::new()?;
    let (mut batch, source) = (gpu.full(&[32, 32, 1], 0)?, gpu.full(&[32, 32, 1], 0)?);
    let group = "a group of 512 threads does not divide a block of 384";
    let warps = "need a block of 512 threads, but this has 384";
    let teams = "have 3 warpgroups, but their role has 2";
    for (case, reason) in (0..).zip([group, group, group, warps, teams]) {
        let arguments = (batch.lend_mut()?, source.lend()?, case);
        assert_faults(gpu.launch::<absent_workers>(1, arguments), reason);
    }
    Ok(())
}

#[test]
fn a_tile_outside_its_range_is_empty() -> Result<()> {
    let gpu = Emulated::new()?;
    let source = gpu.tensor(&[50], &Vec::from_iter(1..=50))?;
    for (start, end) in [(5, 5), (5, 6), (50, 50), (3, 50)] {
        for index in [
            0,
            1,
            2,
            (1 << 26) - 1,
            1 << 26,
            1 << 27,
            1 << 32,
            usize::MAX,
        ] {
            let mut target = gpu.full(&[32], 99)?;
            gpu.launch::<any_tile>(1, (source.lend()?, (start, end), index, target.lend_mut()?))?;
            let valid = (start as u32 + 1..=end as u32).skip(index.saturating_mul(32));
            assert_eq!(
                target.to_vec()?,
                Vec::from_iter(valid.chain([0; 32]).take(32))
            );
        }
    }
    Ok(())
}
