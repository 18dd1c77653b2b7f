//! One thread's part of a copy that many threads make together.

use bytemuck::Zeroable;

use super::copy::Vectors;
use super::schedule::Schedule;
use super::{Place, Tensor};
use crate::offset::Walk;
use crate::space::AddressSpace;
use crate::storage::{Load, Storage, Store};
use crate::unroll::{Count, unroll};
use crate::{Coordinate, Descriptor, Invariant, PointOf, Shape, StaticShape, Threads};

impl<S: Storage, D: Descriptor> Tensor<S, D> {
    /// Copies this thread's part of a static tile to `target`. Invalid elements read as zero, and
    /// are not written.
    ///
    /// It moves the widest vectors that both tensors allow. Given a number of threads, as
    /// `Const<256>`, neighbours take neighbouring vectors along the contiguous mode. Given a layout,
    /// with an extent for each of the tile's, they stand as it says. Neither need divide the tile.
    ///
    /// ```
    /// use tilewright_layout::{Const, Tensor, layout};
    ///
    /// let (source, mut target) = ([1, 2, 3, 4, 5, 6], [0; 6]);
    /// let rows = Tensor::new(&source[..], <layout!((2, 3):(3, 1))>::default())?;
    /// let mut columns = Tensor::new(&mut target[..], <layout!((2, 3))>::default())?;
    /// for thread in 0..4 {
    ///     rows.copy_with::<Const<4>>(thread, &mut columns);
    /// }
    /// assert_eq!(target, [1, 4, 2, 5, 3, 6]);
    /// # Ok::<(), tilewright_layout::LayoutError>(())
    /// ```
    ///
    /// # Panics
    /// If `T` has no such thread.
    #[inline]
    #[track_caller]
    pub fn copy_with<T: Threads>(
        &self,
        thread: usize,
        target: &mut Tensor<impl Store<Element = S::Element>, impl Descriptor<Shape = D::Shape>>,
    ) where
        S: Load,
        D::Shape: StaticShape,
    {
        copy_part::<T, _, _, _, _>(thread, self, target);
    }
}

#[inline]
#[track_caller]
fn copy_part<T, S, D, U, E>(thread: usize, source: &Tensor<S, D>, target: &mut Tensor<U, E>)
where
    T: Threads,
    S: Load,
    D: Descriptor<Shape: StaticShape>,
    U: Store<Element = S::Element>,
    E: Descriptor<Shape = D::Shape>,
{
    let (mut reads, mut writes) = (Walk::default(), Walk::default());
    CopyPlan::<T, S, D, U, E>::for_each_point(thread, |point| {
        macro_rules! widths {
            ($($width:literal)*) => {$(
                if const { CopyPlan::<T, S, D, U, E>::WIDTH == $width } {
                    // SAFETY: the point starts a group of `WIDTH`, which divides both runs.
                    unsafe {
                        let from = source.locate_on(Some(&mut reads), point);
                        let values = from.load::<S, $width>(&source.storage, Zeroable::zeroed());
                        target.locate_on(Some(&mut writes), point).store(&mut target.storage, values);
                    }
                }
            )*};
        }
        widths!(1 2 4 8 16);
    });
}

/// How the threads `T` copy a `Tensor<S, D>` to a `Tensor<U, E>`, for those who issue the
/// instructions themselves. [`Tensor::copy_with`] follows it.
#[derive(Debug)]
pub struct CopyPlan<T, S, D, U, E>(Invariant<(T, S, D, U, E)>);

impl<T, S, D, U, E> CopyPlan<T, S, D, U, E>
where
    T: Threads,
    S: Storage,
    D: Descriptor<Shape: StaticShape>,
    U: Storage<Element = S::Element>,
    E: Descriptor<Shape = D::Shape>,
{
    const SCHEDULE: Schedule = {
        let (source, target) = (D::RUN, E::RUN);
        // Where they disagree, coalescing in global memory matters more than banks do.
        let follows_target =
            target.is_known && (!source.is_known || (U::Space::IS_GLOBAL && !S::Space::IS_GLOBAL));
        let width = if source.leaf == target.leaf {
            crate::shape::gcd(<(S, D)>::WIDTH, <(U, E)>::WIDTH)
        } else {
            1
        };
        let leaf = if follows_target {
            target.leaf
        } else {
            source.leaf
        };
        Schedule::new::<T>(&D::Shape::LEAVES, leaf, width)
    };

    /// The elements in each vector: a power of two, and at most 16 bytes unless it is 1.
    pub const WIDTH: usize = Self::SCHEDULE.width;

    /// Calls `visit` with the source and the target of each of this thread's vectors, unrolled.
    ///
    /// # Panics
    /// If `T` has no such thread.
    #[inline]
    #[track_caller]
    pub fn for_each(
        thread: usize,
        source: &Tensor<S, D>,
        target: &Tensor<U, E>,
        mut visit: impl FnMut(Place, Place),
    ) {
        let (mut reads, mut writes) = (Walk::default(), Walk::default());
        Self::for_each_point(thread, |point| {
            let from = source.locate_on(Some(&mut reads), point);
            visit(from, target.locate_on(Some(&mut writes), point))
        });
    }

    #[inline]
    #[track_caller]
    fn for_each_point(thread: usize, mut visit: impl FnMut(PointOf<D>)) {
        thread.point_in(T::COUNT);
        let schedule = const { &Self::SCHEDULE };
        unroll::<Self>(|turn| {
            let point = schedule.point::<T, D::Shape>(thread as u32, turn);
            if schedule.is_full(turn) || D::Shape::VALUE.contains(point) {
                visit(point);
            }
        });
    }
}

/// A plan counts the vectors that a thread moves at most.
impl<T, S, D, U, E> Count for CopyPlan<T, S, D, U, E>
where
    T: Threads,
    S: Storage,
    D: Descriptor<Shape: StaticShape>,
    U: Storage<Element = S::Element>,
    E: Descriptor<Shape = D::Shape>,
{
    const COUNT: usize = Self::SCHEDULE.turns;
}
