//! Copies between global memory, shared memory and fragments.

use tilewright_device::prelude::*;
use tilewright_device::thread::cluster_rank;
use tilewright_device::{
    Between, ByAdd, ByColumns, ByMax, ByMin, ByRows, Eviction, Major, MmaExtent, Panels, Pipeline,
    Reduction, StoreQueue, TmaMatrix, TmaMatrixMut, TmaStores, TmaTensor, TmaTensorMut, TmaTile,
    TransactionBarrier, WarpgroupTile, copy, role, split_block,
};
use tilewright_layout::transform::{Merge, Window};
use tilewright_layout::{Layout, Strided, StridedBatch, modes};

type Tall<T, Width, M> = Panels<T, (Const<64>, Width), M>;

/// Brings a tile into a fragment by TMA, and writes that out twice: directly, and by TMA.
#[kernel(arch = "sm_90a", threads = 128)]
pub fn through_fragment<T: Element, Width: MmaExtent, M: Major>(
    source: TmaMatrix<T, Tall<T, Width, M>>,
    direct: GlobalTensorMut<T, Strided>,
    queued: TmaMatrixMut<T, Tall<T, Width, M>>,
    #[shared] staged: TransactionBarrier<LdsTile<T, Tall<T, Width, M>>>,
    #[shared] mut queue: StoreQueue<T, Tall<T, Width, M>>,
) {
    let index = block_index();
    split_block::<Self>((role::<Const<1>>(|warpgroup| {
        if let Some(thread) = warpgroup.elect() {
            let tile = source.tile::<(Const<64>, Width)>(index);
            staged.fill(thread, |staged, delivery| delivery.copy(&tile, staged));
        }
        let mut values = Fragment::<T, WarpgroupTile<Width>>::zeros();
        copy(&staged.wait(), &mut values);
        copy(&values, &mut direct.tile::<(Const<64>, Width)>(index));
        let target = queued.tile::<(Const<64>, Width)>(index);
        queue.store(warpgroup, target, |staged| copy(&values, staged));
    }),));
}

instantiate! {
    pub halves_by_rows = through_fragment<u16, Const<32>, ByRows>;
    pub halves_by_columns = through_fragment<u16, Const<16>, ByColumns>;
    pub words_by_columns = through_fragment<u32, Const<16>, ByColumns>;
}

type Square = shape!(16, 16);

/// The first `lanes` lanes move their share of a tile from one shared tile to another. Those from
/// `strays` on take the second tile of the source, not the first.
#[kernel(arch = "sm_90a", threads = 32)]
pub fn some_lanes(
    source: Matrix<u16>,
    target: MatrixMut<u16>,
    lanes: usize,
    strays: usize,
    #[shared] mut from: LdsTile<u16, Panels<u16, shape!(32, 16), ByRows>>,
    #[shared] mut to: LdsTile<u16, Panels<u16, Square, ByRows>>,
) {
    let mut target = target.tile::<Square>((0, 0));
    Const::<32>::copy(&source.tile::<shape!(32, 16)>((0, 0)), &mut from);
    Const::<32>::copy(&target, &mut to);
    sync_warp();
    if lane_idx() < lanes {
        let tile = from.tile::<Square>((usize::from(lane_idx() >= strays), 0));
        Fragment::<u16, MmaC<Const<16>, Const<16>>>::load(&tile).store(&mut to);
    }
    sync_warp();
    Const::<32>::copy(&to, &mut target);
}

pub type Small = shape!(8, 16);
type Dense = layout!((8, 16):(16, 1));

/// Copies a tile of a batch with any strides: as it is, or as a tile of (rows × matrices, columns).
#[kernel(threads = 32)]
pub fn by_elements<T: Element>(
    source: GlobalTensor<T, StridedBatch>,
    (row, column, matrix): (usize, usize, usize),
    is_merged: bool,
    target: MatrixMut<T>,
    #[shared] mut stages: Multistage<LdsTile<T, Dense>, Const<2>>,
) {
    let mut target = target.tile::<Small>((0, 0));
    stages.run::<Const<32>>(
        0..1,
        |_, staged, copies| {
            if is_merged {
                let rows = source.regroup::<modes!((0, 2), 1)>().transform((Merge, ..));
                copies.copy(&rows.tile::<Small>((row, column)), staged);
            } else {
                let matrix = source.slice((.., .., matrix));
                copies.copy(&matrix.tile::<Small>((row, column)), staged);
            }
        },
        |_, staged| Const::<32>::copy(staged, &mut target),
    );
}

instantiate! {
    pub by_halves = by_elements<u16>;
    pub by_words = by_elements<u32>;
}

/// As [`by_elements`], by the older name, which takes a tile outside the batch too.
#[kernel(threads = 32)]
#[allow(deprecated)]
pub fn by_older_name(
    source: GlobalTensor<u32, StridedBatch>,
    (row, column, matrix): (usize, usize, usize),
    target: MatrixMut<u32>,
    #[shared] mut stages: Multistage<LdsTile<u32, Dense>, Const<2>>,
) {
    let mut target = target.tile::<Small>((0, 0));
    stages.run::<Const<32>>(
        0..1,
        |_, staged, copies| copies.copy_strided(&source, (row, column), matrix, staged),
        |_, staged| Const::<32>::copy(staged, &mut target),
    );
}

/// Deals work to 64 threads, in a block of 32: a copy, a fragment's load, or its store.
#[kernel(threads = 32)]
pub fn too_few_threads(
    values: MatrixMut<u32>,
    case: u32,
    #[shared] mut stages: Multistage<LdsTile<u32, Dense>, Const<2>>,
) {
    type Values = Fragment<u32, Interleaved<Small, layout!((4, 16):(16, 1))>>;
    let mut tile = values.tile::<Small>((0, 0));
    match case {
        0 => stages.run::<Const<64>>(0..1, |_, to, copies| copies.copy(&tile, to), |_, _| {}),
        1 => assert!(Values::load(&tile).values().get(0) == 0),
        _ => Values::zeros().store(&mut tile),
    }
}

/// Loads the tile by TMA with one thread of the block, and gives it to all.
macro_rules! fetch {
    ($tile:expr => $barrier:ident) => {{
        split_block::<Self>((role::<Const<1>>(|warpgroup| {
            if let Some(thread) = warpgroup.elect() {
                $barrier.fill(thread, |staged, delivery| delivery.copy(&$tile, staged));
            }
        }),));
        $barrier.wait()
    }};
}

/// Moves a tile from any origin in the first `rows` rows of a matrix to any origin of another.
#[kernel(arch = "sm_90a", threads = 128)]
pub fn move_window(
    source: TmaMatrix<u32, Dense>,
    rows: usize,
    from: (isize, isize),
    target: TmaMatrixMut<u32, Dense>,
    to: (isize, isize),
    #[shared] staged: TransactionBarrier<LdsTile<u32, Dense>>,
) {
    let at = |(row, column)| {
        (
            Window::new(row, Const::<8>),
            Window::new(column, Const::<16>),
        )
    };
    let tile = source.slice((..rows, ..)).slice(at(from));
    let tile = tile.with_eviction(Eviction::First);
    if thread_idx_x() == 0 {
        tile.prefetch();
    }
    let staged = fetch!(tile => staged);
    let mut target = target.with_eviction(Eviction::Last).slice(at(to));
    TmaStores::of_block().copy(&staged, &mut target);
}

type Long = layout!(512);

/// Copies a vector, in tiles of two boxes.
#[kernel(arch = "sm_90a", threads = 128)]
pub fn move_vector(
    source: TmaTensor<u32, Layout<usize, usize>, Long>,
    target: TmaTensorMut<u32, Layout<usize, usize>, Long>,
    #[shared] staged: TransactionBarrier<LdsTile<u32, Long>>,
) {
    let staged = fetch!(source.view().tile::<Const<512>>(block_index()) => staged);
    TmaStores::of_block().copy(&staged, &mut target.tile::<Const<512>>(block_index()));
}

type Four = (usize, usize, usize, usize);
type Head = Panels<u32, shape!(8, 64), ByRows>;

/// Copies (batch, heads, tokens, size) to (tokens, heads, size), for one member of the batch and from
/// the token `first` on. The grid is (tiles, heads).
#[kernel(arch = "sm_90a", threads = 128)]
pub fn move_heads(
    source: TmaTensor<u32, Layout<Four, Four>, Head, modes!(2, 3)>,
    (batch, first): (usize, usize),
    target: TmaTensorMut<u32, StridedBatch, Head, modes!(0, 2)>,
    #[shared] staged: TransactionBarrier<LdsTile<u32, Head>>,
) {
    let (tile, head) = block_index();
    let source = source.slice((batch, head, first.., ..));
    let staged = fetch!(source.view().tile::<shape!(8, 64)>((tile, 0)) => staged);
    let mut target = target
        .slice((.., head, ..))
        .tile::<shape!(8, 64)>((tile, 0));
    TmaStores::of_block().copy(&staged, &mut target);
}

type Five = (usize, usize, usize, usize, usize);
type Brick = layout!((2, 1, 3, 2, 4):(4, 0, 16, 8, 1));

/// Writes out a tile of five modes, first mode fastest.
#[kernel(arch = "sm_90a", threads = 128)]
pub fn fetch_brick(
    source: TmaTensor<u32, Layout<Five, Five>, Brick>,
    index: Five,
    mut target: VectorMut<u32>,
    #[shared] staged: TransactionBarrier<LdsTile<u32, Brick>>,
) {
    let staged = fetch!(source.view().tile::<shape!(2, 1, 3, 2, 4)>(index) => staged);
    if thread_idx_x() < 48 {
        target.set(thread_idx_x(), staged.get(thread_idx_x()));
    }
}

/// Each block combines its tile of `parts` with `totals`, through a tile that it then reuses to do
/// so again.
#[kernel(arch = "sm_90a", threads = 128)]
pub fn reduce_tiles<T: Element, R: Reduction<T>>(
    parts: Matrix<T>,
    totals: TmaMatrixMut<T, Dense>,
    #[shared] mut staged: LdsTile<T, Dense>,
) {
    let mut totals = totals.reducing::<R>().tile::<Small>((0, 0));
    split_block::<Self>((role::<Const<1>>(|warpgroup| {
        let mut stores = TmaStores::of(warpgroup);
        for column in 0..2 {
            Const::<128>::copy(&parts.tile::<Small>((block_index(), column)), &mut staged);
            stores.copy(&staged, &mut totals);
            stores.wait();
        }
    }),));
}

instantiate! {
    pub add_floats = reduce_tiles<f32, ByAdd>;
    pub least_integers = reduce_tiles<i32, ByMin>;
    pub greatest_halves = reduce_tiles<bf16, ByMax>;
}

/// Two blocks each fetch half of a tile for both, and each writes all of it.
#[kernel(arch = "sm_90a", threads = 256, cluster = 2)]
pub fn multicast(
    source: TmaMatrix<u32, Dense, Const<2>>,
    target: MatrixMut<u32>,
    #[shared] ring: Pipeline<LdsTile<u32, Dense>, Const<2>, Const<2>, Between<Const<1>, Const<1>>>,
) {
    let producer = role::<Const<1>>(|warpgroup| {
        if let Some(thread) = warpgroup.elect() {
            let tile = source.tile::<Small>((0, 0)).with_eviction(Eviction::Normal);
            let mut producer = ring.producer(thread);
            producer.fill(|staged, delivery| delivery.copy(&tile, staged));
        }
    });
    let consumer = role::<Const<1>>(|warpgroup| {
        let mut target = target.tile::<Small>((cluster_rank().get(), 0));
        Const::<128>::copy(&ring.consumer(warpgroup).wait(), &mut target);
    });
    split_block::<Self>((producer, consumer));
}
