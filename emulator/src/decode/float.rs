//! Floating-point arithmetic, in every format and packed in pairs.

use rustc_apfloat::Round;

use super::decoder::{Decoded, Decoder, formula};
use crate::numeric::{Arithmetic, Format, Scalar, Type};
use crate::program::Formula;

pub(super) const ROUNDINGS: [(&str, Round); 5] = [
    ("rn", Round::NearestTiesToEven),
    ("rna", Round::NearestTiesToAway),
    ("rz", Round::TowardZero),
    ("rm", Round::TowardNegative),
    ("rp", Round::TowardPositive),
];

/// What `.ftz`, `.sat` and `.relu` do around an operation.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Clamps {
    pub(super) flush: bool,
    saturate: bool,
    rectify: bool,
}

impl Clamps {
    pub(super) fn decode(d: &mut Decoder<'_, '_, '_>) -> Self {
        Self {
            flush: d.flag("ftz"),
            saturate: d.flag("sat"),
            rectify: d.flag("relu"),
        }
    }

    pub(super) fn input(self, format: Format, register: u64) -> u64 {
        if self.flush {
            format.flush(register)
        } else {
            register
        }
    }

    pub(super) fn output(self, format: Format, register: u64) -> u64 {
        if self == Self::default() {
            return register;
        }
        let value = format.value(register);
        if self.saturate && value.is_nan() || (self.saturate || self.rectify) && value <= 0.0 {
            0
        } else if self.saturate && value > 1.0 {
            format.nearest(1.0)
        } else {
            self.input(format, register)
        }
    }
}

pub(super) fn decode(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    let data = d.data_type()?;
    let Scalar::Float(format) = data.scalar else {
        return d.required(None);
    };
    let rounding = d.choice(&ROUNDINGS).unwrap_or(Round::NearestTiesToEven);
    let clamps = Clamps::decode(d);
    let approximate = d.one_of(&["approx", "full"]) == Some("approx");
    let sign = format.sign();
    let lift = |of_lane| lift(data, format, clamps, of_lane);
    let arithmetic = |operation| match (format, rounding) {
        (Format::F32, Round::NearestTiesToEven) if clamps == Clamps::default() => single(operation),
        (Format::F64, Round::NearestTiesToEven) => lift(Box::new(move |x| {
            double(operation, x.map(f64::from_bits)).to_bits()
        })),
        // An f64 has over twice the digits, so rounding twice is the same as rounding once.
        (_, Round::NearestTiesToEven) if operation != Arithmetic::Fused => {
            lift(Box::new(move |x| {
                format.nearest(double(operation, x.map(|x| format.value(x))))
            }))
        }
        (_, Round::NearestTiesToEven) => lift(Box::new(move |x| fused(format, x))),
        _ => lift(Box::new(move |x| format.compute(operation, x, rounding))),
    };
    let function =
        |f: fn(f64) -> f64| lift(Box::new(move |[a, ..]| format.nearest(f(format.value(a)))));
    let (count, formula) = match d.name() {
        "add" => (2, arithmetic(Arithmetic::Add)),
        "sub" => (2, arithmetic(Arithmetic::Subtract)),
        "mul" => (2, arithmetic(Arithmetic::Multiply)),
        "div" if approximate => (
            2,
            lift(Box::new(move |[a, b, _]| {
                divide_approximately(format, a, b)
            })),
        ),
        "div" => (2, arithmetic(Arithmetic::Divide)),
        "fma" | "mad" => (3, arithmetic(Arithmetic::Fused)),
        "rcp" if rounding == Round::NearestTiesToEven => (1, function(f64::recip)),
        "rcp" => (
            1,
            lift(Box::new(move |[a, ..]| {
                format.compute(Arithmetic::Divide, [format.nearest(1.0), a, 0], rounding)
            })),
        ),
        "sqrt" => (
            1,
            lift(Box::new(move |[a, ..]| square_root(format, a, rounding))),
        ),
        "rsqrt" => (1, function(|x| x.sqrt().recip())),
        "sin" => (1, function(f64::sin)),
        "cos" => (1, function(f64::cos)),
        "lg2" => (1, function(f64::log2)),
        "ex2" => (1, function(f64::exp2)),
        "tanh" => (1, function(f64::tanh)),
        "abs" => (1, lift(Box::new(move |[a, ..]| a & !sign))),
        "neg" => (1, lift(Box::new(move |[a, ..]| a ^ sign))),
        "copysign" => (2, formula(move |[a, b, ..]| a & sign | b & !sign)),
        "testp" => (1, classify(d, format)?),
        name => {
            let (max, keep_nan) = (name == "max", d.flag("NaN"));
            let xor_sign = d.flag("xorsign") && d.flag("abs");
            let pick = move |[a, b, _]: [u64; 3]| {
                let cleared = if xor_sign { sign } else { 0 };
                let picked = extreme(format, max, keep_nan, a & !cleared, b & !cleared);
                if format.value(picked).is_nan() {
                    picked
                } else {
                    picked | (a ^ b) & cleared
                }
            };
            (2, lift(Box::new(pick)))
        }
    };
    d.compute(count, data.scalar, formula)
}

type OfLane = Box<dyn Fn([u64; 3]) -> u64 + Send + Sync>;

fn lift(data: Type, format: Format, clamps: Clamps, of_lane: OfLane) -> Formula {
    formula(move |[a, b, c, _]| {
        data.map([a, b, c], |x| {
            clamps.output(format, of_lane(x.map(|x| clamps.input(format, x))))
        })
    })
}

/// Plain f32 is most of a kernel's arithmetic, so it has loops that vectorise.
fn single(operation: Arithmetic) -> Formula {
    fn of(f: impl Fn(f32, f32, f32) -> f32 + Send + Sync + 'static) -> Formula {
        formula(move |operands| {
            let [a, b, c, _] = operands.map(|x| f32::from_bits(x as u32));
            let result = f(a, b, c);
            if result.is_nan() {
                Format::F32.nan()
            } else {
                result.to_bits().into()
            }
        })
    }
    match operation {
        Arithmetic::Add => of(|a, b, _| a + b),
        Arithmetic::Subtract => of(|a, b, _| a - b),
        Arithmetic::Multiply => of(|a, b, _| a * b),
        Arithmetic::Divide => of(|a, b, _| a / b),
        Arithmetic::Fused => of(f32::mul_add),
    }
}

fn double(operation: Arithmetic, [a, b, c]: [f64; 3]) -> f64 {
    match operation {
        Arithmetic::Add => a + b,
        Arithmetic::Subtract => a - b,
        Arithmetic::Multiply => a * b,
        Arithmetic::Divide => a / b,
        Arithmetic::Fused => a.mul_add(b, c),
    }
}

/// An f64 holds the product of two narrower floats, and mostly the sum too, which is then rounded once.
fn fused(format: Format, operands: [u64; 3]) -> u64 {
    let [a, b, c] = operands.map(|x| format.value(x));
    let (product, sum) = (a * b, a * b + c);
    if sum - product == c && sum - c == product {
        format.nearest(sum)
    } else {
        format.compute(Arithmetic::Fused, operands, Round::NearestTiesToEven)
    }
}

/// `div.approx` multiplies by a reciprocal, which is zero for divisors above 2¹²⁶.
fn divide_approximately(format: Format, a: u64, b: u64) -> u64 {
    let (a, b) = (format.value(a), format.value(b));
    format.nearest(if b.abs() > 2_f64.powi(126) {
        a * 0_f64.copysign(b)
    } else {
        a / b
    })
}

fn square_root(format: Format, register: u64, rounding: Round) -> u64 {
    let value = format.value(register);
    let nearest = format.nearest(value.sqrt());
    // Scaling keeps the residual of a tiny value from underflowing.
    let scale = if value < 1e-200 { 2_f64.powi(200) } else { 1.0 };
    let root = format.value(nearest) * scale;
    let excess = root.mul_add(root, -value * scale * scale);
    match rounding {
        Round::TowardZero | Round::TowardNegative if excess > 0.0 => nearest - 1,
        Round::TowardPositive if excess < 0.0 => nearest + 1,
        _ => nearest,
    }
}

/// The larger or smaller operand, where -0 is below +0 and a NaN loses unless `keep_nan`.
pub(super) fn extreme(format: Format, max: bool, keep_nan: bool, a: u64, b: u64) -> u64 {
    let (x, y) = (format.value(a), format.value(b));
    match (x.is_nan(), y.is_nan()) {
        (false, false) if x.total_cmp(&y).is_gt() == max => a,
        (false, false) => b,
        (false, true) if !keep_nan => a,
        (true, false) if !keep_nan => b,
        _ => format.nan(),
    }
}

fn classify(d: &mut Decoder<'_, '_, '_>, format: Format) -> Decoded<Formula> {
    type Test = fn(f64, bool) -> bool;
    let test = d.choice::<Test>(&[
        ("finite", |x, _| x.is_finite()),
        ("infinite", |x, _| x.is_infinite()),
        ("number", |x, _| !x.is_nan()),
        ("notanumber", |x, _| x.is_nan()),
        ("normal", |x, subnormal| x.is_finite() && !subnormal),
        ("subnormal", |_, subnormal| subnormal),
    ]);
    let test = d.required(test)?;
    Ok(formula(move |[a, ..]| {
        let value = format.value(a);
        test(value, value != 0.0 && format.value(format.flush(a)) == 0.0).into()
    }))
}
