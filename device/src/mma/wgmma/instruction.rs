//! The `wgmma` instructions, one for each width and element type.

use tilewright_layout::{Const, Element, bf16, f16};

use crate::{MmaExtent, collective_ptx};

mod sealed {
    pub trait Sealed {}
}

/// An element type that `wgmma` multiplies.
#[diagnostic::on_unimplemented(
    message = "wgmma cannot multiply `{Self}`",
    note = "it takes `f16` and `bf16`"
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
}

impl sealed::Sealed for f16 {}
impl sealed::Sealed for bf16 {}

impl WgmmaElement for f16 {
    type Accumulator = f32;
    const KIND: Kind = Kind::F16;
}

impl WgmmaElement for bf16 {
    type Accumulator = f32;
    const KIND: Kind = Kind::Bf16;
}

/// The operands of one instruction, besides its accumulators.
#[doc(hidden)]
pub trait Operands {
    type Element: WgmmaElement;
    const A_IS_TRANSPOSED: bool;
    const B_IS_TRANSPOSED: bool;
}

/// A number of columns that one `wgmma` can compute.
#[diagnostic::on_unimplemented(
    message = "wgmma cannot compute a tile `{Self}` wide",
    note = "the widths are 8, 16, 32, 64, 96, 128, 192 and 256"
)]
pub trait WgmmaWidth: MmaExtent + sealed::Sealed {
    /// Starts `sums = a·bᵀ`, or `sums += a·bᵀ` if `adds`.
    ///
    /// # Safety
    /// The descriptors must name tiles of the right size, and nothing else may touch the tiles or
    /// the sums until the instruction has been waited for.
    #[doc(hidden)]
    unsafe fn multiply<O: Operands>(sums: &mut [f32], a: u64, b: u64, adds: bool);
}

macro_rules! instruction {
    ($input:literal, $width:literal, $sums:ident, $a:ident, $b:ident, $adds:ident, $first:literal $($rest:literal)*) => {
        collective_ptx!(
            "{{ .reg .pred adds; setp.ne.u32 adds, {adds}, 0;",
            concat!(
                "wgmma.mma_async.sync.aligned.m64n", $width, "k16.f32.", $input, ".", $input,
                " {{{", $first, "}", $(", {", $rest, "}",)* "}}, {a}, {b}, adds, 1, 1, {a_transposed}, {b_transposed}; }}"
            ),
            inout(reg32) $sums[$first],
            $(inout(reg32) $sums[$rest],)*
            a = in(reg64) $a,
            b = in(reg64) $b,
            adds = in(reg32) u32::from($adds),
            a_transposed = const O::A_IS_TRANSPOSED as u32,
            b_transposed = const O::B_IS_TRANSPOSED as u32,
        )
    };
}

/// Each width lists the accumulators that it has beyond the one before.
macro_rules! widths {
    ([$($known:literal)*]) => {};
    ([$($known:literal)*] $width:literal: [$($more:literal)*] $($wider:tt)*) => {
        impl sealed::Sealed for Const<$width> {}

        impl WgmmaWidth for Const<$width> {
            #[inline]
            unsafe fn multiply<O: Operands>(sums: &mut [f32], a: u64, b: u64, adds: bool) {
                let sums: &mut [f32; $width / 2] = sums.try_into().expect("a thread holds half a row's worth");
                // SAFETY: the caller vouches for the tiles and the sums.
                unsafe {
                    match const { O::Element::KIND } {
                        Kind::F16 => instruction!("f16", $width, sums, a, b, adds, $($known)* $($more)*),
                        Kind::Bf16 => instruction!("bf16", $width, sums, a, b, adds, $($known)* $($more)*),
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
    64: [16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31]
    96: [32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47]
    128: [48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63]
    192: [64 65 66 67 68 69 70 71 72 73 74 75 76 77 78 79 80 81 82 83 84 85 86 87 88 89 90 91 92 93 94 95]
    256: [96 97 98 99 100 101 102 103 104 105 106 107 108 109 110 111
          112 113 114 115 116 117 118 119 120 121 122 123 124 125 126 127]
}
