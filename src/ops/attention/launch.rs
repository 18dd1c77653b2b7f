//! Chooses the kernel for attention whose arguments are checked, and prepares its launches.

use tilewright_host::{DType, Device, Prepared};
use tilewright_kernels::attention::{self as kernels, HeadCounts, Mask, PerQuery, Schedule};
use tilewright_kernels::gemm::Tiling;
use tilewright_kernels::stock::attention as stock;
use tilewright_layout::launch::{Argument, DeviceSlice, DeviceSliceMut, Kernel};
use tilewright_layout::{Element, Tensor};

use super::heads::Heads;
use crate::ops::bind::{lend, lend_mut};
use crate::{Arch, KERNELS, Result};

pub(super) const LARGEST_HEAD: usize = 256;
/// The place of the result among the tensors, after Q, K and V.
const RESULT: usize = 3;

type Input<'a, E> = Tensor<DeviceSlice<'a, E>, kernels::Heads>;
type Arguments<'a, E, T> = (
    Input<'a, E>,
    Input<'a, E>,
    Input<'a, E>,
    Tensor<DeviceSliceMut<'a, E>, kernels::Heads>,
    Tensor<DeviceSliceMut<'a, f32>, PerQuery>,
    Schedule<T>,
    f32,
);

#[derive(Debug)]
pub(in crate::ops) struct Choice {
    tensors: [Heads; 4],
    log_sum_exp: Heads,
    is_causal: bool,
    scale: f32,
    arch: Arch,
}

impl Choice {
    pub(super) fn new(
        [mut q, k, v, mut result]: [Heads; 4],
        mut log_sum_exp: Option<Heads>,
        (mut is_causal, scale): (bool, f32),
        arch: Arch,
    ) -> Self {
        // A lone query sees every key, so the heads of a group can share a tile and read K and V once.
        let group = q.shape[1] / k.shape[1];
        if q.shape[2] == 1 && group > 1 {
            for tensor in [&mut q, &mut result].into_iter().chain(&mut log_sum_exp) {
                *tensor = tensor.with_heads_as_tokens(group);
            }
            is_causal = false;
        }
        Self {
            tensors: [q, k, v, result],
            log_sum_exp: log_sum_exp.unwrap_or(result.empty([0, 0, 0, 1])),
            is_causal,
            scale,
            // TMA has no map for an empty tensor.
            arch: if k.shape[2] == 0 { Arch::Sm80 } else { arch },
        }
    }

    pub(super) fn workspace_bytes(&self) -> usize {
        let copied = self.tensors.iter().filter(|tensor| !tensor.has_vectors());
        copied
            .map(Heads::packed_bytes)
            .fold(0, usize::saturating_add)
    }

    /// A tensor that the kernel cannot follow goes through the workspace.
    pub(super) fn launches<'a>(
        &self,
        device: &Device,
        mut workspace: u64,
    ) -> Result<Vec<Prepared<'a>>> {
        let followed = self.tensors.map(|tensor| match tensor.has_vectors() {
            true => tensor,
            false => {
                let packed = tensor.packed().at(workspace);
                workspace += tensor.packed_bytes() as u64;
                packed
            }
        });
        let mut launches = Vec::new();
        for (given, packed) in self.tensors[..RESULT].iter().zip(&followed) {
            if !given.has_vectors() {
                given.copy_to(packed, device, &mut launches)?;
            }
        }
        launches.push(self.attend(device, &followed)?);
        if !self.tensors[RESULT].has_vectors() {
            followed[RESULT].copy_to(&self.tensors[RESULT], device, &mut launches)?;
        }
        Ok(launches)
    }

    fn attend<'a>(&self, device: &Device, tensors: &[Heads; 4]) -> Result<Prepared<'a>> {
        let [q, _, v, _] = tensors;
        macro_rules! by_size {
            ($small:ident, $middle:ident, $large:ident) => {
                match q.shape[3].max(v.shape[3]) {
                    ..=64 => self.prepare::<stock::$small, _, _>(device, tensors),
                    ..=128 => self.prepare::<stock::$middle, _, _>(device, tensors),
                    _ => self.prepare::<stock::$large, _, _>(device, tensors),
                }
            };
        }
        match (self.arch, q.dtype) {
            (Arch::Sm90a, DType::F16) => by_size!(
                attention_hopper_f16_64,
                attention_hopper_f16_128,
                attention_hopper_f16_256
            ),
            (Arch::Sm90a, _) => by_size!(
                attention_hopper_bf16_64,
                attention_hopper_bf16_128,
                attention_hopper_bf16_256
            ),
            (_, DType::F16) => by_size!(
                attention_multistage_f16_64,
                attention_multistage_f16_128,
                attention_multistage_f16_256
            ),
            _ => by_size!(
                attention_multistage_bf16_64,
                attention_multistage_bf16_128,
                attention_multistage_bf16_256
            ),
        }
    }

    fn prepare<'a, K, E: Element, T: Tiling>(
        &self,
        device: &Device,
        [q, k, v, result]: &[Heads; 4],
    ) -> Result<Prepared<'a>>
    where
        K: Kernel<Arguments: Argument<Host<'a> = Arguments<'a, E, T>>>,
    {
        let ([batch, heads, queries, _], [_, key_heads, keys, _]) = (q.shape, k.shape);
        let mask = match self.is_causal {
            true => Mask::causal(queries as u32, keys as u32),
            false => Mask::full(queries as u32, keys as u32),
        };
        let group = heads / key_heads;
        let schedule = Schedule::new(
            HeadCounts {
                batch,
                heads,
                group,
            },
            mask,
        )?;
        let is_persistent = K::ARCH == Arch::Sm90a;
        let blocks = match is_persistent {
            true => schedule.tasks().min(device.multiprocessors()),
            false => schedule.tasks(),
        };
        let arguments = (
            lend(q.start, q.layout()?)?,
            lend(k.start, k.layout()?)?,
            lend(v.start, v.layout()?)?,
            lend_mut(result.start, result.layout()?)?,
            lend_mut(self.log_sum_exp.start, self.log_sum_exp.layout()?)?,
            schedule,
            self.scale,
        );
        // SAFETY: each query has one task, and what is written overlaps nothing else, which was checked.
        let launch = unsafe { device.prepare::<K>(KERNELS, blocks, arguments) }?;
        Ok(match is_persistent {
            // SAFETY: both its roles wait for the previous kernel before they touch a tensor.
            true => unsafe { launch.start_early() },
            false => launch,
        })
    }
}
