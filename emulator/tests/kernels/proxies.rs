//! TMA sees memory, and tensor maps, through proxies of its own.

use tilewright_emulator::{FaultKind, TensorMap, TensorType};

use crate::harness::{Kernel, kernel, wait};

const INIT: &str = "@leader mbarrier.init.shared.b64 [full], 1;";
const LOAD: &str = "@leader mbarrier.arrive.expect_tx.shared.b64 _, [full], 256;
    @leader cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [smem], [map, {0, 0}], [full]; // !";
const STORE: &str =
    "@leader cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [map, {0, 0}], [smem]; // !
    cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;";
const FILL: &str = "st.shared.u32 [slot], 1000; fence.proxy.async.shared::cta;";

#[test]
fn a_fence_must_lie_between_a_thread_s_access_and_tma_s() {
    let load = format!("{LOAD}\n{}", wait("full", 0));
    for (access, space, other, copy) in [
        (
            "ld.shared.u32 r0, [slot];",
            ".shared::cta",
            ".global",
            &*load,
        ),
        ("st.shared.u32 [slot], 5;", ".shared::cta", ".global", &load),
        ("st.shared.u32 [slot], 5;", ".shared::cta", ".global", STORE),
        ("st.global.u32 [mine], 5;", ".global", ".shared::cta", &load),
        (
            "red.global.add.u32 [mine], 5;",
            ".global",
            ".shared::cta",
            &load,
        ),
        ("st.global.u32 [mine], 5;", ".global", ".shared::cta", STORE),
        (
            "ld.global.u32 r0, [mine];",
            ".global",
            ".shared::cta",
            STORE,
        ),
    ] {
        let fence = |space| format!("fence.proxy.async{space};");
        // The thread that made the access may fence, or any that comes between.
        for patch in [
            format!("- {}\n+ {}\nbar.sync 0;", fence(other), fence(space)),
            format!(
                "- @leader {}\nbar.sync 0;\n+ @leader {}",
                fence(""),
                fence("")
            ),
        ] {
            let body = format!("{INIT} {FILL} fence.proxy.async;\n{access} // !\n{patch}\n{copy}");
            kernel(64, &body).plant(FaultKind::MissingProxyFence);
        }
    }
}

#[test]
fn a_fence_in_either_block_serves_what_they_exchange() {
    let body = |writer: &str, reader: &str| {
        format!(
            "setp.eq.u32 p, block, 0; @p bra read;
             st.global.u32 [data], 5; // !
             {writer}
             st.release.gpu.global.u32 [data+8192], 0; ret;
             read: ld.acquire.gpu.global.u32 r0, [data+8192]; setp.ne.u32 p, r0, 0; @p bra read;
             {reader}
             {INIT} {LOAD}\n{}",
            wait("full", 0)
        )
    };
    for body in [
        body("+ fence.proxy.async;", ""),
        body("", "+ fence.proxy.async.global;"),
    ] {
        Kernel {
            blocks: 2,
            ..kernel(1, &body)
        }
        .plant(FaultKind::MissingProxyFence);
    }
}

#[test]
fn the_read_only_cache_misses_writes_of_the_same_launch() {
    let body = "st.global.u32 [mine], 5; // !\n- ld.global.nc.u32 r0, [mine]; // !\n+ ld.global.nc.u32 r0, [mine+4];";
    kernel(1, body).plant(FaultKind::MissingProxyFence);
}

#[test]
fn a_store_is_visible_only_after_its_full_wait_however_many_follow() {
    let body = format!(
        "{FILL} bar.sync 0; @!leader ret; mov.u64 d0, data; mov.u32 r0, 0;
         next: cp.async.bulk.global.shared::cta.bulk_group [d0], [smem], 16; // !
         cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;
         add.u64 d0, d0, 16; add.u32 r0, r0, 1; setp.lt.u32 p, r0, 100; @p bra next;
       + cp.async.bulk.wait_group 99;
         ld.global.u32 r0, [data]; // !"
    );
    kernel(4, &body).plant(FaultKind::GlobalConflict);
}

#[test]
fn a_store_writes_the_whole_16_bytes_in_which_a_row_ends() {
    let stored = Kernel {
        map: |data| TensorMap::tiled(TensorType::U32, data, &[2, 1], &[256], &[8, 8]),
        ..kernel(64, &format!("{FILL} bar.sync 0; {STORE}"))
    };
    assert_eq!(stored.words()[..6], [1000, 1000, 1000, 1000, 4, 5]);
}

#[test]
fn a_tf32_map_rounds_what_it_loads() {
    let body = format!(
        "{INIT} st.global.u32 [data], 0x3f801001; fence.proxy.async; {LOAD}\n{}
         ld.shared.u32 r0, [smem]; st.global.u32 [data], r0;",
        wait("full", 0)
    );
    let loaded = Kernel {
        map: |data| TensorMap::tiled(TensorType::Tf32, data, &[64, 64], &[256], &[8, 8]),
        ..kernel(1, &body)
    };
    assert_eq!(loaded.words(), [0x3f80_2000]);
}

/// A warp copies the map to shared memory, moves its tensor on by one row, and publishes it.
#[test]
fn a_changed_map_is_released_and_acquired() {
    let body = |publish: &str| {
        format!(
            "mad.wide.u32 d0, thread, 4, map; ld.u32 r0, [d0]; st.shared.u32 [slot+1024], r0;
             st.shared.u32 [slot], 1000; st.shared.u32 [slot+128], 1000; fence.proxy.async; bar.warp.sync -1;
             add.u64 d1, data, 256; add.u64 map, data, 8192;
             @leader tensormap.replace.tile.global_address.shared::cta.b1024.b64 [smem+1024], d1;
             @leader tensormap.replace.tile.global_dim.shared::cta.b1024.b32 [smem+1024], 1, 1;
             {publish}
             {STORE}"
        )
    };
    let (release, acquire) = (
        "fence.proxy.tensormap::generic.release.gpu;",
        "fence.proxy.tensormap::generic.acquire.gpu [map], 128;",
    );
    let copy = "bar.warp.sync -1; ld.shared.u32 r0, [slot+1024]; st.global.u32 [mine+8192], r0; // !\nbar.warp.sync -1;";
    for publish in [
        format!(
            "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [map], [smem+1024], 128; // !\n+ {acquire}"
        ),
        format!("{copy}\n+ {release}\n{acquire}"),
        format!("{copy}\n- {acquire}\n{release}\n+ {acquire}"),
    ] {
        let planted = kernel(32, &body(&publish));
        planted.plant(FaultKind::MissingProxyFence);
        let words = planted.version('+').run().0;
        assert_eq!(
            [words[0], words[64], words[71], words[128]],
            [0, 1000, 1000, 128]
        );
    }
}
