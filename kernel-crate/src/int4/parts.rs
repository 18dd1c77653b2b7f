//! Room for the parts of a divided tile, without the columns that lie outside a narrow result.

use core::marker::PhantomData;

use tilewright_device::MmaExtent;
use tilewright_layout::transform::{Unmerge, Window};
use tilewright_layout::{
    Const, Descriptor, Layout, LayoutError, Multiple, StaticShape, Transformed,
};

use crate::gemm::Room;

type All = core::ops::RangeFull;

/// (4 sums, vectors, (lanes that share a row, rows), the slabs of every slot).
type Kept = Layout<
    (Const<4>, usize, (usize, Const<32>), usize),
    (Const<1>, Const<512>, (Const<128>, Const<4>), Multiple<4>),
>;
type Padded<N> = Transformed<
    Kept,
    (
        All,
        Window<<N as MmaExtent>::Eighth>,
        (Window<Const<4>>, All),
        All,
    ),
>;

/// Has [`Reduced`](crate::gemm::Reduced) add up only the first columns of tiles that are `N` wide.
///
/// With one column of 16, an eighth of the sums make the trip through memory.
#[doc(hidden)]
#[derive(Debug)]
pub struct FirstColumns<N>(PhantomData<N>);

impl<N: MmaExtent> Room for FirstColumns<N> {
    type Width = N;
    type Parts = Transformed<Padded<N>, (All, All, Unmerge<Const<128>>, All)>;
}

impl<N: MmaExtent> FirstColumns<N> {
    /// The view for `slabs` slabs of a result with this many columns.
    ///
    /// # Errors
    /// If its size overflows.
    pub fn parts(columns: usize, slabs: usize) -> Result<<Self as Room>::Parts, LayoutError> {
        // A vector has two columns, and four lanes' vectors lie side by side.
        let columns = columns.min(N::SIZE);
        let shape = (
            Const,
            columns.div_ceil(8),
            (columns.div_ceil(2).min(4), Const),
            slabs,
        );
        let strides = (Const, Const, (Const, Const), Multiple::new(64 * N::SIZE)?);
        let (vectors, lanes) = (Window::new(0, N::Eighth::VALUE), Window::new(0, Const));
        Kept::try_new(shape, strides)?
            .through((.., vectors, (lanes, ..), ..))?
            .through((.., .., Unmerge::new(Const), ..))
    }
}
