//! What threads and blocks exchange through global memory, whichever of them runs first.

use std::num::NonZeroUsize;

use tilewright_emulator::{ClusterOrder, FaultKind};

use crate::harness::{Kernel, each, kernel, schedules, wait};

fn blocks(blocks: u32, threads: u32, body: &str) -> Kernel {
    Kernel {
        blocks,
        ..kernel(threads, body)
    }
}

/// Plants a race under every schedule.
#[track_caller]
fn plant(kernel: &Kernel) {
    for options in schedules() {
        Kernel {
            options,
            ..kernel.clone()
        }
        .plant(FaultKind::GlobalConflict);
    }
}

/// Three blocks store partial sums, and the last to arrive adds them up and resets the counter.
/// The counter is words 4094 and 4095, so it starts as garbage.
const SPLIT_SUM: &str = "
    mad.lo.u32 r0, block, 128, thread; mad.wide.u32 d0, r0, 16, data;
    st.global.v4.u32 [d0+4096], {block, thread, 1, 1};
    bar.sync 1, 128;
    @!leader bra told;
    atom.relaxed.gpu.global.cas.b64 d1, [data+16376], 0xfff00000ffe, 0;
    atom.acq_rel.gpu.global.add.u64 d1, [data+16376], 1;
    st.shared.u64 [smem], d1;
    told: bar.sync 2, 128;
    ld.shared.u64 d1, [smem]; setp.ne.u64 p, d1, 2; @p ret;
    xor.b32 r0, thread, 127; mad.wide.u32 d0, r0, 16, data;
    ld.global.u32 r1, [d0+4100]; ld.global.u32 r2, [d0+6148]; ld.global.u32 r3, [d0+8196];
    add.u32 r1, r1, r2; add.u32 r1, r1, r3; st.global.u32 [mine], r1;
    @leader st.relaxed.gpu.global.u64 [data+16376], 0;";

const ARRIVAL: &str = "atom.acq_rel.gpu.global.add.u64 d1, [data+16376], 1;";

/// The split sum, with one part of its text replaced.
fn split_sum(old: &str, new: &str) -> impl Iterator<Item = Kernel> {
    assert!(SPLIT_SUM.contains(old));
    let kernel = blocks(3, 128, &SPLIT_SUM.replace(old, new));
    schedules().map(move |options| Kernel {
        options,
        ..kernel.clone()
    })
}

fn arrival(before: &str, semantics: &str, after: &str) -> String {
    format!(
        "{before} {} {after}",
        ARRIVAL.replace("acq_rel.gpu", semantics)
    )
}

#[test]
fn the_last_block_to_arrive_may_read_every_part() {
    for arrival in [
        arrival("", "acq_rel.gpu", ""),
        arrival("", "acq_rel.sys", ""),
        arrival("fence.acq_rel.gpu;", "relaxed.gpu", "fence.acq_rel.gpu;"),
        arrival("membar.gl;", "acquire.gpu", ""),
        arrival("", "release.gpu", "fence.sc.sys;"),
        arrival(
            "",
            "release.gpu",
            "ld.acquire.gpu.global.u64 d2, [data+16376];",
        ),
    ] {
        for kernel in split_sum(ARRIVAL, &arrival) {
            assert_eq!(kernel.words(), each(128, |thread| 3 * (127 - thread)));
        }
    }
}

#[test]
fn an_arrival_must_release_and_acquire_for_the_whole_gpu() {
    for arrival in [
        arrival("", "relaxed.gpu", ""),
        arrival("", "release.gpu", ""),
        arrival("", "acquire.gpu", ""),
        arrival("", "acq_rel.cta", ""),
        arrival("", "acq_rel.cluster", ""),
        arrival("membar.cta;", "acquire.gpu", ""),
        arrival("", "release.gpu", "fence.acq_rel.cluster;"),
        arrival("", "relaxed.gpu", "fence.acq_rel.gpu;"),
    ] {
        for kernel in split_sum(ARRIVAL, &arrival) {
            kernel.fault(FaultKind::GlobalConflict);
        }
    }
}

#[test]
fn an_arrival_covers_only_what_barriers_order_with_it() {
    for kernel in split_sum("bar.sync 1, 128;", "") {
        kernel.fault(FaultKind::GlobalConflict);
    }
    for kernel in split_sum("bar.sync 2, 128;", "") {
        kernel.fault(FaultKind::SharedRace);
    }
    // The verdict reaches the other threads with no race, but orders nothing.
    let told =
        "st.shared.u64 [smem], d1;\n    told: bar.sync 2, 128;\n    ld.shared.u64 d1, [smem];";
    let whispered = "add.u64 d1, d1, 1; st.volatile.shared.u64 [smem], d1;
        told: ld.volatile.shared.u64 d1, [smem]; setp.eq.u64 p, d1, 0; @p bra told; sub.u64 d1, d1, 1;";
    for mut kernel in split_sum(told, whispered) {
        kernel
            .body
            .insert_str(0, "@leader st.shared.u64 [smem], 0;");
        kernel.fault(FaultKind::GlobalConflict);
    }
}

#[test]
fn a_block_reads_what_another_writes() {
    plant(&blocks(
        2,
        1,
        "setp.eq.u32 p, block, 0;
        @p ld.global.u8 r0, [data+5]; // !
        - @!p st.global.u16 [data+4], 1; // !
        + @!p st.global.u16 [data+6], 1;",
    ));
}

#[test]
fn a_lane_reads_what_its_neighbour_wrote() {
    plant(&kernel(
        32,
        "st.global.u32 [mine], 7; // !
        ld.global.u32 r0, [mine]; xor.b64 d0, mine, 4;
        + bar.warp.sync -1;
        ld.global.u32 r0, [d0]; // !",
    ));
}

#[test]
fn stores_that_agree_only_in_the_end_race() {
    plant(&blocks(
        2,
        1,
        "setp.eq.u32 p, block, 0;
        - @p st.global.u32 [data], 8; // !
        st.global.u32 [data], 9; // !",
    ));
}

#[test]
fn atomics_need_a_scope_that_holds_both_threads() {
    let body = "- red.relaxed.cta.global.add.u32 [data], 1; // !\n+ red.relaxed.cluster.global.add.u32 [data], 1;";
    plant(&Kernel {
        cluster: 2,
        ..blocks(2, 64, body)
    });
    plant(&blocks(
        2,
        64,
        &body.replace("cluster", "gpu").replace("cta", "cluster"),
    ));
}

/// Block 0 releases a word through a flag, which block 1 changes and block 2 then acquires.
#[test]
fn an_update_continues_a_release_sequence_and_a_store_ends_it() {
    let mut relay = blocks(
        3,
        1,
        "setp.eq.u32 p, block, 0; setp.eq.u32 q, block, 1;
        @p st.global.u32 [data+64], 5; // !
        @p st.release.gpu.global.u32 [data], 1; @p ret;
        poll: ld.relaxed.gpu.global.u32 r0, [data]; setp.ne.u32 p, r0, block; @p bra poll;
        - @q st.relaxed.gpu.global.u32 [data], 2; @q ret;
        + @q red.global.add.u32 [data], 1; @q ret;
        fence.acq_rel.gpu;
        ld.global.u32 r0, [data+64]; // !",
    );
    relay.options.resident_clusters = NonZeroUsize::new(1);
    relay.plant(FaultKind::GlobalConflict);
}

/// Each block takes a lock in turn, and hands over by an mbarrier to a warp that adds to a word.
#[test]
fn order_passes_through_a_chain_of_blocks_and_mbarriers() {
    let body = format!(
        "@leader mbarrier.init.shared.b64 [full], 1; bar.sync 0;
        setp.eq.u32 p, thread, 32; @p bra add; @!leader ret;
        poll: ld.acquire.gpu.global.u32 r0, [data]; setp.ne.u32 p, r0, block; @p bra poll;
        mbarrier.arrive.shared.b64 _, [full]; ret;
        add: {}
        ld.global.u32 r0, [data+4]; add.u32 r0, r0, r0; st.global.u32 [data+4], r0;
        add.u32 r0, block, 1; st.release.gpu.global.u32 [data], r0;",
        wait("full", 0)
    );
    for resident in [1, 3] {
        let mut chain = blocks(6, 64, &body);
        chain.options.resident_clusters = NonZeroUsize::new(resident);
        assert_eq!(chain.run().0[..2], [6, 64]);
    }
}

/// The reads come before any write, so the launch is undone and repeated to record them.
#[test]
fn an_update_in_place_is_made_and_counted_once() {
    let body = "mad.wide.u32 d0, block, 256, mine; ld.global.u32 r0, [d0]; add.u32 r0, r0, 5; st.global.u32 [d0], r0;";
    for options in schedules() {
        let (words, report) = Kernel {
            options,
            ..blocks(4, 64, body)
        }
        .run();
        assert_eq!(words[..256], each(256, |index| index + 5));
        assert_eq!(report.executions("st.global"), 8);
    }
}

const INIT: &str = "@leader mbarrier.init.shared.b64 [full], 1; fence.proxy.async; bar.sync 0;";
const LOAD_BOX: &str = "mov.u32 r9, 0; @leader mbarrier.arrive.expect_tx.shared.b64 _, [full], 256;
    @leader cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [smem], [map, {r9, r9}], [full]; // !";
const STORE_BOX: &str =
    "@leader cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [map, {r9, r9}], [smem]; // !";

#[test]
fn a_box_is_overwritten_only_after_its_load_has_landed() {
    let wait = wait("full", 0);
    plant(&kernel(
        64,
        &format!("{INIT}{LOAD_BOX}\n+ {wait}\nst.global.u32 [mine], 0; // !\n{wait}"),
    ));
}

#[test]
fn a_box_is_stored_only_after_it_has_been_read() {
    plant(&kernel(
        64,
        &format!(
            "mov.u32 r9, 0; st.shared.u32 [slot], 1; fence.proxy.async; bar.sync 0;
        ld.global.u32 r0, [mine]; // !
        fence.proxy.async;
        + bar.sync 0;
        {STORE_BOX}
        bar.sync 0; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
        ),
    ));
}

#[test]
fn a_box_goes_in_and_out_by_tma_in_place_but_not_in_two_blocks() {
    let body = format!("{INIT}{LOAD_BOX}\n{}
        ld.shared.u32 r0, [slot]; add.u32 r0, r0, 100; st.shared.u32 [slot], r0; fence.proxy.async; bar.sync 0;
        {STORE_BOX}
        cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;", wait("full", 0));
    assert_eq!(kernel(64, &body).words()[6..10], [106, 107, 8, 9]);
    blocks(2, 64, &body).fault(FaultKind::GlobalConflict);
}

#[test]
fn an_early_launch_waits_before_any_use_of_global_memory() {
    let box_load = format!("{LOAD_BOX}\n{}", wait("full", 0));
    for access in [
        "ld.global.u32 r0, [mine]; // !",
        "st.u32 [mine], 0; // !",
        "red.global.add.u32 [data], 1; // !",
        "cp.async.ca.shared.global [slot], [mine], 4; // !\ncp.async.wait_all;",
        &box_load,
    ] {
        // One warp's wait covers the others, through a barrier.
        let body = format!(
            "prefetch.tensormap [map]; griddepcontrol.launch_dependents; setp.eq.u32 p, warp, 1;
            + @p griddepcontrol.wait;
            {INIT}
            - @p griddepcontrol.wait;
            {access}"
        );
        let early = Kernel {
            starts_early: true,
            ..kernel(64, &body)
        };
        early.plant(FaultKind::MissingDependencyWait);
    }
}

#[test]
fn clusters_start_in_the_order_that_is_asked_for() {
    let tickets = |order| {
        let body = "atom.global.add.u32 r0, [data], 1; mad.wide.u32 d0, r0, 4, data; st.global.u32 [d0+4], block;";
        let mut kernel = blocks(8, 1, body);
        kernel.options.resident_clusters = NonZeroUsize::new(1);
        kernel.options.cluster_order = order;
        kernel.run().0[1..9].to_vec()
    };
    assert_eq!(tickets(ClusterOrder::Forward), each(8, |turn| turn));
    assert_eq!(tickets(ClusterOrder::Reversed), each(8, |turn| 7 - turn));
    let [mut first, again, other] = [1, 1, 2].map(|seed| tickets(ClusterOrder::Shuffled(seed)));
    assert!(first == again && first != other);
    first.sort_unstable();
    assert_eq!(first, each(8, |turn| turn));
}
