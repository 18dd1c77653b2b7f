//! Linear and pitched copies.

use crate::driver::Driver;
use crate::memory::Kind;
use crate::stream::Work;
use crate::{Handle, Outcome, array};

/// `CU_DEVICE_ATTRIBUTE_MAX_PITCH`.
const MAX_PITCH: usize = i32::MAX as usize;

/// The values of `CUmemorytype`, other than arrays.
pub const HOST: u32 = 1;
pub const DEVICE: u32 = 2;
pub const UNIFIED: u32 = 4;

/// The fields of `CUDA_MEMCPY3D` that it has once for the source and once for the target.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Side {
    pub origin: [usize; 3],
    pub level_of_detail: usize,
    pub memory_type: u32,
    pub host: u64,
    pub device: u64,
    pub array: Handle,
    pub reserved: usize,
    pub pitch: usize,
    pub height: usize,
}

/// `CUDA_MEMCPY3D`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Memcpy3D {
    pub source: Side,
    pub target: Side,
    pub width: usize,
    pub height: usize,
    pub depth: usize,
}

/// One end of a queued copy.
#[derive(Clone, Copy)]
struct End {
    address: u64,
    pitch: usize,
    allocation: Option<Handle>,
}

#[derive(Clone)]
pub(crate) struct Copy {
    ends: [End; 2],
    width: usize,
    height: usize,
}

impl Driver {
    fn checked_end(&self, side: &Side, width: usize, height: usize) -> Outcome<End> {
        require!(
            side.level_of_detail == 0 && side.reserved == 0,
            InvalidValue,
            "the LOD and the reserved field must be 0"
        );
        require!(
            side.origin == [0; 3] && matches!(side.memory_type, HOST | DEVICE | UNIFIED),
            NotSupported,
            "an origin or an array"
        );
        require!(
            (width..=MAX_PITCH).contains(&side.pitch),
            InvalidValue,
            "the pitch {} is not from the width {width} to {MAX_PITCH}",
            side.pitch
        );
        require!(
            side.height == 0 || side.height >= height,
            InvalidValue,
            "a slice of {} rows does not hold {height}",
            side.height
        );
        let address = if side.memory_type == HOST {
            side.host
        } else {
            side.device
        };
        let allocation = self.holding(address, height.saturating_sub(1) * side.pitch + width)?;
        let is_right = match side.memory_type {
            HOST => allocation.is_none_or(|allocation| allocation.kind != Kind::Device),
            DEVICE => allocation.is_some(),
            _ => true,
        };
        require!(
            is_right,
            InvalidValue,
            "{address:#x} is not memory of type {}",
            side.memory_type
        );
        Ok(End {
            address,
            pitch: side.pitch,
            allocation: allocation.map(|allocation| allocation.id),
        })
    }

    pub(crate) fn checked_copy(&self, copy: &Memcpy3D) -> Outcome<Work> {
        let Memcpy3D { width, height, .. } = *copy;
        require!(copy.depth == 1, NotSupported, "a depth of {}", copy.depth);
        let ends = [
            self.checked_end(&copy.source, width, height)?,
            self.checked_end(&copy.target, width, height)?,
        ];
        Ok(Work::Copy(Copy {
            ends,
            width,
            height,
        }))
    }

    pub(crate) fn copy(
        &mut self,
        &Copy {
            ends,
            width,
            height,
        }: &Copy,
    ) -> Outcome {
        for end in ends {
            let now = self.allocation(end.address).map(|allocation| allocation.id);
            require!(
                now == end.allocation,
                IllegalAddress,
                "{:#x} was freed while a copy was queued",
                end.address
            );
        }
        let mut line = vec![0; width];
        (0..height).try_for_each(|row| {
            let [source, target] = ends.map(|end| end.address + (row * end.pitch) as u64);
            self.read(source, &mut line)?;
            self.write(target, &line)
        })
    }

    fn queue_line(&mut self, target: u64, source: u64, bytes: usize, stream: Handle) -> Outcome {
        let [source, target] = [source, target].map(|address| -> Outcome<End> {
            Ok(End {
                address,
                pitch: 0,
                allocation: self
                    .holding(address, bytes)?
                    .map(|allocation| allocation.id),
            })
        });
        self.queue(
            stream,
            [Work::Copy(Copy {
                ends: [source?, target?],
                width: bytes,
                height: 1,
            })],
        )
    }

    /// Callers count on the driver being done with pageable memory when it returns.
    fn wait_if_pageable(&mut self, host: u64, stream: Handle) -> Outcome {
        match self.allocation(host) {
            Some(_) => Ok(()),
            None => self.synchronize(stream),
        }
    }
}

exports! {
    fn cuMemcpyAsync(driver, target: u64, source: u64, bytes: usize, stream: Handle) {
        driver.queue_line(target, source, bytes, stream)
    }

    fn cuMemcpyHtoDAsync_v2(driver, device: u64, host: u64, bytes: usize, stream: Handle) {
        driver.queue_line(device, host, bytes, stream)?;
        driver.wait_if_pageable(host, stream)
    }

    fn cuMemcpyDtoHAsync_v2(driver, host: u64, device: u64, bytes: usize, stream: Handle) {
        driver.queue_line(host, device, bytes, stream)?;
        driver.wait_if_pageable(host, stream)
    }

    fn cuMemcpy3DAsync_v2(driver, copy: *const Memcpy3D, stream: Handle) {
        let work = driver.checked_copy(&array(copy, 1)?[0])?;
        driver.queue(stream, [work])
    }
}
