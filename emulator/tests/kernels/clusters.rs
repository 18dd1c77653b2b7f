//! What the blocks of a cluster do to each other's shared memory.

use tilewright_emulator::FaultKind;

use crate::harness::{Kernel, each, kernel, wait};

/// `r1` and `r2` are the other block's `slot` and `full`.
const PEER: &str = "xor.b32 r0, block, 1; mapa.shared::cluster.u32 r1, slot, r0; mapa.shared::cluster.u32 r2, full, r0;";
const SYNC: &str = "barrier.cluster.arrive; barrier.cluster.wait;";
const RELAXED: &str = "barrier.cluster.arrive.relaxed; barrier.cluster.wait;";
const SAVE: &str = "mad.wide.u32 d0, block, 16, mine; st.global.u32 [d0], r0;";

fn pair(threads: u32, body: &str) -> Kernel {
    Kernel {
        blocks: 2,
        cluster: 2,
        ..kernel(threads, &format!("{PEER}\n{body}"))
    }
}

#[test]
fn a_relaxed_arrival_releases_only_what_a_fence_covers() {
    let written = |fence: &str, mended: &str| {
        pair(
            1,
            &format!(
                "st.shared.u32 [slot], 1; // !\n- {fence}\n+ {mended}\n{RELAXED}\nld.shared::cluster.u32 r0, [r1]; // !\n{SYNC}"
            ),
        )
    };
    for fence in [
        "",
        "fence.acq_rel.cta;",
        "fence.mbarrier_init.release.cluster;",
    ] {
        written(fence, "fence.acq_rel.cluster;").plant(FaultKind::SharedRace);
    }
    let body = format!(
        "- fence.mbarrier_init.release.cluster;
         mbarrier.init.shared.b64 [full], 1; // !
       + fence.mbarrier_init.release.cluster;
         {RELAXED}
         mbarrier.arrive.relaxed.cluster.shared::cluster.b64 _, [r2]; // !
         {}",
        wait("full", 0)
    );
    pair(1, &body).plant(FaultKind::SharedRace);
}

#[test]
fn a_remote_write_needs_the_scope_of_the_cluster_on_both_sides() {
    let exchange = |before: &str, arrive: &str, test: &str, after: &str| {
        pair(
            1,
            &format!(
                "mbarrier.init.shared.b64 [full], 1; {SYNC}
             st.shared::cluster.u32 [r1], block;
             {before} mbarrier.arrive{arrive}.shared::cluster.b64 _, [r2];
             again: mbarrier.try_wait.parity{test}.shared.b64 q, [full], 0; @!q bra again; {after}
             ld.shared.u32 r0, [slot]; {SYNC}"
            ),
        )
    };
    let (release, acquire, relaxed) = (".release.cluster", ".acquire.cluster", ".relaxed.cluster");
    let (wide, narrow) = ("fence.acq_rel.cluster;", "fence.acq_rel.cta;");
    exchange("", release, acquire, "").run();
    exchange(wide, relaxed, relaxed, wide).run();
    exchange("", release, "", wide).run();
    for racy in [
        exchange("", "", acquire, ""),
        exchange("", release, "", ""),
        exchange("", relaxed, acquire, ""),
        exchange("", release, relaxed, ""),
        exchange(narrow, relaxed, acquire, ""),
        exchange("", release, relaxed, narrow),
    ] {
        racy.fault(FaultKind::SharedRace);
    }
}

/// CUTLASS frees a stage in this way.
#[test]
fn an_arrival_of_any_scope_shows_that_reads_are_over() {
    let body = format!(
        "mbarrier.init.shared.b64 [full], 1; st.shared.u32 [slot], 9; {SYNC}
         ld.shared.u32 r0, [slot]; // !
       - mbarrier.arrive.relaxed.cluster.shared::cluster.b64 _, [r2];
       + mbarrier.arrive.shared::cluster.b64 _, [r2];
         again: mbarrier.try_wait.parity.shared.b64 q, [full], 0; @!q bra again;
         st.shared::cluster.u32 [r1], block; // !
         {SYNC}"
    );
    pair(1, &body).plant(FaultKind::SharedRace);
}

#[test]
fn atomics_of_two_blocks_need_a_scope_that_holds_both() {
    let body = format!(
        "st.shared.u32 [smem], 0; {SYNC} mapa.shared::cluster.u32 r1, smem, 0;
       - red.relaxed.cta.shared::cluster.add.u32 [r1], 1; // !
       + red.relaxed.cluster.shared::cluster.add.u32 [r1], 1;
         {SYNC}"
    );
    pair(1, &body).plant(FaultKind::SharedRace);
}

#[test]
fn a_peer_must_be_known_to_have_started() {
    for access in [
        "st.shared::cluster.u32 [r1], 1;",
        "red.shared::cluster.or.b32 [r1], 1;",
    ] {
        let body = format!("setp.eq.u32 p, block, 0;\n+ {RELAXED}\n@p {access} // !\n{SYNC}");
        let mut planted = pair(1, &body);
        planted.options.checks.uninitialized_shared = false;
        planted.plant(FaultKind::PeerNotStarted);
    }
    // Anything that is heard from it shows as much.
    let body = format!(
        "setp.eq.u32 p, block, 0; @!p st.release.gpu.global.u32 [data], 1;
         poll: ld.acquire.gpu.global.u32 r0, [data]; setp.eq.u32 q, r0, 0; @q bra poll;
         @p st.shared::cluster.u32 [r1], 1; {SYNC}"
    );
    pair(1, &body).run();
}

#[test]
fn a_relaxed_arrival_does_not_keep_a_peer_from_exiting() {
    let body = format!(
        "st.shared.u32 [slot], 1; {SYNC} ld.shared::cluster.u32 r0, [r1];\n- {RELAXED}\n+ {SYNC}"
    );
    pair(1, &body).version('+').run();
    pair(1, &body).version('-').fault(FaultKind::EarlyExit);
}

/// Four threads send 16 bytes in all to the other block, where `slot` starts as 100.
fn sent(send: &str) -> Kernel {
    pair(4, &format!(
        "@leader mbarrier.init.shared.b64 [full], 1; @leader mbarrier.arrive.expect_tx.shared.b64 _, [full], 16;
         mad.lo.u32 r3, block, 4, thread; st.shared.u32 [slot], 100; st.shared.u32 [slot+64], r3; fence.proxy.async; {SYNC}
         {send} // !
       + {}
         ld.shared.u32 r0, [slot]; // !
         {SAVE} {SYNC}",
        wait("full", 0)
    ))
}

#[test]
fn asynchronous_writes_to_a_peer_land_with_its_mbarrier() {
    let signals = "mbarrier::complete_tx::bytes";
    for (send, added) in [
        (
            format!("st.async.shared::cluster.{signals}.u32 [r1], r3, [r2];"),
            0,
        ),
        (
            format!("red.async.relaxed.cluster.shared::cluster.{signals}.add.u32 [r1], r3, [r2];"),
            100,
        ),
        (
            format!(
                "@leader cp.async.bulk.shared::cluster.shared::cta.{signals} [r1], [slot+64], 16, [r2];"
            ),
            0,
        ),
        (
            format!(
                "@leader cp.reduce.async.bulk.shared::cluster.shared::cta.{signals}.add.u32 [r1], [slot+64], 16, [r2];"
            ),
            100,
        ),
    ] {
        sent(&send).plant(FaultKind::SharedRace);
        assert_eq!(
            sent(&send).version('+').run().0[..8],
            each(8, |word| (word ^ 4) + added)
        );
    }
    let vector =
        format!("@leader st.async.shared::cluster.{signals}.v4.b32 [r1], {{5, 6, r3, 8}}, [r2];");
    assert_eq!(
        sent(&vector).version('+').run().0[..8],
        [5, 6, 4, 8, 5, 6, 0, 8]
    );
}

#[test]
fn a_copy_to_a_peer_reads_its_source_until_the_peer_has_waited() {
    let send = "@leader cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [r1], [slot+64], 16, [r2];";
    let right = sent(send).version('+');
    let edited = |old: &str, new: &str| Kernel {
        body: right.body.replace(old, new),
        ..right.clone()
    };
    edited(SAVE, "st.shared.u32 [slot+64], 0;").fault(FaultKind::SharedRace);
    edited(&format!("{SAVE} {SYNC}"), "").fault(FaultKind::EarlyExit);
    edited("fence.proxy.async;", "").fault(FaultKind::MissingProxyFence);
}
