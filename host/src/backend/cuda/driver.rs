//! Calling the driver.

use std::ffi::{CStr, c_void};
use std::ptr;

use super::bindings::{DRIVER, Driver};
use super::types::{EdgeData, Raw};
use crate::{Error, Result};

/// Calls a driver function, inside `unsafe`.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let code = ($crate::backend::cuda::driver::driver().$function)($($argument),*);
        $crate::backend::cuda::driver::check(stringify!($function), code)
    }};
}
pub(super) use call;

pub(super) fn driver() -> &'static Driver {
    DRIVER.as_ref().expect("no GPU is opened without a driver")
}

/// The codes after which a context is unusable.
const FAULTS: [u32; 15] = [
    214, 220, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911,
];

pub(super) fn check(call: &'static str, code: u32) -> Result<()> {
    if code == 0 {
        return Ok(());
    }
    let mut text = ptr::null();
    // SAFETY: on success the driver points `text` at a static string.
    let message = unsafe {
        match (driver().cuGetErrorString)(code, &mut text) {
            0 => CStr::from_ptr(text).to_string_lossy().into_owned(),
            _ => "unknown error".to_owned(),
        }
    };
    Err(if FAULTS.contains(&code) {
        Error::GpuFault { code, message }
    } else {
        Error::Driver {
            call,
            code,
            message,
        }
    })
}

/// `cuGraphAddDependencies` as of CUDA 12.3, which gave edges their data.
pub(super) type AddEdges =
    unsafe extern "C" fn(Raw, *const Raw, *const Raw, *const EdgeData, usize) -> u32;

/// Finds the function, if the driver has it. To require it would shut out older drivers.
pub(super) fn add_edges() -> Result<Option<AddEdges>> {
    const NEEDED: i32 = 12030;
    let (mut version, mut function) = (0, ptr::null_mut());
    // SAFETY: the results are written to locals, and this version of the function has that type.
    unsafe {
        call!(cuDriverGetVersion(&mut version))?;
        if version >= NEEDED {
            call!(cuGetProcAddress(
                c"cuGraphAddDependencies".as_ptr(),
                &mut function,
                NEEDED,
                0
            ))?;
        }
        Ok(std::mem::transmute::<*mut c_void, Option<AddEdges>>(
            function,
        ))
    }
}
