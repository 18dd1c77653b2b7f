//! Swizzles as types.

use super::StaticLayout;
use crate::algebra::{DynLayout, DynSwizzle};
use crate::{Invariant, message};

/// CuTe's swizzle: `BITS` bits of an offset, above its `BASE` lowest, are xored with those that
/// lie `SHIFT` bits higher.
#[derive(Clone, Copy, Debug, Default)]
pub struct Swizzle<const BITS: u32, const BASE: u32, const SHIFT: i32>;

/// The static layout `L` with `S` applied to its offsets: a [`Swizzle`], or
/// [`ConflictFree`](crate::computed::ConflictFree) to have one found.
///
/// ```
/// use tilewright_layout::{Static, Swizzle, Swizzled, Tensor, layout};
///
/// type Tile = Swizzled<layout!((8, 64):(64, 1)), Swizzle<3, 3, 3>>;
/// let offsets: Vec<u32> = (0..512).collect();
/// let tile = Tensor::new(&offsets[..], Static::<Tile>::new())?;
/// assert_eq!(tile.get((1, 0)), 72);
/// # Ok::<(), tilewright_layout::LayoutError>(())
/// ```
#[derive(Debug)]
pub struct Swizzled<L, S>(Invariant<(L, S)>);

impl<L: StaticLayout, const BITS: u32, const BASE: u32, const SHIFT: i32> StaticLayout
    for Swizzled<L, Swizzle<BITS, BASE, SHIFT>>
{
    type Shape = L::Shape;
    const LAYOUT: DynLayout = L::LAYOUT;
    const SWIZZLE: DynSwizzle = match DynSwizzle::new(BITS, BASE, SHIFT) {
        Ok(_) if L::SWIZZLE.bits() != 0 => {
            message!("layout {} is swizzled already", L::LAYOUT).panic()
        }
        Ok(swizzle) => swizzle,
        Err(error) => message!("{error}").panic(),
    };
}
