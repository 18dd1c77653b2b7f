//! Devices and seeded cases.

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use tilewright::host::EmulatedGpu;
use tilewright::{Arch, Device};

/// The GPU, or an emulated one so small that its persistent blocks take several tiles each.
pub(crate) fn device() -> Device {
    device_of(3)
}

/// The GPU, or an emulated one with this many multiprocessors.
pub(crate) fn device_of(multiprocessors: usize) -> Device {
    let device = Device::from_env().unwrap();
    if !device.is_emulator() {
        return device;
    }
    let mut gpu = EmulatedGpu::default();
    gpu.multiprocessors = multiprocessors;
    Device::emulate(gpu)
}

/// The architectures that a device runs.
pub(crate) fn archs(device: &Device) -> Vec<Arch> {
    if !device.supports(Arch::Sm90a) {
        tilewright_testing::skip(&format!("{device} does not run the kernels for sm_90a"));
        return vec![Arch::Sm80];
    }
    vec![Arch::Sm80, Arch::Sm90a]
}

/// Checks the same cases on every run. `PROPTEST_CASES` asks for more.
pub(crate) fn for_cases<S: Strategy>(seed: u8, cases: u32, strategy: S, check: impl Fn(S::Value)) {
    let asked = std::env::var("PROPTEST_CASES").map(|text| text.parse().unwrap());
    let config = Config {
        cases: asked.unwrap_or(cases),
        max_shrink_iters: 40,
        failure_persistence: None,
        ..Config::default()
    };
    let generator = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    let result = TestRunner::new_with_rng(config, generator).run(&strategy, |case| {
        check(case);
        Ok(())
    });
    result.unwrap_or_else(|error| panic!("{error}"));
}
