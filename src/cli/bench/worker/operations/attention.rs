//! Attention, beside cuDNN's.

use anyhow::Result;
use tilewright::{Attention, Device, DeviceTensor, bf16};

use super::{Choice, Operation, Ours, value};
use crate::bench::data::Dense;
use crate::bench::problem::SelfAttention;
use crate::bench::worker::gpu::Gpu;
use crate::bench::worker::rival::Rival;

impl Operation<bf16, bf16> for SelfAttention {
    const PEER: &str = "cuDNN";
    type Extra = ();

    fn tensors(&self) -> Vec<Dense> {
        vec![Dense::row_major(&self.shape()); 4]
    }

    fn extras(&self, _: &Device, sets: usize) -> Result<Vec<()>> {
        Ok(vec![(); sets])
    }

    fn depth(&self) -> usize {
        self.tokens * (self.head_size + 1)
    }

    fn expected(&self, tensors: &[Dense], offset: usize) -> f64 {
        let [batch, head, query, column] = tensors[3].index(offset);
        let at =
            |input, token, column| value::<bf16>(tensors, input, &[batch, head, token, column]);
        let q = Vec::from_iter((0..self.head_size).map(|column| at(0, query, column)));
        let (mut sum, mut total) = (0.0, 0.0);
        for key in 0..if self.causal { query + 1 } else { self.tokens } {
            let score: f64 = (q.iter().enumerate())
                .map(|(column, q)| q * at(1, key, column))
                .sum();
            // No element is past 1, so this cannot overflow.
            let weight = (self.scale() * score).exp();
            (sum, total) = (sum + weight * at(2, key, column), total + weight);
        }
        sum / total
    }

    fn prepare<'a>(
        &self,
        inputs: &[&'a DeviceTensor<bf16>],
        (): &'a (),
        result: &'a mut DeviceTensor<bf16>,
        choice: Choice<'_>,
    ) -> Result<Option<Ours<'a>>> {
        let attention = Attention::new(inputs[0], inputs[1], inputs[2]).causal(self.causal);
        Ours::of_direct(choice, || attention.plan(result))
    }

    fn rivals<'a>(&self, gpu: &'a Gpu, _: &[u64], (): &(), _: usize) -> Result<Vec<Rival<'a>>> {
        gpu.cudnn()?.attentions(gpu, self)
    }
}
