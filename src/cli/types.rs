//! Element types by name, and conversion to them.

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use tilewright::Complex64;
use tilewright::host::{DType, Scalar, TaggedTensor};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Type {
    F16,
    Bf16,
    Tf32,
    F32,
    F64,
    I8,
    I32,
    C32,
    C64,
}

impl Type {
    /// The type that two files share.
    pub(crate) fn of_files(first: &TaggedTensor, second: &TaggedTensor) -> Result<Self> {
        let [a, b] = [first, second]
            .map(|file| format!("{} holds {}", file.name().unwrap_or_default(), file.dtype()));
        ensure!(
            first.dtype() == second.dtype(),
            "{a} but {b}: choose one type for both with --dtype"
        );
        match Self::from_str(first.dtype().name(), false) {
            Ok(Self::I32) | Err(_) => bail!("{a}, which no kernel takes: convert it with --dtype"),
            Ok(own) => Ok(own),
        }
    }

    /// The type of a result unless another is asked for.
    pub(crate) const fn result(self) -> Self {
        match self {
            Self::I8 => Self::I32,
            Self::Tf32 => Self::F32,
            same => same,
        }
    }
}

impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(
            self.to_possible_value()
                .expect("no type is hidden")
                .get_name(),
        )
    }
}

/// The largest relative error of rounding to a type.
pub(crate) fn unit_roundoff(dtype: DType) -> f64 {
    match dtype {
        DType::Bf16 => 2_f64.powi(-8),
        DType::F16 => 2_f64.powi(-11),
        DType::F32 | DType::C32 => 2_f64.powi(-24),
        DType::F64 | DType::C64 => 2_f64.powi(-53),
        _ => 0.0,
    }
}

/// A number in the widest type, from which it rounds to `as_type` as the number itself would.
pub(crate) fn widen<T: Scalar>(value: T, as_type: Type) -> Complex64 {
    /// The bits of a 64-bit integer that an `f64` may have no room for.
    const LOW: u64 = (1 << 11) - 1;
    let near: Complex64 = value.cast();
    let rounds_again = !matches!(as_type, Type::F64 | Type::C64 | Type::I8 | Type::I32);
    let magnitude = match T::DTYPE {
        DType::I64 => value.cast::<i64>().unsigned_abs(),
        DType::U64 => value.cast(),
        _ => return near,
    };
    if !rounds_again || magnitude < 1 << f64::MANTISSA_DIGITS {
        return near;
    }
    // Rounding to odd cannot make a tie of what was none.
    let odd = magnitude & !LOW | u64::from(magnitude & LOW != 0) << LOW.count_ones();
    (odd as f64).copysign(near.re).into()
}

/// Rounds a number to `as_type`, which `T` holds.
pub(crate) fn convert<T: Scalar>(mut value: Complex64, as_type: Type, what: &str) -> Result<T> {
    if as_type == Type::Tf32 {
        value.re = round_to_tf32(value.re);
    }
    narrow(value, what)
}

/// Converts a number, unless that would do more than round it.
pub(crate) fn narrow<T: Scalar>(value: Complex64, what: &str) -> Result<T> {
    let narrowed: T = value.cast();
    let back: Complex64 = narrowed.cast();
    let overflows = |back: f64, value: f64| value.is_finite() && !back.is_finite();
    let is_kept = match T::DTYPE {
        DType::I8 | DType::I32 => back == value,
        DType::C32 | DType::C64 => !overflows(back.re, value.re) && !overflows(back.im, value.im),
        _ => !overflows(back.re, value.re) && value.im == 0.0,
    };
    ensure!(
        is_kept,
        "{what} has the value {}, which {} cannot hold",
        shown(value),
        T::DTYPE
    );
    Ok(narrowed)
}

/// A number with no imaginary part of zero, and with an exponent if it is very large or small.
pub(crate) fn shown(value: Complex64) -> String {
    match value.im == 0.0 {
        true => format!("{:?}", value.re).trim_end_matches(".0").to_owned(),
        false => value.to_string(),
    }
}

/// The tensor cores would cut the low 13 bits off. Rounding first halves the error.
///
/// Ties go away from zero, as with `cvt.rna`, and the largest `f32`s stay finite.
fn round_to_tf32(value: f64) -> f64 {
    const CUT: u32 = (1 << 13) - 1;
    let near = value as f32;
    if value.is_nan() {
        // Its own payload might lie in the bits that are cut.
        return f64::NAN;
    } else if near.is_infinite() {
        return value;
    }
    // Rounding towards zero cannot make a tie of what was less.
    let bits = near.to_bits() - u32::from(f64::from(near).abs() > value.abs());
    let rounded = f32::from_bits((bits + CUT.div_ceil(2)) & !CUT);
    match rounded.is_finite() {
        true => rounded.into(),
        false => f32::from_bits(bits & !CUT).into(),
    }
}
