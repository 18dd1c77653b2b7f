//! Shared memory as typed parameters of a kernel.

use core::marker::PhantomData;

use crate::LaunchBounds;
use crate::compiler::Definition;
use crate::thread::{fence_async_proxy, sync_cluster, sync_threads, thread_idx_x};

/// A type that a kernel can take as a `#[shared]` parameter: a handle to a block's shared memory.
///
/// A kernel's shared parameters, and the fields of a tuple, are placed in order, each aligned. The
/// barriers among them are set up before its body runs.
///
/// # Safety
/// The value that [`place`](Self::place) returns must reach no shared memory outside the `BYTES`
/// at its address, and must not assume that they are initialised.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a `#[shared]` parameter",
    note = "a struct of shared types can `#[derive(Shared)]`"
)]
pub unsafe trait Shared {
    /// How many bytes it takes. They need not be a multiple of `ALIGN`.
    const BYTES: usize;
    /// The alignment of its address: a power of two, at most 1024.
    const ALIGN: usize;
    /// The barriers among its parts.
    #[doc(hidden)]
    const BARRIERS: Barriers = Barriers::NONE;

    /// Makes this thread's handle.
    ///
    /// # Safety
    /// `address`, in the shared window, must be a multiple of `ALIGN` and begin `BYTES` that nothing
    /// else uses. Every thread of the block must place the type at the same address.
    unsafe fn place(address: u32) -> Self;

    /// Sets its barriers up. One thread does, before the kernel's body.
    ///
    /// # Safety
    /// As for [`place`](Self::place).
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn initialize(_address: u32) {}

    /// Whether this thread may have read or written through this handle, other than by TMA or `wgmma`.
    #[doc(hidden)]
    #[inline(always)]
    fn is_touched(&self) -> bool {
        Self::BYTES > 0
    }

    /// Tells a kernel's parameter how many blocks must fit on a multiprocessor.
    #[doc(hidden)]
    #[inline(always)]
    fn set_blocks_per_sm(&mut self, _blocks: usize) {}
}

/// What the barriers in a shared type need of their kernel.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Barriers {
    /// Whether any lies in memory, and so must be set up.
    pub(crate) are_in_memory: bool,
    /// A bit for the ID of each named one.
    named: u8,
    /// The most threads of a block that one waits for.
    pub(crate) threads: usize,
    /// The most blocks that one waits for.
    pub(crate) cluster: usize,
}

impl Barriers {
    /// There are none.
    pub const NONE: Self = Self {
        are_in_memory: false,
        named: 0,
        threads: 0,
        cluster: 1,
    };

    pub(crate) const fn in_memory(threads: usize) -> Self {
        Self {
            are_in_memory: true,
            threads,
            ..Self::NONE
        }
    }

    pub(crate) const fn across(self, cluster: usize) -> Self {
        Self { cluster, ..self }
    }

    pub(crate) const fn named(id: usize, threads: usize) -> Self {
        Self {
            named: 1 << id,
            threads,
            ..Self::NONE
        }
    }

    /// Those of a type that holds buffers `S`, whose bytes it hands out or reuses.
    pub(crate) const fn around<S: Shared>(self) -> Self {
        assert!(
            !S::BARRIERS.are_in_memory && S::BARRIERS.named == 0,
            "a barrier cannot lie in a stage, a buffer or an `Overlay`: declare it beside them"
        );
        self
    }

    pub(crate) const fn repeated(self) -> Self {
        assert!(self.named == 0, "a `NamedBarrier` cannot be repeated");
        self
    }

    const fn and(self, other: Self) -> Self {
        assert!(
            self.named & other.named == 0,
            "two `NamedBarrier`s of one kernel have the same ID"
        );
        assert!(
            self.cluster == other.cluster || self.cluster == 1 || other.cluster == 1,
            "two pipelines of one kernel are for clusters of different sizes"
        );
        Self {
            are_in_memory: self.are_in_memory | other.are_in_memory,
            named: self.named | other.named,
            threads: larger(self.threads, other.threads),
            cluster: larger(self.cluster, other.cluster),
        }
    }
}

const fn larger(a: usize, b: usize) -> usize {
    if a > b { a } else { b }
}

/// Gives a kernel its shared parameters. Its whole cluster must call it together.
///
/// # Safety
/// As for [`Shared::place`].
#[inline(always)]
pub unsafe fn parameters<K: Definition, S: Shared>(address: u32) -> S {
    // SAFETY: the caller's promise is the same.
    let mut shared = unsafe {
        initialize::<S>(address, K::BOUNDS.cluster);
        S::place(address)
    };
    shared.set_blocks_per_sm(K::BLOCK.per_multiprocessor);
    shared
}

/// Sets up the barriers of `S` for a whole cluster, which must call it together.
///
/// # Safety
/// As for [`Shared::place`].
#[inline(always)]
pub(crate) unsafe fn initialize<S: Shared>(address: u32, cluster: usize) {
    if const { S::BARRIERS.are_in_memory } {
        if thread_idx_x() == 0 {
            // SAFETY: the caller's promise is the same.
            unsafe { S::initialize(address) };
            fence_async_proxy();
        }
        if cluster > 1 {
            sync_cluster()
        } else {
            sync_threads()
        }
    }
}

/// Lays out shared types one after another.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    /// Where the latest type starts.
    start: u32,
    /// Where it ends.
    pub end: usize,
    /// The largest alignment so far.
    pub align: usize,
    /// The barriers so far.
    pub barriers: Barriers,
}

impl Placement {
    /// Nothing is placed yet.
    pub const EMPTY: Self = Self {
        start: 0,
        end: 0,
        align: 1,
        barriers: Barriers::NONE,
    };

    /// Places one more.
    #[inline(always)]
    pub const fn then<T: Shared>(self) -> Self {
        assert!(
            T::ALIGN.is_power_of_two(),
            "the alignment of a shared type must be a power of two"
        );
        let start = self.end.next_multiple_of(T::ALIGN);
        Self {
            start: start as u32,
            end: start + T::BYTES,
            align: larger(T::ALIGN, self.align),
            barriers: self.barriers.and(T::BARRIERS),
        }
    }

    /// Places one more, and makes its handle.
    ///
    /// # Safety
    /// As [`Shared::place`], for the whole that starts at `base`.
    #[inline(always)]
    pub unsafe fn place<T: Shared>(&mut self, base: u32) -> T {
        *self = self.then::<T>();
        // SAFETY: `then` found the next aligned bytes that are free.
        unsafe { T::place(base + self.start) }
    }

    /// Places one more, and sets its barriers up.
    ///
    /// # Safety
    /// As [`Shared::place`], for the whole that starts at `base`.
    #[inline(always)]
    pub unsafe fn initialize<T: Shared>(&mut self, base: u32) {
        *self = self.then::<T>();
        // SAFETY: `then` found the next aligned bytes that are free.
        unsafe { T::initialize(base + self.start) }
    }
}

// SAFETY: it reaches no memory.
unsafe impl<T: ?Sized> Shared for PhantomData<T> {
    const BYTES: usize = 0;
    const ALIGN: usize = 1;

    #[inline(always)]
    unsafe fn place(_: u32) -> Self {
        Self
    }
}

macro_rules! shared_tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        shared_tuples!(@one $($rest)*);
        shared_tuples!($($rest)*);
    };
    (@one $($field:ident)*) => {
        // SAFETY: the fields lie apart within `BYTES`, each at a multiple of its alignment.
        #[allow(unused, non_snake_case, clippy::unused_unit)]
        unsafe impl<$($field: Shared),*> Shared for ($($field,)*) {
            const BYTES: usize = Placement::EMPTY$(.then::<$field>())*.end;
            const ALIGN: usize = Placement::EMPTY$(.then::<$field>())*.align;
            const BARRIERS: Barriers = Placement::EMPTY$(.then::<$field>())*.barriers;

            #[inline(always)]
            unsafe fn initialize(address: u32) {
                let mut placement = Placement::EMPTY;
                // SAFETY: each field gets its own part of the caller's bytes.
                $(unsafe { placement.initialize::<$field>(address) };)*
            }

            #[inline(always)]
            unsafe fn place(address: u32) -> Self {
                let mut placement = Placement::EMPTY;
                // SAFETY: each field gets its own part of the caller's bytes.
                ($(unsafe { placement.place::<$field>(address) },)*)
            }

            #[inline(always)]
            fn is_touched(&self) -> bool {
                let ($($field,)*) = self;
                false $(| $field.is_touched())*
            }

            #[inline(always)]
            fn set_blocks_per_sm(&mut self, blocks: usize) {
                let ($($field,)*) = self;
                $($field.set_blocks_per_sm(blocks);)*
            }
        }
    };
}

shared_tuples!(A B C D E F G H I J K L M);

/// The address of one element of an array.
#[inline(always)]
const fn nth<S: Shared>(address: u32, index: usize) -> u32 {
    address + (index * S::BYTES.next_multiple_of(S::ALIGN)) as u32
}

// SAFETY: the elements lie apart within `BYTES`, each at a multiple of its alignment.
unsafe impl<S: Shared, const N: usize> Shared for [S; N] {
    const BYTES: usize = nth::<S>(0, N) as usize;
    const ALIGN: usize = S::ALIGN;
    const BARRIERS: Barriers = Barriers::NONE.around::<S>();

    #[inline(always)]
    unsafe fn place(address: u32) -> Self {
        // SAFETY: each element gets its own part of the caller's bytes.
        core::array::from_fn(|index| unsafe { S::place(nth::<S>(address, index)) })
    }

    #[inline(always)]
    fn is_touched(&self) -> bool {
        (self.iter()).fold(false, |any, element| any | element.is_touched())
    }
}

/// Two uses of the same shared memory. Put a barrier between one's last access and the other's first.
#[derive(Debug)]
pub struct Overlay<A, B>(pub A, pub B);

// SAFETY: each lies within the larger size, at the larger alignment.
unsafe impl<A: Shared, B: Shared> Shared for Overlay<A, B> {
    const BYTES: usize = larger(A::BYTES, B::BYTES);
    const ALIGN: usize = <(A, B)>::ALIGN;
    const BARRIERS: Barriers = Barriers::NONE.around::<(A, B)>();

    #[inline]
    unsafe fn place(address: u32) -> Self {
        // SAFETY: both are reached by value only, so sharing the bytes can at worst be a race.
        unsafe { Self(A::place(address), B::place(address)) }
    }

    #[inline(always)]
    fn is_touched(&self) -> bool {
        self.0.is_touched() | self.1.is_touched()
    }

    #[inline(always)]
    fn set_blocks_per_sm(&mut self, blocks: usize) {
        self.0.set_blocks_per_sm(blocks);
        self.1.set_blocks_per_sm(blocks);
    }
}
