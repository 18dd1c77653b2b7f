//! Checks fused attention on a batch of sequences of different lengths.

use std::ops::Range;

use anyhow::{Result, ensure};
use tilewright_device::Matrix;
use tilewright_example_kernels::attention::{Input, Output, Tokens, attention_64, attention_128};
use tilewright_host::{DeviceTensor, HostTensor, Stream, bf16};
use tilewright_layout::launch::Kernel;
use tilewright_layout::{Const, StaticShape};

use crate::KERNELS;
use crate::support::{check, product, profile, random, upload};

/// Three tiles, one token, none, and exactly one tile.
const SEQUENCES: [Range<usize>; 4] = [0..150, 150..151, 151..151, 151..215];
const LONGEST: usize = 150;
const TOKENS: usize = 215;
const HEADS: usize = 2;

/// Values reach 2, and both the weights and the result are rounded to bf16.
pub(crate) const TOLERANCE: f64 = 1.0 / 128.0;

type Arguments<S> = (Input<S>, Input<S>, Input<S>, Output<S>, Matrix<u32>, f32);

pub(crate) fn run(stream: &Stream) -> Result<()> {
    attend::<attention_64, 64>(stream)?;
    attend::<attention_128, 128>(stream)
}

fn attend<K, const SIZE: usize>(stream: &Stream) -> Result<()>
where
    K: Kernel<Arguments = Arguments<Const<SIZE>>>,
{
    let (shape, scale) = ([TOKENS, HEADS, SIZE], (SIZE as f32).sqrt().recip());
    let inputs = [random(1, &shape)?, random(2, &shape)?, random(3, &shape)?];
    let [q, k, v] = inputs.each_ref().map(|input| upload(stream, input));
    let (q, k, v) = (q?, k?, v?);
    let spans = SEQUENCES.map(|tokens| [tokens.start as u32, tokens.end as u32]);
    let spans = DeviceTensor::from_slice(stream.device(), &[spans.len(), 2], spans.as_flattened())?;
    let mut output = DeviceTensor::full(stream.device(), &shape, bf16::NAN)?;

    let grid = (LONGEST.div_ceil(Tokens::SIZE), HEADS, SEQUENCES.len());
    let (q, k, v, spans) = (q.lend()?, k.lend()?, v.lend()?, spans.lend()?);
    // SAFETY: the sequences do not overlap, so each output has one writer.
    unsafe { stream.launch::<K>(KERNELS, grid, (q, k, v, output.lend_mut()?, spans, scale)) }?;

    let expected = reference(&inputs, &SEQUENCES, scale.into())?;
    let error = check(&output, TOLERANCE, |index: [usize; 3]| expected[index])?;
    println!("  heads of {SIZE}: within {error:.1e}");
    if let Some(profile) = profile(stream) {
        ensure!(profile.traffic("").bank_conflicts == 0);
    }
    Ok(())
}

/// Attention as it is defined, with the whole matrix of scores.
pub(crate) fn reference(
    [q, k, v]: &[HostTensor<f64>; 3],
    sequences: &[Range<usize>],
    scale: f64,
) -> Result<HostTensor<f64>> {
    let mut output = HostTensor::zeros(q.shape())?;
    for tokens in sequences.iter().filter(|tokens| !tokens.is_empty()) {
        for head in 0..q.shape()[1] {
            let part = |all: &HostTensor<f64>| {
                all.view()
                    .select(1, head)?
                    .slice(0, tokens.clone())?
                    .to_host()
            };
            let mut weights = product(&part(q)?, &part(k)?)?.to_vec()?;
            for (query, row) in weights.chunks_mut(tokens.len()).enumerate() {
                row.iter_mut()
                    .for_each(|score| *score = (scale * *score).exp());
                row[query + 1..].fill(0.0);
                let total: f64 = row.iter().sum();
                row.iter_mut().for_each(|weight| *weight /= total);
            }
            let weights = HostTensor::from_vec(&[tokens.len(); 2], weights)?;
            let mut target = output
                .view_mut()
                .select(1, head)?
                .slice(0, tokens.clone())?;
            target.copy_from(&product(&weights, &part(v)?.transposed())?)?;
        }
    }
    Ok(output)
}
