//! Kernel arguments, encoded field by field into one parameter.
//!
//! rustc drops zero-sized parameters and reorders the fields of tuples, and shapes are both, so
//! no Rust value crosses as raw bytes. The parameter holds every tensor map, then one 64-bit word
//! for each other field.

use core::marker::PhantomData;

use half::{bf16, f16};

use crate::{e4m3, e5m2};
use num_complex::Complex;

use super::TensorMap;
use crate::Shape;
use crate::storage::Storage;

/// A type that a kernel can take as a parameter.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a kernel's argument",
    note = "shared memory is marked `#[shared]`, and a struct of arguments can `#[derive(Argument)]`"
)]
pub trait Argument: Sized {
    /// What the host passes for it.
    type Host<'a>;
    /// How many words [`encode`](Self::encode) writes.
    const WORDS: usize;
    /// How many tensor maps [`encode`](Self::encode) writes.
    const TENSOR_MAPS: usize = 0;

    /// Writes the host's value.
    ///
    /// # Errors
    /// If the value breaks a promise that the type makes to the kernel.
    fn encode<E: Encoder>(host: Self::Host<'_>, encoder: &mut E) -> Result<(), E::Error>;

    /// Reads the value back in the kernel.
    ///
    /// # Safety
    /// The decoder must stand at what `encode` of the same type wrote for this launch.
    unsafe fn decode(decoder: &mut Decoder<'_>) -> Self;
}

/// Storage that makes a tensor with the descriptor `D` an [`Argument`].
///
/// # Safety
/// What `decode` gives must reach the same elements as the storage that was encoded.
pub unsafe trait StorageArgument<D>: Storage {
    /// The storage of the tensor that the host passes.
    type Host<'a>;
    /// As [`Argument::WORDS`].
    const WORDS: usize;
    /// As [`Argument::TENSOR_MAPS`].
    const TENSOR_MAPS: usize;

    /// As [`Argument::encode`].
    ///
    /// # Errors
    /// If the tensor breaks a promise that this type makes to the kernel.
    fn encode<E: Encoder>(
        host: Self::Host<'_>,
        descriptor: &D,
        encoder: &mut E,
    ) -> Result<(), E::Error>;

    /// As [`Argument::decode`].
    ///
    /// # Safety
    /// The decoder must stand at what `encode` of the same type wrote for this launch.
    unsafe fn decode(decoder: &mut Decoder<'_>) -> Self;
}

/// The host's side of the parameter.
pub trait Encoder {
    /// Why a launch is refused.
    type Error: From<ArgumentError>;

    /// Appends one word.
    fn word(&mut self, word: u64);

    /// Appends an address as one word.
    ///
    /// # Errors
    /// If it belongs to another device.
    fn address(&mut self, address: GlobalAddress) -> Result<(), Self::Error>;

    /// Appends a tensor map. That of an empty tensor is left blank, as there is nothing to read.
    ///
    /// # Errors
    /// If it belongs to another device, or the device refuses it.
    fn tensor_map(&mut self, map: &TensorMap<'_>) -> Result<(), Self::Error>;

    /// Passes on what came of encoding a field. A failure passes through here once for each field
    /// around its value, from the innermost, so that it can be named.
    #[doc(hidden)]
    fn in_field(
        &mut self,
        _field: &'static str,
        outcome: Result<(), Self::Error>,
    ) -> Result<(), Self::Error> {
        outcome
    }
}

/// An address in the global memory of one device, as the host knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GlobalAddress {
    /// Tells devices apart, so that a launch can refuse another's memory.
    pub device: u64,
    /// The address on that device.
    pub address: u64,
}

/// A value that a kernel's parameter cannot take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ArgumentError {
    /// An address or a stride is not as aligned as the kernel needs.
    #[error("{what} is {bytes} bytes, but the kernel needs a multiple of {needed}")]
    Misaligned {
        /// Which value it is.
        what: &'static str,
        /// The value.
        bytes: u64,
        /// The alignment in bytes.
        needed: u64,
    },
    /// A mode that the kernel reads contiguously has another stride.
    #[error("mode {mode} has a stride of {stride}, but the kernel needs it contiguous")]
    NotContiguous {
        /// The mode.
        mode: usize,
        /// Its stride.
        stride: usize,
    },
    /// An extent is past what a kernel's 32-bit coordinates reach.
    #[error("an extent of {0} is past a kernel's limit of 2147483647 for one axis")]
    ExtentTooLarge(usize),
    /// An im2col view is not one that TMA can load.
    #[error("TMA's im2col mode needs {0}")]
    Im2col(&'static str),
}

impl ArgumentError {
    /// Refuses a shape with an extent that a kernel cannot count along.
    pub(crate) fn check_extents<S: Shape>(shape: S) -> Result<(), Self> {
        (0..S::LEAVES.count).try_for_each(|leaf| Self::check_axis(shape.leaf(leaf)))
    }

    pub(crate) fn check_axis(extent: usize) -> Result<(), Self> {
        i32::try_from(extent)
            .map(drop)
            .map_err(|_| Self::ExtentTooLarge(extent))
    }

    /// Refuses a number of bytes that is not a multiple of `needed`, calling it `what`.
    ///
    /// # Errors
    /// [`Misaligned`](Self::Misaligned).
    pub fn check_alignment(what: &'static str, bytes: u64, needed: u64) -> Result<(), Self> {
        if bytes.is_multiple_of(needed) {
            Ok(())
        } else {
            Err(Self::Misaligned {
                what,
                bytes,
                needed,
            })
        }
    }
}

/// The kernel's side of the parameter.
#[derive(Debug)]
pub struct Decoder<'a> {
    words: &'a [u64],
    next_tensor_map: u64,
}

impl<'a> Decoder<'a> {
    /// Starts at the first word, and at the generic address of the first tensor map.
    #[doc(hidden)]
    #[inline]
    pub const fn new(words: &'a [u64], tensor_maps: u64) -> Self {
        Self {
            words,
            next_tensor_map: tensor_maps,
        }
    }

    /// Reads the next word.
    ///
    /// # Panics
    /// Past the words that the arguments declared.
    #[inline(always)]
    pub fn word(&mut self) -> u64 {
        let word = self.words[0];
        self.words = &self.words[1..];
        word
    }

    /// Gives the generic address of the next tensor map.
    #[inline(always)]
    pub fn tensor_map(&mut self) -> u64 {
        let address = self.next_tensor_map;
        self.next_tensor_map += TensorMap::BYTES as u64;
        address
    }
}

macro_rules! one_word {
    ($($type:ty: |$value:ident| $encode:expr, |$word:ident| $decode:expr;)*) => {$(
        impl Argument for $type {
            type Host<'a> = Self;
            const WORDS: usize = 1;

            fn encode<E: Encoder>($value: Self, encoder: &mut E) -> Result<(), E::Error> {
                encoder.word($encode);
                Ok(())
            }

            #[inline(always)]
            unsafe fn decode(decoder: &mut Decoder<'_>) -> Self {
                let $word = decoder.word();
                $decode
            }
        }
    )*};
    ($($integer:ty),*) => {
        one_word!($($integer: |value| value as u64, |word| word as Self;)*);
    };
}

one_word!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);
one_word! {
    bool: |value| value.into(), |word| word != 0;
    f16: |value| value.to_bits().into(), |word| Self::from_bits(word as u16);
    bf16: |value| value.to_bits().into(), |word| Self::from_bits(word as u16);
    e4m3: |value| value.to_bits().into(), |word| Self::from_bits(word as u8);
    e5m2: |value| value.to_bits().into(), |word| Self::from_bits(word as u8);
    f32: |value| value.to_bits().into(), |word| Self::from_bits(word as u32);
    f64: |value| value.to_bits(), |word| Self::from_bits(word);
}

impl<T: ?Sized> Argument for PhantomData<T> {
    type Host<'a> = Self;
    const WORDS: usize = 0;

    fn encode<E: Encoder>(_: Self, _: &mut E) -> Result<(), E::Error> {
        Ok(())
    }

    #[inline(always)]
    unsafe fn decode(_: &mut Decoder<'_>) -> Self {
        Self
    }
}

/// Makes a struct an [`Argument`] that the host passes as it is, if the listed fields are.
macro_rules! argument_by_fields {
    ([$($generics:tt)*] $type:ty { $($field:tt: $field_type:ty),* }) => {
        #[allow(unused_variables, clippy::init_numbered_fields)]
        impl<$($generics)*> $crate::launch::Argument for $type
        where
            $($field_type: for<'a> $crate::launch::Argument<Host<'a> = $field_type>,)*
        {
            type Host<'a> = Self;
            const WORDS: usize = 0 $(+ <$field_type as $crate::launch::Argument>::WORDS)*;

            fn encode<En: $crate::launch::Encoder>(host: Self, encoder: &mut En) -> Result<(), En::Error> {
                $(<$field_type as $crate::launch::Argument>::encode(host.$field, encoder)?;)*
                Ok(())
            }

            #[inline]
            unsafe fn decode(decoder: &mut $crate::launch::Decoder<'_>) -> Self {
                Self {$(
                    // SAFETY: the fields are read in the order that `encode` wrote them.
                    $field: unsafe { <$field_type as $crate::launch::Argument>::decode(decoder) },
                )*}
            }
        }
    };
}
pub(crate) use argument_by_fields;

argument_by_fields!([] core::ops::RangeFull {});

macro_rules! tuple_argument {
    ($($field:ident $position:tt),*) => {
        #[allow(unused_variables, clippy::unused_unit)]
        impl<$($field: Argument),*> Argument for ($($field,)*) {
            type Host<'a> = ($($field::Host<'a>,)*);
            const WORDS: usize = 0 $(+ $field::WORDS)*;
            const TENSOR_MAPS: usize = 0 $(+ $field::TENSOR_MAPS)*;

            fn encode<En: Encoder>(host: Self::Host<'_>, encoder: &mut En) -> Result<(), En::Error> {
                $(
                    let outcome = $field::encode(host.$position, encoder);
                    encoder.in_field(stringify!($position), outcome)?;
                )*
                Ok(())
            }

            #[inline(always)]
            unsafe fn decode(decoder: &mut Decoder<'_>) -> Self {
                // SAFETY: the fields are read in the order that `encode` wrote them.
                ($(unsafe { $field::decode(decoder) },)*)
            }
        }
    };
}

tuple_argument!();
tuple_argument!(A 0);
tuple_argument!(A 0, B 1);
tuple_argument!(A 0, B 1, C 2);
tuple_argument!(A 0, B 1, C 2, D 3);
tuple_argument!(A 0, B 1, C 2, D 3, E 4);
tuple_argument!(A 0, B 1, C 2, D 3, E 4, F 5);
tuple_argument!(A 0, B 1, C 2, D 3, E 4, F 5, G 6);
tuple_argument!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7);
tuple_argument!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8);
tuple_argument!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9);
tuple_argument!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9, K 10);
tuple_argument!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9, K 10, L 11);

impl<T: for<'a> Argument<Host<'a> = T>> Argument for Complex<T> {
    type Host<'a> = Self;
    const WORDS: usize = <(T, T)>::WORDS;

    fn encode<E: Encoder>(host: Self, encoder: &mut E) -> Result<(), E::Error> {
        <(T, T)>::encode((host.re, host.im), encoder)
    }

    #[inline(always)]
    unsafe fn decode(decoder: &mut Decoder<'_>) -> Self {
        // SAFETY: `encode` wrote this pair.
        let (re, im) = unsafe { <(T, T)>::decode(decoder) };
        Self { re, im }
    }
}
