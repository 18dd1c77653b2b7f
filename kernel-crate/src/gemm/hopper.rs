//! The warp-specialised, persistent GEMM for Hopper.

use tilewright_device::thread::{allow_next_kernel, wait_for_previous_kernel};
use tilewright_device::{
    Between, LaunchBounds, PerWarpgroup, Pipeline, ProducerRegisters, Shared, Turns, kernel, role,
    split_block,
};
use tilewright_layout::{Const, Count};

use super::main_loop::{Consumers, Stages, Team};
use super::{Finish, MainLoop, Operand, Schedule, Slab, check_covers};

/// Computes A·Bᵀ: the schedule deals out the tiles, the main loop `L` sums each, and the finish
/// takes the sums.
///
/// Blocks stay until every tile is done, so launch at most one for each multiprocessor. The producer
/// then fetches the next tile's operands while the consumers finish the last. It may be launched
/// to start before the previous kernel has ended.
#[kernel(
    arch = "sm_90a",
    threads = 128 * (1 + Consumers::<L>::COUNT),
    cluster = L::Cluster::COUNT,
    blocks_per_sm = 1
)]
pub fn warpgroup_gemm<S: Schedule, L: MainLoop, F: Finish<L::Tiling, L::Sum>>(
    a: L::A,
    b: L::B,
    schedule: S,
    finish: F,
    #[shared] memory: Memory<L, F>,
) {
    run::<Self, L, F>(a, b, schedule, finish, memory);
}

/// The producers fill each stage, and one team drains it.
type Ends<L> = Between<<L as MainLoop>::Producers, Team<L>>;

/// A block's shared memory.
#[derive(Shared)]
pub(super) struct Memory<L: MainLoop, F: Finish<L::Tiling, L::Sum>> {
    staging: PerWarpgroup<F::Staging, Consumers<L>>,
    pipeline: Pipeline<L::Stage, Stages<L>, L::Cluster, Ends<L>>,
    turns: Turns<L::Teams, Team<L>>,
}

// LLVM optimises the whole finish again for each function around it that is not always inlined.
#[inline(always)]
#[rustfmt::skip]
pub(super) fn run<Kernel: LaunchBounds, L: MainLoop, F: Finish<L::Tiling, L::Sum>>(
    a: L::A,
    b: L::B,
    schedule: impl Schedule,
    mut finish: F,
    memory: Memory<L, F>,
) {
    let producer = role::<Const<1>>(|warpgroup| {
        let Some(threads) = warpgroup.elect() else {
            return;
        };
        let mut producer = memory.pipeline.producer(threads);
        a.prepare();
        b.prepare();
        wait_for_previous_kernel();
        allow_next_kernel();
        schedule.for_each::<L::Cluster>(|work| L::load(&a, &b, &work, &mut producer));
    });

    let consumers = role::<Consumers<L>>(#[inline(always)] |warpgroup| {
        let mut consumer = memory.pipeline.consumer(warpgroup);
        let (mut staging, mut turn) = (memory.staging.of(warpgroup), memory.turns.of(warpgroup));
        check_covers::<L::Tiling>(&schedule, a.extents(), b.extents());
        finish.prepare();
        wait_for_previous_kernel();
        schedule.for_each::<L::Cluster>(#[inline(always)] |work| {
            if !turn.deal() {
                return consumer.skip(work.each_step().len());
            }
            assert!(F::TAKES_PARTS || work.part.count == 1, "a divided tile needs `Reduced`");
            let slab = Slab::new(&work, warpgroup);
            turn.wait();
            let sums = L::multiply(&a, &b, &mut consumer, &slab, || turn.pass()); // (64, N)
            finish.finish(&slab, sums, &mut staging);
        });
    });

    let producer = producer.registers::<ProducerRegisters<L::Producers>>();
    split_block::<Kernel>((producer, consumers));
}
