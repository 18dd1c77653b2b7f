//! Tensors that are views into memory full of NaN, so that a stray read or write shows.

use proptest::prelude::*;
use tilewright::host::{Scalar, TensorView, TensorViewMut, kind};
use tilewright::{Device, DeviceTensor};

/// The elements before and after a tensor.
const GUARD: usize = 256;

/// How a tensor of (batch, heads, tokens, size) lies in its allocation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placement {
    /// The axes from the slowest to the fastest.
    pub(crate) order: [usize; 4],
    /// The unused positions after each axis.
    pub(crate) gaps: [usize; 4],
    /// How many elements past an aligned address it starts.
    pub(crate) offset: usize,
    /// An axis whose stride is 0.
    pub(crate) repeated: Option<usize>,
}

impl Placement {
    pub(crate) const PACKED: Self = Self {
        order: [0, 1, 2, 3],
        gaps: [0; 4],
        offset: 0,
        repeated: None,
    };
    /// Heads and tokens are transposed, as they come from a linear layer.
    pub(crate) const BY_TOKEN: Self = Self {
        order: [0, 2, 1, 3],
        ..Self::PACKED
    };
    /// The first tokens of a longer cache, with a gap after each.
    pub(crate) const IN_CACHE: Self = Self {
        gaps: [0, 1, 5, 8],
        ..Self::PACKED
    };
    pub(crate) const UNALIGNED: Self = Self {
        offset: 1,
        ..Self::PACKED
    };

    /// Mostly those that the kernels follow. Only an input may repeat.
    pub(crate) fn any(is_input: bool) -> impl Strategy<Value = Self> {
        let order = Just([0, 1, 2, 3]).prop_shuffle();
        let odd = (order, [0..3_usize, 0..3, 0..3, 0..3], 0..3_usize).prop_map(
            |(order, gaps, offset)| Self {
                order,
                gaps,
                offset,
                repeated: None,
            },
        );
        let repeated = (0..4_usize).prop_map(move |axis| Self {
            repeated: is_input.then_some(axis),
            ..Self::BY_TOKEN
        });
        prop_oneof![1 => Just(Self::PACKED), 2 => Just(Self::BY_TOKEN), 2 => Just(Self::IN_CACHE), 1 => odd, 1 => repeated]
    }
}

pub(crate) struct Placed<T> {
    memory: DeviceTensor<T>,
    shape: [usize; 4],
    strides: [usize; 4],
    start: usize,
}

impl<T: Scalar> Placed<T> {
    /// Its elements are `element` of their indices.
    pub(crate) fn new(
        device: &Device,
        (shape, placement): ([usize; 4], Placement),
        mut element: impl FnMut([usize; 4]) -> f64,
    ) -> Self {
        let (mut strides, mut length) = ([0; 4], 1);
        for axis in placement.order.into_iter().rev() {
            if placement.repeated != Some(axis) {
                strides[axis] = length;
                length *= shape[axis].max(1) + placement.gaps[axis];
            }
        }
        let start = GUARD + placement.offset;
        let mut elements = vec![f64::NAN.cast::<T>(); start + length + GUARD];
        for index in indices(shape) {
            elements[start + offset(index, strides)] = element(index).cast();
        }
        let memory = DeviceTensor::from_slice(device, &[elements.len()], &elements).unwrap();
        Self {
            memory,
            shape,
            strides,
            start,
        }
    }

    fn place(&self) -> (&Device, u64) {
        let offset = (self.start * size_of::<T>()) as u64;
        (
            self.memory.device().unwrap(),
            self.memory.device_pointer() + offset,
        )
    }

    pub(crate) fn view(&self) -> TensorView<'_, T, kind::Device> {
        let (device, start) = self.place();
        // SAFETY: the strides stay within the memory, which the view borrows.
        unsafe { TensorView::of_raw_parts(device, start, &self.shape, &self.strides) }.unwrap()
    }

    pub(crate) fn view_mut(&mut self) -> TensorViewMut<'_, T, kind::Device> {
        let (device, start) = self.place();
        // SAFETY: as in `view`.
        unsafe { TensorViewMut::from_raw_parts(device, start, &self.shape, &self.strides) }.unwrap()
    }

    /// Its elements in row-major order, once everything around them is seen to be NaN still.
    pub(crate) fn checked_elements(&self) -> Vec<f64> {
        let mut all = Vec::from_iter(
            self.memory
                .to_vec()
                .unwrap()
                .into_iter()
                .map(T::cast::<f64>),
        );
        let places = || indices(self.shape).map(|index| self.start + offset(index, self.strides));
        let elements = places().map(|place| all[place]).collect();
        places().for_each(|place| all[place] = f64::NAN);
        assert!(
            all.iter().all(|element| element.is_nan()),
            "something was written outside a tensor"
        );
        elements
    }
}

/// In row-major order.
pub(crate) fn indices(
    [batch, heads, tokens, size]: [usize; 4],
) -> impl Iterator<Item = [usize; 4]> {
    (0..batch * heads * tokens * size).map(move |n| {
        [
            n / size / tokens / heads,
            n / size / tokens % heads,
            n / size % tokens,
            n % size,
        ]
    })
}

fn offset(index: [usize; 4], strides: [usize; 4]) -> usize {
    index
        .iter()
        .zip(strides)
        .map(|(position, stride)| position * stride)
        .sum()
}
