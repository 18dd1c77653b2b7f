//! The driver's own functions, as another library in the process would call them.

use std::sync::LazyLock;

use libloading::Library;
use tilewright_host::Device;

// SAFETY: loading the driver has no precondition.
static DRIVER: LazyLock<Library> =
    LazyLock::new(|| unsafe { Library::new("libcuda.so.1") }.unwrap());

/// Calls one inside `unsafe`, and asserts that it succeeds. The arguments must have their C types.
macro_rules! driver {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        static ADDRESS: std::sync::LazyLock<usize> = std::sync::LazyLock::new(|| $crate::raw::address(stringify!($name)));
        #[allow(clippy::missing_transmute_annotations)]
        let function: unsafe extern "C" fn($($crate::raw::driver!(@any $argument)),*) -> u32 = std::mem::transmute(*ADDRESS);
        assert_eq!(function($($argument),*), 0, stringify!($name));
    }};
    (@any $argument:expr) => { _ };
}
pub(crate) use driver;

pub(crate) fn address(name: &str) -> usize {
    // SAFETY: a function's address fits a word.
    *unsafe { DRIVER.get::<usize>(name) }.unwrap()
}

/// Makes a GPU's primary context this thread's, and gives it.
pub(crate) fn make_current(gpu: &Device) -> usize {
    let (mut device, mut context) = (0_i32, 0_usize);
    // SAFETY: the results are written to locals.
    unsafe {
        driver!(cuDeviceGet(&raw mut device, gpu.ordinal().unwrap() as i32));
        driver!(cuDevicePrimaryCtxRetain(&raw mut context, device));
        driver!(cuCtxSetCurrent(context));
    }
    context
}
