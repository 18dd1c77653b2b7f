//! Images that TMA stores to by rows of pixels, which need not be evenly spaced.

use core::marker::PhantomData;

use tilewright_layout::launch::{
    ArgumentError, Decoder, DeviceSliceMut, Encoder, PixelWindow, TensorMap,
};
use tilewright_layout::{Element, Invariant, Layout, Shape, StaticLayout, Tensor};

use super::digits::Radices;
use crate::memory::PanelForm;
use crate::{Argument, LdsStorage, LdsTile, StoreQueue, Warpgroup, ptx};

type Five = (usize, usize, usize, usize, usize);

/// The layout of channels-last images: (N, D, H, W, C).
pub type Images = Layout<Five, Five>;

/// [`Images`] as a matrix of (pixels, channels), to which TMA stores tiles of layout `L`.
///
/// `L` is one row-major [panel](crate::Panels). The images may be any view, such as every second
/// pixel of every second row. Their channels must be whole, contiguous and aligned vectors of 16 bytes.
#[doc(hidden)]
#[derive(Debug)]
pub struct TmaPixelsMut<T, L> {
    tensor_map: u64,
    pixels: Radices,
    channels: u32,
    types: Invariant<(T, L)>,
}

impl<T: Element, L: StaticLayout> TmaPixelsMut<T, L> {
    const FORM: PanelForm = {
        let form = PanelForm::of::<T, L>();
        assert!(
            form.contiguous_mode == 1 && form.panels == 1,
            "TMA stores pixels from a row-major tile of at most 128 bytes a row"
        );
        form
    };

    /// Whether it has no elements.
    #[inline]
    pub const fn is_empty(&self) -> bool {
        self.pixels.count == 0
    }

    /// As [`StoreQueue::store`], to the tile that starts at this pixel and this block of channels.
    /// What lies outside the matrix is dropped.
    #[inline]
    pub fn store(
        &mut self,
        queue: &mut StoreQueue<T, L>,
        warpgroup: Warpgroup,
        (pixel, block): (usize, usize),
        write: impl FnOnce(&mut LdsTile<T, L>),
    ) {
        let channel = block.saturating_mul(Self::FORM.width);
        if let Some(staged) = queue.stage(warpgroup, write)
            && pixel < self.pixels.count as usize
            && channel < self.channels as usize
        {
            let [width, height, depth, image] = self.pixels.split(pixel);
            // SAFETY: the hardware keeps writes inside the images, and the box is the shared tile.
            unsafe {
                ptx!(
                    "cp.async.bulk.tensor.5d.global.shared::cta.im2col_no_offs.bulk_group [{}, {{{}, {}, {}, {}, {}}}], [{}];",
                    "cp.async.bulk.commit_group;",
                    in(reg64) self.tensor_map, in(reg32) channel as u32, in(reg32) width, in(reg32) height,
                    in(reg32) depth, in(reg32) image, in(reg32) staged.storage().async_address(),
                );
            }
        }
    }
}

impl<T: Element, L: StaticLayout> Argument for TmaPixelsMut<T, L> {
    type Host<'a> = Tensor<DeviceSliceMut<'a, T>, Images>;
    const WORDS: usize = Radices::WORDS + 1;
    const TENSOR_MAPS: usize = 1;

    fn encode<E: Encoder>(host: Self::Host<'_>, encoder: &mut E) -> Result<(), E::Error> {
        let (address, layout, form) = (host.storage().address(), host.descriptor(), Self::FORM);
        // The map's axes are in the opposite order.
        let extents = [4, 3, 2, 1, 0].map(|mode| layout.shape().leaf(mode));
        let strides = [4, 3, 2, 1, 0].map(|mode| layout.strides().leaf(mode));
        let [channels, width, height, depth, images] = extents;
        let counts = [width, height, depth, if channels == 0 { 0 } else { images }];
        let pixels = counts.into_iter().fold(1, usize::saturating_mul);
        if let Some(count) = extents
            .into_iter()
            .chain([pixels])
            .find(|&count| count > i32::MAX as usize)
        {
            return Err(ArgumentError::ExtentTooLarge(count).into());
        }
        let mut bytes = [(channels * size_of::<T>()) as u64; 5];
        for axis in 1..5 {
            bytes[axis] = match extents[axis] {
                1 => bytes[axis - 1],
                _ => (strides[axis] * size_of::<T>()) as u64,
            };
        }
        if pixels > 0 {
            if strides[0] != 1 {
                return Err(ArgumentError::NotContiguous {
                    mode: 4,
                    stride: strides[0],
                }
                .into());
            }
            let check = |what, bytes| ArgumentError::check_alignment(what, bytes, 16);
            check("the images' address", address.address)?;
            // TMA stores whole chunks, and would write past the last channel.
            check("a pixel that TMA stores to", bytes[0])?;
            bytes
                .into_iter()
                .try_for_each(|stride| check("a stride of the images", stride))?;
        }
        encoder.tensor_map(&TensorMap::im2col(
            address,
            size_of::<T>(),
            &extents.map(|extent| extent as u64),
            &bytes[1..],
            &[form.width as u32, form.lines as u32],
            form.width_bytes as u32,
            PixelWindow {
                lower: &[0; 3],
                upper: &[0; 3],
                strides: &[1; 3],
            },
        ))?;
        <(Radices, u32)>::encode((Radices::new(counts), channels as u32), encoder)
    }

    #[inline]
    unsafe fn decode(decoder: &mut Decoder<'_>) -> Self {
        // SAFETY: `encode` wrote these words.
        let (pixels, channels) = unsafe { <(Radices, u32)>::decode(decoder) };
        Self {
            tensor_map: decoder.tensor_map(),
            pixels,
            channels,
            types: PhantomData,
        }
    }
}
