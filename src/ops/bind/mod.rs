//! From a job to the typed arguments of a kernel. Each parameter type says what it can take.

mod groups;
mod images;
mod operands;
mod results;
mod scaled;

pub(super) use groups::direct_splits;
pub(super) use images::patches;
pub(super) use operands::{Feed, Loads};
use tilewright_kernels::gemm::{Division, Either, EitherHost, Shares};
use tilewright_layout::launch::{Argument, DeviceSlice, DeviceSliceMut, GlobalAddress};
use tilewright_layout::{Descriptor, Element, Layout, Root, StridedBatch, Tensor};

use super::arrangement::Deal;
use super::job::Target;
use super::view::Matrices;
use crate::Result;

/// A kernel parameter that can be made from a part `P` of a job.
pub(super) trait Bind<P>: Argument {
    fn takes(_part: &P) -> bool {
        true
    }

    /// The part must be one that it takes, or be absent, and its memory must live for `'a`.
    fn bind<'a>(part: &P) -> Result<Self::Host<'a>>;
}

/// A job's tensors are borrowed by its plan, which is all that `'a` is ever chosen to be.
pub(super) fn lend<'a, T: Element, D: Descriptor>(
    address: GlobalAddress,
    descriptor: D,
) -> Result<Tensor<DeviceSlice<'a, T>, D>> {
    // SAFETY: the descriptor comes from the shape and the strides of a live tensor at this address.
    let memory = unsafe { DeviceSlice::from_raw_parts(address, descriptor.root().cosize()) };
    Ok(Tensor::new(memory, descriptor)?)
}

pub(super) fn lend_mut<'a, T: Element, D: Descriptor>(
    address: GlobalAddress,
    descriptor: D,
) -> Result<Tensor<DeviceSliceMut<'a, T>, D>> {
    // SAFETY: it is the result or the workspace, which the plan has to itself. C may be the same
    // memory, but then each element is read and written by one warpgroup, in that order.
    let memory = unsafe { DeviceSliceMut::from_raw_parts(address, descriptor.root().cosize()) };
    Ok(Tensor::new(memory, descriptor)?)
}

fn batch(matrices: &Matrices) -> Result<StridedBatch> {
    Ok(Layout::try_new(
        matrices.extents.into(),
        matrices.strides.into(),
    )?)
}

pub(super) fn read<'a, T: Element>(
    matrices: &Matrices,
) -> Result<Tensor<DeviceSlice<'a, T>, StridedBatch>> {
    lend(matrices.address, batch(matrices)?)
}

pub(super) fn write<'a, T: Element>(
    matrices: &Matrices,
) -> Result<Tensor<DeviceSliceMut<'a, T>, StridedBatch>> {
    lend_mut(matrices.address, batch(matrices)?)
}

impl<Order> Bind<Deal> for Shares<Order> {
    fn bind<'a>(deal: &Deal) -> Result<Self::Host<'a>> {
        Ok(deal.shares()?)
    }
}

/// The splits of a kernel that has no schedule.
impl Bind<Deal> for usize {
    fn bind<'a>(deal: &Deal) -> Result<Self::Host<'a>> {
        match deal.division {
            Division::Planes(splits) => Ok(splits),
            other => unreachable!("only a persistent kernel has {other:?}"),
        }
    }
}

/// A part that a kernel can be told to leave alone.
pub(super) trait Optional: Copy {
    fn left_out(&self) -> Self;
}

impl Optional for Matrices {
    fn left_out(&self) -> Self {
        self.absent()
    }
}

impl Optional for Target {
    fn left_out(&self) -> Self {
        Self::plain(self.d.absent(), self.sum)
    }
}

impl<P: Optional, A: Bind<P>, B: Bind<P>> Bind<P> for Either<A, B> {
    fn takes(part: &P) -> bool {
        A::takes(part) || B::takes(part)
    }

    fn bind<'a>(part: &P) -> Result<Self::Host<'a>> {
        let (first, second) = if A::takes(part) {
            (*part, part.left_out())
        } else {
            (part.left_out(), *part)
        };
        Ok(EitherHost {
            first: A::bind(&first)?,
            second: B::bind(&second)?,
        })
    }
}
