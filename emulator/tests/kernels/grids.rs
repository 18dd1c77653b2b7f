//! Blocks that wait for each other, and loops that are long or endless.

use std::num::NonZeroUsize;

use tilewright_emulator::{ClusterOrder, FaultKind, Progress};

use crate::harness::{Kernel, kernel, wait};

/// The kernel on one host thread and on several.
fn on_any_threads(blocks: u32, threads: u32, body: &str) -> [Kernel; 2] {
    [1, 3].map(|host_threads| {
        let mut kernel = Kernel {
            blocks,
            ..kernel(threads, body)
        };
        kernel.options.host_threads = NonZeroUsize::new(host_threads);
        kernel.options.instruction_budget = 1_000_000;
        kernel
    })
}

/// Each block writes a word, meets all the others, and reads its neighbour's.
const GRID_BARRIER: &str = "mov.u32 r8, %nctaid.x; mad.wide.u32 d0, block, 4, data;
    @leader st.global.u32 [d0+4], 7;
    @leader red.release.gpu.global.add.u32 [data], 1;
    poll: mov.u32 r0, 0;
    @leader ld.acquire.gpu.global.u32 r0, [data]; // !
    setp.eq.u32 p, r0, r8; bar.red.or.pred p, 0, p; @!p bra poll;
    xor.b32 r0, block, 1; mad.wide.u32 d1, r0, 4, data; ld.global.u32 r0, [d1+4];
    @leader st.global.u32 [d0+8192], r0;";

#[test]
fn a_grid_barrier_needs_every_block_to_fit_on_the_gpu() {
    // A multiprocessor holds 2,048 threads, and a cluster of eight lies within one of its groups.
    for (threads, cluster, fitting) in [(1024, 1, 264), (1024, 8, 256)] {
        let [mut one, mut several] = on_any_threads(fitting, threads, GRID_BARRIER);
        (one.cluster, several.cluster) = (cluster, cluster);
        assert_eq!(
            several.run().0[2048..][..fitting as usize],
            vec![7; fitting as usize]
        );
        one.blocks += 8;
        let fault = one.fault(FaultKind::Deadlock);
        let numbers =
            format!("at most {fitting} of these blocks at once, which are all waiting, and 8 more");
        assert!(
            fault.message.contains(&numbers) && fault.site.opcode.starts_with("ld.acquire"),
            "{fault}"
        );
    }
}

#[test]
fn a_block_can_wait_only_for_one_that_is_resident_or_has_ended() {
    let body = "setp.eq.u32 p, block, 1; @p st.release.gpu.global.u32 [data], 1;
        poll: ld.acquire.gpu.global.u32 r0, [data]; setp.eq.u32 p, r0, 0; @p bra poll;";
    for mut waiter in on_any_threads(2, 1, body) {
        waiter.run();
        waiter.options.resident_clusters = NonZeroUsize::new(1);
        waiter.fault(FaultKind::Deadlock);
        waiter.options.cluster_order = ClusterOrder::Reversed;
        waiter.run();
    }
}

#[test]
fn blocks_take_a_lock_in_any_order() {
    for lock in [
        "atom.acquire.gpu.global.cas.b32 r0, [data], 0, 1;",
        "atom.acquire.gpu.global.exch.b32 r0, [data], 1;",
    ] {
        // The last block opens the lock, which starts closed.
        let body = format!(
            "setp.eq.u32 p, block, 39; @p st.release.gpu.global.u32 [data+4], 0;
            gate: ld.acquire.gpu.global.u32 r0, [data+4]; setp.ne.u32 p, r0, 0; @p bra gate;
            take: {lock} setp.ne.u32 p, r0, 0; @p bra take;
            ld.global.u32 r0, [data+8]; add.u32 r0, r0, 1; st.global.u32 [data+8], r0;
            st.release.gpu.global.u32 [data], 0;"
        );
        for kernel in on_any_threads(
            40,
            2,
            &body.replace("@p st.release", "and.pred p, p, leader; @p st.release"),
        ) {
            assert_eq!(kernel.run().0[2], 2 + 80);
        }
    }
}

#[test]
fn a_wait_that_nothing_ends_is_a_deadlock_unless_it_gives_up() {
    let body = "mov.u32 r1, 0;
        poll: add.u32 r1, r1, 1;
        ld.acquire.gpu.global.u32 r0, [data]; // !
        setp.eq.u32 p, r0, 0;
      + setp.lt.and.u32 p, r1, 100000, p;
        @p bra poll;
        st.global.u32 [data+4], r1;";
    for kernel in on_any_threads(2, 1, body) {
        assert!(
            kernel
                .plant(FaultKind::Deadlock)
                .message
                .contains("every block")
        );
    }
}

#[test]
fn the_fault_of_a_block_is_reported_and_not_those_that_wait_for_it() {
    let body = "setp.eq.u32 p, block, 5; @p trap;
        poll: ld.acquire.gpu.global.u32 r0, [data]; setp.eq.u32 p, r0, 0; @p bra poll;";
    for kernel in on_any_threads(9, 1, body) {
        assert_eq!(kernel.fault(FaultKind::Trap).site.block, [5, 0, 0]);
    }
}

#[test]
fn a_test_of_an_mbarrier_may_give_up() {
    let body = "mbarrier.init.shared.b64 [full], 1; mov.u32 r0, 0;
        poll: add.u32 r0, r0, 1;
        mbarrier.test_wait.parity.shared.b64 q, [full], 0; // !
      + setp.ge.or.u32 q, r0, 20000, q;
        @!q bra poll;
        st.global.u32 [data], r0;";
    kernel(1, body).plant(FaultKind::Deadlock);
    assert_eq!(kernel(1, body).version('+').words(), [20000]);
}

/// The budget is a little over what starts the watch on loops.
fn long(body: &str) -> Kernel {
    let mut kernel = kernel(1, body);
    kernel.options.instruction_budget = 11_000_000;
    kernel
}

#[test]
fn counted_loops_may_outlast_the_budget() {
    let body = "mov.u32 r0, 0; mov.u32 r2, 0;
        outer: mov.u32 r1, 3000000;
        inner: sub.u32 r1, r1, 1; add.u32 r2, r2, 1; setp.ne.u32 p, r1, 0; @p bra inner;
        add.u32 r0, r0, 1; setp.lt.u32 p, r0, 2; @p bra outer;
        st.global.u32 [data], r2;";
    assert_eq!(long(body).words(), [6_000_000]);
}

#[test]
fn loops_that_come_no_nearer_to_their_end_are_endless() {
    for body in [
        "outer: mov.u32 r1, 100; inner: sub.u32 r1, r1, 1; setp.ne.u32 p, r1, 0; @p bra inner; bra outer;",
        "mov.u32 r1, 100; top: sub.u32 r1, r1, 64; setp.ne.u32 p, r1, 0; @p bra top;",
        "mov.u64 d1, 0; top: add.u64 d1, d1, 1; setp.lt.u64 p, d1, 0x100000000000; @p bra top;",
    ] {
        let fault = long(body).fault(FaultKind::EndlessLoop);
        assert!(fault.message.contains("no loop has come nearer"), "{fault}");
    }
}

#[test]
fn work_that_piles_up_is_reported() {
    let start = format!(
        "@leader mbarrier.init.shared.b64 [full], 32; st.shared.u32 [slot], 0; fence.proxy.async; bar.sync 0; {}",
        wait("full", 1)
    );
    for work in [
        "cp.async.ca.shared.global [slot], [mine], 4;",
        "cp.async.mbarrier.arrive.noinc.shared.b64 [full];",
        "cp.async.bulk.global.shared::cta.bulk_group [data], [smem], 128;",
    ] {
        let fault =
            kernel(32, &format!("{start} top: {work} bra top;")).fault(FaultKind::EndlessLoop);
        assert!(fault.message.contains("piles up"), "{fault}");
    }
}

#[test]
fn progress_counts_the_blocks_that_have_ended() {
    let progress = Progress::default();
    let mut counted = Kernel {
        blocks: 6,
        cluster: 2,
        ..kernel(1, "setp.eq.u32 p, block, 4;\n- @p trap; // !")
    };
    counted.options.progress = Some(progress.clone());
    counted.plant(FaultKind::Trap);
    assert_eq!(progress.blocks(), (4, 6));
    counted.version('+').run();
    assert_eq!(progress.blocks(), (6, 6));
}
