//! Tensors in shared memory.

use core::marker::PhantomData;

use tilewright_layout::space::Lds;
use tilewright_layout::storage::{Load, Storage, Store};
use tilewright_layout::{Const, Element, Offset, Static, StaticLayout, Tensor};

use super::access::{load_shared, store_shared};
use super::touch::Touch;
use crate::Shared;

/// A tile in shared memory with the static layout `L`. It starts uninitialised.
///
/// A kernel gets one as a `#[shared]` parameter. Put a barrier between one thread's write and
/// another's access.
///
/// ```
/// use tilewright_device::prelude::*;
///
/// #[kernel(threads = 64)]
/// pub fn reverse(mut values: VectorMut<f32>, #[shared] mut staged: LdsTile<f32, layout!(64)>) {
///     let thread = thread_idx_x();
///     staged.set(thread, values.get(thread));
///     sync_threads();
///     values.set(thread, staged.get(63 - thread));
/// }
/// ```
pub type LdsTile<T, L> = Tensor<LdsRef<T>, Static<L>>;

/// TMA needs this, and it is a multiple of every vector's size.
const LEAST_ALIGN: usize = 128;

/// The storage of an [`LdsTile`].
#[derive(Debug)]
pub struct LdsRef<T> {
    address: u32,
    touch: Touch,
    element: PhantomData<T>,
}

/// An [`LdsRef`], or a borrow of one.
///
/// # Safety
/// [`address`](Self::address) must be that of the storage's first element.
pub unsafe trait LdsStorage: Storage<Space = Lds> {
    /// The address of the first element, in the shared window.
    fn address(&self) -> u32;

    /// The same for TMA and `wgmma`, whose accesses are not a thread's own.
    #[doc(hidden)]
    #[inline]
    fn async_address(&self) -> u32 {
        self.address()
    }

    /// The address of the element at `offset`.
    #[inline]
    fn address_of(&self, offset: Offset) -> u32 {
        offset.address::<Self::Element>(self.address().into()) as u32
    }
}

// SAFETY: it is the address that the storage reads and writes.
unsafe impl<T: Element> LdsStorage for LdsRef<T> {
    #[inline]
    fn address(&self) -> u32 {
        self.touch.set();
        self.address
    }

    #[inline]
    fn async_address(&self) -> u32 {
        self.address
    }
}

// SAFETY: it is the same memory as `S`.
unsafe impl<S: LdsStorage> LdsStorage for &S {
    #[inline]
    fn address(&self) -> u32 {
        S::address(self)
    }

    #[inline]
    fn async_address(&self) -> u32 {
        S::async_address(self)
    }
}

// SAFETY: it is the same memory as `S`.
unsafe impl<S: LdsStorage> LdsStorage for &mut S {
    #[inline]
    fn address(&self) -> u32 {
        S::address(self)
    }

    #[inline]
    fn async_address(&self) -> u32 {
        S::async_address(self)
    }
}

// SAFETY: a tile is placed at a multiple of `LEAST_ALIGN`.
unsafe impl<T: Element> Storage for LdsRef<T> {
    type Element = T;
    type Space = Lds;
    const ALIGN: usize = LEAST_ALIGN;
    const IS_MUTABLE: bool = true;
    const IS_SHARED_ARRAY: bool = true;

    #[inline]
    fn shared_address(&self) -> u32 {
        self.address()
    }
}

impl<T: Element> Load for LdsRef<T> {
    #[inline]
    unsafe fn load<const N: usize>(&self, offset: Offset) -> [T; N] {
        // SAFETY: the caller stays inside the storage, at a multiple of the vector's size.
        unsafe { load_shared::<_, Const<LEAST_ALIGN>>(self.address_of(offset)) }
    }
}

impl<T: Element> Store for LdsRef<T> {
    #[inline]
    unsafe fn store<const N: usize>(&mut self, offset: Offset, values: [T; N]) {
        // SAFETY: the caller stays inside the storage, at a multiple of the vector's size.
        unsafe { store_shared::<_, Const<LEAST_ALIGN>>(self.address_of(offset), values) }
    }
}

// SAFETY: the tile reaches its layout's cosize and no further.
unsafe impl<T: Element, L: StaticLayout> Shared for LdsTile<T, L> {
    const BYTES: usize = Static::<L>::COSIZE * size_of::<T>();
    /// The hardware swizzles addresses and a layout swizzles offsets. They agree from a multiple
    /// of the period, which for the hardware's swizzles is at most 1024 bytes.
    const ALIGN: usize = match (Static::<L>::PERIOD * size_of::<T>()).next_power_of_two() {
        ..LEAST_ALIGN => LEAST_ALIGN,
        period @ LEAST_ALIGN..=1024 => period,
        _ => 1024,
    };

    #[inline]
    unsafe fn place(address: u32) -> Self {
        // SAFETY: the caller gives `BYTES` at this address.
        unsafe {
            Self::from_raw_parts(
                LdsRef {
                    address,
                    touch: Touch::default(),
                    element: PhantomData,
                },
                Static::new(),
            )
        }
    }

    #[inline(always)]
    fn is_touched(&self) -> bool {
        self.storage().touch.is_set()
    }
}
