//! Work on each element of a fragment.

use core::ops::{Add, Div, Mul, Sub};

use tilewright_layout::storage::Storage;
use tilewright_layout::{Descriptor, Element, RootIndex, StaticShape, Tensor, VgprTensor};

use super::{BroadcastsTo, Distribution, Fragment};
use crate::ConvertFrom;
use crate::halves::{Operation, in_both_halves, is_half, mul_add_pairs};
use crate::math::Summable;

impl<T: Element, L: Distribution> Fragment<T, L> {
    /// Applies `function` to each element.
    #[inline]
    pub fn map<U: Element>(&self, mut function: impl FnMut(T) -> U) -> Fragment<U, L> {
        let values = self.values.as_slice();
        Fragment::new(VgprTensor::from_fn(|index| function(values[index])))
    }

    /// Rounds each element to `U`.
    #[inline]
    pub fn convert<U: ConvertFrom<T>>(&self) -> Fragment<U, L> {
        Fragment::new(U::convert_all(&self.values))
    }

    /// Applies `function` to each element and to its counterpart in `other`, which is spread alike or
    /// has [one value for each row](Self::reduce_rows).
    #[inline]
    pub fn zip_map<U: Element, R: BroadcastsTo<L>, V: Element>(
        &self,
        other: &Fragment<U, R>,
        mut function: impl FnMut(T, U) -> V,
    ) -> Fragment<V, L> {
        let (mine, theirs) = (self.values.as_slice(), other.values.as_slice());
        Fragment::new(VgprTensor::from_fn(|index| {
            function(mine[index], theirs[R::source(index)])
        }))
    }

    /// Applies `function` to each element's coordinate and value.
    ///
    /// `places` is the tile of a larger tensor that the fragment stands for, and gives its
    /// [root coordinates](Tensor::root_coordinate). It is not read, so it may be
    /// [`Coordinates`](tilewright_layout::Coordinates).
    #[inline]
    pub fn map_at<D: Descriptor<Shape = L::Tile>, U: Element>(
        &self,
        places: &Tensor<impl Storage, D>,
        mut function: impl FnMut(RootIndex<D>, T) -> U,
    ) -> Fragment<U, L> {
        let places = places.view().partition::<L>(Self::thread());
        Fragment::new(VgprTensor::from_fn(|index| {
            function(places.root_coordinate(index), self.values.as_slice()[index])
        }))
    }

    /// Keeps the elements that are valid in `places` and whose coordinate there passes `keep`. The
    /// others become `fill`. See [`map_at`](Self::map_at).
    ///
    /// ```
    /// use tilewright_device::prelude::*;
    ///
    /// type Scores = Fragment<f32, MmaC<Const<16>, Const<16>>>;
    ///
    /// fn hide_the_future(scores: Scores, tokens: usize, tile: (usize, usize)) -> Scores {
    ///     let places = Coordinates::of_matrix((tokens, tokens)).tile::<shape!(16, 16)>(tile);
    ///     scores.mask(&places, f32::NEG_INFINITY, |(query, key)| key <= query)
    /// }
    /// ```
    #[inline]
    pub fn mask<D: Descriptor<Shape = L::Tile>>(
        &self,
        places: &Tensor<impl Storage, D>,
        fill: T,
        mut keep: impl FnMut(RootIndex<D>) -> bool,
    ) -> Self {
        let places = places.view().partition::<L>(Self::thread());
        Self::new(VgprTensor::from_fn(|index| {
            let is_kept = places.is_valid(index) && keep(places.root_coordinate(index));
            if is_kept {
                self.values.as_slice()[index]
            } else {
                fill
            }
        }))
    }
}

impl<T: Summable, L: Distribution> Fragment<T, L> {
    /// Computes `self * factors + addend`, in one instruction for each element, or for each two of
    /// `f16` or `bf16`. Each operand is spread alike, or has [one value for each row](Self::reduce_rows).
    #[inline]
    pub fn mul_add(
        &self,
        factors: &Fragment<T, impl BroadcastsTo<L>>,
        addend: &Fragment<T, impl BroadcastsTo<L>>,
    ) -> Self {
        if const { size_of::<T>() == 2 } && is_half::<T>() {
            return Self::in_pairs(|own| {
                mul_add_pairs([
                    self.pair::<L>(own),
                    factors.pair::<L>(own),
                    addend.pair::<L>(own),
                ])
            });
        }
        let pairs = self.zip_map(factors, |value, factor| [value, factor]);
        pairs.zip_map(addend, |[value, factor], addend| {
            value.mul_add(factor, addend)
        })
    }
}

impl<T: Element, L: Distribution> Fragment<T, L> {
    /// Makes halves two at a time. `pair` gets the indices of two neighbouring values.
    #[inline]
    fn in_pairs(pair: impl Fn([usize; 2]) -> [T; 2]) -> Self {
        Self::new(VgprTensor::from_fn(|index| {
            pair([index & !1, (index | 1).min(L::Values::SIZE - 1)])[index % 2]
        }))
    }

    /// Its halves that go with two values of a fragment spread as `Other`.
    #[inline]
    fn pair<Other>(&self, indices: [usize; 2]) -> [T; 2]
    where
        L: BroadcastsTo<Other>,
    {
        let values = self.values.as_slice();
        match indices.map(<L as BroadcastsTo<Other>>::source) {
            [low, high] if low == high => in_both_halves(values[low]),
            [low, high] => [values[low], values[high]],
        }
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $(by $operation:expr)?),*) => {$(
        impl<T, L, R> $operator<Fragment<T, R>> for Fragment<T, L>
        where
            T: Element + $operator<Output = T>,
            L: Distribution,
            R: BroadcastsTo<L>,
        {
            type Output = Self;

            #[inline]
            fn $method(self, other: Fragment<T, R>) -> Self {
                $(if const { size_of::<T>() == 2 } && is_half::<T>() {
                    return Self::in_pairs(|own| $operation.on_pairs(self.pair::<L>(own), other.pair::<L>(own)));
                })?
                self.zip_map(&other, T::$method)
            }
        }

        impl<T: Element + $operator<Output = T>, L: Distribution> $operator<T> for Fragment<T, L> {
            type Output = Self;

            #[inline]
            fn $method(self, scalar: T) -> Self {
                $(if const { size_of::<T>() == 2 } && is_half::<T>() {
                    return Self::in_pairs(|own| $operation.on_pairs(self.pair::<L>(own), [scalar; 2]));
                })?
                self.map(|value| value.$method(scalar))
            }
        }
    )*};
}

operators!(Add add by Operation::Add, Sub sub by Operation::Sub, Mul mul by Operation::Mul, Div div);
