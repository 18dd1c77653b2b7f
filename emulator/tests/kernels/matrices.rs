//! Forms of TMA and the matrix instructions that no witness has, as the PTX manual draws them.

use half::f16;
use tilewright_emulator::{FaultKind, Swizzle, TensorMap, TensorType};

use crate::harness::{Kernel, each, kernel, wait};

fn load(copy: &str, bytes: u32) -> Kernel {
    let body = format!(
        "@leader mbarrier.init.shared.b64 [full], 1; bar.sync 0;
         @leader mbarrier.arrive.expect_tx.shared.b64 _, [full], {bytes};
         @leader {copy}, [full];
         {} ld.shared.u32 r0, [slot]; bar.sync 0; st.global.u32 [mine], r0;",
        wait("full", 0)
    );
    kernel(bytes / 4, &body)
}

const INTO_SHARED: &str = "shared::cluster.global.mbarrier::complete_tx::bytes [smem]";

#[test]
fn a_box_of_rank_three_is_clipped_on_every_side() {
    let map = |data| {
        TensorMap::tiled(TensorType::F32, data, &[6, 5, 2], &[64, 1024], &[4, 8, 2])
            .element_strides(&[1, 2, 1])
            .nan_fill()
    };
    let kernel = Kernel {
        map,
        ..load(
            &format!("cp.async.bulk.tensor.3d.{INTO_SHARED}, [map, {{4, -1, 1}}]"),
            128,
        )
    };
    let expected = each(32, |word| match (word % 4, word / 4 % 4, word / 16) {
        (x @ 0..2, y @ 1..3, 0) => 256 + 16 * (2 * y - 1) + 4 + x,
        _ => 0x7ff7_7ff7,
    });
    assert_eq!(kernel.words(), expected);
}

#[test]
fn a_row_narrower_than_its_swizzle_takes_the_whole_span() {
    let map = |data| {
        TensorMap::tiled(TensorType::U32, data, &[64, 64], &[256], &[8, 4])
            .swizzle(Swizzle::Bytes128)
    };
    // Each thread reads its own element of the box, and the box is then stored four rows down.
    let body = format!(
        "@leader mbarrier.init.shared.b64 [full], 1; bar.sync 0;
         @leader mbarrier.arrive.expect_tx.shared.b64 _, [full], 128;
         @leader cp.async.bulk.tensor.2d.{INTO_SHARED}, [map, {{8, 1}}], [full];
         {} shr.u32 r1, thread, 3; and.b32 r2, thread, 7; shl.b32 r3, r1, 2; xor.b32 r2, r2, r3;
         mad.lo.u32 r2, r1, 32, r2; mad.lo.u32 r2, r2, 4, smem;
         ld.shared.u32 r0, [r2]; st.global.u32 [mine], r0;
         @leader cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [map, {{8, 5}}], [smem];
         cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;",
        wait("full", 0)
    );
    let (words, _) = Kernel {
        map,
        ..kernel(32, &body)
    }
    .run();
    let element = |thread| 64 * (1 + thread / 8) + 8 + thread % 8;
    assert_eq!(words[..32], each(32, element));
    assert_eq!(
        each(32, |at| words[element(at) as usize + 256]),
        words[..32]
    );
}

#[test]
fn a_box_must_start_on_sixteen_bytes_and_match_the_maps_rank() {
    load(
        &format!("cp.async.bulk.tensor.2d.{INTO_SHARED}, [map, {{1, 0}}]"),
        256,
    )
    .fault(FaultKind::Misaligned);
    load(
        &format!("cp.async.bulk.tensor.1d.{INTO_SHARED}, [map, {{0}}]"),
        256,
    )
    .fault(FaultKind::InvalidOperand);
    load(
        &format!("cp.async.bulk.tensor.2d.{INTO_SHARED}, [data, {{0, 0}}]"),
        256,
    )
    .fault(FaultKind::InvalidOperand);
}

#[test]
fn linear_bulk_copies_load_and_reduce() {
    assert_eq!(
        load(
            &format!("cp.async.bulk.{INTO_SHARED}, [data+400], 128"),
            128
        )
        .words(),
        each(32, |word| word + 100)
    );
    let body = "st.shared.u32 [slot], 10; fence.proxy.async; bar.sync 0;
         @leader cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [data], [smem], 128;
         cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;";
    assert_eq!(
        Kernel {
            blocks: 3,
            ..kernel(32, body)
        }
        .words(),
        each(32, |word| word + 30)
    );
}

#[test]
fn unswizzled_descriptors_in_both_majors() {
    // Shared half n holds n. A is [I; I; I; I] in registers, so row k of the product is row k of B.
    let (leading, stride) = (128, 256);
    for transposed in [0, 1] {
        let body = format!(
            "shl.b32 r0, thread, 1; add.u32 r1, r0, 1; cvt.rn.f16.u32 h0, r0; cvt.rn.f16.u32 h1, r1; st.shared.v2.b16 [slot], {{h0, h1}};
             fence.proxy.async; bar.sync 0;
             bfe.u32 r0, thread, 2, 3; and.b32 r1, thread, 3; mad.lo.s32 r0, r1, -2, r0; shl.b32 r0, r0, 4; shl.b32 r8, 0x3c00, r0; mov.b32 r9, 0;
             shr.u32 r0, smem, 4; or.b32 r0, r0, {leading} ; mov.b32 r1, {stride}; mov.b64 d1, {{r0, r1}};
             wgmma.fence.sync.aligned;
             wgmma.mma_async.sync.aligned.m64n16k16.f16.f16.f16 {{r0, r1, r2, r3}}, {{r8, r9, r9, r8}}, d1, 0, 1, -1, {transposed};
             wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
             mad.wide.u32 d0, thread, 16, data; st.global.v4.u32 [d0], {{r0, r1, r2, r3}};",
            leading = leading << 12,
            stride = stride >> 4,
        );
        let (words, _) = kernel(128, &body).run();
        for (index, found) in bytemuck::cast_slice::<u32, f16>(&words[..512])
            .iter()
            .enumerate()
        {
            let (lane, element) = (index / 8 % 32, index % 8);
            let (k, n) = (
                lane / 4 + element / 2 % 2 * 8,
                element / 4 * 8 + lane % 4 * 2 + element % 2,
            );
            let in_core = if transposed == 1 {
                k % 8 * 8 + n % 8
            } else {
                n % 8 * 8 + k % 8
            };
            assert_eq!(
                -found.to_f32(),
                (in_core + (k / 8 * leading + n / 8 * stride) / 2) as f32,
                "k {k}, n {n}"
            );
        }
    }
}

#[test]
fn a_matrix_stored_transposed_is_the_moved_matrix() {
    let body = "mad.lo.u32 r0, thread, 0x20002, 0x10000; mad.lo.u32 r1, thread, 16, smem;
         stmatrix.sync.aligned.m8n8.x1.trans.shared.b16 [r1], {r0};
         ld.shared.u32 r2, [slot]; movmatrix.sync.aligned.m8n8.trans.b16 r3, r0;
         st.global.u32 [mine], r2; st.global.u32 [mine+128], r3;";
    let expected = each(64, |word| {
        let first = word % 4 * 16 + word % 32 / 4;
        first | (first + 8) << 16
    });
    assert_eq!(kernel(32, body).run().0[..64], expected);
}

#[test]
fn prefetches_and_cache_policies_change_nothing() {
    let hints = "{ .reg .b32 zero; mov.u32 zero, 0;
         createpolicy.fractional.L2::evict_first.b64 d3, 1.0;
         createpolicy.fractional.L2::evict_last.L2::evict_unchanged.b64 d3, 0.5;
         prefetch.tensormap [map]; prefetch.global.L2::evict_last [data];
         cp.async.bulk.prefetch.tensor.2d.L2.global.tile.L2::cache_hint [map, {zero, zero}], d3;
         cp.async.bulk.prefetch.L2.global [data], 128;
         ld.global.L1::no_allocate.L2::cache_hint.L2::128B.u32 zero, [data+8000], d3;
         st.global.L2::cache_hint.u32 [data+8004], zero, d3; }";
    let copy = INTO_SHARED.replacen("::bytes", "::bytes.L2::cache_hint", 1);
    let mut kernel = load(&format!("cp.async.bulk.{copy}, [data+400], 128"), 128);
    kernel.body = hints.to_owned() + &kernel.body.replace("128, [full]", "128, [full], d3");
    let (words, _) = kernel.run();
    assert_eq!((words[31], words[2001]), (131, 2000));
}

#[test]
fn sixteen_rows_of_doubles_at_each_depth() {
    // A[m][k] = m + 16k and B[k][n] = k + 100n, where a lane's group is its m or n.
    for depth in [4, 8, 16] {
        let list = |name: &str, count: u32| {
            Vec::from_iter((0..count).map(|index| format!("{name}{index}"))).join(", ")
        };
        let mut body = ".reg .f64 a<8>, b<4>, c<4>; shr.u32 r0, thread, 2; and.b32 r1, thread, 3;
            mad.lo.u32 r2, r1, 16, r0; mad.lo.u32 r3, r0, 100, r1;"
            .to_owned();
        for step in 0..depth / 4 {
            for (register, base, offset) in [
                (format!("a{}", 2 * step), "r2", 64 * step),
                (format!("a{}", 2 * step + 1), "r2", 64 * step + 8),
                (format!("b{step}"), "r3", 4 * step),
            ] {
                body += &format!("add.u32 r4, {base}, {offset}; cvt.rn.f64.u32 {register}, r4;");
            }
        }
        let (a, b, c) = (list("a", depth / 2), list("b", depth / 4), list("c", 4));
        body += &format!(
            "mov.f64 c0, 1.0; mad.wide.u32 d0, thread, 16, data;
             mma.sync.aligned.m16n8k{depth}.row.col.f64.f64.f64.f64 {{{c}}}, {{{a}}}, {{{b}}}, {{c0, c0, c0, c0}};
             cvt.rzi.u32.f64 r0, c0; cvt.rzi.u32.f64 r1, c1; cvt.rzi.u32.f64 r2, c2; cvt.rzi.u32.f64 r3, c3;
             st.global.v4.u32 [d0], {{r0, r1, r2, r3}};"
        );
        let expected = each(128, |word| {
            let (m, n) = (word / 16 + word / 2 % 2 * 8, word / 4 % 4 * 2 + word % 2);
            1 + (0..depth)
                .map(|k| (m + 16 * k) * (k + 100 * n))
                .sum::<u32>()
        });
        assert_eq!(kernel(32, &body).run().0[..128], expected);
    }
}
