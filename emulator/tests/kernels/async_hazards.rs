//! Hazards of `cp.async`, TMA and `wgmma`, each planted and then mended.

use tilewright_emulator::{Checks, FaultKind};

use crate::harness::{Kernel, each, kernel, wait};

const INIT: &str = "@leader mbarrier.init.shared.b64 [full], 1; @leader mbarrier.init.shared.b64 [empty], 1; bar.sync 0;";
const EXPECT: &str = "@leader mbarrier.arrive.expect_tx.shared.b64 _, [full], 256;";
const LOAD: &str = "@leader cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [smem], [map, {8, 2}], [full];";
const STORE: &str =
    "@leader cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [map, {0, 0}], [smem];";
/// Both operands are the 256 bytes at `smem`, with every band of eight rows the same.
const DESCRIBE: &str = "shr.u32 r8, smem, 4; or.b32 r8, r8, 0x80000; cvt.u64.u32 d1, r8;";
const WGMMA: &str =
    "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {r0, r1, r2, r3}, d1, d1, 0, 1, 1, 0, 0;";
const FENCE: &str = "wgmma.fence.sync.aligned;";
const COMMIT: &str = "wgmma.commit_group.sync.aligned;";
const DRAIN: &str = "wgmma.wait_group.sync.aligned 0;";
const FILL: &str = "st.shared.u32 [slot], 0x3c003c00;";

fn box_at_8_2(word: u32) -> u32 {
    (2 + word / 8) * 64 + 8 + word % 8
}

#[test]
fn cp_async_lands_only_at_its_wait() {
    let mut planted = kernel(
        32,
        "cp.async.ca.shared.global [slot], [mine+128], 4; // !
         cp.async.commit_group;
       - cp.async.wait_group 1;
       + cp.async.wait_group 0;
         ld.shared.u32 r0, [slot]; // !
         st.global.u32 [mine], r0;",
    );
    planted.plant(FaultKind::SharedRace);
    planted.options.checks = Checks::NONE;
    assert_eq!(planted.version('+').words(), each(32, |thread| thread + 32));
    assert_eq!(planted.version('-').words(), [u32::MAX; 32]);
}

#[test]
fn cp_async_of_another_thread_needs_a_barrier_after_the_wait() {
    let body = "cp.async.ca.shared.global [slot], [mine], 4; // !\n- bar.sync 0;\ncp.async.wait_all;\n+ bar.sync 0;\nld.shared.u32 r0, [smem]; // !";
    kernel(64, body).plant(FaultKind::SharedRace);
}

#[test]
fn cp_async_can_arrive_on_an_mbarrier() {
    let body = format!(
        "@leader mbarrier.init.shared.b64 [full], 64; bar.sync 0;
         cp.async.ca.shared.global [slot], [mine+1024], 4, 1; // !
         cp.async.mbarrier.arrive.noinc.shared.b64 [full];
       + {}
         xor.b32 r0, slot, 4; ld.shared.u32 r0, [r0]; // !
         st.global.u32 [mine], r0;",
        wait("full", 0)
    );
    kernel(64, &body).plant(FaultKind::SharedRace);
    // Only the low byte of 256 + thread is read, and the rest is zero.
    assert_eq!(
        kernel(64, &body).version('+').words(),
        each(64, |thread| thread ^ 1)
    );
}

#[test]
fn tma_load_read_with_no_wait() {
    let body = format!(
        "{INIT}\n{EXPECT}\n{LOAD} // !\n- {}\n+ {}\nld.shared.u32 r0, [slot]; // !\nst.global.u32 [mine], r0;",
        wait("full", 1),
        wait("full", 0)
    );
    kernel(64, &body).plant(FaultKind::SharedRace);
    assert_eq!(kernel(64, &body).version('+').words(), each(64, box_at_8_2));
}

#[test]
fn tma_load_with_the_wrong_count_of_bytes() {
    let body = format!(
        "{INIT}\n- {}\n+ {EXPECT}\n{LOAD}\n{} // !",
        EXPECT.replace("256", "512"),
        wait("full", 0)
    );
    let fault = kernel(32, &body).plant(FaultKind::Deadlock);
    assert!(
        fault.message.contains("0 arrivals and 256 bytes"),
        "{fault}"
    );
}

#[test]
fn tma_load_overwrites_what_is_being_read() {
    let body = format!(
        "{INIT}\n{EXPECT} {LOAD}\n{}\nld.shared.u32 r0, [slot]; // !\nfence.proxy.async;\n+ bar.sync 0;\n{EXPECT} {LOAD} // !\n{}",
        wait("full", 0),
        wait("full", 1)
    );
    kernel(64, &body).plant(FaultKind::SharedRace);
}

#[test]
fn tma_store_with_no_proxy_fence() {
    let body = format!(
        "{FILL} // !\n+ fence.proxy.async;\nbar.sync 0;\n{STORE} // !\ncp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
    );
    let mut planted = kernel(64, &body);
    planted.plant(FaultKind::MissingProxyFence);
    planted.options.checks.proxy_fences = false;
    assert_eq!(
        planted.version('-').run().0[63..73],
        [&[63], &[0x3c00_3c00; 8][..], &[72]].concat()
    );
}

#[test]
fn source_of_a_tma_store_is_overwritten() {
    let start =
        format!("{FILL} fence.proxy.async; bar.sync 0;\n{STORE} // !\ncp.async.bulk.commit_group;");
    let drain = "@leader cp.async.bulk.wait_group.read 0;";
    for patch in [
        format!("+ {drain}\nbar.sync 0;"),
        format!("{drain}\n+ bar.sync 1, 64;"),
    ] {
        kernel(
            64,
            &format!("{start}\n{patch}\nst.shared.u32 [slot], 0; // !"),
        )
        .plant(FaultKind::SharedRace);
    }
}

#[test]
fn block_exits_with_a_bulk_copy_in_flight() {
    let store = format!(
        "{FILL} fence.proxy.async; bar.sync 0;\n{STORE} // !\ncp.async.bulk.commit_group;\n+ cp.async.bulk.wait_group.read 0;\nret; // !"
    );
    kernel(64, &store).plant(FaultKind::EarlyExit);
    kernel(
        64,
        &format!(
            "{INIT} {EXPECT}\n{LOAD} // !\n+ {}\nret; // !",
            wait("full", 0)
        ),
    )
    .plant(FaultKind::EarlyExit);
}

#[test]
fn wgmma_with_no_proxy_fence() {
    kernel(128, &format!("{FILL} // !\n+ fence.proxy.async;\nbar.sync 0; {DESCRIBE} {FENCE}\n{WGMMA} // !\n{COMMIT} {DRAIN}")).plant(FaultKind::MissingProxyFence);
}

#[test]
fn accumulator_read_before_the_wait() {
    let start = format!("{FILL} fence.proxy.async; bar.sync 0; {DESCRIBE} {FENCE}\n{WGMMA} // !");
    for patch in [
        format!("{COMMIT}\n+ {DRAIN}"),
        format!("+ {COMMIT}\n{DRAIN}"),
        format!("{COMMIT} mov.b32 r9, r1; mov.b32 r0, r9;\n+ {DRAIN}"),
    ] {
        let planted = kernel(
            128,
            &format!("{start}\n{patch}\nst.global.u32 [mine], r0; // !"),
        );
        planted.plant(FaultKind::MissingWgmmaWait);
        assert_eq!(planted.version('+').words(), [16_f32.to_bits(); 128]);
    }
    let mut unchecked = kernel(128, &format!("{start}\n{COMMIT} st.global.u32 [mine], r0;"));
    unchecked.options.checks.wgmma_registers = false;
    assert!(
        unchecked
            .words()
            .into_iter()
            .all(|word| f32::from_bits(word).is_nan())
    );
}

#[test]
fn wgmma_with_no_fence() {
    let start = format!("{FILL} fence.proxy.async; bar.sync 0; {DESCRIBE}");
    let product = format!("+ {FENCE}\n{WGMMA} // !\n{COMMIT} {DRAIN}");
    kernel(128, &format!("{start}\n{product}")).plant(FaultKind::MissingWgmmaFence);
    kernel(
        128,
        &format!("{start} {FENCE} {WGMMA} {COMMIT} {DRAIN}\nadd.f32 r0, r0, r0; // !\n{product}"),
    )
    .plant(FaultKind::MissingWgmmaFence);
}

#[test]
fn wgmma_that_one_warp_skips() {
    let body = format!(
        "{FILL} fence.proxy.async; bar.sync 0; {DESCRIBE}\n- setp.eq.u32 p, warp, 3; @p ret;\n{FENCE}\n{WGMMA} // !\n{COMMIT} {DRAIN}"
    );
    assert!(
        kernel(128, &body)
            .plant(FaultKind::Divergence)
            .message
            .contains("threads 96-127 (exited)")
    );
}

/// As in CUTLASS, one thread releases a stage for its whole warpgroup.
#[test]
fn stage_released_before_its_wgmma_is_waited_for() {
    let release = "setp.eq.u32 p, thread, 128; @p mbarrier.arrive.shared.b64 _, [empty];";
    let body = format!(
        "{INIT} {DESCRIBE}
         setp.ge.u32 p, thread, 128; @p bra consumer;
         @!leader ret;
         {EXPECT} {LOAD}
         {}
         {EXPECT} {LOAD} // !
         {}
         ret;
         consumer: {}
         {FENCE} {WGMMA} {COMMIT} // !
       - {release} {DRAIN}
       + {DRAIN} {release}",
        wait("empty", 0),
        wait("full", 1),
        wait("full", 0),
    );
    kernel(256, &body).plant(FaultKind::SharedRace);
}

#[test]
fn multicast_needs_the_peers_mbarrier_to_be_initialised() {
    let body = format!(
        "@leader mbarrier.init.shared.b64 [full], 1; // !
         fence.mbarrier_init.release.cluster;
       - bar.sync 0;
       + barrier.cluster.arrive.relaxed; barrier.cluster.wait;
         {EXPECT}
         setp.eq.and.u32 p, block, 1, leader; mov.b16 h0, 3;
         @p cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [smem], [map, {{8, 2}}], [full], h0; // !
         {}
         ld.shared.u32 r0, [slot]; mad.wide.u32 d0, block, 256, mine; st.global.u32 [d0], r0;",
        wait("full", 0)
    );
    let planted = Kernel {
        blocks: 2,
        cluster: 2,
        ..kernel(64, &body)
    };
    planted.plant(FaultKind::SharedRace);
    assert_eq!(
        planted.version('+').run().0[..128],
        each(128, |word| box_at_8_2(word % 64))
    );
}

#[test]
fn remote_arrival_orders_a_remote_write() {
    let body = format!(
        "@leader mbarrier.init.shared.b64 [full], 32; barrier.cluster.arrive; barrier.cluster.wait;
         mov.u32 r0, %cluster_ctarank; xor.b32 r0, r0, 1;
         mapa.shared::cluster.u32 r1, slot, r0; mapa.shared::cluster.u32 r2, full, r0;
       - mbarrier.arrive.release.cluster.shared::cluster.b64 _, [r2];
         st.shared::cluster.u32 [r1], block; // !
       + mbarrier.arrive.release.cluster.shared::cluster.b64 _, [r2];
         {}
         ld.shared.u32 r0, [slot]; // !",
        wait("full", 0)
    );
    Kernel {
        blocks: 4,
        cluster: 2,
        ..kernel(32, &body)
    }
    .plant(FaultKind::SharedRace);
}
