//! Atomic operations on the elements of tensors in global and shared memory.

use core::marker::PhantomData;

use tilewright_layout::storage::Storage;
use tilewright_layout::{Coordinate, Descriptor, Element, Offset, Tensor};

use super::{GlobalMut, LdsRef, LdsStorage};
use crate::ptx;
use crate::thread::{Scope, fence};

/// Tensors whose elements many threads may update at once: writable ones in global or shared memory.
///
/// ```
/// use tilewright_device::prelude::*;
///
/// #[kernel(threads = 256)]
/// pub fn histogram(bytes: Vector<u8>, mut counts: VectorMut<u32>) {
///     for_each_in_grid([bytes.size()], |[index]| {
///         counts.atomic(usize::from(bytes.get(index))).fetch_add(1);
///     });
/// }
/// ```
pub trait Atomics<T, D: Descriptor> {
    /// One element, to update atomically.
    ///
    /// # Panics
    /// If the coordinate lies outside the shape.
    fn atomic(&mut self, coordinate: impl Coordinate<D::Shape>) -> Atomic<'_, T>;
}

impl<S: AtomicStorage, D: Descriptor> Atomics<S::Element, D> for Tensor<S, D> {
    #[inline]
    #[track_caller]
    fn atomic(&mut self, coordinate: impl Coordinate<D::Shape>) -> Atomic<'_, S::Element> {
        let offset = self.locate(coordinate);
        Atomic {
            address: offset.map_or(0, |offset| self.storage().element_address(offset)),
            is_shared: S::IS_SHARED,
            is_valid: offset.is_some(),
            acquires: None,
            releases: None,
            element: PhantomData,
        }
    }
}

/// Storage that `atom` can address. Nothing outside this crate can name it.
#[diagnostic::on_unimplemented(
    message = "atomics need a writable tensor in global or shared memory"
)]
pub trait AtomicStorage: Storage {
    const IS_SHARED: bool;

    fn element_address(&self, offset: Offset) -> u64;
}

impl<T: Element, const ALIGN: usize> AtomicStorage for GlobalMut<T, ALIGN> {
    const IS_SHARED: bool = false;

    #[inline]
    fn element_address(&self, offset: Offset) -> u64 {
        offset.address::<T>(self.address())
    }
}

impl<T: Element> AtomicStorage for LdsRef<T> {
    const IS_SHARED: bool = true;

    #[inline]
    fn element_address(&self, offset: Offset) -> u64 {
        self.address_of(offset).into()
    }
}

impl<S: AtomicStorage> AtomicStorage for &mut S {
    const IS_SHARED: bool = S::IS_SHARED;

    #[inline]
    fn element_address(&self, offset: Offset) -> u64 {
        S::element_address(self, offset)
    }
}

/// An element from [`Atomics::atomic`]. Each operation gives the value that it had before.
///
/// They are atomic across the GPU, and order no other access unless asked to [`acquire`](Self::acquire)
/// or [`release`](Self::release). An invalid element, such as one past a ragged edge, is left alone
/// and gives zero.
#[derive(Clone, Copy, Debug)]
#[must_use = "it does nothing until an operation is called"]
pub struct Atomic<'a, T> {
    address: u64,
    is_shared: bool,
    is_valid: bool,
    acquires: Option<Scope>,
    releases: Option<Scope>,
    element: PhantomData<&'a T>,
}

impl<T> Atomic<'_, T> {
    /// Has this thread see all that came before a release within `scope`, if it reads that value.
    #[inline]
    pub fn acquire(mut self, scope: Scope) -> Self {
        self.acquires = Some(scope);
        self
    }

    /// Shows this thread's earlier accesses to those within `scope` that acquire what it writes.
    #[inline]
    pub fn release(mut self, scope: Scope) -> Self {
        self.releases = Some(scope);
        self
    }

    #[inline]
    fn between_fences(&self, access: impl FnOnce()) {
        if let Some(scope) = self.releases {
            fence(scope);
        }
        access();
        if let Some(scope) = self.acquires {
            fence(scope);
        }
    }
}

macro_rules! operation {
    ($(#[$doc:meta])* $name:ident($($operand:ident),*): $element:ty, $class:ident, $instruction:expr, $operands:literal) => {
        $(#[$doc])*
        #[inline]
        pub fn $name(self, $($operand: $element),*) -> $element {
            let mut before = <$element>::default();
            // SAFETY: a valid element lies inside its storage, and is aligned.
            self.between_fences(|| unsafe {
                if self.is_valid && self.is_shared {
                    ptx!(
                        concat!("atom.shared.", $instruction, " {}, [{}], ", $operands, ";"),
                        out($class) before, in(reg32) self.address as u32, $(in($class) $operand),*
                    );
                } else if self.is_valid {
                    ptx!(
                        concat!("atom.global.", $instruction, " {}, [{}], ", $operands, ";"),
                        out($class) before, in(reg64) self.address, $(in($class) $operand),*
                    );
                }
            });
            before
        }
    };
}

macro_rules! integers {
    ($($element:ty: $class:ident, $sign:literal, $bits:literal;)*) => {$(
        impl Atomic<'_, $element> {
            /// Reads it.
            #[inline]
            pub fn load(self) -> $element {
                let mut value = 0;
                // SAFETY: a valid element lies inside its storage, and is aligned.
                self.between_fences(|| unsafe {
                    if self.is_valid && self.is_shared {
                        ptx!(concat!("ld.relaxed.gpu.shared.b", $bits, " {}, [{}];"), out($class) value, in(reg32) self.address as u32);
                    } else if self.is_valid {
                        ptx!(concat!("ld.relaxed.gpu.global.b", $bits, " {}, [{}];"), out($class) value, in(reg64) self.address);
                    }
                });
                value
            }

            /// Writes it, and does not wait to learn what it held.
            #[inline]
            pub fn store(self, value: $element) {
                // SAFETY: a valid element lies inside its storage, and is aligned.
                self.between_fences(|| unsafe {
                    if self.is_valid && self.is_shared {
                        ptx!(concat!("st.relaxed.gpu.shared.b", $bits, " [{}], {};"), in(reg32) self.address as u32, in($class) value);
                    } else if self.is_valid {
                        ptx!(concat!("st.relaxed.gpu.global.b", $bits, " [{}], {};"), in(reg64) self.address, in($class) value);
                    }
                });
            }

            operation! {
                /// Adds, and wraps on overflow.
                fetch_add(value): $element, $class, concat!("add.u", $bits), "{}"
            }
            operation! {
                /// Keeps the smaller.
                fetch_min(value): $element, $class, concat!("min.", $sign, $bits), "{}"
            }
            operation! {
                /// Keeps the larger.
                fetch_max(value): $element, $class, concat!("max.", $sign, $bits), "{}"
            }
            operation! {
                /// Keeps the bits that both have.
                fetch_and(value): $element, $class, concat!("and.b", $bits), "{}"
            }
            operation! {
                /// Keeps the bits that either has.
                fetch_or(value): $element, $class, concat!("or.b", $bits), "{}"
            }
            operation! {
                /// Keeps the bits that only one has.
                fetch_xor(value): $element, $class, concat!("xor.b", $bits), "{}"
            }
            operation! {
                /// Replaces it.
                swap(value): $element, $class, concat!("exch.b", $bits), "{}"
            }
            operation! {
                /// Replaces it with `new` if it is `current`.
                compare_and_swap(current, new): $element, $class, concat!("cas.b", $bits), "{}, {}"
            }
        }
    )*};
}

integers! {
    u32: reg32, "u", 32;
    i32: reg32, "s", 32;
    u64: reg64, "u", 64;
    i64: reg64, "s", 64;
}

impl Atomic<'_, f32> {
    operation! {
        /// Adds, in an order that differs between runs. In global memory it flushes subnormals to zero.
        fetch_add(value): f32, reg32, "add.f32", "{}"
    }
}

impl Atomic<'_, f64> {
    operation! {
        /// Adds, in an order that differs between runs.
        fetch_add(value): f64, reg64, "add.f64", "{}"
    }
}
