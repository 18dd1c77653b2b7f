//! Tests of the device crate: the kernels beside this package, run under the emulator.

mod arithmetic;
mod atomics;
mod copies;
mod fragments;
mod groups;
mod hazards;
mod mistakes;
mod numbers;
mod pictures;
mod products;
mod random;
mod refills;
mod roles;
mod subtypes;
mod warps;

use tilewright_host::{Device, DeviceTensor, Dim3, Plain, Result, Stream};
use tilewright_layout::launch::{Argument, Kernel, Ptx};

static KERNELS: &[Ptx] = tilewright_layout::include_ptx!();

/// An emulator, on which a race is a report and so any launch is safe.
struct Emulated(Stream);

impl Emulated {
    fn new() -> Result<Self> {
        Stream::new(&Device::emulator()).map(Self)
    }

    fn tensor<T: Plain>(&self, shape: &[usize], elements: &[T]) -> Result<DeviceTensor<T>> {
        DeviceTensor::from_slice(self.0.device(), shape, elements)
    }

    fn full<T: Plain>(&self, shape: &[usize], value: T) -> Result<DeviceTensor<T>> {
        DeviceTensor::full(self.0.device(), shape, value)
    }

    fn launch<K: Kernel>(
        &self,
        grid: impl Into<Dim3>,
        arguments: <K::Arguments as Argument>::Host<'_>,
    ) -> Result<()> {
        // SAFETY: the emulator keeps a kernel inside its own memory, and stops it at a race.
        unsafe { self.0.launch::<K>(KERNELS, grid, arguments) }
    }
}

fn ptx_of(entry: &str) -> &'static str {
    let kernel = KERNELS.iter().find(|kernel| kernel.entry() == entry);
    kernel.expect("it is a test kernel").for_gpu()
}

/// Fails unless the launch ended in a fault whose message has `text`.
#[track_caller]
fn assert_faults(outcome: Result<()>, text: &str) {
    let error = outcome.expect_err("the kernel should have failed");
    assert!(
        error
            .fault()
            .is_some_and(|fault| fault.message.contains(text)),
        "{error}"
    );
}

#[test]
fn every_kernel_assembles_and_keeps_its_values_in_registers() {
    if tilewright_testing::has_cuda_tools() {
        // `ptxas` remarks on that one's hazard too.
        for kernel in KERNELS
            .iter()
            .filter(|kernel| kernel.entry() != "missing_wgmma_wait")
        {
            let report = tilewright_testing::assemble(kernel.for_gpu(), kernel.arch().name());
            let prints = kernel.for_gpu().contains("vprintf");
            // Chance may give a thread more than its registers hold.
            let is_random = kernel.entry().starts_with("random_");
            assert!(
                prints || is_random || report.contains(" 0 bytes stack frame"),
                "{report}"
            );
        }
    }
}
