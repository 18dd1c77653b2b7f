//! The outputs and finishes, and the results that each takes.

use std::marker::PhantomData;

use tilewright_device::{GlobalTensor, GlobalTensorMut, Major, MmaExtent};
use tilewright_host::Scalar;
use tilewright_kernels::gemm::{
    Activate, AddBiasHost, AddScaledHost, Linear, LinearHost, PixelStore, Reduced, ReducedHost,
    RunTimeActivation, Scale, TmaStore,
};
use tilewright_kernels::stock::hopper::Steps;
use tilewright_layout::launch::Argument;
use tilewright_layout::{
    Const, Element, Layout, Multiple, StaticExtent, StaticShape, StridedBatch,
};

use super::{Bind, lend_mut, read, write};
use crate::Result;
use crate::ops::job::{Exchange, Target};
use crate::ops::view::Matrices;

/// A type that products are summed in.
trait Summed: Scalar + tilewright_device::math::Summable + for<'a> Argument<Host<'a> = Self> {}

impl<T: Scalar + tilewright_device::math::Summable + for<'a> Argument<Host<'a> = T>> Summed for T {}

fn is_batch_of<Out: Scalar>(target: &Target) -> bool {
    target.d.dtype == Out::DTYPE && target.pixels.is_none()
}

impl<Out: Scalar + Element, Width: StaticExtent> Bind<Target> for PixelStore<Out, Width> {
    fn takes(target: &Target) -> bool {
        target.d.dtype == Out::DTYPE && target.pixels.is_some_and(|pixels| pixels.shape[5] == 1)
    }

    fn bind<'a>(target: &Target) -> Result<Self::Host<'a>> {
        let modes = target
            .pixels
            .map_or([[0; 6]; 2], |own| [own.shape, own.strides]);
        let [shape, strides] = modes.map(|[n, d, h, w, c, _]| (n, d, h, w, c));
        lend_mut(target.d.address, Layout::try_new(shape, strides)?)
    }
}

impl<Sum: Summed, Out: Scalar + Element> Bind<Target> for Linear<Sum, Out>
where
    RunTimeActivation: Activate<Sum> + for<'a> Argument<Host<'a> = RunTimeActivation>,
{
    fn takes(target: &Target) -> bool {
        target.sum == Sum::DTYPE && is_batch_of::<Out>(target)
    }

    fn bind<'a>(target: &Target) -> Result<Self::Host<'a>> {
        Ok(LinearHost {
            d: write(&target.d)?,
            c: read(&target.c)?,
            bias: read(&target.bias)?,
            alpha: target.alpha.cast(),
            beta: target.beta.cast(),
            activation: target.activation.into(),
        })
    }
}

impl<Sum: Summed, N: MmaExtent, F: Bind<Target>> Bind<Target> for Reduced<Sum, N, F>
where
    N::Eighth: for<'a> Argument<Host<'a> = N::Eighth>,
{
    fn takes(target: &Target) -> bool {
        target.sum == Sum::DTYPE && F::takes(target)
    }

    fn bind<'a>(target: &Target) -> Result<Self::Host<'a>> {
        let nowhere = target.d.absent().address;
        let Exchange {
            parts,
            arrivals,
            slabs,
            slots,
        } = target.exchange.unwrap_or(Exchange {
            parts: nowhere,
            arrivals: nowhere,
            slabs: 0,
            slots: 0,
        });
        let shape = (Const, N::Eighth::VALUE, Const, slabs * slots);
        let strides = (Const, Const, Const, Multiple::new(64 * N::SIZE)?);
        Ok(ReducedHost {
            parts: lend_mut(parts, Layout::try_new(shape, strides)?)?,
            arrivals: lend_mut(arrivals, Layout::try_new((slabs, slots), (slots, Const))?)?,
            then: F::bind(target)?,
        })
    }
}

impl<Sum, Addend, OfC, Store> Bind<Target> for Steps<Sum, Addend, OfC, Store>
where
    Sum: Summed + From<i8>,
    Addend: Bind<Matrices>,
    Store: Bind<Target>,
{
    /// The addends have the result's type, so a finish that can store it can also read them.
    fn takes(target: &Target) -> bool {
        Store::takes(target)
    }

    fn bind<'a>(target: &Target) -> Result<Self::Host<'a>> {
        let (vector, matrix) = match target.bias {
            bias if bias.is_vector() => (bias, bias.absent()),
            bias => (bias.absent(), bias),
        };
        let c = AddScaledHost {
            factor: target.beta.cast(),
            addend: Addend::bind(&target.c)?,
            width: PhantomData,
        };
        let vector = AddBiasHost {
            bias: Addend::bind(&vector)?,
            is_for_rows: vector.strides[1] == 0,
        };
        let matrix = AddScaledHost {
            factor: 1_u8.cast(),
            addend: Addend::bind(&matrix)?,
            width: PhantomData,
        };
        let end = (target.activation.into(), Store::bind(target)?);
        Ok((Scale::by(target.alpha.cast()), (c, (vector, (matrix, end)))))
    }
}

impl<T: Scalar + Element> Bind<Matrices> for GlobalTensor<T, StridedBatch> {
    fn takes(addend: &Matrices) -> bool {
        addend.dtype == T::DTYPE
    }

    fn bind<'a>(addend: &Matrices) -> Result<Self::Host<'a>> {
        read(addend)
    }
}

impl<Out: Scalar + Element, Width: StaticExtent, M: Major> Bind<Target>
    for TmaStore<Out, Width, M>
{
    /// Only whole vectors, since TMA stores nothing smaller.
    fn takes(target: &Target) -> bool {
        is_batch_of::<Out>(target) && target.d.has_vectors(M::CONTIGUOUS_MODE)
    }

    fn bind<'a>(target: &Target) -> Result<Self::Host<'a>> {
        write(&target.d)
    }
}

impl<Out: Scalar + Element> Bind<Target> for GlobalTensorMut<Out, StridedBatch> {
    fn takes(target: &Target) -> bool {
        is_batch_of::<Out>(target)
    }

    fn bind<'a>(target: &Target) -> Result<Self::Host<'a>> {
        write(&target.d)
    }
}
