//! Counts of sectors, bank conflicts, bytes and instructions.

use crate::harness::{Kernel, kernel};

#[test]
fn sectors_follow_the_stride() {
    for (stride, sectors) in [(0, 1.0), (4, 4.0), (8, 8.0), (256, 32.0)] {
        let body = format!("mad.wide.u32 d0, thread, {stride}, data; ld.global.u32 r0, [d0];");
        let (_, report) = Kernel {
            blocks: 3,
            ..kernel(64, &body)
        }
        .run();
        let traffic = report.traffic("ld.global");
        assert_eq!(traffic.sectors_per_request(), Some(sectors));
        assert_eq!(
            (traffic.global_bytes_read, report.executions("ld.global")),
            (768, 6)
        );
    }
}

#[test]
fn sectors_beyond_those_that_the_bytes_fill_are_wasted() {
    // The lanes that load, how many of them share an address, the stride, and the first offset.
    for (lanes, sharing, stride, start, wasted) in [
        (32, 1, 4, 0, 0),
        (32, 1, 4, 4, 1),
        (32, 1, 8, 0, 4),
        (32, 1, 256, 0, 28),
        (32, 32, 4, 0, 0),
        (32, 8, 256, 0, 3),
        (10, 1, 4, 0, 0),
    ] {
        let body = format!(
            "div.u32 r0, thread, {sharing}; mad.wide.u32 d0, r0, {stride}, data;
             ld.global.u32 r0, [d0+{start}];"
        );
        let (_, report) = kernel(lanes, &body).run();
        let found = report.traffic("ld.global").wasted_sectors;
        assert_eq!(found, wasted, "{lanes} lanes: {body}");
    }
}

#[test]
fn bank_conflicts_follow_the_stride_and_the_width() {
    let (word, pair, quad) = ("u32 [r0], 1", "u64 [r0], 1", "v2.u64 [r0], {1, 1}");
    for (store, stride, conflicts) in [
        (word, 0, 0),
        (word, 4, 0),
        (word, 8, 1),
        (word, 128, 31),
        (word, 132, 0),
        ("u8 [r0], 1", 1, 0),
        (pair, 8, 0),
        (pair, 16, 2),
        (quad, 16, 0),
        (quad, 128, 28),
        (quad, 144, 0),
    ] {
        let (_, report) = kernel(
            32,
            &format!("mad.lo.u32 r0, thread, {stride}, smem;\n.loc 1 9 0\nst.shared.{store};"),
        )
        .run();
        let line = report
            .profile
            .iter()
            .find(|line| line.traffic.shared_requests > 0)
            .unwrap();
        assert_eq!(
            line.traffic.bank_conflicts, conflicts,
            "{store} with a stride of {stride}"
        );
        assert_eq!(line.source.as_ref().unwrap().line, 9);
    }
}
