//! The stock kernels for 4-bit weights as data, and their launches.

use std::sync::LazyLock;

use tilewright_device::{Argument, MmaExtent};
use tilewright_host::{DType, Device, Prepared, Scalar};
use tilewright_kernels::elementwise::{copy_2_bytes, run_length, threads_per_row};
use tilewright_kernels::gemm::{AddBiasHost, Operand, ReducedHost, Room};
use tilewright_kernels::int4::format::Lines;
use tilewright_kernels::int4::{FirstColumns, Weights, WeightsHost};
use tilewright_kernels::stock::Formed;
use tilewright_kernels::stock::int4::{Finished, Hopper, Multistage, Schedule};
use tilewright_layout::launch::{Arch, DeviceSlice, GlobalAddress, Kernel};
use tilewright_layout::{Const, Divisor, Element, Layout, Multiple, Tensor};

use super::Int4Format;
use super::choice::Choice;
use crate::convert::{Piece, Side};
use crate::ops::bind::{Bind, lend, lend_mut, read, write};
use crate::ops::job::{Exchange, Source, Target};
use crate::ops::route::Route;
use crate::ops::view::Matrices;
use crate::{KERNELS, Result};

/// A checked product, as the kernels see it: Dᵀ = Wᵀ·Aᵀ.
#[derive(Clone, Copy, Debug)]
pub(super) struct Product {
    pub(super) format: Int4Format,
    /// The addresses of the words and of the scales.
    pub(super) packed: [u64; 2],
    /// (M, K)
    pub(super) a: Matrices,
    /// (N, M)
    pub(super) bias: Matrices,
    /// (N, M)
    pub(super) d: Matrices,
}

/// A product with its kernel, and its parts of the workspace.
#[derive(Debug)]
pub(super) struct Arranged {
    product: Product,
    choice: Choice,
    /// The caller's A, if the kernel reads a copy.
    repacked: Option<Matrices>,
    exchange: Exchange,
    pub(super) workspace_bytes: usize,
}

impl Product {
    pub(super) fn arrange(mut self, choice: &Choice, workspace: u64) -> Arranged {
        let (mut workspace, given, variant) =
            (Route::at(workspace).workspace, self.a, choice.variant);
        let mut reserve = |bytes: usize| GlobalAddress {
            address: workspace.reserve(bytes),
            ..given.address
        };
        let mut repacked = None;
        if given.is_absent() {
            self.a = Matrices {
                extents: given.extents,
                ..given.absent()
            };
        } else if !(variant.takes)(&Source::strided(given)) {
            if variant.arch == Arch::Sm80 {
                // `cp.async` moves whole vectors.
                self.a.extents[1] = given.extents[1].next_multiple_of(8);
            }
            self.a = self.a.packed(1);
            self.a.address = reserve(self.a.span());
            repacked = Some(given);
        }
        let ([columns, rows, _], slots) = (variant.tile, choice.shares.slots());
        let slabs = columns / 64;
        let mut for_slots = |bytes: usize| match slots {
            0 => given.absent().address,
            _ => reserve(slots * bytes),
        };
        let exchange = Exchange {
            parts: for_slots(columns * rows * size_of::<f32>()),
            arrivals: for_slots(slabs * size_of::<u64>()),
            slabs,
            slots,
        };
        Arranged {
            product: self,
            choice: *choice,
            repacked,
            exchange,
            workspace_bytes: workspace.bytes,
        }
    }
}

impl Arranged {
    /// The product's tensors and the workspace must be borrowed for `'a`.
    pub(super) fn prepare<'a>(&self, device: &Device) -> Result<Vec<Prepared<'a>>> {
        let (mut launches, copy) = (Vec::new(), &self.product.a);
        match &self.repacked {
            Some(given) if given.extents == copy.extents => {
                let sides = [given, copy].map(|side| Side {
                    start: side.address,
                    dtype: side.dtype,
                });
                let piece = Piece::new(sides, &copy.extents, [&given.strides, &copy.strides]);
                piece.prepare(device, &mut launches)?;
            }
            Some(given) => launches.push(copy_padded(device, given, copy)?),
            None => {}
        }
        launches.push((self.choice.variant.prepare)(device, self)?);
        Ok(launches)
    }
}

/// Copies a matrix into a wider one. The kernel reads zeros past the end of each row.
fn copy_padded<'a>(device: &Device, source: &Matrices, target: &Matrices) -> Result<Prepared<'a>> {
    let [rows, columns, _] = target.extents;
    let threads = rows * threads_per_row(columns / run_length::<u16, u16>());
    let blocks = threads
        .div_ceil(copy_2_bytes::THREADS as usize)
        .min(i32::MAX as usize);
    // SAFETY: each element of the target has one thread, and the source is other memory.
    Ok(
        unsafe {
            device.prepare::<copy_2_bytes>(KERNELS, blocks, (read(source)?, write(target)?))
        }?,
    )
}

/// One stock kernel.
#[derive(Debug)]
pub(super) struct Variant {
    pub(super) arch: Arch,
    pub(super) dtype: DType,
    /// The columns of D, its rows, and the step along K.
    pub(super) tile: [usize; 3],
    /// Whether it can read A where it lies.
    takes: fn(&Source) -> bool,
    prepare: fn(&Device, &Arranged) -> Result<Prepared<'static>>,
}

pub(super) static MENU: LazyLock<Vec<Variant>> = LazyLock::new(|| {
    let mut menu = Vec::new();
    <(Hopper, Multistage)>::add(&mut menu);
    menu
});

/// A tree of these kernels.
trait Family {
    fn add(_: &mut Vec<Variant>) {}
}

impl Family for () {}

impl<First: Family, Rest: Family> Family for (First, Rest) {
    fn add(menu: &mut Vec<Variant>) {
        First::add(menu);
        Rest::add(menu);
    }
}

impl<K, W, A, F> Family for [K; 0]
where
    K: Kernel<Arguments = (W, A, Schedule, F)> + Formed,
    W: Bind<Arranged>,
    A: Bind<Source> + Operand<Element: Scalar>,
    F: Bind<Arranged>,
{
    fn add(menu: &mut Vec<Variant>) {
        menu.push(Variant {
            arch: K::ARCH,
            dtype: A::Element::DTYPE,
            tile: K::FORM.tile,
            takes: A::takes,
            prepare: |device, arranged| {
                let (a, Choice { shares, blocks, .. }) =
                    (Source::strided(arranged.product.a), arranged.choice);
                let arguments = (W::bind(arranged)?, A::bind(&a)?, shares, F::bind(arranged)?);
                // SAFETY: the kernel is one of these, and the result and the workspace overlap no input.
                let launch = unsafe { device.prepare::<K>(KERNELS, blocks, arguments) }?;
                Ok(match K::ARCH {
                    // SAFETY: both its roles wait for the previous kernel before they touch a tensor.
                    Arch::Sm90a => unsafe { launch.start_early() },
                    _ => launch,
                })
            },
        });
    }
}

type LentLines<'a, T, const LENGTH: usize> = Tensor<DeviceSlice<'a, T>, Lines<LENGTH>>;

impl Product {
    fn lines<'a, T: Element, const LENGTH: usize>(
        &self,
        address: u64,
        [lines, strips, _]: [usize; 3],
    ) -> Result<LentLines<'a, T, LENGTH>> {
        let strides = (Const, Const, Multiple::new(strips * LENGTH)?);
        let address = GlobalAddress {
            address: if lines == 0 { 0 } else { address },
            ..self.d.address
        };
        lend(address, Layout::try_new((Const, strips, lines), strides)?)
    }
}

impl<T: Element, Words, Scales> Bind<Arranged> for Weights<Words, Scales>
where
    Words: for<'a> Argument<Host<'a> = LentLines<'a, u32, 128>>,
    Scales: for<'a> Argument<Host<'a> = LentLines<'a, T, 32>>,
{
    fn bind<'a>(Arranged { product, .. }: &Arranged) -> Result<Self::Host<'a>> {
        let ([words, scales], format) = (product.packed, product.format);
        Ok(WeightsHost {
            words: product.lines(words, format.words_shape())?,
            scales: product.lines(scales, format.scales_shape())?,
            group: Divisor::new(format.group_slices())?,
        })
    }
}

/// The room for the parts of `slabs` slabs, of a result with this many columns.
trait Parts: Room<Parts: for<'a> Argument<Host<'a> = Self::Parts>> {
    fn view(columns: usize, slabs: usize) -> Result<Self::Parts>;
}

impl<N: MmaExtent> Parts for FirstColumns<N> {
    fn view(columns: usize, slabs: usize) -> Result<Self::Parts> {
        Ok(Self::parts(columns, slabs)?)
    }
}

impl Parts for Const<256> {
    fn view(_: usize, slabs: usize) -> Result<Self::Parts> {
        let strides = (Const, Const, Const, Multiple::new(64 * 256)?);
        Ok(Layout::try_new((Const, Const, Const, slabs), strides)?)
    }
}

impl<T: Scalar + Element, R: Parts, Store: Bind<Target>> Bind<Arranged> for Finished<T, R, Store> {
    fn bind<'a>(
        Arranged {
            product, exchange, ..
        }: &Arranged,
    ) -> Result<Self::Host<'a>> {
        let Exchange { slabs, slots, .. } = *exchange;
        let parts = R::view(product.d.extents[1], slabs * slots)?;
        let bias = AddBiasHost {
            bias: read(&product.bias)?,
            is_for_rows: true,
        };
        Ok(ReducedHost {
            parts: lend_mut(exchange.parts, parts)?,
            arrivals: lend_mut(exchange.arrivals, Layout::row_major((slabs, slots)))?,
            then: (bias, Store::bind(&Target::plain(product.d, DType::F32))?),
        })
    }
}
