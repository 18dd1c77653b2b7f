//! Device math and conversions.

use core::ops::{Add, Div, Mul, Sub};

use tilewright_device::ConvertFrom;
use tilewright_device::prelude::*;

/// Writes a row of results for each input.
#[kernel(threads = 32)]
pub fn functions(inputs: Vector<f32>, mut results: MatrixMut<f32>) {
    for row in Const::<32>::share_of(0..inputs.size()) {
        let x = inputs.get(row);
        let values = [
            math::exp(-x),
            math::exp2(x),
            math::log2(x),
            math::recip(x),
            math::rsqrt(x),
            math::sqrt(x),
            math::tanh(x),
            math::sin(x),
            math::cos(x),
            math::ln(x),
            math::floor(4.0 - x),
            math::ceil(4.0 - x),
            math::silu(4.0 - x),
            // The error of rounding the product, which is lost unless the two are fused.
            math::fma(x, x, -(x * x)),
        ];
        unroll::<Const<14>>(|column| results.set((row, column), values[column]));
    }
}

/// Writes each input's GELU, and then its tanh form.
#[kernel(threads = 32)]
pub fn gelus(inputs: Vector<f32>, mut results: MatrixMut<f32>) {
    for row in Const::<32>::share_of(0..inputs.size()) {
        results.set((row, 0), math::gelu(inputs.get(row)));
        results.set((row, 1), math::gelu_tanh(inputs.get(row)));
    }
}

/// Rounds to `T` and back. A thread has an odd number of values, and they convert in pairs.
#[kernel(threads = 32)]
pub fn round_trip<T: ConvertFrom<f32>>(values: VectorMut<f32>)
where
    f32: ConvertFrom<T>,
{
    let mut tile = values.tile::<Const<96>>(0);
    let wide = Fragment::<f32, Interleaved<Const<96>, layout!(32)>>::load(&tile);
    wide.convert::<T>().convert::<f32>().store(&mut tile);
}

instantiate! {
    pub round_trip_f16 = round_trip<f16>;
    pub round_trip_bf16 = round_trip<bf16>;
}

/// c = a·b + c, by the operators on single values.
#[kernel(threads = 128)]
pub fn multiply_add<T: Arithmetic>(a: Vector<T>, b: Vector<T>, mut c: VectorMut<T>) {
    let i = thread_idx_x();
    c.set(i, a.get(i) * b.get(i) + c.get(i));
}

pub trait Arithmetic:
    math::Summable
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
}

impl Arithmetic for f16 {}
impl Arithmetic for bf16 {}
impl Arithmetic for f32 {}

/// Writes rows of a + b, a − b, a·b and a / b by single values, the same by fragments, and then
/// a·b + a with one rounding. Five more rows have a where a = b, a < b, a ≤ b, a > b and a ≥ b,
/// and zero elsewhere. A thread has an odd number of values.
#[kernel(threads = 32)]
pub fn operators<T: Arithmetic>(a: Vector<T>, b: Vector<T>, mut results: MatrixMut<T>) {
    let block = block_index();
    let [a, b] = [a, b].map(|all| {
        Fragment::<T, Interleaved<Const<96>, layout!(32)>>::load(&all.tile::<Const<96>>(block))
    });
    let kept = |holds: fn(&T, &T) -> bool| {
        a.zip_map(&b, |a, b| if holds(&a, &b) { a } else { T::zeroed() })
    };
    let rows = [
        a.zip_map(&b, T::add),
        a.zip_map(&b, T::sub),
        a.zip_map(&b, T::mul),
        a.zip_map(&b, T::div),
        a + b,
        a - b,
        a * b,
        a / b,
        a.zip_map(&b, |a, b| math::fma(a, b, a)),
        kept(T::eq),
        kept(T::lt),
        kept(T::le),
        kept(T::gt),
        kept(T::ge),
    ];
    unroll::<Const<14>>(|row| {
        rows[row].store(&mut results.view_mut().slice((row, ..)).tile::<Const<96>>(block));
    });
}

instantiate! {
    pub multiply_add_f16 = multiply_add<f16>;
    pub multiply_add_bf16 = multiply_add<bf16>;
    pub multiply_add_f32 = multiply_add<f32>;
    pub operators_f16 = operators<f16>;
    pub operators_bf16 = operators<bf16>;
}
