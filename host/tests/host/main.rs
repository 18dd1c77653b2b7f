//! The host API, on the device that `TILEWRIGHT_DEVICE` names.

mod copies;
mod devices;
mod early;
mod elements;
#[cfg(feature = "npy")]
mod files;
#[cfg(all(feature = "nalgebra", feature = "ndarray"))]
mod interop;
mod kernels;
mod launches;
mod ordering;
mod raw;
mod sequences;
mod sharing;
mod tagged;
mod tensors;
mod timing;
mod views;

use std::process::Command;

use tilewright_host::kind::Kind;
use tilewright_host::{Device, DynTensor, HostTensor};

type Outcome = Result<(), Box<dyn std::error::Error>>;

fn device() -> Device {
    Device::from_env().unwrap()
}

/// The device under test, unless it is the emulator.
fn gpu() -> Option<Device> {
    let gpu = Some(device()).filter(|device| !device.is_emulator());
    if gpu.is_none() {
        tilewright_testing::skip("it needs a GPU, or host/fake-driver/run");
    }
    gpu
}

/// The fake driver's GPU, in a process that the calling test has to itself.
fn alone_on_fake_driver(pretence: &str) -> Option<Device> {
    let device = Some(device()).filter(|device| device.name().starts_with("fake driver"));
    if device.is_none() {
        tilewright_testing::skip("it needs host/fake-driver/run");
    }
    device.filter(|_| is_alone(&[("FAKE_DRIVER", pretence)]))
}

/// Runs the calling test again in a process of its own, and says whether this is that process.
fn is_alone(variables: &[(&str, &str)]) -> bool {
    const MARK: &str = "TILEWRIGHT_TEST_IS_ALONE";
    if std::env::var_os(MARK).is_some() {
        return true;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--exact", std::thread::current().name().unwrap()])
        .env(MARK, "1")
        .envs(variables.iter().copied());
    let output = command.output().unwrap();
    assert!(
        String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"),
        "{output:?}"
    );
    false
}

/// Asserts that an operation is refused with an error of a variant, whose message has each text.
macro_rules! assert_refused {
    ($result:expr, $variant:ident $(, $text:expr)*) => {
        match $result {
            Err(error @ tilewright_host::Error::$variant { .. }) => {
                let _message = error.to_string();
                $(assert!(_message.contains($text), "`{}` is not in: {_message}", $text);)*
            }
            Err(other) => panic!("the error is not {}: {other:?}", stringify!($variant)),
            Ok(_) => panic!("it was not refused"),
        }
    };
}
use assert_refused;

/// Calls a generic test for each kind of memory.
macro_rules! for_each_kind {
    ($test:ident $(, $first:ty)?) => {{
        use tilewright_host::kind::{Device, Host, Managed, Pinned, Staged};
        $test::<$($first,)? Host>()?;
        $test::<$($first,)? Pinned>()?;
        $test::<$($first,)? Device>()?;
        $test::<$($first,)? Staged>()?;
        $test::<$($first,)? Managed>()
    }};
}
use for_each_kind;

/// 0, 1, 2 and so on, in row-major order.
fn counting<K: Kind>(device: &Device, shape: &[usize]) -> DynTensor<u32, K> {
    let elements = (0..shape.iter().product::<usize>() as u32).collect();
    HostTensor::from_vec(shape, elements)
        .unwrap()
        .to(device)
        .unwrap()
}
