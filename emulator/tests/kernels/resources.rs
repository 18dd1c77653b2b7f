//! What warps take turns with: named barriers, tests of mbarriers, and registers.

use tilewright_emulator::{FaultKind, Survey};

use crate::harness::{Kernel, each, kernel};

#[test]
fn a_barrier_is_used_again_only_after_its_reset() {
    // The warp that only arrives runs first, or last.
    for giver in [0, 1] {
        let body = format!(
            "setp.eq.u32 p, warp, {giver};
             @p bar.arrive 1, 64; @!p bar.sync 1, 64; // !
           + bar.sync 2, 64;
             @p bar.arrive 1, 64; // !
             @!p bar.sync 1, 64;"
        );
        kernel(64, &body).plant(FaultKind::BarrierReuse);
    }
}

#[test]
fn two_pairs_of_warps_cannot_share_a_barrier() {
    let body = "shr.u32 r0, warp, 1;\n- bar.sync 1, 64; // !\n+ bar.sync r0, 64;";
    kernel(128, body).plant(FaultKind::BarrierReuse);
}

#[test]
fn a_test_may_fail_even_if_the_phase_happens_to_be_over() {
    let start = "@leader mbarrier.init.shared.b64 [full], 1; bar.sync 0; setp.eq.u32 p, warp, 0; @p bra give;";
    let give = "ret; give: @leader st.shared.u32 [smem], 7; // !\n@leader mbarrier.arrive.shared.b64 _, [full];";
    for patch in [
        "+ @!q bra again;",
        "add.u32 r1, r1, 1;\n- setp.lt.and.u32 q, r1, 5, !q;\n+ not.pred q, q;\n@q bra again;",
    ] {
        let body = format!(
            "{start} bar.sync 1, 32; mov.u32 r1, 0; again: mbarrier.try_wait.parity.shared.b64 q, [full], 0;\n{patch}\nld.shared.u32 r0, [smem]; // !\n{give}"
        );
        kernel(64, &body).plant(FaultKind::SharedRace);
    }
}

#[test]
fn a_test_succeeds_once_every_arrival_is_in_its_past() {
    let body = "@leader mbarrier.init.shared.b64 [full], 64; bar.sync 0;
        mbarrier.test_wait.parity.shared.b64 p, [full], 1; bar.sync 0;
        mbarrier.arrive.shared.b64 d0, [full]; bar.sync 0;
        mbarrier.test_wait.shared.b64 q, [full], d0;
        and.pred p, p, q; selp.u32 r0, 1, 0, p; st.global.u32 [mine], r0;";
    assert_eq!(kernel(64, body).words(), [1; 64]);
}

/// The last warpgroup shrinks, and the others grow.
fn budgets(directives: &str, threads: u32, grown: u32, shrunk: u32) -> Kernel {
    let body = format!(
        "setp.ge.u32 p, thread, {}; @p setmaxnreg.dec.sync.aligned.u32 {shrunk};
         @!p setmaxnreg.inc.sync.aligned.u32 {grown};",
        threads - 128
    );
    Kernel {
        directives: directives.into(),
        ..kernel(threads, &body)
    }
}

#[test]
fn registers_come_from_what_the_block_started_with() {
    for (directives, threads, most, at_launch) in [
        (".maxntid 384 .minnctapersm 1", 384, 232, 168),
        (".reqntid 384 .minnctapersm 2", 384, 96, 80),
        (".maxnreg 128", 256, 216, 128),
        (".maxnreg 200 .maxntid 640 .minnctapersm 1", 640, 104, 96),
    ] {
        budgets(directives, threads, most, 40).run();
        let fault = budgets(directives, threads, most + 8, 40).fault(FaultKind::Deadlock);
        assert!(
            fault.message.contains(&format!("started with {at_launch}")),
            "{fault}"
        );
        assert!(fault.site.opcode.starts_with("setmaxnreg.inc"), "{fault}");
    }
    // `ptxas` starts a thread with no more than it ever asks for, and without bounds drops the instruction.
    budgets(".maxntid 256 .minnctapersm 1", 256, 232, 40).run();
    budgets(".maxntid 384", 384, 256, 40).run();
}

#[test]
fn a_whole_warpgroup_changes_its_registers_in_the_stated_direction() {
    let bounds = ".maxntid 640 .minnctapersm 1";
    let fault = budgets(bounds, 640, 88, 128).fault(FaultKind::InvalidOperand);
    assert!(fault.message.contains("96 registers to 88"), "{fault}");
    let mut partial = budgets(bounds, 640, 96, 40);
    partial.body = partial.body.replace("512", "608");
    partial.fault(FaultKind::Divergence);
}

#[test]
fn a_survey_finds_what_the_checks_can_do_without_and_changes_no_result() {
    let survey = Survey::default();
    let mut surveyed = kernel(
        64,
        "ld.global.u32 r0, [mine]; st.shared.u32 [slot], r0; bar.sync 0;
         membar.cta;
         setp.eq.u32 p, thread, 99; @p bar.sync 1;
         xor.b32 r0, slot, 128; ld.shared.u32 r0, [r0]; st.global.u32 [mine], r0;",
    );
    surveyed.options.survey = Some(survey.clone());
    assert_eq!(surveyed.words(), each(64, |thread| thread ^ 32));
    let spare = survey.spare();
    let spare = spare
        .iter()
        .map(|(_, spare)| (&*spare.opcode, spare.executions));
    assert_eq!(Vec::from_iter(spare), [("membar.cta", 2), ("bar.sync", 0)]);
}
