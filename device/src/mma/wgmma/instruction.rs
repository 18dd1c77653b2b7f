//! The `wgmma` instructions, one for each width and element type.

use tilewright_layout::{Const, Element, bf16, f16};

use crate::{MmaExtent, collective_ptx};

mod sealed {
    pub trait Sealed {}
}

/// An element type that `wgmma` multiplies.
#[diagnostic::on_unimplemented(
    message = "wgmma cannot multiply `{Self}`",
    note = "it takes `f16`, `bf16`, `i8`, and `f32` as tf32"
)]
pub trait WgmmaElement: Element + sealed::Sealed {
    /// The type that products are summed in.
    type Accumulator: Element;
    #[doc(hidden)]
    const KIND: Kind;
}

#[doc(hidden)]
#[derive(Debug)]
pub enum Kind {
    F16,
    Bf16,
    Tf32,
    I8,
}

macro_rules! elements {
    ($($element:ty, $accumulator:ty, $kind:ident;)*) => {$(
        impl sealed::Sealed for $element {}

        impl WgmmaElement for $element {
            type Accumulator = $accumulator;
            const KIND: Kind = Kind::$kind;
        }
    )*};
}

elements! {
    f16, f32, F16;
    bf16, f32, Bf16;
    f32, f32, Tf32;
    i8, i32, I8;
}

/// The operands of one instruction, besides its accumulators.
#[doc(hidden)]
pub trait Operands {
    type Element: WgmmaElement;
    const A_IS_TRANSPOSED: bool;
    const B_IS_TRANSPOSED: bool;
}

type Sum<O> = <<O as Operands>::Element as WgmmaElement>::Accumulator;

/// A number of columns that one `wgmma` can compute.
#[diagnostic::on_unimplemented(
    message = "wgmma cannot compute a tile `{Self}` wide",
    note = "it must be 8, or a multiple of 16 up to 256"
)]
pub trait WgmmaWidth: MmaExtent + sealed::Sealed {
    /// Starts `sums = a·bᵀ`, or `sums += a·bᵀ` if `adds`.
    ///
    /// # Safety
    /// The descriptors must name tiles of the right size, and nothing else may touch the tiles or
    /// the sums until the instruction has been waited for.
    #[doc(hidden)]
    unsafe fn multiply<O: Operands>(sums: &mut [Sum<O>], a: u64, b: u64, adds: bool);
}

macro_rules! instruction {
    ($sum:ty, $width:literal, $types:literal, $flags:literal, $sums:ident, $a:ident, $b:ident, $adds:ident,
     [$first:literal $($rest:literal)*] $($operands:tt)*) => {{
        let sums: &mut [$sum; $width / 2] = bytemuck::from_bytes_mut(bytemuck::cast_slice_mut($sums));
        collective_ptx!(
            "{{ .reg .pred adds; setp.ne.u32 adds, {adds}, 0;",
            concat!(
                "wgmma.mma_async.sync.aligned.m64n", $width, $types,
                " {{{", $first, "}", $(", {", $rest, "}",)* "}}, {a}, {b}, adds", $flags, "; }}"
            ),
            inout(reg32) sums[$first],
            $(inout(reg32) sums[$rest],)*
            a = in(reg64) $a,
            b = in(reg64) $b,
            adds = in(reg32) u32::from($adds),
            $($operands)*
        )
    }};
}

/// Each width lists the accumulators that it has beyond the one before.
macro_rules! widths {
    ([$($known:literal)*]) => {};
    ([$($known:literal)*] $width:literal: [$($more:literal)*] $($wider:tt)*) => {
        impl sealed::Sealed for Const<$width> {}

        impl WgmmaWidth for Const<$width> {
            #[inline]
            unsafe fn multiply<O: Operands>(sums: &mut [Sum<O>], a: u64, b: u64, adds: bool) {
                // SAFETY: the caller vouches for the tiles and the sums.
                unsafe {
                    match const { O::Element::KIND } {
                        Kind::F16 => instruction!(
                            f32, $width, "k16.f32.f16.f16", ", 1, 1, {ta}, {tb}", sums, a, b, adds, [$($known)* $($more)*]
                            ta = const O::A_IS_TRANSPOSED as u32, tb = const O::B_IS_TRANSPOSED as u32,
                        ),
                        Kind::Bf16 => instruction!(
                            f32, $width, "k16.f32.bf16.bf16", ", 1, 1, {ta}, {tb}", sums, a, b, adds, [$($known)* $($more)*]
                            ta = const O::A_IS_TRANSPOSED as u32, tb = const O::B_IS_TRANSPOSED as u32,
                        ),
                        Kind::Tf32 => instruction!(f32, $width, "k8.f32.tf32.tf32", ", 1, 1", sums, a, b, adds, [$($known)* $($more)*]),
                        Kind::I8 => instruction!(i32, $width, "k32.s32.s8.s8", "", sums, a, b, adds, [$($known)* $($more)*]),
                    }
                }
            }
        }

        widths!([$($known)* $($more)*] $($wider)*);
    };
}

widths! {
    []
    8: [0 1 2 3]
    16: [4 5 6 7]
    32: [8 9 10 11 12 13 14 15]
    48: [16 17 18 19 20 21 22 23]
    64: [24 25 26 27 28 29 30 31]
    80: [32 33 34 35 36 37 38 39]
    96: [40 41 42 43 44 45 46 47]
    112: [48 49 50 51 52 53 54 55]
    128: [56 57 58 59 60 61 62 63]
    144: [64 65 66 67 68 69 70 71]
    160: [72 73 74 75 76 77 78 79]
    176: [80 81 82 83 84 85 86 87]
    192: [88 89 90 91 92 93 94 95]
    208: [96 97 98 99 100 101 102 103]
    224: [104 105 106 107 108 109 110 111]
    240: [112 113 114 115 116 117 118 119]
    256: [120 121 122 123 124 125 126 127]
}
