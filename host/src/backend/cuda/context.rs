//! Opening a GPU, and borrowing the calling thread for it.

use std::ffi::CStr;
use std::ptr::null_mut;

use super::bindings::DRIVER;
use super::driver::call;
use super::types::*;
use super::{Gpu, raw};
use crate::Result;
use crate::backend::Properties;

impl Gpu {
    /// Its primary context is retained for as long as the process lives.
    pub(crate) fn open(ordinal: usize) -> Result<(Self, Properties), String> {
        DRIVER.as_ref()?;
        let mut count = 0;
        // SAFETY: the result is written to a local.
        unsafe { call!(cuInit(0)).and_then(|()| call!(cuDeviceGetCount(&mut count))) }
            .map_err(|error| format!("{error}; check that `nvidia-smi` lists a GPU"))?;
        if ordinal >= count as usize {
            return Err(format!("the driver lists {count} GPUs, numbered from 0"));
        }
        Self::open_listed(ordinal as i32).map_err(|error| error.to_string())
    }

    fn open_listed(ordinal: i32) -> Result<(Self, Properties)> {
        let (mut device, mut name, mut context) = (0, [0_u8; 256], null_mut());
        // SAFETY: the results are written to locals, and the name has room for its last zero.
        unsafe {
            call!(cuDeviceGet(&mut device, ordinal))?;
            call!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
            call!(cuDevicePrimaryCtxRetain(&mut context, device))?;
        }
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: as above.
            unsafe { call!(cuDeviceGetAttribute(&mut value, attribute, device)) }.map(|()| value)
        };
        let shared_bytes = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default();
        let properties = Properties {
            name: name.to_string_lossy().into_owned(),
            capability: (
                attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? as u32,
                attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)? as u32,
            ),
            multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
            shared_bytes: shared_bytes as usize,
        };
        let gpu = Self {
            context: context.expose_provenance(),
            shared_bytes,
        };
        Ok((gpu, properties))
    }

    /// Makes its context this thread's, until the result is dropped.
    pub(super) fn enter(&self) -> Result<Current> {
        let (ours, mut before) = (raw(self.context), null_mut());
        // SAFETY: the result is written to a local.
        unsafe { call!(cuCtxGetCurrent(&mut before)) }?;
        if before == ours {
            return Ok(Current(None));
        }
        // SAFETY: the context is retained.
        unsafe { call!(cuCtxSetCurrent(ours)) }?;
        Ok(Current(Some(before)))
    }
}

/// Puts back the context that the caller had current, or null if it had none.
pub(super) struct Current(Option<Raw>);

impl Drop for Current {
    fn drop(&mut self) {
        if let Some(before) = self.0 {
            // SAFETY: it was current a moment ago.
            let _ = unsafe { call!(cuCtxSetCurrent(before)) };
        }
    }
}

/// While it lives, this thread may set things up without ending anyone's stream capture.
pub(super) struct RelaxedCapture {
    mode_before: u32,
}

impl RelaxedCapture {
    pub(super) fn begin() -> Result<Self> {
        let mut mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the mode is a local.
        unsafe { call!(cuThreadExchangeStreamCaptureMode(&mut mode)) }?;
        Ok(Self { mode_before: mode })
    }
}

impl Drop for RelaxedCapture {
    fn drop(&mut self) {
        // SAFETY: the mode is one that the driver gave.
        let _ = unsafe { call!(cuThreadExchangeStreamCaptureMode(&mut self.mode_before)) };
    }
}
