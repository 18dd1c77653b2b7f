//! Tensors that hold their elements inline: a thread's registers.

use bytemuck::Zeroable;

use super::Tensor;
use crate::space::Vgpr;
use crate::storage::{Buffer, Direct, DirectMut, Load, Storage, Store};
use crate::unroll::unroll;
use crate::{Descriptor, Element, Layout, Offset, Packed, StaticShape};

/// Inline storage with one `T` for each coordinate of the static shape `S`.
#[derive(Clone, Copy)]
pub struct Registers<T: Element, S: StaticShape>(S::Array<T>);

/// A tensor in one thread's registers.
///
/// ```
/// use tilewright_layout::{VgprTensor, shape};
///
/// let squares = VgprTensor::<u32, shape!(2, 3)>::from_fn(|index| index as u32).map(|x| x * x);
/// assert_eq!(squares.get((1, 2)), 25);
/// assert_eq!(size_of_val(&squares), 24);
/// ```
pub type VgprTensor<T, S> = Tensor<Registers<T, S>, Packed<S>>;

impl<T: Element, S: StaticShape> VgprTensor<T, S> {
    /// A tensor of zeros.
    #[inline]
    pub fn zeros() -> Self {
        const {
            assert!(
                size_of::<S::Array<T>>() == S::SIZE * size_of::<T>(),
                "registers cannot be sized by a computed extent: state the layout's shape with `Reshaped`"
            )
        };
        Self {
            storage: Registers(Zeroable::zeroed()),
            descriptor: Layout::packed(S::VALUE),
        }
    }

    /// A tensor whose elements are `element` of their 1-D index.
    #[inline(always)]
    pub fn from_fn(mut element: impl FnMut(usize) -> T) -> Self {
        let mut tensor = Self::zeros();
        unroll::<S>(|index| tensor.as_mut_slice()[index] = element(index));
        tensor
    }

    /// Its elements, leftmost mode fastest.
    #[inline]
    pub fn as_slice(&self) -> &[T] {
        self.storage.as_ref()
    }

    /// Its elements, leftmost mode fastest.
    #[inline]
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        self.storage.as_mut()
    }
}

impl<S: Storage, D: Descriptor> Tensor<S, D> {
    /// Reads it into registers of the same shape, in the widest vectors that the types allow.
    #[inline]
    pub fn to_registers(&self) -> VgprTensor<S::Element, D::Shape>
    where
        S: Load,
        D::Shape: StaticShape,
    {
        let mut registers = VgprTensor::zeros();
        super::copy(self, &mut registers);
        registers
    }

    /// Applies `function` to each element, giving registers of the same shape.
    #[inline]
    pub fn map<U: Element>(
        &self,
        mut function: impl FnMut(S::Element) -> U,
    ) -> VgprTensor<U, D::Shape>
    where
        S: Load,
        D::Shape: StaticShape,
    {
        let values = self.to_registers();
        VgprTensor::from_fn(|index| function(values.as_slice()[index]))
    }
}

impl<T: Element, S: StaticShape> AsRef<[T]> for Registers<T, S> {
    #[inline]
    fn as_ref(&self) -> &[T] {
        // SAFETY: nested arrays of `T` have no padding, and `zeros` checks that they hold `S::SIZE`.
        unsafe { core::slice::from_raw_parts((&raw const self.0).cast(), S::SIZE) }
    }
}

impl<T: Element, S: StaticShape> AsMut<[T]> for Registers<T, S> {
    #[inline]
    fn as_mut(&mut self) -> &mut [T] {
        // SAFETY: nested arrays of `T` have no padding, and `zeros` checks that they hold `S::SIZE`.
        unsafe { core::slice::from_raw_parts_mut((&raw mut self.0).cast(), S::SIZE) }
    }
}

impl<T: Element + core::fmt::Debug, S: StaticShape> core::fmt::Debug for Registers<T, S> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        self.as_ref().fmt(f)
    }
}

// SAFETY: an array is aligned for its elements.
unsafe impl<T: Element, S: StaticShape> Storage for Registers<T, S> {
    type Element = T;
    type Space = Vgpr;
    const ALIGN: usize = align_of::<T>();
    const IS_MUTABLE: bool = true;
}

// SAFETY: the array has that many elements.
unsafe impl<T: Element, S: StaticShape> Buffer for Registers<T, S> {
    #[inline]
    fn capacity(&self) -> usize {
        S::SIZE
    }
}

impl<T: Element, S: StaticShape> Load for Registers<T, S> {
    #[inline]
    unsafe fn load<const N: usize>(&self, offset: Offset) -> [T; N] {
        // SAFETY: the caller's promise is the same.
        unsafe { self.as_ref().load(offset) }
    }
}

impl<T: Element, S: StaticShape> Store for Registers<T, S> {
    #[inline]
    unsafe fn store<const N: usize>(&mut self, offset: Offset, values: [T; N]) {
        // SAFETY: the caller's promise is the same.
        unsafe { self.as_mut().store(offset, values) }
    }
}

// SAFETY: it points into the array.
unsafe impl<T: Element, S: StaticShape> Direct for Registers<T, S> {
    #[inline]
    fn pointer(&self, offset: Offset) -> *const T {
        self.as_ref().pointer(offset)
    }
}

// SAFETY: it points into the array.
unsafe impl<T: Element, S: StaticShape> DirectMut for Registers<T, S> {
    #[inline]
    fn pointer_mut(&mut self, offset: Offset) -> *mut T {
        self.as_mut().pointer_mut(offset)
    }
}
