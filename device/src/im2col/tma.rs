//! An im2col view that TMA copies, in its im2col mode.

use core::marker::PhantomData;

use tilewright_layout::launch::{ArgumentError, Decoder, Encoder, PixelWindow, TensorMap};
use tilewright_layout::{Count, Element, Invariant, StaticLayout, unroll};

use super::digits::Radices;
use super::{Patches, Slide, Stencil};
use crate::barrier::fence_if_touched;
use crate::memory::PanelForm;
use crate::{Argument, AsyncSource, Delivery, LdsStorage, LdsTile, ptx};

/// The largest distance between the pixels of a box.
const MOST_STRIDE: usize = 8;
/// A map's strides are less than this.
const MOST_STRIDE_BYTES: usize = 1 << 40;

/// The matrices of a [`Stencil`], whose tiles TMA loads into shared [`Panels`](crate::Panels) `L`.
///
/// The channels run along `L`'s contiguous mode, so panels by rows give (pixels, columns, groups),
/// and panels by columns the transpose. The host passes [`Patches`], and the launch refuses those
/// that [`Stencil::check_for_tma`] does.
///
/// ```
/// use tilewright_device::prelude::*;
/// use tilewright_device::{ByRows, Delivery, Panels, TmaPatches};
///
/// type Staged = Panels<bf16, shape!(128, 64), ByRows>;
///
/// fn load(patches: &TmaPatches<bf16, Staged>, row: usize, step: usize, staged: &mut LdsTile<bf16, Staged>, delivery: &mut Delivery) {
///     delivery.copy(&patches.tile((row, step), 0), staged);
/// }
/// ```
#[derive(Debug)]
pub struct TmaPatches<T, L> {
    tensor_map: u64,
    geometry: Geometry,
    types: Invariant<(T, L)>,
}

#[derive(Argument, Clone, Copy, Debug)]
struct Geometry {
    pixels: Radices,
    columns: Radices,
    /// Along the width, the height and the depth, as in the map.
    axes: (Axis, Axis, Axis),
    /// How many of those the map has.
    rank: u32,
    groups: usize,
    group_stride: u32,
    /// A channel from which TMA reads only zeros.
    past_channels: u32,
}

/// A box starts at `output·stride + lower`, and its tap lies `tap·dilation + first_tap` further.
#[derive(Argument, Clone, Copy, Debug)]
struct Axis {
    stride: u32,
    lower: i32,
    dilation: i32,
    first_tap: i32,
}

impl Stencil {
    /// Checks that TMA can load it from images of `T` at an aligned address, `width` channels at a time.
    ///
    /// # Errors
    /// [`ArgumentError::Im2col`], with the first of these that is broken.
    ///
    /// - The channels are contiguous, and every other stride is a multiple of 16 bytes, and not 0.
    /// - The pitch is a multiple of `width`. With several groups, so are each one's channels.
    /// - No stride of a slide is over 8.
    /// - The padding on each side and the filter's reach fit in 16, 8 or 5 bits, in one, two or
    ///   three dimensions.
    pub fn check_for_tma<T>(&self, width: usize) -> Result<(), ArgumentError> {
        let require = |holds: bool, needs| holds.then_some(()).ok_or(ArgumentError::Im2col(needs));
        let mut strides = (self.shape.iter().zip(self.strides)).filter(|(extent, _)| **extent > 1);
        require(
            self.is_aligned_to(16 / size_of::<T>())
                && strides
                    .all(|(_, stride)| (1..MOST_STRIDE_BYTES / size_of::<T>()).contains(&stride)),
            "contiguous channels, and other strides that are positive multiples of 16 bytes",
        )?;
        require(
            self.pitch.is_multiple_of(width)
                && (self.shape[5] == 1 || self.pitch == self.shape[4])
                && self.all_channels() + width <= i32::MAX as usize,
            "a pitch of whole panels, which with several groups is their number of channels",
        )?;
        let most = 1 << [16, 8, 5][self.rank() - 1];
        for (slide, &extent) in self.slides.iter().zip(&self.shape[1..]) {
            let ([low, high], corners) = (slide.reach(), slide.corners(extent));
            require(
                slide.traversal() <= MOST_STRIDE && slide.traversal() > 0,
                "strides of 1 to 8",
            )?;
            require(
                high - low < most
                    && corners
                        .iter()
                        .all(|corner| (-most / 2..most / 2).contains(corner)),
                "a padding and a filter's reach that fit in 16, 8 or 5 bits, for 1, 2 or 3 dimensions",
            )?;
        }
        Ok(())
    }

    /// The spatial axes, without leading ones that have nothing to them.
    fn rank(&self) -> usize {
        let is_used = |axis: usize| {
            let slide = self.slides[axis];
            (
                self.shape[1 + axis],
                slide.outputs,
                slide.taps,
                slide.padding,
            ) != (1, 1, 1, 0)
        };
        3 - (0..2).take_while(|&axis| !is_used(axis)).count()
    }

    /// The groups lie side by side along the map's first axis.
    fn all_channels(&self) -> usize {
        self.shape[5].saturating_sub(1) * self.strides[5] + self.shape[4]
    }
}

impl Slide {
    fn traversal(&self) -> usize {
        if self.outputs > 1 { self.stride } else { 1 }
    }

    /// Boxes start from the lower corner to before `extent` + the upper, which must give each output.
    fn corners(&self, extent: usize) -> [i128; 2] {
        let lower = self.reach()[0];
        let least = lower + self.travel() + 1 - extent as i128;
        [
            lower,
            least.max(0.min(least + self.traversal() as i128 - 1)),
        ]
    }
}

impl<T: Element, L: StaticLayout> TmaPatches<T, L> {
    const FORM: PanelForm = PanelForm::of::<T, L>();

    /// The extents of its three modes.
    #[inline]
    pub fn shape(&self) -> (usize, usize, usize) {
        let Geometry {
            pixels,
            columns,
            groups,
            ..
        } = self.geometry;
        match Self::FORM.contiguous_mode {
            1 => (pixels.count as usize, columns.count as usize, groups),
            _ => (columns.count as usize, pixels.count as usize, groups),
        }
    }

    /// One tile of a group's matrix, for [`Delivery::copy`]. What lies outside it arrives as zero.
    ///
    /// # Panics
    /// If there is no such group.
    #[inline]
    #[track_caller]
    pub fn tile(&self, (down, across): (usize, usize), group: usize) -> PatchTile<'_, T, L> {
        assert!(
            group < self.geometry.groups,
            "the images have no such group"
        );
        let form = Self::FORM;
        let (pixels, columns) = match form.contiguous_mode {
            1 => (down, across),
            _ => (across, down),
        };
        PatchTile {
            patches: self,
            pixel: pixels * form.lines,
            column: columns * form.panels * form.width,
            group: group as u32,
        }
    }

    /// Starts fetching the tensor map, so that the first copy need not wait for it.
    #[inline]
    pub fn prefetch_map(&self) {
        // SAFETY: a prefetch changes no memory.
        unsafe { ptx!("prefetch.tensormap [{}];", in(reg64) self.tensor_map) }
    }
}

/// A tile of a [`TmaPatches`].
#[doc(hidden)]
#[derive(Debug)]
pub struct PatchTile<'a, T, L> {
    patches: &'a TmaPatches<T, L>,
    pixel: usize,
    column: usize,
    group: u32,
}

/// It counts its panels, each of which lies within one tap.
impl<T: Element, L: StaticLayout> Count for PatchTile<'_, T, L> {
    const COUNT: usize = TmaPatches::<T, L>::FORM.panels;
}

impl<T: Element, L: StaticLayout, Threads: Count, Cluster: Count>
    AsyncSource<LdsTile<T, L>, Delivery<Threads, Cluster>> for PatchTile<'_, T, L>
{
    #[inline]
    fn start_copy(&self, target: &mut LdsTile<T, L>, delivery: &mut Delivery<Threads, Cluster>) {
        let (form, geometry) = (TmaPatches::<T, L>::FORM, &self.patches.geometry);
        let (axes, pixel) = (
            <[Axis; 3]>::from(geometry.axes),
            geometry.pixels.split(self.pixel),
        );
        let corner =
            [0, 1, 2].map(|axis| (pixel[axis] * axes[axis].stride) as i32 + axes[axis].lower);
        fence_if_touched(target);
        delivery.bulk(target.size() * size_of::<T>(), |barrier| {
            unroll::<Self>(|panel| {
                let mut column = geometry.columns.split(self.column + panel * form.width);
                column[0] += self.group * geometry.group_stride;
                if column[3] >= geometry.columns.top {
                    (column[0], column[3]) = (geometry.past_channels, 0);
                }
                let tap = [0, 1, 2].map(|axis| {
                    (column[1 + axis] as i32 * axes[axis].dilation + axes[axis].first_tap) as u16
                });
                let address = target.storage().async_address() + (panel * form.panel_bytes()) as u32;
                macro_rules! copy {
                    ($rank:literal, $places:literal, $($axis:literal)*) => {
                        ptx!(
                            concat!(
                                "cp.async.bulk.tensor.", $rank, ".shared::cluster.global.im2col.mbarrier::complete_tx::bytes",
                                " [{}], [{}, {{{}, ", $places, ", {}}}], [{}], {{", $places, "}};"
                            ),
                            in(reg32) address, in(reg64) self.patches.tensor_map,
                            in(reg32) column[0], $(in(reg32) corner[$axis],)* in(reg32) pixel[3],
                            in(reg32) barrier.address(), $(in(reg16) tap[$axis],)*
                        )
                    };
                }
                // SAFETY: the hardware keeps reads inside the images, and the panel lies in `target`.
                unsafe {
                    match geometry.rank {
                        2 => copy!("4d", "{}, {}", 0 1),
                        1 => copy!("3d", "{}", 0),
                        _ => copy!("5d", "{}, {}, {}", 0 1 2),
                    }
                }
            });
        });
    }
}

impl<T: Element, L: StaticLayout> Argument for TmaPatches<T, L> {
    type Host<'a> = Patches<'a, T>;
    const WORDS: usize = Geometry::WORDS;
    const TENSOR_MAPS: usize = 1;

    fn encode<E: Encoder>(host: Patches<'_, T>, encoder: &mut E) -> Result<(), E::Error> {
        let (stencil, address, form) = (host.stencil(), host.memory().address(), Self::FORM);
        stencil.check_aligned::<T>(address, 16 / size_of::<T>())?;
        stencil.check_for_tma::<T>(form.width)?;

        // The map's axes are the channels, the width and so on outwards, and then the images.
        let rank = stencil.rank();
        let (mut extents, mut strides) = ([stencil.all_channels() as u64; 5], [0; 5]);
        strides[0] = (extents[0] * size_of::<T>() as u64).next_multiple_of(16);
        for (axis, mode) in (1..).zip((4 - rank..4).rev().chain([0])) {
            extents[axis] = stencil.shape[mode] as u64;
            strides[axis] = match extents[axis] {
                1 => strides[axis - 1],
                _ => (stencil.strides[mode] * size_of::<T>()) as u64,
            };
        }
        let slides = [2, 1, 0].map(|axis| (stencil.slides[axis], stencil.shape[1 + axis]));
        let corners =
            slides.map(|(slide, extent)| slide.corners(extent).map(|corner| corner as i32));
        let window = PixelWindow {
            lower: &corners.map(|[lower, _]| lower)[..rank],
            upper: &corners.map(|[_, upper]| upper)[..rank],
            strides: &slides.map(|(slide, _)| slide.traversal() as u32)[..rank],
        };
        encoder.tensor_map(&TensorMap::im2col(
            address,
            size_of::<T>(),
            &extents[..rank + 2],
            &strides[1..rank + 2],
            &[form.width as u32, form.lines as u32],
            form.width_bytes as u32,
            window,
        ))?;

        let [pixels, columns] = Radices::of(stencil);
        let axes = slides.map(|(slide, _)| Axis {
            stride: slide.traversal() as u32,
            lower: slide.reach()[0] as i32,
            dilation: if slide.taps > 1 {
                slide.dilation as i32
            } else {
                0
            },
            first_tap: (-(slide.padding as i128) - slide.reach()[0]) as i32,
        });
        let geometry = Geometry {
            pixels,
            columns,
            axes: axes.into(),
            rank: rank as u32,
            groups: stencil.shape[5],
            group_stride: stencil.strides[5] as u32,
            past_channels: stencil.all_channels().next_multiple_of(form.width) as u32,
        };
        Geometry::encode(geometry, encoder)
    }

    #[inline]
    unsafe fn decode(decoder: &mut Decoder<'_>) -> Self {
        Self {
            tensor_map: decoder.tensor_map(),
            // SAFETY: `encode` wrote these words.
            geometry: unsafe { Geometry::decode(decoder) },
            types: PhantomData,
        }
    }
}
