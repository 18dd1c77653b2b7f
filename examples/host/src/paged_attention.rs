//! Checks one decoding step over a paged cache, whose unused tokens are NaN.

use anyhow::{Result, ensure};
use tilewright_example_kernels::paged_attention::{Page, paged_attention};
use tilewright_host::{DeviceTensor, HostTensor, Stream, bf16};
use tilewright_layout::StaticShape;

use crate::KERNELS;
use crate::support::{check, profile, random, upload};

/// More pages than the kernel has stages; one token; none; and exactly one page.
const LENGTHS: [u32; 4] = [270, 1, 0, 64];
/// In no order, and the first page of the first sequence is also the last sequence's.
const TABLE: [[u32; 5]; 4] = [[5, 2, 6, 0, 3], [1, 9, 9, 9, 9], [9; 5], [5, 9, 9, 9, 9]];
const PAGES: usize = 7;
const HEADS: usize = 2;
const GROUP: usize = 3;
const SIZE: usize = 128;

/// Values reach 2, and both the weights and the result are rounded to bf16.
const TOLERANCE: f64 = 1.0 / 128.0;

pub(crate) fn run(stream: &Stream) -> Result<()> {
    let (device, scale) = (stream.device(), (SIZE as f32).sqrt().recip());
    let shape = [LENGTHS.len(), HEADS, GROUP, SIZE];
    let [q, k, v] = [random(1, &shape)?, pool(2)?, pool(3)?];
    let [on_q, on_k, on_v] = [&q, &k, &v].map(|host| upload::<bf16>(stream, host));
    let (on_q, on_k, on_v) = (on_q?, on_k?, on_v?);
    let table = DeviceTensor::from_slice(device, &[TABLE.len(), 5], TABLE.as_flattened())?;
    let lengths = DeviceTensor::from_slice(device, &[LENGTHS.len()], &LENGTHS)?;
    let mut result = DeviceTensor::full(device, &shape, bf16::NAN)?;

    let arguments = (
        on_q.lend()?,
        on_k.lend()?,
        on_v.lend()?,
        result.lend_mut()?,
        table.lend()?,
        lengths.lend()?,
        scale,
    );
    // SAFETY: each block has its own rows of the result.
    unsafe { stream.launch::<paged_attention>(KERNELS, (HEADS, LENGTHS.len()), arguments) }?;

    let mut expected = HostTensor::<f64>::zeros(&shape)?;
    for (sequence, head, row) in
        (0..q.len() / SIZE).map(|n| (n / GROUP / HEADS, n / GROUP % HEADS, n % GROUP))
    {
        let weight = |(page, token)| {
            let terms = (0..SIZE).map(|x| q[[sequence, head, row, x]] * k[[page, head, token, x]]);
            (f64::from(scale) * terms.sum::<f64>()).exp()
        };
        let total: f64 = places(sequence).map(weight).sum();
        for (page, token) in places(sequence) {
            let share = weight((page, token)) / total;
            for x in 0..SIZE {
                expected[[sequence, head, row, x]] += share * v[[page, head, token, x]];
            }
        }
    }
    let error = check(&result, TOLERANCE, |index: [usize; 4]| expected[index])?;
    println!("  sequences of {LENGTHS:?} tokens: within {error:.1e}");

    if let Some(profile) = profile(stream) {
        let tokens = u64::from(LENGTHS.iter().sum::<u32>());
        let read = profile.traffic("cp.async").global_bytes_read;
        println!("  {read} bytes of the cache are read, which is each token once");
        ensure!(read == tokens * (2 * HEADS * SIZE * size_of::<bf16>()) as u64);
        ensure!(profile.traffic("").bank_conflicts == 0);
    }
    Ok(())
}

/// The page of each token of a sequence, and its place there.
fn places(sequence: usize) -> impl Iterator<Item = (usize, usize)> {
    let place = move |token| {
        (
            TABLE[sequence][token / Page::SIZE] as usize,
            token % Page::SIZE,
        )
    };
    (0..LENGTHS[sequence] as usize).map(place)
}

/// Keys or values: random where a sequence has a token, and NaN elsewhere.
fn pool(seed: u64) -> Result<HostTensor<f64>> {
    let shape = [PAGES, HEADS, Page::SIZE, SIZE];
    let (numbers, mut pool) = (random(seed, &shape)?, HostTensor::full(&shape, f64::NAN)?);
    for (page, token) in (0..LENGTHS.len()).flat_map(places) {
        let source = numbers.view().select(2, token)?.select(0, page)?;
        (pool.view_mut().select(2, token)?.select(0, page)?).copy_from(&source)?;
    }
    Ok(pool)
}
