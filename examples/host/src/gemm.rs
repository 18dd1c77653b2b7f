//! Runs the five steps of the GEMM, and shows from their profiles what each one saves.

use anyhow::Result;
use tilewright_example_kernels::gemm::{naive, registers, shared, specialised, tensor_cores};
use tilewright_host::emulator::Report;
use tilewright_host::{DeviceTensor, Stream, bf16};
use tilewright_layout::Coordinates;
use tilewright_layout::launch::Arch;

use crate::KERNELS;
use crate::support::{check, product, profile, random, upload};

/// M, N and K of the product whose profiles are shown.
pub(crate) const PROFILED: [usize; 3] = [128, 128, 128];

pub(crate) fn run(stream: &Stream) -> Result<()> {
    let mut costs = Vec::new();
    for [m, n, k] in [[130, 70, 40], PROFILED] {
        costs = multiply(stream, [m, n, k])?;
        println!("  {m} x {n} x {k}: every step is exact");
    }
    if !costs.is_empty() {
        println!("\n{}", table(&costs));
    }
    Ok(())
}

/// Checks each step, and gives the costs if the device counts them.
///
/// The inputs have so few bits that no sum is rounded.
pub(crate) fn multiply(stream: &Stream, [m, n, k]: [usize; 3]) -> Result<Vec<Cost>> {
    let (a, b) = (random(1, &[m, k])?, random(2, &[n, k])?);
    let expected = product(&a, &b)?;
    let tiles = Coordinates::of_matrix((m, n));
    let mut costs = Vec::new();

    macro_rules! steps {
        ($($name:literal: $kernel:ty, $element:ty, $grid:expr;)*) => {$({
            let (a, b) = (upload::<$element>(stream, &a)?, upload::<$element>(stream, &b)?);
            let mut d = DeviceTensor::full(stream.device(), &[m, n], f32::NAN)?;
            let arguments = (a.lend()?, b.lend()?, d.lend_mut()?);
            // SAFETY: each element of D has one writer, and barriers order the shared tiles.
            unsafe { stream.launch::<$kernel>(KERNELS, $grid, arguments) }?;
            check(&d, 0.0, |index: [usize; 2]| expected[index])?;
            costs.extend(profile(stream).map(|profile| Cost::of($name, &profile)));
        })*};
    }
    steps! {
        "naive": naive::gemm_naive, f32, (m * n).div_ceil(256);
        "shared": shared::gemm_shared, f32, tiles.tile_count::<shared::Tile>();
        "registers": registers::gemm_registers, f32, tiles.tile_count::<registers::Tile>();
        "tensor cores": tensor_cores::gemm_tensor_cores, bf16, tiles.tile_count::<tensor_cores::Tile>();
    }
    if stream.device().supports(Arch::Sm90a) {
        steps! {
            "specialised": specialised::gemm_specialised, bf16, tiles.tile_count::<specialised::Tile>();
        }
    } else {
        println!("  step 5 skipped: it needs a Hopper GPU, or TILEWRIGHT_DEVICE=emulator");
    }
    Ok(costs)
}

/// What a step's profile counts. These are not times: the emulator says nothing of speed.
#[derive(Debug)]
pub(crate) struct Cost {
    step: &'static str,
    pub(crate) sectors_loaded: u64,
    shared_loads: u64,
    pub(crate) bank_conflicts: u64,
    pub(crate) instructions: u64,
}

impl Cost {
    fn of(step: &'static str, profile: &Report) -> Self {
        let (all, stores) = (profile.traffic(""), profile.traffic("st.global"));
        Self {
            step,
            sectors_loaded: all.global_sectors - stores.global_sectors,
            shared_loads: profile.executions("ld.shared") + profile.executions("ldmatrix"),
            bank_conflicts: all.bank_conflicts,
            instructions: profile.executions(""),
        }
    }
}

fn table(costs: &[Cost]) -> String {
    let heading = "  step          sectors loaded  shared loads  bank conflicts  warp instructions";
    costs.iter().fold(heading.to_owned(), |above, cost| {
        format!(
            "{above}\n  {:<12}{:>16}{:>14}{:>16}{:>19}",
            cost.step,
            cost.sectors_loaded,
            cost.shared_loads,
            cost.bank_conflicts,
            cost.instructions
        )
    })
}
