//! What a tensor keeps its elements in.
//!
//! Storage is read and written by value. A reference into memory that other threads use would let
//! the compiler delete a store before a barrier, or merge loads across one.

mod direct;
mod pointer;
mod refusals;
mod vectors;

pub use direct::{Direct, DirectMut};
pub use pointer::{Pointer, PointerMut};
pub use vectors::Vectors;

use crate::Offset;
use crate::space::{AddressSpace, Generic};

/// A type that tensors hold: plain data for which any bits are a value, arrays of it included.
pub trait Element: bytemuck::Pod {}

impl<T: bytemuck::Pod> Element for T {}

/// Elements in one address space.
///
/// # Safety
/// The first element must be aligned to [`ALIGN`](Self::ALIGN).
#[diagnostic::on_unimplemented(
    message = "a tensor cannot keep its elements in `{Self}`",
    note = "pass a slice of plain data, as in `&data[..]` or `&mut data[..]`"
)]
pub unsafe trait Storage {
    /// The type of the elements.
    type Element: Element;
    /// Where they live.
    type Space: AddressSpace;
    /// The alignment of the first, in bytes.
    const ALIGN: usize;
    /// Whether it grants writing, so that its views must not alias.
    const IS_MUTABLE: bool;

    /// What its accesses give to [`Offset::address`], if they use that. It only makes them shorter.
    #[doc(hidden)]
    #[inline]
    fn array_address(&self) -> Option<u64> {
        None
    }

    /// Whether it is a plain array in shared memory, which instructions may reach by address.
    #[doc(hidden)]
    const IS_SHARED_ARRAY: bool = false;

    /// The address of that array in the shared window.
    #[doc(hidden)]
    #[inline]
    fn shared_address(&self) -> u32 {
        0
    }
}

/// Storage that knows its length, so that a layout can be checked against it.
///
/// # Safety
/// It must hold [`capacity`](Self::capacity) elements for as long as it lives.
#[diagnostic::on_unimplemented(
    message = "a tensor cannot be laid over `{Self}`: it needs a slice, as in `&data[..]`",
    note = "the elements must be plain data (`bytemuck::Pod`)"
)]
pub unsafe trait Buffer: Storage {
    /// The number of elements.
    fn capacity(&self) -> usize;
}

/// Storage that this side, host or kernel, can read.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be read here: Global and Lds memory can be read by kernels only",
    note = "copy the tensor to the host first"
)]
pub trait Load: Storage {
    /// Reads `N` consecutive elements.
    ///
    /// # Safety
    /// They must lie inside the storage, at an offset that is a multiple of `N`.
    unsafe fn load<const N: usize>(&self, offset: Offset) -> [Self::Element; N];
}

/// Storage that this side, host or kernel, can write.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is read-only here",
    note = "writing needs a mutable view, and Global and Lds memory can be written by kernels only"
)]
pub trait Store: Storage {
    /// Writes `N` consecutive elements.
    ///
    /// # Safety
    /// They must lie inside the storage, at an offset that is a multiple of `N`.
    unsafe fn store<const N: usize>(&mut self, offset: Offset, values: [Self::Element; N]);
}

// SAFETY: a slice is aligned for its elements.
unsafe impl<T: Element> Storage for [T] {
    type Element = T;
    type Space = Generic;
    const ALIGN: usize = align_of::<T>();
    const IS_MUTABLE: bool = true;
}

// SAFETY: a slice holds its length.
unsafe impl<T: Element> Buffer for [T] {
    #[inline]
    fn capacity(&self) -> usize {
        self.len()
    }
}

impl<T: Element> Load for [T] {
    #[inline]
    unsafe fn load<const N: usize>(&self, offset: Offset) -> [T; N] {
        debug_assert!(offset.get() + N <= self.len());
        // SAFETY: the caller keeps the elements inside the slice.
        unsafe { self.as_ptr().add(offset.get()).cast::<[T; N]>().read() }
    }
}

impl<T: Element> Store for [T] {
    #[inline]
    unsafe fn store<const N: usize>(&mut self, offset: Offset, values: [T; N]) {
        debug_assert!(offset.get() + N <= self.len());
        // SAFETY: the caller keeps the elements inside the slice.
        unsafe {
            self.as_mut_ptr()
                .add(offset.get())
                .cast::<[T; N]>()
                .write(values)
        }
    }
}

macro_rules! borrowed_storage {
    ($reference:ty, $is_mutable:expr) => {
        // SAFETY: it is the same memory as `S`.
        unsafe impl<S: Storage + ?Sized> Storage for $reference {
            type Element = S::Element;
            type Space = S::Space;
            const ALIGN: usize = S::ALIGN;
            const IS_MUTABLE: bool = $is_mutable;

            #[inline]
            fn array_address(&self) -> Option<u64> {
                S::array_address(self)
            }

            const IS_SHARED_ARRAY: bool = S::IS_SHARED_ARRAY;

            #[inline]
            fn shared_address(&self) -> u32 {
                S::shared_address(self)
            }
        }

        // SAFETY: it is the same memory as `S`.
        #[diagnostic::do_not_recommend]
        unsafe impl<S: Buffer + ?Sized> Buffer for $reference {
            #[inline]
            fn capacity(&self) -> usize {
                S::capacity(self)
            }
        }

        impl<S: Load + ?Sized> Load for $reference {
            #[inline]
            unsafe fn load<const N: usize>(&self, offset: Offset) -> [S::Element; N] {
                // SAFETY: the caller's promise is the same.
                unsafe { S::load(self, offset) }
            }
        }
    };
}

borrowed_storage!(&S, false);
borrowed_storage!(&mut S, S::IS_MUTABLE);

impl<S: Store + ?Sized> Store for &mut S {
    #[inline]
    unsafe fn store<const N: usize>(&mut self, offset: Offset, values: [S::Element; N]) {
        // SAFETY: the caller's promise is the same.
        unsafe { S::store(self, offset, values) }
    }
}
