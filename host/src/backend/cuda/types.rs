//! The types and numbers of `cuda.h` that we use.

use std::ffi::c_void;

/// A context, stream, event, module, function, graph or node.
pub(super) type Raw = *mut c_void;

/// Defines each number. With `cust` at hand, it must be the one in its bindings.
macro_rules! numbers {
    ($($name:ident $(in $kind:ident)? = $value:literal,)*) => {$(
        pub(super) const $name: u32 = $value;
        #[cfg(feature = "cuda")]
        const _: () = assert!(cust::sys::$($kind::)?$name as u32 == $name);
    )*};
}

numbers! {
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT in CUdevice_attribute = 16,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR in CUdevice_attribute = 75,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR in CUdevice_attribute = 76,
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN in CUdevice_attribute = 97,
    CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK in CUfunction_attribute = 0,
    CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES in CUfunction_attribute = 1,
    CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES in CUfunction_attribute = 3,
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES in CUfunction_attribute = 8,
    CU_JIT_ERROR_LOG_BUFFER in CUjit_option = 5,
    CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES in CUjit_option = 6,
    CU_LIMIT_STACK_SIZE in CUlimit = 0,
    CU_MEM_ATTACH_GLOBAL in CUmemAttach_flags = 1,
    CU_MEMHOSTALLOC_PORTABLE = 1,
    CU_MEMHOSTALLOC_DEVICEMAP = 2,
    CU_MEMORYTYPE_HOST in CUmemorytype = 1,
    CU_MEMORYTYPE_DEVICE in CUmemorytype = 2,
    CU_STREAM_NON_BLOCKING in CUstream_flags = 1,
    CU_STREAM_CAPTURE_MODE_RELAXED in CUstreamCaptureMode = 2,
    CU_STREAM_CAPTURE_STATUS_NONE in CUstreamCaptureStatus = 0,
}

/// The fields that `CUDA_MEMCPY3D` has once for its source and once for its target.
#[repr(C)]
#[derive(Default)]
pub(super) struct CopySide {
    pub(super) origin: [usize; 3],
    pub(super) level_of_detail: usize,
    pub(super) memory_type: u32,
    pub(super) host: usize,
    pub(super) device: u64,
    pub(super) array: usize,
    pub(super) reserved: usize,
    pub(super) pitch: usize,
    pub(super) height: usize,
}

/// `CUDA_MEMCPY3D`.
#[repr(C)]
pub(super) struct Memcpy3D {
    pub(super) source: CopySide,
    pub(super) target: CopySide,
    pub(super) width_bytes: usize,
    pub(super) height: usize,
    pub(super) depth: usize,
}

/// The first version of `CUDA_KERNEL_NODE_PARAMS`.
#[repr(C)]
pub(super) struct KernelNode {
    pub(super) function: Raw,
    pub(super) grid: [u32; 3],
    pub(super) block: [u32; 3],
    pub(super) shared_bytes: u32,
    pub(super) parameters: *mut *mut c_void,
    pub(super) extra: *mut *mut c_void,
}

#[cfg(feature = "cuda")]
const _: () = {
    use cust::sys::{CUDA_KERNEL_NODE_PARAMS, CUDA_MEMCPY3D};
    assert!(size_of::<Memcpy3D>() == size_of::<CUDA_MEMCPY3D>());
    assert!(size_of::<KernelNode>() == size_of::<CUDA_KERNEL_NODE_PARAMS>());
};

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

/// `CUlaunchConfig`.
#[repr(C)]
pub(super) struct LaunchConfig {
    pub(super) grid: [u32; 3],
    pub(super) block: [u32; 3],
    pub(super) shared_bytes: u32,
    pub(super) stream: Raw,
    pub(super) attributes: *const LaunchAttribute,
    pub(super) attribute_count: u32,
}

/// `CUtensorMap`.
#[repr(C, align(128))]
pub(super) struct EncodedMap(pub(super) [u8; 128]);
