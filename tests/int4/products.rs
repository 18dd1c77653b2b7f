//! Random products in poisoned memory, and their bits under any order of blocks.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use proptest::prelude::{Strategy, any};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng as _, SeedableRng};
use tilewright::host::emulator::ClusterOrder;
use tilewright::host::{DType, EmulatedGpu, Scalar};
use tilewright::{Arch, Device, DeviceTensor, Int4Format, Int4Input, KERNELS, Stream, bf16, f16};

use crate::framed::{Frame, Framed};
use crate::weights::Weights;
use crate::{archs, device_of, for_cases};

#[derive(Clone, Copy, Debug)]
struct Case {
    extents: [usize; 3],
    group: usize,
    has_fractions: bool,
    has_bias: bool,
    splits: Option<usize>,
    multiprocessors: usize,
    /// Of A and of D.
    frames: [Frame; 2],
    seed: u64,
}

impl Case {
    const fn plain(extents: [usize; 3]) -> Self {
        Self {
            extents,
            group: 128,
            has_fractions: false,
            has_bias: true,
            splits: None,
            multiprocessors: 3,
            frames: [Frame::aligned(false); 2],
            seed: 0,
        }
    }

    fn random(seed: u64) -> Self {
        let generator = &mut SmallRng::seed_from_u64(seed);
        let most_rows = *[2, 16, 16, 64, 64, 300].choose(generator).unwrap();
        let k = generator
            .random_range(1..600_usize)
            .next_multiple_of(*[1, 8, 64].choose(generator).unwrap());
        let n = generator
            .random_range(1..280_usize)
            .next_multiple_of(*[1, 8].choose(generator).unwrap());
        let frames = [(); 2].map(|()| match generator.random_ratio(2, 3) {
            true => Frame::aligned(generator.random_ratio(1, 4)),
            false => Frame {
                is_column_major: generator.random(),
                offset: generator.random_range(0..4),
                step: generator.random_range(1..3),
                pitch_multiple: 1,
            },
        });
        Self {
            extents: [generator.random_range(most_rows / 2..=most_rows), n, k],
            group: *[32, 64, 96, 128, 256, k].choose(generator).unwrap(),
            has_fractions: generator.random(),
            has_bias: generator.random(),
            splits: *[None, None, Some(1), Some(2), Some(5)]
                .choose(generator)
                .unwrap(),
            multiprocessors: *[1, 2, 5, 132].choose(generator).unwrap(),
            frames,
            seed,
        }
    }

    /// Gives the kernels that ran.
    fn check<T: Int4Input>(&self) -> Vec<String> {
        let ([m, n, k], device) = (self.extents, device_of(self.multiprocessors));
        let generator = &mut SmallRng::seed_from_u64(self.seed);
        let weights = Weights::<T>::random(
            Int4Format::new(k, n, self.group).unwrap(),
            self.has_fractions,
            generator,
        );
        let (a, of_a) = Framed::<T>::random(&device, &[m, k], self.frames[0], generator);
        let (bias, of_bias) = Framed::<T>::random(&device, &[n], self.frames[1], generator);

        let unit = if T::DTYPE == DType::F16 {
            0.5_f64.powi(11)
        } else {
            0.5_f64.powi(8)
        };
        // Column by column, each weight and how far it may be off.
        let of_b = Vec::from_iter((0..n * k).map(|index| {
            let (weight, scale) = weights.at(index % k, index / k);
            match self.has_fractions {
                // The fraction's share, of at most half a scale, is rounded before the weight is.
                true => (weight, unit * (weight.abs() + scale.abs())),
                false => (weight.cast::<T>().cast(), 0.0),
            }
        }));
        let expected = Vec::from_iter((0..m * n).map(|index| {
            let (row, column) = (index / n, index % n);
            let start = if self.has_bias {
                of_bias[column].re
            } else {
                0.0
            };
            let (mut sum, mut magnitude, mut slack) = (start, start.abs(), 0.0);
            for step in 0..k {
                let (a, (weight, error)) = (of_a[row * k + step].re, of_b[column * k + step]);
                slack += a.abs() * error;
                sum += a * weight;
                magnitude += (a * weight).abs();
            }
            let slack = slack + magnitude * (k + 1) as f64 * f64::from(f32::EPSILON);
            (sum, slack + (sum.abs() + slack) * unit + 0.5_f64.powi(25))
        }));

        let (packed, a, bias) = (weights.on(&device), a.view(), bias.view());
        let mut kernels = Vec::new();
        for arch in archs(&device) {
            let mut product = packed.after(&a).arch(arch);
            if self.has_bias {
                product = product.bias(&bias);
            }
            let product = self
                .splits
                .into_iter()
                .fold(product, |product, splits| product.splits(splits));
            let mut d = Framed::<T>::poisoned(&device, &[m, n], self.frames[1]);
            let mut view = d.view_mut();
            let bytes = product.workspace_bytes(&view).unwrap();
            // These bytes are NaN in every type.
            let mut workspace = DeviceTensor::full(&device, &[bytes], 0xff_u8).unwrap();
            let plan = product.plan_with(&mut workspace, &mut view).unwrap();
            let outcome = plan.run(&Stream::new(&device).unwrap());
            outcome.unwrap_or_else(|error| panic!("{self:?} on {arch}: {error}"));
            kernels.extend(plan.kernels().map(String::from));
            drop(plan);
            drop(view);
            for (index, (found, (sum, bound))) in
                d.checked_elements().iter().zip(&expected).enumerate()
            {
                assert!(
                    (found.re - sum).abs() <= *bound,
                    "{self:?} on {arch}: element {index} is {}, not within {bound} of {sum}",
                    found.re
                );
            }
        }
        kernels
    }
}

#[test]
fn random_products_match_float64_in_every_kernel() {
    let kernels = RefCell::new(BTreeSet::new());
    for_cases(4, 32, any::<u64>().no_shrink(), |seed| {
        kernels.borrow_mut().extend(match seed % 2 {
            0 => Case::random(seed).check::<bf16>(),
            _ => Case::random(seed).check::<f16>(),
        });
    });
    let mut kernels = kernels.into_inner();
    // Whole and divided tiles of the widest kernel, which is chosen only if they fill the device.
    let device = device_of(1);
    let n = 128 * device.multiprocessors();
    for splits in [1, 2] {
        let wide = Case {
            splits: Some(splits),
            multiprocessors: 1,
            ..Case::plain([250, n + 8, 200])
        };
        kernels.extend(wide.check::<bf16>());
        kernels.extend(
            Case {
                frames: [Frame::PACKED; 2],
                extents: [250, n + 3, 200],
                ..wide
            }
            .check::<f16>(),
        );
    }
    for kernel in KERNELS
        .iter()
        .filter(|kernel| kernel.entry().contains("int4") && device.supports(kernel.arch()))
    {
        assert!(
            kernels.contains(kernel.entry()),
            "no case ran {}",
            kernel.entry()
        );
    }
}

#[test]
fn an_empty_k_gives_the_bias_and_an_empty_result_launches_nothing() {
    Case::plain([3, 20, 0]).check::<bf16>();
    Case {
        has_bias: false,
        ..Case::plain([70, 20, 0])
    }
    .check::<f16>();
    for extents in [[0, 20, 64], [3, 0, 64]] {
        assert_eq!(Case::plain(extents).check::<bf16>(), [""; 0]);
    }
}

#[test]
fn a_divided_product_gives_the_same_bits_in_any_order_and_any_workspace() {
    let machines = [
        (None, ClusterOrder::Forward, 0x00),
        (NonZeroUsize::new(1), ClusterOrder::Reversed, 0xff),
        (NonZeroUsize::new(1), ClusterOrder::Shuffled(5), 0x01),
    ];
    let generator = &mut SmallRng::seed_from_u64(2);
    // The second is cut into even shares.
    for ([m, n, k], splits, multiprocessors) in
        [([3, 130, 1280], Some(5), 7), ([40, 384, 3072], None, 2)]
    {
        let weights = Weights::<f16>::random(Int4Format::new(k, n, 64).unwrap(), true, generator);
        for arch in [Arch::Sm80, Arch::Sm90a] {
            let runs = machines.map(|(resident_clusters, order, filling)| {
                let mut gpu = EmulatedGpu::default();
                (gpu.arch, gpu.multiprocessors) = (arch, multiprocessors);
                (gpu.options.resident_clusters, gpu.options.cluster_order) =
                    (resident_clusters, order);
                let device = Device::emulate(gpu);
                let (a, _) = Framed::random(
                    &device,
                    &[m, k],
                    Frame::PACKED,
                    &mut SmallRng::seed_from_u64(3),
                );
                let (a, packed) = (a.view(), weights.on(&device));
                let product = splits
                    .into_iter()
                    .fold(packed.after(&a), |product, splits| product.splits(splits));
                let mut d = DeviceTensor::zeros(&device, &[m, n]).unwrap();
                let bytes = product.workspace_bytes(&d).unwrap();
                assert!(bytes > 0, "K is not divided");
                let mut workspace = DeviceTensor::full(&device, &[bytes], filling).unwrap();
                [(); 2].map(|()| {
                    d.fill(f16::NAN).unwrap();
                    let plan = product.clone().plan_with(&mut workspace, &mut d);
                    plan.unwrap().run(&Stream::new(&device).unwrap()).unwrap();
                    d.to_vec().unwrap()
                })
            });
            // A NaN would equal nothing.
            assert!(
                runs.as_flattened().iter().all(|run| *run == runs[0][0]),
                "{arch}"
            );
        }
    }
}
