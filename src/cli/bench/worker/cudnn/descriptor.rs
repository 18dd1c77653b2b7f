//! The descriptors that all of cuDNN's graph API is made of.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow};
use cudarc::cudnn::sys::cudnnBackendAttributeName_t as Name;
use cudarc::cudnn::sys::cudnnBackendAttributeType_t::{self as Type, *};
use cudarc::cudnn::sys::cudnnBackendDescriptorType_t as Kind;
use cudarc::cudnn::sys::{
    self, cudnnBackendHeurMode_t, cudnnConvolutionMode_t, cudnnDataType_t, cudnnPointwiseMode_t,
    cudnnReduceTensorOp_t, cudnnStatus_t,
};

pub(super) fn checked(status: cudnnStatus_t) -> Result<()> {
    status.result().map_err(|_| {
        let mut text = [0_u8; 512];
        // SAFETY: it writes at most this many bytes, which leaves the last zero.
        unsafe { sys::cudnnGetLastErrorString(text.as_mut_ptr().cast(), text.len() - 1) };
        let text = CStr::from_bytes_until_nul(&text).unwrap_or_default();
        anyhow!("{status:?} {}", text.to_string_lossy().trim())
    })
}

/// A type that attributes have, with cuDNN's name for it.
pub(super) trait Attribute {
    const TYPE: Type;
}

macro_rules! attributes {
    ($($type:ty: $name:ident,)*) => {$(
        impl Attribute for $type {
            const TYPE: Type = $name;
        }
    )*};
}

attributes! {
    bool: CUDNN_TYPE_BOOLEAN,
    i64: CUDNN_TYPE_INT64,
    f32: CUDNN_TYPE_FLOAT,
    *mut c_void: CUDNN_TYPE_VOID_PTR,
    sys::cudnnHandle_t: CUDNN_TYPE_HANDLE,
    cudnnDataType_t: CUDNN_TYPE_DATA_TYPE,
    cudnnConvolutionMode_t: CUDNN_TYPE_CONVOLUTION_MODE,
    cudnnBackendHeurMode_t: CUDNN_TYPE_HEUR_MODE,
    cudnnPointwiseMode_t: CUDNN_TYPE_POINTWISE_MODE,
    cudnnReduceTensorOp_t: CUDNN_TYPE_REDUCTION_OPERATOR_TYPE,
}

pub(super) struct Descriptor {
    pub(super) raw: sys::cudnnBackendDescriptor_t,
    kind: Kind,
    /// cuDNN may point to the descriptors that it was given.
    pub(super) parts: Vec<Rc<Self>>,
}

impl Descriptor {
    pub(super) fn new(kind: Kind) -> Result<Self> {
        let mut raw = null_mut();
        // SAFETY: the result is written to a local.
        checked(unsafe { sys::cudnnBackendCreateDescriptor(kind, &mut raw) })?;
        let parts = Vec::new();
        Ok(Self { raw, kind, parts })
    }

    pub(super) fn set<T: Attribute>(self, name: Name, values: &[T]) -> Result<Self> {
        self.set_as(name, T::TYPE, values)
    }

    pub(super) fn set_part(self, name: Name, part: &Rc<Self>) -> Result<Self> {
        self.set_parts(name, std::slice::from_ref(part))
    }

    pub(super) fn set_parts(mut self, name: Name, parts: &[Rc<Self>]) -> Result<Self> {
        self.parts.extend_from_slice(parts);
        let raw = Vec::from_iter(parts.iter().map(|part| part.raw));
        self.set_as(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, &raw)
    }

    pub(super) fn set_as<T>(self, name: Name, as_type: Type, values: &[T]) -> Result<Self> {
        let (count, start) = (values.len() as i64, values.as_ptr().cast());
        // SAFETY: there are this many values of this type.
        checked(unsafe { sys::cudnnBackendSetAttribute(self.raw, name, as_type, count, start) })
            .with_context(|| format!("cannot set {name:?}"))?;
        Ok(self)
    }

    /// Gives how many of `values` it has written, or for descriptors filled in.
    pub(super) fn get_as<T>(&self, name: Name, as_type: Type, values: &mut [T]) -> Result<usize> {
        let (room, start, mut count) = (values.len() as i64, values.as_mut_ptr().cast(), 0);
        // SAFETY: there is room for this many values of this type.
        checked(unsafe {
            sys::cudnnBackendGetAttribute(self.raw, name, as_type, room, &mut count, start)
        })
        .with_context(|| format!("cannot get {name:?}"))?;
        Ok(count.min(room) as usize)
    }

    pub(super) fn finalize(self) -> Result<Rc<Self>> {
        // SAFETY: it is live.
        checked(unsafe { sys::cudnnBackendFinalize(self.raw) })
            .with_context(|| format!("cannot finalise a {:?}", self.kind))?;
        Ok(Rc::new(self))
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: it was created, and is not used again.
        let _ = unsafe { sys::cudnnBackendDestroyDescriptor(self.raw) };
    }
}
