//! The `wgmma` instructions, one for each width and element type.

use tilewright_layout::{Const, Element, bf16, e4m3, e5m2, f16};

use crate::MmaExtent;

mod sealed {
    pub trait Sealed {}
}

/// An element type that `wgmma` multiplies.
#[diagnostic::on_unimplemented(
    message = "wgmma cannot multiply `{Self}`",
    note = "it takes `f16`, `bf16`, `e4m3`, `e5m2`, `i8`, and `f32` as tf32"
)]
pub trait WgmmaElement: Element + sealed::Sealed {
    /// The type that products are summed in.
    type Accumulator: Element;
    /// The K of one instruction, which is 32 bytes.
    type Step: MmaExtent;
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
    /// With this many bits of exponent.
    Float8(u32),
}

impl Kind {
    #[cfg(tilewright_arch = "sm_90a")]
    const fn exponent_bits(self) -> u32 {
        match self {
            Self::Float8(bits) => bits,
            _ => 0,
        }
    }
}

/// The elements of a right operand that `wgmma` takes with a left one of `Left`.
#[diagnostic::on_unimplemented(
    message = "wgmma cannot multiply `{Left}` by `{Self}`",
    note = "both operands have one type, except that `e4m3` and `e5m2` mix"
)]
pub trait WgmmaRight<Left>: WgmmaElement {}

impl<T: WgmmaElement> WgmmaRight<T> for T {}
impl WgmmaRight<e4m3> for e5m2 {}
impl WgmmaRight<e5m2> for e4m3 {}

macro_rules! elements {
    ($($element:ty, $accumulator:ty, $step:literal, $kind:expr;)*) => {$(
        impl sealed::Sealed for $element {}

        impl WgmmaElement for $element {
            type Accumulator = $accumulator;
            type Step = Const<$step>;
            const KIND: Kind = $kind;
        }
    )*};
}

elements! {
    f16, f32, 16, Kind::F16;
    bf16, f32, 16, Kind::Bf16;
    f32, f32, 8, Kind::Tf32;
    i8, i32, 32, Kind::I8;
    e4m3, f32, 32, Kind::Float8(4);
    e5m2, f32, 32, Kind::Float8(5);
}

/// The operands of one instruction, besides its accumulators.
#[doc(hidden)]
pub trait Operands {
    type Element: WgmmaElement;
    type Right: WgmmaElement;
    const A_IS_IN_REGISTERS: bool;
    const A_IS_TRANSPOSED: bool;
    const B_IS_TRANSPOSED: bool;
}

/// A number of columns that one `wgmma` can compute.
#[diagnostic::on_unimplemented(
    message = "wgmma is not known to compute a tile `{Self}` wide",
    note = "it must be 8, or a multiple of 16 up to 256",
    note = "if it is generic, add `where {Self}: WgmmaWidth`"
)]
pub trait WgmmaWidth: MmaExtent + sealed::Sealed {
    /// Starts `sums = a·bᵀ`, or `sums += a·bᵀ` if `adds`. A is a descriptor or registers, as `O` says.
    ///
    /// # Safety
    /// The descriptors must name tiles of the right size, and nothing else may touch the operands
    /// or the sums until the instruction has been waited for.
    #[doc(hidden)]
    unsafe fn multiply<O: Operands>(sums: &mut [u32], a: (u64, [u32; 4]), b: u64, adds: bool) {
        let _ = (sums, a, b, adds);
        unreachable!("wgmma needs a kernel with `arch = \"sm_90a\"`")
    }
}

/// One instruction, given its A as text and as operands, and the immediates that end it.
#[cfg(tilewright_arch = "sm_90a")]
macro_rules! instruction {
    (
        $width:literal, $types:literal, [$first:literal $($rest:literal)*], $sums:ident, $b:ident, $adds:ident,
        $a:literal, [$($a_operands:tt)*], $scales:literal $(, $name:ident = $flag:expr)*
    ) => {
        crate::collective_ptx!(
            "{{ .reg .pred adds; setp.ne.u32 adds, {adds}, 0;",
            concat!(
                "wgmma.mma_async.sync.aligned.m64n", $width, $types,
                " {{{", $first, "}", $(", {", $rest, "}",)* "}}, ", $a, ", {b}, adds", $scales,
                $(", {", stringify!($name), "}",)* "; }}"
            ),
            inout(reg32) $sums[$first],
            $(inout(reg32) $sums[$rest],)*
            $($a_operands)*,
            b = in(reg64) $b,
            adds = in(reg32) u32::from($adds),
            $($name = const $flag as u32,)*
        )
    };
}

/// The instructions of one type, with A in either place. Only 16-bit types can be transposed.
///
/// Any constants that the types' text names follow it in brackets.
#[cfg(tilewright_arch = "sm_90a")]
macro_rules! kind {
    ($width:literal, $types:literal $([$($constants:tt)*])?, $list:tt, $sums:ident, $a:ident, $b:ident, $adds:ident, $scales:literal $(, $o:ident)?) => {
        if const { O::A_IS_IN_REGISTERS } {
            instruction!(
                $width, $types, $list, $sums, $b, $adds, "{{{a0}, {a1}, {a2}, {a3}}}",
                [a0 = in(reg32) $a.1[0], a1 = in(reg32) $a.1[1], a2 = in(reg32) $a.1[2], a3 = in(reg32) $a.1[3] $(, $($constants)*)?],
                $scales $(, tb = $o::B_IS_TRANSPOSED)?
            )
        } else {
            instruction!(
                $width, $types, $list, $sums, $b, $adds, "{a}", [a = in(reg64) $a.0 $(, $($constants)*)?],
                $scales $(, ta = $o::A_IS_TRANSPOSED, tb = $o::B_IS_TRANSPOSED)?
            )
        }
    };
}

/// Each width lists the accumulators that it has beyond the one before.
macro_rules! widths {
    ([$($known:literal)*]) => {};
    ([$($known:literal)*] $width:literal: [$($more:literal)*] $($wider:tt)*) => {
        widths!(@one $width, [$($known)* $($more)*]);
        widths!([$($known)* $($more)*] $($wider)*);
    };
    (@one $width:literal, $list:tt) => {
        impl sealed::Sealed for Const<$width> {}

        impl WgmmaWidth for Const<$width> {
            // These take as long to compile as the rest of the crate, so other targets skip them.
            #[cfg(tilewright_arch = "sm_90a")]
            #[inline]
            unsafe fn multiply<O: Operands>(sums: &mut [u32], a: (u64, [u32; 4]), b: u64, adds: bool) {
                let sums: &mut [u32; $width / 2] = sums.try_into().expect("a thread holds half a row's worth");
                // SAFETY: the caller vouches for the operands and the sums.
                unsafe {
                    match const { O::Element::KIND } {
                        Kind::F16 => kind!($width, "k16.f32.f16.f16", $list, sums, a, b, adds, ", 1, 1", O),
                        Kind::Bf16 => kind!($width, "k16.f32.bf16.bf16", $list, sums, a, b, adds, ", 1, 1", O),
                        Kind::Tf32 => kind!($width, "k8.f32.tf32.tf32", $list, sums, a, b, adds, ", 1, 1"),
                        Kind::I8 => kind!($width, "k32.s32.s8.s8", $list, sums, a, b, adds, ""),
                        Kind::Float8(_) => kind!($width, "k32.f32.e{ea}m{ma}.e{eb}m{mb}" [
                            ea = const O::Element::KIND.exponent_bits(), ma = const 7 - O::Element::KIND.exponent_bits(),
                            eb = const O::Right::KIND.exponent_bits(), mb = const 7 - O::Right::KIND.exponent_bits()
                        ], $list, sums, a, b, adds, ", 1, 1"),
                    }
                }
            }
        }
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
