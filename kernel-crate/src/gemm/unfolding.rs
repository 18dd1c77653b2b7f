//! Writing an im2col view out, which folds taps into channels where an image has few of its own.

use tilewright_device::{
    Bands, GatheredPatches, GlobalTensorMut, LdsTile, Multistage, StoreRun, TileGrid, TileOrder,
    kernel,
};
use tilewright_layout::{Const, Coordinates, Count, Element, RowMajor, StridedBatch};

use super::Output;
use super::output::drain;

/// The rows and columns that a block of [`unfold`] copies at a time.
pub const UNFOLD_TILE: [usize; 2] = [128, 64];

type Rows = Const<{ UNFOLD_TILE[0] }>;
type Columns = Const<{ UNFOLD_TILE[1] }>;
type Threads = Const<256>;

/// Copies an im2col view to a batch of (pixels, columns, groups). Further columns get zeros.
///
/// Launch a block for each tile; fewer will take them in turn.
#[kernel(threads = Threads::COUNT)]
pub fn unfold<T: Element>(
    patches: GatheredPatches<T, 1>,
    mut target: GlobalTensorMut<T, StridedBatch>,
    #[shared] mut stages: Multistage<LdsTile<T, RowMajor<Rows, Columns, Columns>>, Const<2>>,
) {
    let (rows, columns, groups) = target.shape();
    let tile = (Rows::default(), Columns::default(), Const::<1>);
    let grid = TileGrid::of_product((rows, 1, groups), (columns, 1, groups), tile);
    Bands::<1>::for_each(grid, |work| {
        let tile = (work.row, work.column);
        let places = Coordinates::of_matrix((rows, columns)).tile::<(Rows, Columns)>(tile);
        stages.run::<Threads>(
            0..1,
            |_, staged, copies| patches.walk(tile, work.batch).copy_next(staged, copies),
            |_, staged| drain::<Threads, _, _, _>(staged, &places, work.batch, &mut target),
        );
    });
}

/// Stores the values as they are.
impl<T: Element> Output<T> for GlobalTensorMut<T, StridedBatch> {
    #[inline]
    fn extents(&self) -> (usize, usize) {
        let (rows, columns, _) = self.shape();
        (rows, columns)
    }

    #[inline]
    fn write<const N: usize>(&mut self, start: (usize, usize, usize), values: [T; N]) {
        self.store_run(start, values);
    }
}
