//! TMA's im2col mode.

use tilewright_emulator::{Error, FaultKind, Swizzle, TensorMap, TensorType};

use crate::harness::{Kernel, each, kernel, wait};

const INTO_SHARED: &str = "shared::cluster.global.im2col.mbarrier::complete_tx::bytes";

/// Images whose pixels are 8 words apart, and whose rows, planes and images are 10, 100 and 200
/// pixels apart. Pixel 0 is not theirs, so that a zero is padding. A box is 8 pixels of 4 words.
fn images(data: u64, extents: &[u64], lower: &[i32], upper: &[i32]) -> TensorMap {
    let strides = &[32, 320, 3200, 6400][..extents.len() - 1];
    TensorMap::im2col(
        TensorType::U32,
        data + 32,
        extents,
        strides,
        [4, 8],
        lower,
        upper,
    )
}

/// Two images of 3×4 under a 3×3 filter, with a padding of 1.
fn padded(data: u64) -> TensorMap {
    images(data, &[8, 4, 3, 2], &[-1, -1], &[-1, -1])
}

/// Each thread ends with its word of the box.
fn load(map: fn(u64) -> TensorMap, start: &str, offsets: &str) -> Kernel {
    let rank = start.split(',').count();
    let body = format!(
        "@leader mbarrier.init.shared.b64 [full], 1; bar.sync 0;
         @leader mbarrier.arrive.expect_tx.shared.b64 _, [full], 128;
         @leader cp.async.bulk.tensor.{rank}d.{INTO_SHARED} [smem], [map, {{{start}}}], [full], {{{offsets}}};
         {} ld.shared.u32 r0, [slot]; bar.sync 0; st.global.u32 [mine], r0;",
        wait("full", 0)
    );
    Kernel {
        map,
        ..kernel(32, &body)
    }
}

/// Stands for a pixel outside the images.
const PAD: u32 = u32::MAX;

/// The first four channels of these pixels.
fn words_of(pixels: [u32; 8]) -> Vec<u32> {
    each(32, |word| match pixels[word as usize / 4] {
        PAD => 0,
        pixel => 8 * (1 + pixel) + word % 4,
    })
}

#[test]
fn rank_three_turns_back_to_the_lower_corner_of_the_next_image() {
    let map = |data| images(data, &[8, 7, 3], &[-300], &[-300]).element_strides(&[1, 3, 1]);
    // It starts off the lower corner's grid, and is on it from the next image on.
    let found = load(map, "0, -298, 0", "299").words();
    assert_eq!(found, words_of([1, 4, PAD, 12, 15, PAD, 22, 25]));
}

#[test]
fn rank_four_adds_the_offsets_width_first() {
    for (offsets, pixels) in [
        ("0, 0", [11, 12, PAD, PAD, PAD, PAD, PAD, 100]),
        ("2, 1", [23, PAD, 101, 102, 103, PAD, 111, 112]),
        ("1, 2", [PAD, PAD, 110, 111, 112, 113, 120, 121]),
        ("255, 0", [PAD; 8]),
    ] {
        assert_eq!(
            load(padded, "0, 1, 1, 0", offsets).words(),
            words_of(pixels),
            "{offsets}"
        );
    }
}

#[test]
fn rank_five_carries_through_every_axis() {
    let map = |data| {
        images(data, &[8, 5, 3, 2, 2], &[1, -1, 0], &[-1, -2, 0]).element_strides(&[1, 2, 1, 1, 1])
    };
    let found = load(map, "0, 3, 0, 0, 0", "0, 1, 0").words();
    assert_eq!(found, words_of([13, 101, 103, 111, 113, 201, 203, 211]));

    let widest = |data| images(data, &[8, 5, 3, 2, 2], &[-16, -16, -16], &[15, -16, -16]);
    let found = load(widest, "0, 17, -16, -16, 0", "16, 16, 17").words();
    assert_eq!(found, words_of([PAD, PAD, PAD, 110, 111, 112, 113, 114]));
}

#[test]
fn what_is_past_the_last_image_or_channel_is_filled_and_not_read() {
    let (words, report) = load(padded, "0, 1, 1, 1", "1, 1").run();
    assert_eq!(
        words[..32],
        words_of([122, 123, PAD, PAD, PAD, PAD, PAD, PAD])
    );
    assert_eq!(report.traffic("cp.async.bulk").global_bytes_read, 32);
    for start in ["0, -1, -1, 2", "8, -1, -1, 0"] {
        assert_eq!(load(padded, start, "1, 1").words(), [0; 32]);
    }

    let six_channels = |data| images(data, &[6, 8, 1], &[0], &[0]);
    let expected = each(32, |word| {
        (8 * (1 + word / 4) + 4 + word % 4) * u32::from(word % 4 < 2)
    });
    assert_eq!(load(six_channels, "4, 0, 0", "0").words(), expected);
}

#[test]
fn a_multicast_takes_its_mask_and_its_hint_after_the_offsets() {
    let body = format!(
        "@leader mbarrier.init.shared.b64 [full], 1;
         @leader mbarrier.arrive.expect_tx.shared.b64 _, [full], 128;
         barrier.cluster.arrive; barrier.cluster.wait;
         setp.eq.and.u32 p, block, 0, leader; mov.b16 h0, 2; mov.b16 h1, 1; mov.b16 h2, 3;
         createpolicy.fractional.L2::evict_last.b64 d0, 1.0;
         @p cp.async.bulk.prefetch.tensor.4d.L2.global.im2col [map, {{0, 1, 1, 0}}], {{h0, h1}};
         @p cp.async.bulk.tensor.4d.{INTO_SHARED}.multicast::cluster.L2::cache_hint [smem], [map, {{0, 1, 1, 0}}], [full], {{h0, h1}}, h2, d0;
         {} ld.shared.u32 r0, [slot]; barrier.cluster.arrive; barrier.cluster.wait;
         mad.wide.u32 d1, block, 128, mine; st.global.u32 [d1], r0;",
        wait("full", 0)
    );
    let (words, _) = Kernel {
        map: padded,
        blocks: 2,
        cluster: 2,
        ..kernel(32, &body)
    }
    .run();
    let expected = words_of([23, PAD, 101, 102, 103, PAD, 111, 112]);
    assert_eq!(words[..64], expected.repeat(2));
}

fn store(map: fn(u64) -> TensorMap, instruction: &str) -> Kernel {
    let body = format!(
        "st.shared.u32 [slot], 10000; fence.proxy.async; bar.sync 0;
         @leader {instruction}.im2col_no_offs.bulk_group [map, {{0, 2, 1, 1}}], [smem];
         cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
    );
    Kernel {
        map,
        ..kernel(32, &body)
    }
}

#[test]
fn a_store_walks_the_same_way_and_stays_in_the_images() {
    const STORE: &str = "cp.async.bulk.tensor.4d.global.shared::cta";
    let inner = |data| images(data, &[8, 4, 3, 2], &[1, 0], &[0, 0]);
    let written = words_of([112, 113, 121, 122, 123, PAD, PAD, PAD]);
    for (instruction, kept) in [
        (STORE, 0),
        ("cp.reduce.async.bulk.tensor.4d.global.shared::cta.add", 1),
    ] {
        let (words, _) = store(inner, instruction).run();
        let expected = each(words.len() as u32, |word| {
            match written[..20].contains(&word) {
                true => 10000 + kept * word,
                false => word,
            }
        });
        assert_eq!(words, expected);
    }
    let fault = store(padded, STORE).fault(FaultKind::InvalidOperand);
    assert!(
        fault.to_string().contains("corners are [-1, -1]"),
        "{fault}"
    );
}

#[test]
fn a_load_is_checked_as_a_tiled_one_is() {
    let hazard = |before: &str, after: &str| {
        let body = format!(
            "@leader mbarrier.init.shared.b64 [full], 1;
             {before}
             bar.sync 0; @leader mbarrier.arrive.expect_tx.shared.b64 _, [full], 128;
             @leader cp.async.bulk.tensor.4d.{INTO_SHARED} [smem], [map, {{0, -1, -1, 0}}], [full], {{1, 1}}; // !
             {after}
             {}",
            wait("full", 0)
        );
        Kernel {
            map: padded,
            ..kernel(32, &body)
        }
    };
    hazard("", "- ld.shared.u32 r0, [slot]; // !").plant(FaultKind::SharedRace);
    hazard("st.shared.u32 [slot], 0; // !\n+ fence.proxy.async;", "")
        .plant(FaultKind::MissingProxyFence);
    // The box has the channels of word 8, and not those of word 12.
    let writes =
        "- @leader st.global.u32 [data+32], 0; // !\n+ @leader st.global.u32 [data+48], 0;";
    hazard("", writes).plant(FaultKind::GlobalConflict);

    load(padded, "1, 0, 0, 0", "0, 0").fault(FaultKind::Misaligned);
    let too_many = |data| images(data, &[8, 4, 3, 9], &[0, 0], &[0, 0]);
    load(too_many, "0, 0, 0, 8", "0, 0").fault(FaultKind::OutOfBounds);
}

#[test]
fn misuse_is_named_with_its_values() {
    let tiled = |data| TensorMap::tiled(TensorType::U32, data, &[8, 8, 8], &[32, 256], &[4, 8, 1]);
    let volumes = |data| images(data, &[8, 2, 2, 2, 2], &[0; 3], &[0; 3]);
    let tiled_copy = Kernel {
        map: padded,
        ..kernel(
            1,
            "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [map, {0, 0, 0, 0}], [smem];",
        )
    };
    for (kernel, words) in [
        (load(tiled, "0, 0, 0", "0"), "its tensor map is tiled"),
        (tiled_copy, "its tensor map is for im2col"),
        (load(padded, "0, 0, 0", "0"), "3 coordinates"),
        (
            load(padded, "0, -2, 0, 0", "0, 0"),
            "[-2, 0], outside the map's window [-1..3, -1..2]",
        ),
        (load(padded, "0, 0, 2, 0", "0, 0"), "[0, 2], outside"),
        (
            load(padded, "0, 0, 0, 0", "0, 256"),
            "[0, 256] must be from 0 to 255",
        ),
        (load(padded, "0, 0, 0, 0", "-1, 0"), "[65535, 0]"),
        (load(volumes, "0, 0, 0, 0, 0", "0, 0, 32"), "from 0 to 31"),
    ] {
        let fault = kernel.fault(FaultKind::InvalidOperand).to_string();
        assert!(fault.contains(words), "{fault}");
    }
    for (start, offsets) in [("0, 0, 0, 0", "0"), ("0, 0", "0")] {
        let refusal = load(padded, start, offsets).try_run();
        assert!(matches!(refusal, Err(Error::Parse { .. })), "{start}");
    }
}

#[test]
fn a_map_has_the_drivers_preconditions() {
    let boxes = |element, extents| {
        TensorMap::im2col(element, 0, &[8, 8, 1], &[32, 256], extents, &[0], &[0])
    };
    boxes(TensorType::U8, [256, 1024]).encode().unwrap();
    for (map, words) in [
        (images(0, &[8, 8], &[], &[]), "rank of an im2col map is 2"),
        (images(0, &[8; 4], &[0], &[0, 0]), "must each have 2"),
        (images(0, &[8; 3], &[0], &[32768]), "-32768 to 32767"),
        (images(0, &[8; 4], &[0, -129], &[0, 0]), "-128 to 127"),
        (images(0, &[8; 5], &[0; 3], &[0, 0, 16]), "-16 to 15"),
        (images(0, &[8; 4], &[0, 3], &[0, -5]), "leave no pixel"),
        (padded(8), "address 0x28"),
        (padded(0).element_strides(&[1, 9, 1, 1]), "from 1 to 8"),
        (boxes(TensorType::U8, [272, 8]), "272 channels"),
        (boxes(TensorType::U8, [16, 1025]), "1025 pixels"),
        (boxes(TensorType::U8, [8, 8]), "8 bytes"),
        (
            boxes(TensorType::F16, [64, 8]).swizzle(Swizzle::Bytes64),
            "64-byte swizzle",
        ),
    ] {
        let why = map.encode().unwrap_err().to_string();
        assert!(why.contains(words), "{why}");
    }
}
