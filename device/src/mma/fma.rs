//! Products on register tiles by plain multiply-adds, for types that the tensor cores do not take.
//!
//! 256 threads stand in a 16 × 16 square over a tile of 32 vectors a side, and each takes two
//! vectors of rows and two of columns. Neighbouring lanes share their rows or their columns, which
//! halves the work of a 16-byte load from shared memory.

use tilewright_layout::algebra::DynLayout;
use tilewright_layout::{
    Const, Element, Invariant, Product, StaticExtent, StaticLayout, shape, unroll,
};

use crate::fragment::distribution;
use crate::math::Summable;
use crate::static_layout::{flat, pair};
use crate::{Distribution, Fragment, Mma};

/// The `Side` × `V` left operand of an [`FmaC`].
#[derive(Debug)]
pub struct FmaA<Side, V>(Invariant<(Side, V)>);

/// The `Side` × `V` right operand of an [`FmaC`].
#[derive(Debug)]
pub struct FmaB<Side, V>(Invariant<(Side, V)>);

/// A block's square accumulator in vectors of `V` elements. `Side` is 32 times `V`.
#[derive(Debug)]
pub struct FmaC<Side, V>(Invariant<(Side, V)>);

type Threads = shape!(2, 8, 2, 2, 4);

/// The threads, given how far apart the square's rows and its columns are.
const fn square(row: usize, column: usize) -> DynLayout {
    flat([
        (2, row),
        (8, column),
        (2, 2 * row),
        (2, 8 * column),
        (4, 4 * row),
    ])
}

/// A thread's two vectors along an axis with this stride.
const fn vectors(side: usize, width: usize, stride: usize) -> DynLayout {
    assert!(side == 32 * width, "a register tile is 32 vectors a side");
    flat([(width, stride), (2, side / 2 * stride)])
}

distribution! {
    [Side: StaticExtent, V: StaticExtent] FmaA<Side, V>:
    (Side, V), Threads, (V, Const<2>, V),
    pair(square(V::SIZE, 0), pair(vectors(Side::SIZE, V::SIZE, 1), flat([(V::SIZE, Side::SIZE)])))
}

distribution! {
    [Side: StaticExtent, V: StaticExtent] FmaB<Side, V>:
    (Side, V), Threads, (V, Const<2>, V),
    pair(square(0, V::SIZE), pair(vectors(Side::SIZE, V::SIZE, 1), flat([(V::SIZE, Side::SIZE)])))
}

distribution! {
    [Side: StaticExtent, V: StaticExtent] FmaC<Side, V>:
    (Side, Side), Threads, (V, Const<2>, V, Const<2>),
    pair(
        square(V::SIZE, V::SIZE * Side::SIZE),
        pair(vectors(Side::SIZE, V::SIZE, Side::SIZE), vectors(Side::SIZE, V::SIZE, 1)),
    )
}

impl<T: Summable + Element, Side: StaticExtent, V: StaticExtent> Fragment<T, FmaC<Side, V>> {
    /// Adds `a·bᵀ` by [`MultiplyAdd`].
    #[inline]
    pub fn gemm(&mut self, a: &Fragment<T, FmaA<Side, V>>, b: &Fragment<T, FmaB<Side, V>>) {
        MultiplyAdd::<T, Side, V>::multiply(self, a, b);
    }
}

/// The atom in which 256 threads multiply `Side` × `Side` × `V` without the tensor cores.
#[derive(Debug)]
pub struct MultiplyAdd<T, Side, V>(Invariant<(T, Side, V)>);

impl<T: Summable, Side: StaticExtent, V: StaticExtent> Mma for MultiplyAdd<T, Side, V> {
    type A = Fragment<T, FmaA<Side, V>>;
    type B = Fragment<T, FmaB<Side, V>>;
    type Sums = Fragment<T, FmaC<Side, V>>;

    #[inline]
    fn multiply(sums: &mut Self::Sums, a: &Self::A, b: &Self::B) {
        let (a, b, sums) = (
            a.values().as_slice(),
            b.values().as_slice(),
            sums.values_mut().as_mut_slice(),
        );
        let side = 2 * V::SIZE;
        unroll::<V>(|step| {
            unroll::<Product<V, Const<2>>>(|row| {
                unroll::<Product<V, Const<2>>>(|column| {
                    let sum = &mut sums[row * side + column];
                    *sum = a[step * side + row].mul_add(b[step * side + column], *sum);
                });
            });
        });
    }
}
