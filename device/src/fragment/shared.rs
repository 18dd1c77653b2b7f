//! Fragments to and from shared memory by `ldmatrix` and `stmatrix`, and when the layouts allow that.

use core::marker::PhantomData;

use tilewright_layout::algebra::DynLayout;
use tilewright_layout::storage::Storage;
use tilewright_layout::{
    Count, Descriptor, Element, Run, Shape, StaticLayout, StaticShape, Tensor, unroll,
};

use super::{Distribution, Fragment};
use crate::static_layout::{flat, pair};
use crate::{collective_ptx, ptx};

/// The bytes in one row of a matrix, and in the four registers that one instruction moves.
const ROW_BYTES: usize = 16;

/// The rows whose addresses the threads give, to move a fragment of `T` spread as `L` through a
/// `Tensor<S, D>`.
///
/// It is a thread-value layout in which the values of one instruction all name the same element.
pub(super) struct Rows<T, L, S, D>(PhantomData<(T, L, S, D)>);

impl<T: Element, L: Distribution, S: Storage, D: Descriptor<Shape = L::Tile>> StaticLayout
    for Rows<T, L, S, D>
{
    type Shape = L::Shape;
    const LAYOUT: DynLayout =
        Self::FOUND.expect("only a tile that has such rows is partitioned by them");
}

impl<T: Element, L: Distribution, S: Storage, D: Descriptor<Shape = L::Tile>> Rows<T, L, S, D> {
    pub(super) const CAN_LOAD: bool = Self::FOUND.is_some();
    pub(super) const CAN_STORE: bool = Self::CAN_LOAD && cfg!(tilewright_arch = "sm_90a");
    const IS_TRANSPOSED: bool = D::RUN.leaf() == 0;
    const FOUND: Option<DynLayout> = {
        let tile = L::Tile::LEAVES;
        if S::IS_SHARED_ARRAY
            && D::IS_TOTAL
            && tile.count() == 2
            && tile.factor(0).is_multiple_of(8)
        {
            find_rows(
                &L::LAYOUT,
                L::Threads::SIZE,
                tile.factor(0),
                size_of::<T>(),
                D::RUN,
            )
        } else {
            None
        }
    };

    /// The address that a thread gives to an instruction.
    #[inline]
    fn address(tile: &Tensor<S, D>, thread: usize, instruction: usize) -> u32 {
        let rows = tile.view().partition::<Self>(thread);
        let offset = rows.locate(instruction * (ROW_BYTES / size_of::<T>()));
        let offset = offset.expect("the tile is valid throughout");
        offset.address::<T>(tile.storage().shared_address().into()) as u32
    }
}

/// It counts the instructions.
impl<T, L: Distribution, S, D> Count for Rows<T, L, S, D> {
    const COUNT: usize = L::Values::SIZE * size_of::<T>() / ROW_BYTES;
}

/// Composes a distribution with the instruction's own order, if its registers are whole matrices.
const fn find_rows(
    distribution: &DynLayout,
    threads: usize,
    height: usize,
    bytes: usize,
    run: Run,
) -> Option<DynLayout> {
    let is_transposed = run.leaf() == 0;
    if !matches!(bytes, 1 | 2 | 4) || (is_transposed && bytes != 2) || !threads.is_multiple_of(32) {
        return None;
    }
    let (values, packed, row) = (distribution.size() / threads, 4 / bytes, ROW_BYTES / bytes);
    if !values.is_multiple_of(row) || !run.width().is_multiple_of(row) {
        return None;
    }
    let matrix = distribution.composition(&flat([(packed, threads), (4, 1), (8, 4)]));
    if !matches!(matrix, Ok(matrix) if matrix.same_function(&flat([(row, height), (8, 1)]))) {
        return None;
    }
    // Lane 8j + i names row i of matrix j. Transposed, a row in memory is a column of the matrix.
    let within = if is_transposed {
        flat([(2, threads), (4, 1)])
    } else {
        flat([(8, 4)])
    };
    let lanes = pair(within, flat([(4, packed * threads), (threads / 32, 32)]));
    let Ok(rows) = distribution.composition(&pair(
        lanes,
        flat([(row, 0), (values / row, row * threads)]),
    )) else {
        return None;
    };
    let mut leaf = 0;
    while leaf < rows.leaf_count() {
        let stride = rows.leaf_stride(leaf);
        let along = if is_transposed {
            stride % height
        } else {
            stride / height
        };
        if rows.leaf_extent(leaf) > 1 && along % row != 0 {
            return None;
        }
        leaf += 1;
    }
    Some(rows)
}

impl<T: Element, L: Distribution> Fragment<T, L> {
    /// Reads a tile for which [`Rows::CAN_LOAD`] holds. The whole warp must call it together.
    #[inline]
    pub(super) fn load_matrices<S: Storage, D>(source: &Tensor<S, D>, thread: usize) -> Self
    where
        D: Descriptor<Shape = L::Tile>,
    {
        let mut fragment = Self::zeros();
        unroll::<Rows<T, L, S, D>>(|instruction| {
            let address = Rows::<T, L, S, D>::address(source, thread, instruction);
            let mut words = [0_u32; 4];
            macro_rules! load {
                ($transposed:literal) => {
                    collective_ptx!(
                        concat!("ldmatrix.sync.aligned.m8n8.x4", $transposed, ".shared.b16 {{{}, {}, {}, {}}}, [{}];"),
                        out(reg32) words[0], out(reg32) words[1], out(reg32) words[2], out(reg32) words[3],
                        in(reg32) address,
                    )
                };
            }
            // SAFETY: each thread names 16 aligned, contiguous bytes of the source.
            unsafe {
                if const { Rows::<T, L, S, D>::IS_TRANSPOSED } {
                    load!(".trans")
                } else {
                    load!("")
                }
            }
            fragment.set_words(instruction, words);
        });
        fragment
    }

    /// Writes a tile for which [`Rows::CAN_STORE`] holds. The whole warp must call it together.
    #[inline]
    pub(super) fn store_matrices<S: Storage, D>(&self, target: &mut Tensor<S, D>, thread: usize)
    where
        D: Descriptor<Shape = L::Tile>,
    {
        unroll::<Rows<T, L, S, D>>(|instruction| {
            let address = Rows::<T, L, S, D>::address(target, thread, instruction);
            let [a, b, c, d] = self.words(instruction);
            macro_rules! store {
                ($transposed:literal) => {
                    collective_ptx!(
                        concat!("stmatrix.sync.aligned.m8n8.x4", $transposed, ".shared.b16 [{}], {{{}, {}, {}, {}}};"),
                        in(reg32) address, in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d,
                    )
                };
            }
            // SAFETY: each thread names 16 aligned, contiguous bytes of the target.
            unsafe {
                if const { Rows::<T, L, S, D>::IS_TRANSPOSED } {
                    store!(".trans")
                } else {
                    store!("")
                }
            }
        });
    }

    /// One of the groups of `N` registers that this thread's values fill.
    #[inline]
    pub(crate) fn words<const N: usize>(&self, group: usize) -> [u32; N] {
        let bytes: &[u8] = bytemuck::cast_slice(self.values.as_slice());
        bytemuck::pod_read_unaligned(&bytes[4 * N * group..][..4 * N])
    }

    /// The same values. LLVM would join four bytes by six shifts and ors, where three `prmt` do.
    #[inline]
    pub(super) fn with_bytes_packed(mut self) -> Self {
        if const { size_of::<T>() == 1 } {
            let join = |low: u32, high: u32, selector: u32| {
                let joined: u32;
                // SAFETY: it touches only its operands.
                unsafe {
                    ptx!(
                        "prmt.b32 {}, {}, {}, {};",
                        out(reg32) joined, in(reg32) low, in(reg32) high, in(reg32) selector,
                        options(pure, nomem),
                    );
                }
                joined
            };
            let bytes: &mut [u8] = bytemuck::cast_slice_mut(self.values.as_mut_slice());
            for word in bytes.as_chunks_mut::<4>().0 {
                let [a, b, c, d] = word.map(u32::from);
                *word = join(join(a, b, 0x40), join(c, d, 0x40), 0x5410).to_le_bytes();
            }
        }
        self
    }

    #[inline]
    pub(crate) fn set_words<const N: usize>(&mut self, group: usize, words: [u32; N]) {
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(self.values.as_mut_slice());
        bytes[4 * N * group..][..4 * N].copy_from_slice(bytemuck::bytes_of(&words));
    }
}
