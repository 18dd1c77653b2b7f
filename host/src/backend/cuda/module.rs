//! Loading PTX and encoding tensor maps.

use std::ffi::{CStr, CString, c_void};
use std::ptr::{null_mut, without_provenance_mut};

use tilewright_emulator::Module;
use tilewright_layout::launch::{PixelWindow, TensorMap};

use super::Gpu;
use super::context::RelaxedCapture;
use super::driver::call;
use super::types::*;
use crate::backend::emulator::{describe_map, map_codes};
use crate::backend::{Backend, Loaded};
use crate::{Error, Result};

/// `CUDA_ERROR_UNSUPPORTED_PTX_VERSION`.
const NEWER_THAN_THE_DRIVER: u32 = 222;
const MAX_RANK: usize = 5;
/// `CU_TENSOR_MAP_L2_PROMOTION_L2_128B`, which CUTLASS uses for its GEMMs too.
const L2_PROMOTION: u32 = 2;

impl Gpu {
    pub(super) fn load_entry(&self, ptx: &str, entry: &str) -> Result<Loaded> {
        let _current = self.enter()?;
        // Loading allocates, and a kernel may first be needed while a graph is captured.
        let _relaxed = RelaxedCapture::begin()?;
        let c_string = |text: &str| CString::new(text).map_err(|error| Error::launch(entry, error));
        let (text, name) = (c_string(ptx)?, c_string(entry)?);
        let (mut module, mut log) = (null_mut(), vec![0_u8; 4096]);
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values: [*mut c_void; 2] = [
            log.as_mut_ptr().cast(),
            without_provenance_mut(log.len() - 1),
        ];
        // SAFETY: the text ends in a zero, and the log is as long as the options say.
        let loaded = unsafe {
            call!(cuModuleLoadDataEx(
                &mut module,
                text.as_ptr().cast(),
                2,
                options.as_mut_ptr(),
                values.as_mut_ptr()
            ))
        };
        if let Err(error @ Error::Driver { code, .. }) = loaded {
            let log = CStr::from_bytes_until_nul(&log)
                .unwrap_or_default()
                .to_string_lossy();
            let cause = match (code, log.trim()) {
                (NEWER_THAN_THE_DRIVER, log) => format!("{log}\nit needs a newer NVIDIA driver"),
                // The driver says nothing of text that it does not take for PTX.
                (_, "") => Module::parse(ptx)
                    .err()
                    .map_or(String::new(), |why| why.to_string()),
                (_, log) => log.to_owned(),
            };
            return Err(Error::launch(
                entry,
                format!("{error}\n{}", cause.trim()).trim_end(),
            ));
        }
        loaded?;
        let found = self.find_entry(module, &name).and_then(|loaded| {
            self.reserve_stack(stack_to_reserve(ptx, entry))?;
            Ok(loaded)
        });
        found.map_err(|error| {
            // SAFETY: nothing else knows of the module.
            let _ = unsafe { call!(cuModuleUnload(module)) };
            match error {
                Error::GpuFault { .. } => error,
                _ => Error::launch(entry, error),
            }
        })
    }

    fn find_entry(&self, module: Raw, name: &CStr) -> Result<Loaded> {
        let mut function = null_mut();
        // SAFETY: the module is loaded, and the result is written to a local.
        unsafe { call!(cuModuleGetFunction(&mut function, module, name.as_ptr())) }?;
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: as above.
            unsafe { call!(cuFuncGetAttribute(&mut value, attribute, function)) }.map(|()| value)
        };
        let static_bytes = attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
        // SAFETY: the function is loaded.
        unsafe {
            // More than 48 KB needs this opt-in. It is only a limit, so it is raised once and for all.
            call!(cuFuncSetAttribute(
                function,
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                self.shared_bytes - static_bytes
            ))?;
        }
        Ok(Loaded {
            module: module.expose_provenance(),
            function: function.expose_provenance(),
            max_threads: attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)? as usize,
            local_bytes: Some(attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)? as usize),
        })
    }

    pub(super) fn encode_map(&self, map: &TensorMap<'_>) -> Result<[u8; TensorMap::BYTES]> {
        // The driver only says "invalid argument", so the emulator is asked for the cause.
        let explain = || Ok::<_, Error>(describe_map(map)?.encode()?);
        let (rank, (element, swizzle)) = (map.extents.len(), map_codes(map)?);
        let has_its_rank = match map.window {
            None => map.box_extents.len() == rank,
            Some(PixelWindow {
                lower,
                upper,
                strides,
            }) => {
                let axes = [lower.len(), upper.len(), strides.len()];
                map.box_extents.len() == 2 && axes.map(|axes| axes + 2) == [rank; 3]
            }
        };
        if rank > MAX_RANK || !has_its_rank || map.stride_bytes.len() + 1 != rank {
            return Err(explain().expect_err("the ranks disagree"));
        }
        let _current = self.enter()?;
        let (mut encoded, mut element_strides) = (EncodedMap([0; _]), [1; MAX_RANK]);
        let result = match map.window {
            // SAFETY: each array is as long as the rank needs.
            None => unsafe {
                call!(cuTensorMapEncodeTiled(
                    &mut encoded,
                    element as u32,
                    rank as u32,
                    map.address.address,
                    map.extents.as_ptr(),
                    map.stride_bytes.as_ptr(),
                    map.box_extents.as_ptr(),
                    element_strides.as_ptr(),
                    0,
                    swizzle as u32,
                    L2_PROMOTION,
                    0,
                ))
            },
            Some(window) => {
                element_strides[1..rank - 1].copy_from_slice(window.strides);
                // The header writes a corner as {D, H, W}, but CUTLASS and Triton pass the width first.
                // SAFETY: as above.
                unsafe {
                    call!(cuTensorMapEncodeIm2col(
                        &mut encoded,
                        element as u32,
                        rank as u32,
                        map.address.address,
                        map.extents.as_ptr(),
                        map.stride_bytes.as_ptr(),
                        window.lower.as_ptr(),
                        window.upper.as_ptr(),
                        map.box_extents[0],
                        map.box_extents[1],
                        element_strides.as_ptr(),
                        0,
                        swizzle as u32,
                        L2_PROMOTION,
                        0,
                    ))
                }
            }
        };
        result
            .map(|()| encoded.0)
            .map_err(|error| explain().err().unwrap_or(error))
    }
}

/// The driver sizes the stack itself, unless a kernel recurses or calls through a pointer.
fn stack_to_reserve(ptx: &str, entry: &str) -> usize {
    // Most kernels call nothing, and are not worth parsing.
    let module = ptx.contains(".func").then(|| Module::parse(ptx).ok());
    let reserve = |module: Module| module.stack_to_reserve(module.entry(entry)?);
    module.flatten().and_then(reserve).unwrap_or(0) as usize
}
