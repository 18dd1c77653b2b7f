//! One call of the operation, and its definition in float64.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use tilewright::host::DType;
use tilewright::host::emulator::Report;
use tilewright::{Arch, Attention, AttentionInput, Device, DeviceTensor, Stream, bf16, f16};

use crate::placed::{Placed, Placement, indices};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Case {
    pub(crate) batch: usize,
    pub(crate) key_heads: usize,
    pub(crate) group: usize,
    pub(crate) queries: usize,
    pub(crate) keys: usize,
    /// That of Q and K, and that of V.
    pub(crate) sizes: [usize; 2],
    pub(crate) is_causal: bool,
    pub(crate) scale: Option<f32>,
    /// Those of Q, K, V and the result.
    pub(crate) placements: [Placement; 4],
    pub(crate) log_sum_exp: Option<Placement>,
}

/// What a call gave.
pub(crate) struct Outcome {
    pub(crate) result: Vec<f64>,
    pub(crate) log_sum_exp: Vec<f64>,
    pub(crate) kernels: Vec<String>,
    pub(crate) workspace_bytes: usize,
    pub(crate) reports: Vec<Report>,
}

impl Case {
    /// One head, in which every query sees every key.
    pub(crate) const fn plain(queries: usize, keys: usize, size: usize) -> Self {
        Self {
            batch: 1,
            key_heads: 1,
            group: 1,
            queries,
            keys,
            sizes: [size; 2],
            is_causal: false,
            scale: None,
            placements: [Placement::PACKED; 4],
            log_sum_exp: Some(Placement::PACKED),
        }
    }

    pub(crate) const fn causal(queries: usize, keys: usize, size: usize) -> Self {
        Self {
            is_causal: true,
            ..Self::plain(queries, keys, size)
        }
    }

    /// Those of Q, K, V and the result.
    fn shapes(&self) -> [[usize; 4]; 4] {
        let of_queries = |size| [self.batch, self.key_heads * self.group, self.queries, size];
        let of_keys = |size| [self.batch, self.key_heads, self.keys, size];
        let [size, value_size] = self.sizes;
        [
            of_queries(size),
            of_keys(size),
            of_keys(value_size),
            of_queries(value_size),
        ]
    }

    /// Checks the kernel of this name on random inputs.
    pub(crate) fn check_kernel(&self, device: &Device, kernel: &str) -> Outcome {
        let arch = if kernel.contains("hopper") {
            Arch::Sm90a
        } else {
            Arch::Sm80
        };
        let outcome = match kernel.contains("bf16") {
            true => self.check::<bf16>(device, arch),
            false => self.check::<f16>(device, arch),
        };
        assert_eq!(outcome.kernels, [kernel]);
        outcome
    }

    /// Checks it on random inputs.
    pub(crate) fn check<T: AttentionInput>(&self, device: &Device, arch: Arch) -> Outcome {
        let mut generator = SmallRng::seed_from_u64((self.queries << 16 | self.keys) as u64);
        self.check_on::<T>(device, arch, |_, _| generator.random_range(-2.0..2.0))
    }

    /// Checks it on inputs whose elements are `element` of 0, 1 or 2 for Q, K or V, and of their indices.
    pub(crate) fn check_on<T: AttentionInput>(
        &self,
        device: &Device,
        arch: Arch,
        mut element: impl FnMut(usize, [usize; 4]) -> f64,
    ) -> Outcome {
        let forms = [0, 1, 2, 3].map(|tensor| (self.shapes()[tensor], self.placements[tensor]));
        let inputs = [0, 1, 2]
            .map(|tensor| Placed::<T>::new(device, forms[tensor], |index| element(tensor, index)));
        let mut result = Placed::<T>::new(device, forms[3], |_| f64::NAN);
        let [batch, heads, queries, _] = forms[3].0;
        let form = (
            [batch, heads, queries, 1],
            self.log_sum_exp.unwrap_or(Placement::PACKED),
        );
        let mut log_sum_exp = Placed::<f32>::new(device, form, |_| f64::NAN);

        let stream = Stream::new(device).unwrap();
        let (kernels, workspace_bytes) = {
            let ([q, k, v], mut result) = (inputs.each_ref().map(Placed::view), result.view_mut());
            let mut log_sum_exp = log_sum_exp.view_mut().select(3, 0).unwrap();
            let mut attention = Attention::new(&q, &k, &v).causal(self.is_causal).arch(arch);
            if let Some(scale) = self.scale {
                attention = attention.scale(scale);
            }
            if self.log_sum_exp.is_some() {
                attention = attention.log_sum_exp(&mut log_sum_exp);
            }
            // These bytes are NaN in both types.
            let bytes = attention.workspace_bytes(&result).unwrap();
            let mut workspace = DeviceTensor::full(device, &[bytes], u8::MAX).unwrap();
            let plan = attention.plan_with(&mut workspace, &mut result).unwrap();
            plan.run(&stream).unwrap();
            device.synchronize().unwrap();
            (plan.kernels().map(str::to_owned).collect(), bytes)
        };
        let outcome = Outcome {
            result: result.checked_elements(),
            log_sum_exp: log_sum_exp.checked_elements(),
            kernels,
            workspace_bytes,
            reports: stream.take_reports(),
        };
        self.compare(
            T::DTYPE,
            &inputs.each_ref().map(Placed::checked_elements),
            &outcome,
        );
        outcome
    }

    fn compare(&self, dtype: DType, [q, k, v]: &[Vec<f64>; 3], outcome: &Outcome) {
        let ([size, value_size], [batch, heads, queries, _]) = (self.sizes, self.shapes()[0]);
        let scale = self.scale.map_or((size as f64).sqrt().recip(), f64::from);
        // Each weight is rounded, and so is the result. Only `f16` has a smallest step that matters.
        let (rounding, step) = match dtype {
            DType::F16 => (
                f64::from(f16::EPSILON) / 2.0,
                f16::MIN_POSITIVE_SUBNORMAL.into(),
            ),
            _ => (f64::from(bf16::EPSILON) / 2.0, 0.0),
        };
        for (row, index @ [sequence, head, query, _]) in
            indices([batch, heads, queries, 1]).enumerate()
        {
            let first = (sequence * self.key_heads + head / self.group) * self.keys;
            let hidden = usize::from(self.is_causal) * (queries - 1 - query);
            let seen = first..first + self.keys.saturating_sub(hidden);
            let terms = |key: usize| {
                let pairs = q[row * size..][..size].iter().zip(&k[key * size..]);
                pairs.map(|(q, k)| scale * q * k)
            };
            let scores = Vec::from_iter(seen.clone().map(|key| terms(key).sum::<f64>()));
            let peak = scores.iter().copied().fold(f64::MIN, f64::max);
            let log_sum_exp = peak
                + scores
                    .iter()
                    .map(|score| (score - peak).exp())
                    .sum::<f64>()
                    .ln();
            // Scores are summed in `f32`, and an error in one is a relative error in its weight.
            let largest = seen
                .clone()
                .map(|key| terms(key).map(f64::abs).sum())
                .fold(1.0, f64::max);
            let in_score = 8.0 * f64::from(f32::EPSILON) * largest;

            let found = outcome.log_sum_exp[row];
            let is_right = match self.log_sum_exp {
                Some(_) => found == log_sum_exp || (found - log_sum_exp).abs() <= in_score + 1e-5,
                None => found.is_nan(),
            };
            assert!(
                is_right,
                "the log-sum-exp of {index:?} is {found}, not {log_sum_exp}, in {self:?}"
            );

            let mut sums = vec![(0.0, 0.0); value_size];
            for (key, score) in seen.zip(scores) {
                let weight = (score - log_sum_exp).exp();
                for ((sum, bound), value) in sums.iter_mut().zip(&v[key * value_size..]) {
                    *sum += weight * value;
                    *bound += (weight * (rounding + 2.0 * in_score) + step) * value.abs();
                }
            }
            for ((sum, bound), found) in sums.into_iter().zip(&outcome.result[row * value_size..]) {
                let is_right = (found - sum).abs() <= bound + rounding * f64::abs(sum) + step;
                assert!(
                    is_right,
                    "an element of {index:?} is {found}, not {sum}, in {self:?}"
                );
            }
        }
    }
}

/// The stock kernels, each with the size of its heads.
pub(crate) fn kernels() -> Vec<(&'static tilewright::Ptx, usize)> {
    let own = tilewright::KERNELS
        .iter()
        .filter(|ptx| ptx.entry().starts_with("attention_"));
    let own = Vec::from_iter(own.map(|ptx| {
        (
            ptx,
            ptx.entry().rsplit('_').next().unwrap().parse().unwrap(),
        )
    }));
    assert!(!own.is_empty());
    own
}
