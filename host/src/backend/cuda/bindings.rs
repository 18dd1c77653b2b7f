//! The driver's functions that we call, and the two ways to find them.
//!
//! With the feature `cuda` they are linked, through `cust`. Otherwise they are looked up when a GPU is
//! first asked for. Each gives its `CUresult` as an integer, since newer drivers add codes.

use std::ffi::{c_char, c_void};
use std::sync::LazyLock;

use super::types::{AttributeValue, EncodedMap, KernelNode, LaunchConfig, Memcpy3D, Raw};

macro_rules! bindings {
    ($($(#[$since:ident])? fn $name:ident($($argument:ident: $type:ty),* $(,)?);)*) => {
        #[allow(non_snake_case)]
        pub(super) struct Driver {
            $(pub(super) $name: unsafe extern "C" fn($($type),*) -> u32,)*
            #[cfg(not(feature = "cuda"))]
            _library: libloading::Library,
        }

        #[cfg(feature = "cuda")]
        fn bind() -> Result<Driver, String> {
            Ok(Driver { $($name: linked!($($since)? fn $name($($argument: $type),*)),)* })
        }

        #[cfg(not(feature = "cuda"))]
        fn bind() -> Result<Driver, String> {
            const FILE: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
            // The loader's own words are the error's source.
            let cause = |error: libloading::Error| {
                std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string)
            };
            // SAFETY: loading NVIDIA's driver has no precondition.
            let library = unsafe { libloading::Library::new(FILE) }
                .map_err(|error| format!("found no NVIDIA driver: {}", cause(error)))?;
            let too_old = |error| format!("the NVIDIA driver is older than CUDA 12.0: {}", cause(error));
            Ok(Driver {
                // SAFETY: `cuda.h` gives the function this type, and the library is kept with it.
                $($name: *unsafe { library.get(stringify!($name)) }.map_err(too_old)?,)*
                _library: library,
            })
        }
    };
}

/// A function of `cust`, or one that CUDA 12 added, since its bindings are those of 11.4.
#[cfg(feature = "cuda")]
macro_rules! linked {
    (cuda_12 fn $name:ident($($argument:ident: $type:ty),*)) => {{
        unsafe extern "C" {
            fn $name($($argument: $type),*) -> u32;
        }
        $name
    }};
    (fn $name:ident($($argument:ident: $type:ty),*)) => {{
        let theirs: unsafe extern "C" fn($(linked!(@any $argument)),*) -> _ = cust::sys::$name;
        // SAFETY: both types describe one C function, whose enums are 32-bit integers.
        unsafe { std::mem::transmute::<*const (), unsafe extern "C" fn($($type),*) -> u32>(theirs as *const ()) }
    }};
    (@any $argument:ident) => { _ };
}

/// The driver, or why there is none.
pub(super) static DRIVER: LazyLock<Result<Driver, String>> = LazyLock::new(bind);

bindings! {
    fn cuInit(flags: u32);
    fn cuDriverGetVersion(version: *mut i32);
    fn cuGetErrorString(code: u32, text: *mut *const c_char);
    fn cuGetProcAddress(name: *const c_char, function: *mut *mut c_void, version: i32, flags: u64);

    fn cuDeviceGetCount(count: *mut i32);
    fn cuDeviceGet(device: *mut i32, ordinal: i32);
    fn cuDeviceGetName(name: *mut c_char, len: i32, device: i32);
    fn cuDeviceGetAttribute(value: *mut i32, attribute: u32, device: i32);
    fn cuDevicePrimaryCtxRetain(context: *mut Raw, device: i32);

    fn cuCtxGetCurrent(context: *mut Raw);
    fn cuCtxSetCurrent(context: Raw);
    fn cuCtxGetLimit(value: *mut usize, limit: u32);
    fn cuCtxSetLimit(limit: u32, value: usize);
    fn cuCtxSynchronize();

    fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    fn cuMemAlloc_v2(address: *mut u64, bytes: usize);
    fn cuMemAllocManaged(address: *mut u64, bytes: usize, flags: u32);
    fn cuMemHostAlloc(pointer: *mut *mut c_void, bytes: usize, flags: u32);
    fn cuMemFree_v2(address: u64);
    fn cuMemFreeHost(pointer: *mut c_void);
    fn cuMemsetD8Async(address: u64, value: u8, bytes: usize, stream: Raw);
    fn cuMemcpyAsync(target: u64, source: u64, bytes: usize, stream: Raw);
    fn cuMemcpy3DAsync_v2(copy: *const Memcpy3D, stream: Raw);

    fn cuModuleLoadDataEx(module: *mut Raw, image: *const c_void, count: u32, options: *mut u32, values: *mut *mut c_void);
    fn cuModuleGetFunction(function: *mut Raw, module: Raw, name: *const c_char);
    fn cuModuleUnload(module: Raw);
    fn cuFuncGetAttribute(value: *mut i32, attribute: u32, function: Raw);
    fn cuFuncSetAttribute(function: Raw, attribute: u32, value: i32);
    #[cuda_12]
    fn cuLaunchKernelEx(config: *const LaunchConfig, function: Raw, parameters: *mut *mut c_void, extra: *mut *mut c_void);

    fn cuStreamCreate(stream: *mut Raw, flags: u32);
    fn cuStreamSynchronize(stream: Raw);
    fn cuStreamWaitEvent(stream: Raw, event: Raw, flags: u32);
    fn cuStreamIsCapturing(stream: Raw, status: *mut u32);
    fn cuStreamDestroy_v2(stream: Raw);
    fn cuThreadExchangeStreamCaptureMode(mode: *mut u32);

    fn cuEventCreate(event: *mut Raw, flags: u32);
    fn cuEventRecord(event: Raw, stream: Raw);
    fn cuEventSynchronize(event: Raw);
    fn cuEventElapsedTime(milliseconds: *mut f32, start: Raw, end: Raw);
    fn cuEventDestroy_v2(event: Raw);

    fn cuGraphCreate(graph: *mut Raw, flags: u32);
    fn cuGraphAddEmptyNode(node: *mut Raw, graph: Raw, after: *const Raw, count: usize);
    fn cuGraphAddMemcpyNode(node: *mut Raw, graph: Raw, after: *const Raw, count: usize, copy: *const Memcpy3D, context: Raw);
    fn cuGraphAddKernelNode(node: *mut Raw, graph: Raw, after: *const Raw, count: usize, kernel: *const KernelNode);
    fn cuGraphKernelNodeSetAttribute(node: Raw, id: u32, value: *const AttributeValue);
    fn cuGraphInstantiateWithFlags(executable: *mut Raw, graph: Raw, flags: u64);
    fn cuGraphLaunch(executable: Raw, stream: Raw);
    fn cuGraphExecDestroy(executable: Raw);
    fn cuGraphDestroy(graph: Raw);

    #[cuda_12]
    fn cuTensorMapEncodeTiled(
        map: *mut EncodedMap, data_type: u32, rank: u32, address: u64, extents: *const u64, stride_bytes: *const u64,
        box_extents: *const u32, element_strides: *const u32,
        interleave: u32, swizzle: u32, l2_promotion: u32, out_of_bounds_fill: u32,
    );
    #[cuda_12]
    fn cuTensorMapEncodeIm2col(
        map: *mut EncodedMap, data_type: u32, rank: u32, address: u64, extents: *const u64, stride_bytes: *const u64,
        lower_corner: *const i32, upper_corner: *const i32, channels: u32, pixels: u32, element_strides: *const u32,
        interleave: u32, swizzle: u32, l2_promotion: u32, out_of_bounds_fill: u32,
    );
}
