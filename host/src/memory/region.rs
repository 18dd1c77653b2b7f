//! The elements of a buffer that one tensor sees.

use std::ops::Bound;
use std::sync::Arc;

use tilewright_layout::LayoutError;

use super::buffer::ALIGN;
use super::{Buffer, Geometry, HostAccess, Place, Space};
use crate::backend::Block;
use crate::kind::Kind;
use crate::{Device, Error, FromLeaves, Result};

/// Its geometry stays inside its buffer, and inside its staging buffer if it has one.
#[derive(Clone)]
pub(crate) struct Region {
    pub(crate) buffer: Arc<Buffer>,
    pub(crate) staging: Option<Arc<Buffer>>,
    /// From the start of the buffer, in bytes.
    pub(crate) offset: usize,
    pub(crate) element_bytes: usize,
    pub(crate) geometry: Geometry,
    pub(crate) name: Option<Arc<str>>,
    /// Present in a host view of pinned or managed memory.
    pub(super) _access: Option<Arc<HostAccess>>,
}

impl Region {
    /// The size of `T`, which must be one that every kind of memory can hold.
    pub(crate) const fn element_bytes<T>() -> usize {
        const {
            assert!(size_of::<T>() > 0, "a tensor's elements must have a size");
            assert!(
                align_of::<T>() <= ALIGN,
                "a tensor's elements can be aligned to at most 256 bytes"
            );
        }
        size_of::<T>()
    }

    pub(crate) fn new(
        buffer: Arc<Buffer>,
        geometry: Geometry,
        element_bytes: usize,
    ) -> Result<Self> {
        let mut region = Self {
            buffer,
            staging: None,
            offset: 0,
            element_bytes,
            geometry: Geometry::row_major(&[0]),
            name: None,
            _access: None,
        };
        region.set_geometry(geometry)?;
        Ok(region)
    }

    pub(crate) fn zeros_in(
        space: Space,
        device: Option<&Device>,
        geometry: Geometry,
        element_bytes: usize,
    ) -> Result<Self> {
        let bytes = geometry.span_bytes(element_bytes)?;
        geometry.check_distinct()?;
        Self::new(
            Buffer::zeros(space, device, bytes)?,
            geometry,
            element_bytes,
        )
    }

    pub(crate) fn zeros<K: Kind>(
        device: Option<&Device>,
        geometry: Geometry,
        element_bytes: usize,
    ) -> Result<Self> {
        let mut region = Self::zeros_in(K::SPACE, device, geometry, element_bytes)?;
        if K::IS_STAGED {
            region.staging = Some(Buffer::zeros(Space::Pinned, device, region.buffer.bytes)?);
        }
        Ok(region)
    }

    /// Device memory that someone else owns.
    pub(crate) fn foreign(
        device: &Device,
        pointer: u64,
        element: std::alloc::Layout,
        shape: &[usize],
        strides: &[usize],
    ) -> Result<Self> {
        let (geometry, align) = (Geometry::new(shape, strides)?, element.align());
        let bytes = geometry.span_bytes(element.size())?;
        if !pointer.is_multiple_of(align as u64) || (pointer == 0 && bytes > 0) {
            return Err(geometry.refuse(format!("cannot start at {pointer:#x}: it needs a pointer that is aligned to {align} bytes and not null")));
        }
        let buffer = Buffer::borrowed(
            Space::Device,
            Some(device),
            Block {
                host: 0,
                device: pointer,
            },
            bytes,
        );
        Self::new(buffer, geometry, element.size())
    }

    /// Puts its name, if it has one, in an error about its shape or strides.
    pub(crate) fn name_in(&self, mut error: Error) -> Error {
        if let (Some(name), Error::View { problem, .. }) = (&self.name, &mut error) {
            *problem = format!("named `{name}` {problem}");
        }
        error
    }

    pub(crate) fn to_layout<L: FromLeaves>(&self) -> Result<L> {
        self.geometry
            .to_layout()
            .map_err(|error| self.name_in(error))
    }

    /// The elements from its first to the end of its buffer.
    pub(crate) fn capacity(&self) -> usize {
        (self.buffer.bytes - self.offset) / self.element_bytes
    }

    pub(crate) fn set_geometry(&mut self, geometry: Geometry) -> Result<()> {
        geometry.span_bytes(self.element_bytes)?;
        let (needed, available) = (geometry.span(), self.capacity());
        if needed > available {
            return Err(LayoutError::BufferTooSmall { needed, available }.into());
        }
        self.geometry = geometry;
        Ok(())
    }

    pub(crate) fn device(&self) -> Option<&Device> {
        self.buffer.device.as_ref()
    }

    pub(crate) fn place(&self) -> Place {
        self.buffer.place().plus(self.offset)
    }

    pub(crate) fn device_address(&self) -> u64 {
        self.buffer.block.device + self.offset as u64
    }

    pub(crate) fn host_pointer<T>(&self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.buffer.block.host + self.offset)
    }

    /// The same elements of the staging buffer.
    pub(crate) fn staged(&self) -> Option<Self> {
        Some(Self {
            buffer: self.staging.clone()?,
            staging: None,
            ..self.clone()
        })
    }

    /// The same elements, once the device is done with them.
    pub(crate) fn opened(&self) -> Result<Self> {
        Ok(Self {
            _access: self.buffer.access()?,
            ..self.clone()
        })
    }

    pub(crate) fn slice(
        &mut self,
        axis: usize,
        bounds: (Bound<usize>, Bound<usize>),
        step: usize,
    ) -> Result<()> {
        let range = self.geometry.range(axis, bounds)?;
        if step == 0 {
            return Err(self.geometry.refuse("cannot be sliced with a step of 0"));
        }
        let stride = self.geometry.strides[axis];
        self.geometry.shape[axis] = range.len().div_ceil(step);
        if self.geometry.len() > 0 {
            self.offset += range.start * stride * self.element_bytes;
            self.geometry.strides[axis] = stride * if range.len() > step { step } else { 1 };
        }
        Ok(())
    }
}
