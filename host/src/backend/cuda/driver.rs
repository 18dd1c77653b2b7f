//! Calling the driver, and what CUDA 12 added to the bindings in `cust`, which are 11.4's.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use cust::sys::{CUfunction, CUgraph, CUgraphNode, CUstream, cuDriverGetVersion, cuGetProcAddress};

use crate::{Error, Result};

/// Calls a driver function, inside `unsafe`.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let function: unsafe extern "C" fn($(call!(@any $argument)),*) -> _ = $function;
        let code = $crate::backend::cuda::driver::Coded::coded(function)($($argument),*);
        $crate::backend::cuda::driver::check(stringify!($function), code)
    }};
    (@any $argument:expr) => { _ };
}
pub(super) use call;

/// Reads a function's result as an integer, since newer drivers return codes that `cust`'s enum lacks.
pub(super) trait Coded {
    type Function;

    /// # Safety
    /// It must be a C function that returns a `CUresult`.
    unsafe fn coded(self) -> Self::Function;
}

macro_rules! coded {
    ($($first:ident $($rest:ident)*)?) => {
        impl<R, $($first, $($rest),*)?> Coded for unsafe extern "C" fn($($first, $($rest),*)?) -> R {
            type Function = unsafe extern "C" fn($($first, $($rest),*)?) -> u32;

            unsafe fn coded(self) -> Self::Function {
                // SAFETY: in C the result is a 32-bit integer.
                unsafe { std::mem::transmute::<Self, Self::Function>(self) }
            }
        }
        $(coded!($($rest)*);)?
    };
}

coded!(A B C D E F G H I J K L M N O);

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
        match cuGetErrorString(code, &mut text) {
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

/// `CUlaunchAttributeValue`, as the integers that start it.
#[repr(C, align(8))]
pub(super) struct AttributeValue([u32; 3], [u32; 13]);

/// `CUlaunchAttribute`.
#[repr(C)]
pub(super) struct LaunchAttribute {
    pub(super) id: u32,
    pub(super) value: AttributeValue,
}

impl LaunchAttribute {
    /// `CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION`, turned on.
    pub(super) const START_EARLY: Self = Self {
        id: 6,
        value: AttributeValue([1, 0, 0], [0; _]),
    };

    /// `CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION`.
    pub(super) fn cluster(cluster: [u32; 3]) -> Self {
        Self {
            id: 4,
            value: AttributeValue(cluster, [0; _]),
        }
    }
}

/// `CUgraphEdgeData`.
#[repr(C)]
pub(super) struct EdgeData {
    from_port: u8,
    to_port: u8,
    kind: u8,
    reserved: [u8; 5],
}

impl EdgeData {
    /// `CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC`, from `CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC`.
    pub(super) const PROGRAMMATIC: Self = Self {
        from_port: 1,
        to_port: 0,
        kind: 1,
        reserved: [0; _],
    };
}

/// `cuGraphAddDependencies` as of CUDA 12.3, which gave edges their data.
pub(super) type AddEdges = unsafe extern "C" fn(
    CUgraph,
    *const CUgraphNode,
    *const CUgraphNode,
    *const EdgeData,
    usize,
) -> u32;

/// Finds the function, if the driver has it. To link against it would shut out older drivers.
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

/// `CUlaunchConfig`.
#[repr(C)]
pub(super) struct LaunchConfig {
    pub(super) grid: [u32; 3],
    pub(super) block: [u32; 3],
    pub(super) shared_bytes: u32,
    pub(super) stream: CUstream,
    pub(super) attributes: *const LaunchAttribute,
    pub(super) attribute_count: u32,
}

/// `CUtensorMap`.
#[repr(C, align(128))]
pub(super) struct EncodedMap(pub(super) [u8; 128]);

unsafe extern "C" {
    fn cuGetErrorString(code: u32, text: *mut *const c_char) -> u32;

    pub(super) fn cuLaunchKernelEx(
        config: *const LaunchConfig,
        function: CUfunction,
        parameters: *mut *mut c_void,
        extra: *mut *mut c_void,
    ) -> u32;

    pub(super) fn cuGraphKernelNodeSetAttribute(
        node: CUgraphNode,
        id: u32,
        value: *const AttributeValue,
    ) -> u32;

    pub(super) fn cuTensorMapEncodeTiled(
        map: *mut EncodedMap,
        data_type: u32,
        rank: u32,
        address: u64,
        extents: *const u64,
        stride_bytes: *const u64,
        box_extents: *const u32,
        element_strides: *const u32,
        interleave: u32,
        swizzle: u32,
        l2_promotion: u32,
        out_of_bounds_fill: u32,
    ) -> u32;

    pub(super) fn cuTensorMapEncodeIm2col(
        map: *mut EncodedMap,
        data_type: u32,
        rank: u32,
        address: u64,
        extents: *const u64,
        stride_bytes: *const u64,
        lower_corner: *const i32,
        upper_corner: *const i32,
        channels: u32,
        pixels: u32,
        element_strides: *const u32,
        interleave: u32,
        swizzle: u32,
        l2_promotion: u32,
        out_of_bounds_fill: u32,
    ) -> u32;
}
