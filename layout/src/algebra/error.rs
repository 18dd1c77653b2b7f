//! Why an operation was refused.

use core::fmt;

use const_format::{Formatter, writec};

use super::{MAX_DEPTH, MAX_LEAVES, MAX_TUPLES};
use crate::message;

/// Declares each variant beside its text, which is a format string that may name its fields.
/// `thiserror` cannot serve here: the text must also be written at compile time.
macro_rules! errors {
    ($(
        $(#[$doc:meta])*
        $variant:ident $({ $($field:ident: $type:ty),+ })? => $text:literal $(, $value:expr)*;
    )+) => {
        /// Why a layout, a swizzle or an operation on them was refused.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        #[allow(missing_docs, reason = "each variant's doc names its fields")]
        pub enum AlgebraError {
            $($(#[$doc])* $variant $({ $($field: $type),+ })?,)+
        }

        impl AlgebraError {
            #[doc(hidden)]
            #[allow(unused_mut, reason = "`writec!` declares it")]
            pub const fn const_display_fmt(&self, f: &mut Formatter<'_>) -> const_format::Result {
                match *self {
                    $(Self::$variant $({ $($field),+ })? => {
                        writec!(f, $text $(, $value)*)
                    })+
                }
            }
        }
    };
}

errors! {
    /// More than [`MAX_LEAVES`] leaves.
    TooManyLeaves => "a layout can have at most {MAX_LEAVES} leaves";
    /// Tuples nested deeper than [`MAX_DEPTH`].
    TooDeep => "a layout can nest at most {MAX_DEPTH} deep";
    /// More than [`MAX_TUPLES`] tuples.
    TooManyTuples => "a layout can have at most {MAX_TUPLES} tuples";
    /// The `size` so far, times one more `extent`, does not fit in a `usize`.
    SizeOverflow { size: usize, extent: usize } =>
        "the size {size} x {extent} does not fit in {} bits", usize::BITS;
    /// With the leaf `extent:stride`, the offsets do not fit in a `usize`.
    OffsetOverflow { extent: usize, stride: usize } =>
        "with extent {extent} at stride {stride}, the offsets do not fit in {} bits", usize::BITS;
    /// The mode `index` is not below the `rank`.
    NoSuchMode { index: usize, rank: usize } =>
        "there is no mode {index} in a layout of rank {rank}";
    /// A swizzle's `shift` is shorter than its `bits`.
    SwizzleOverlaps { bits: u32, shift: i32 } =>
        "a swizzle of {bits} bits needs a shift of at least {bits}, not {shift}";
    /// A swizzle's `bits`, `base` and `shift` reach the top of a `usize`.
    SwizzleTooWide { bits: u32, base: u32, shift: i32 } =>
        "Sw<{bits},{base},{shift}> does not fit in {} bits", usize::BITS - 1;
    /// The operation has no meaning for a layout of size 0.
    Empty => "the layout has size 0";
    /// In a composition, the inner leaf `extent:stride` wraps around an outer mode of
    /// `outer_extent` after `run` steps, and `run` does not divide what is left of it.
    UnevenSplit { extent: usize, stride: usize, outer_extent: usize, run: usize } =>
        "{extent}:{stride} does not split evenly over a mode of extent {outer_extent}, which it \
         leaves after {run} steps, so its offsets are not a layout";
    /// In a composition, the inner modes together `reach` past an outer mode of `outer_extent`.
    ModesCarry { reach: usize, outer_extent: usize } =>
        "the inner modes add up to coordinate {reach} in a mode of extent {outer_extent} and \
         carry into the next, so their offsets do not add";
    /// The leaf `extent:stride` reaches past the `next_stride` of another.
    ModesOverlap { extent: usize, stride: usize, next_stride: usize } =>
        "the mode {extent}:{stride} overlaps or interleaves with the mode of stride {next_stride}";
    /// The gap between the leaf `extent:stride` and the `next_stride` is not a whole mode.
    UnevenGap { extent: usize, stride: usize, next_stride: usize } =>
        "stride {next_stride} is not a multiple of {extent} x {stride}, the span of the mode \
         below it, so no layout fills the gaps";
    /// A left inverse needs `stride` to divide the `next_stride`.
    StridesDoNotDivide { stride: usize, next_stride: usize } =>
        "stride {next_stride} is not a multiple of stride {stride}, so offsets do not split into \
         coordinates";
    /// A left inverse was asked of a layout with a leaf of this `extent` and stride 0.
    Broadcast { extent: usize } =>
        "the mode {extent}:0 gives {extent} coordinates one offset, so there is no inverse";
    /// A by-mode tiler of `tiler_rank` was applied to a layout of lower `rank`.
    TilerTooLong { tiler_rank: usize, rank: usize } =>
        "a tiler of {tiler_rank} modes does not fit a layout of rank {rank}";
    /// [`DynLayout::is_injective`](super::DynLayout::is_injective) gave up after `steps`.
    Undecided { steps: usize } =>
        "cannot tell within {steps} steps whether two coordinates share an offset";
    /// An element or access of `bits` that the operation cannot take.
    BadWidth { bits: usize } =>
        "a width of {bits} bits is not a power of two from 1 to 128";
    /// A recast from or to elements of no bits.
    ZeroWidth => "an element cannot be 0 bits wide";
    /// The elements do not lie in aligned, contiguous runs of `run`.
    NotContiguous { run: usize } =>
        "the elements do not lie in aligned, contiguous runs of {run}";
    /// No leaf has stride 1, to take the `parts` of each element.
    NoUnitStride { parts: usize } =>
        "no mode has stride 1, to hold the {parts} parts of an element";
    /// A swizzle that keeps only `kept` neighbours together breaks runs of `run`.
    SwizzleSplitsRun { kept: usize, run: usize } =>
        "the swizzle keeps runs of {kept} elements together, not of {run}";
    /// A swizzled layout was recast `from_bits` `to_bits`, whose ratio is not a power of two.
    SwizzleRatio { from_bits: usize, to_bits: usize } =>
        "a swizzle cannot be recast from {from_bits} to {to_bits} bits: the ratio is not a power \
         of two";
    /// A copy's `source` and `target` have different sizes.
    SizesDiffer { source: usize, target: usize } =>
        "the source has {source} elements and the target {target}";
    /// An `index` is not below the `size` of what it indexes.
    IndexOutOfRange { index: usize, size: usize } =>
        "index {index} is out of range for size {size}";
    /// More `accesses` than the `limit` that are looked at one by one.
    TooManyAccesses { accesses: usize, limit: usize } =>
        "{accesses} accesses are more than the limit of {limit}";
    /// No swizzle within the tile removes a conflict of so many `ways`.
    NoSwizzle { ways: usize } =>
        "no swizzle that stays inside the tile removes its {ways}-way bank conflict";
    /// A tiler that [skips](super::Tiler::SKIP) a mode was given to an operation that groups modes.
    SkippedMode =>
        "a mode that the tiler skips with '_' belongs to neither group of the result; give it a \
         number, such as 1 or the mode's size";
    /// A coordinate of `coordinate_rank` was applied to a mode of another `rank`.
    CoordinateRank { coordinate_rank: usize, rank: usize } =>
        "a coordinate of rank {coordinate_rank} does not fit a mode of rank {rank}";
    /// A layout of `rank` was to fill a shape of lower `shape_rank`.
    ShapeTooShort { rank: usize, shape_rank: usize } =>
        "a layout of rank {rank} does not fit a shape of rank {shape_rank}";
    /// In this `mode`, the `extent` to fill is not a multiple of the size of the `block`.
    UnevenFill { mode: usize, extent: usize, block: usize } =>
        "mode {mode} of the shape has size {extent}, which is not a multiple of the layout's \
         {block}";
    /// A layout that starts at `offset` has offsets that do not fit in a `usize`.
    StartOverflow { offset: usize } =>
        "from offset {offset}, the offsets do not fit in {} bits", usize::BITS;
    /// An order is not one number for each of `rank` modes, all different.
    BadOrder { rank: usize } =>
        "the order needs a different number for each of the shape's {rank} modes";
}

impl fmt::Display for AlgebraError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(message!("{}", self).as_str())
    }
}

impl core::error::Error for AlgebraError {}
