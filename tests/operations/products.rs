//! Products of every shape, layout, type and epilogue.

use proptest::prelude::*;
use proptest::sample::select;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use tilewright::host::{DType, Scalar};
use tilewright::{Complex32, Complex64, Device, Gemm, GemmInput, Result, bf16, f16};
use tilewright_testing::reference;

use crate::framed::{Frame, Framed};
use crate::fused::{Choice, Fusion, Outputs, run_fused};
use crate::{archs, device, for_cases};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Product {
    /// M, N and K.
    pub(crate) extents: [usize; 3],
    /// The batches of A and of B.
    pub(crate) batches: [Option<usize>; 2],
    /// Those of A, B and D.
    pub(crate) frames: [Frame; 3],
    pub(crate) fusion: Fusion,
    pub(crate) allows_tf32: bool,
}

impl Product {
    pub(crate) const fn plain(extents: [usize; 3]) -> Self {
        Self {
            extents,
            batches: [None; 2],
            frames: [Frame::aligned(false); 3],
            fusion: Fusion::PLAIN,
            allows_tf32: false,
        }
    }

    /// Runs it and checks every element. Gives the kernels' names, or why it was refused.
    pub(crate) fn check<T: GemmInput<Out>, Out: Scalar>(
        &self,
        device: &Device,
        choice: Choice<'_>,
    ) -> Result<Vec<String>> {
        let ([m, n, k], generator) = (self.extents, &mut SmallRng::seed_from_u64(1));
        let shape = |batch: Option<usize>, own| Vec::from_iter(batch.into_iter().chain(own));
        let [batch_a, batch_b] = self.batches;
        let (a, a_values) =
            Framed::<T>::random(device, &shape(batch_a, [m, k]), self.frames[0], generator);
        let (b, b_values) =
            Framed::<T>::random(device, &shape(batch_b, [k, n]), self.frames[1], generator);
        let batch = batch_a.max(batch_b);
        let shape = shape(batch, [m, n]);
        let mut outputs =
            Outputs::<Out>::new(device, &shape, self.frames[2], &self.fusion, generator);
        let (a, b) = (a.view(), b.view());
        let gemm = Gemm::new(&a, &b).tf32(self.allows_tf32);
        let kernels = run_fused!(gemm, device, self.fusion, choice, outputs)?;

        let sums = (0..batch.unwrap_or(1)).flat_map(|matrix| {
            let a = &a_values[matrix % batch_a.unwrap_or(1) * m * k..];
            let b = &b_values[matrix % batch_b.unwrap_or(1) * k * n..];
            reference::product(a, b, self.extents)
        });
        outputs.check(&self.fusion, &Vec::from_iter(sums), k, T::Sum::DTYPE);
        Ok(kernels)
    }
}

/// Primes, whole vectors, and one either side of each tile.
const EXTENTS: &[usize] = &[
    0, 1, 1, 2, 7, 13, 16, 31, 32, 33, 48, 63, 64, 65, 80, 97, 127, 128, 129, 144, 255, 256, 257,
];

fn agrees_with_float64<T: GemmInput<Out>, Out: Scalar>(seed: u8, cases: u32, allows_tf32: bool) {
    let batches = prop_oneof![
        4 => Just([None, None]),
        1 => select(&[[Some(3), Some(3)], [Some(2), None], [Some(1), Some(2)], [Some(0), None]][..]),
    ];
    let products = (
        [(); 3].map(|()| select(EXTENTS)),
        batches,
        [(); 3].map(|()| Frame::any()),
        Fusion::any(T::Sum::DTYPE, Frame::any()),
    );
    let device = device();
    for_cases(
        seed,
        cases,
        products,
        |(extents, batches, frames, fusion)| {
            let product = Product {
                extents,
                batches,
                frames,
                fusion,
                allows_tf32,
            };
            // Plain multiply-adds have no kernels of their own for Hopper.
            let is_plain = matches!(T::DTYPE, DType::F32 | DType::C32 | DType::C64) && !allows_tf32;
            let archs = archs(&device).into_iter().rev();
            for arch in archs.take(if is_plain { 1 } else { 2 }) {
                (product.check::<T, Out>(&device, Choice::For(arch))).unwrap();
            }
        },
    );
}

macro_rules! types {
    ($($name:ident: $input:ty => $output:ty, seed $seed:literal, $cases:literal cases, tf32 $tf32:literal;)*) => {$(
        #[test]
        fn $name() {
            agrees_with_float64::<$input, $output>($seed, $cases, $tf32);
        }
    )*};
}

types! {
    in_bf16: bf16 => bf16, seed 1, 48 cases, tf32 false;
    in_bf16_to_f32: bf16 => f32, seed 2, 24 cases, tf32 false;
    in_f16: f16 => f16, seed 3, 24 cases, tf32 false;
    in_f16_to_f32: f16 => f32, seed 4, 24 cases, tf32 false;
    in_tf32: f32 => f32, seed 5, 24 cases, tf32 true;
    in_f32: f32 => f32, seed 6, 24 cases, tf32 false;
    in_f64: f64 => f64, seed 7, 16 cases, tf32 false;
    in_i8: i8 => i32, seed 8, 24 cases, tf32 false;
    in_complex_f32: Complex32 => Complex32, seed 9, 12 cases, tf32 false;
    in_complex_f64: Complex64 => Complex64, seed 10, 12 cases, tf32 false;
}
