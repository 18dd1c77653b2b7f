//! Checks attention on Hopper, on a batch of sequences of different lengths.

use std::ops::Range;

use anyhow::Result;
use tilewright_example_kernels::hopper_attention::{Size, Tokens, hopper_attention};
use tilewright_host::{DeviceTensor, Stream, bf16};
use tilewright_layout::StaticShape;
use tilewright_layout::launch::Arch;

use crate::KERNELS;
use crate::attention::{TOLERANCE, reference};
use crate::support::{check, random, upload};

/// Three tiles, so that the rings wrap; one token; none; and one tile that ends with the tensors.
const SEQUENCES: [Range<usize>; 4] = [0..270, 270..271, 271..271, 271..341];
const LONGEST: usize = 270;
const TOKENS: usize = 341;
const HEADS: usize = 2;

pub(crate) fn run(stream: &Stream) -> Result<()> {
    if !stream.device().supports(Arch::Sm90a) {
        println!("  skipped: it needs a Hopper GPU, or TILEWRIGHT_DEVICE=emulator");
        return Ok(());
    }
    let (shape, scale) = (
        [TOKENS, HEADS, Size::SIZE],
        (Size::SIZE as f32).sqrt().recip(),
    );
    let inputs = [random(1, &shape)?, random(2, &shape)?, random(3, &shape)?];
    let [q, k, v] = inputs.each_ref().map(|input| upload::<bf16>(stream, input));
    let (q, k, v) = (q?, k?, v?);
    let spans = SEQUENCES.map(|tokens| [tokens.start as u32, tokens.end as u32]);
    let spans = DeviceTensor::from_slice(stream.device(), &[spans.len(), 2], spans.as_flattened())?;
    let mut output = DeviceTensor::full(stream.device(), &shape, bf16::NAN)?;

    let grid = (LONGEST.div_ceil(Tokens::SIZE), HEADS, SEQUENCES.len());
    let arguments = (
        q.lend()?,
        k.lend()?,
        v.lend()?,
        output.lend_mut()?,
        spans.lend()?,
        scale,
    );
    // SAFETY: the sequences do not overlap, so each output has one writer.
    unsafe { stream.launch::<hopper_attention>(KERNELS, grid, arguments) }?;

    let expected = reference(&inputs, &SEQUENCES, scale.into())?;
    let error = check(&output, TOLERANCE, |index: [usize; 3]| expected[index])?;
    println!("  heads of {}: within {error:.1e}", Size::SIZE);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn softmax_runs_while_the_values_are_summed() -> Result<()> {
        if !tilewright_testing::has_cuda_tools() {
            return Ok(());
        }
        let kernel = KERNELS.iter().find(|ptx| ptx.entry() == "hopper_attention");
        let code = tilewright_sass::assemble(kernel.unwrap().for_gpu(), "sm_90a")?.code;
        let mut waits = code
            .instructions()
            .split_inclusive(|instruction| instruction.opcode().starts_with("WARPGROUP.DEPBAR"));
        waits.find(|run| run[run.len() - 1].text().contains("0x1"));
        let overlapped = waits
            .next()
            .expect("the older product has a wait of its own");
        let exponentials = overlapped.iter().filter(|each| each.opcode() == "MUFU.EX2");
        // A thread has half a row's worth of scores.
        assert!(exponentials.count() >= Tokens::SIZE / 2);
        Ok(())
    }
}
