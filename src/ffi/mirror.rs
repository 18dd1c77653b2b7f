//! The emulator's copy of a tensor that is on the CPU.

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use tilewright_host::{Device, DeviceTensor};

use super::Result;
use super::tensor::Described;

/// The alignment of a GPU's allocations.
const ALIGN: u64 = 256;

/// It has the original's strides and alignment, so that it gets the kernels that a GPU would run.
pub(super) struct Mirror {
    original: Described,
    copy: DeviceTensor<u8>,
}

impl Mirror {
    /// # Safety
    /// The original must be host memory that outlives the mirror, and is not written by others meanwhile.
    pub(super) unsafe fn new(emulator: &Device, original: Described) -> Result<Self> {
        let skipped = (original.address % ALIGN) as usize;
        let mut copy =
            DeviceTensor::zeros(emulator, &[skipped + original.bytes])?.slice(0, skipped..)?;
        let first = with_exposed_provenance(original.address as usize);
        // SAFETY: the caller's promise.
        copy.copy_from_slice(unsafe { std::slice::from_raw_parts(first, original.bytes) })?;
        Ok(Self { original, copy })
    }

    pub(super) fn address(&self) -> u64 {
        self.copy.device_pointer()
    }

    /// Writes an output's elements to the original. The gaps between them may be another tensor's.
    pub(super) fn copy_back(&self) -> Result<()> {
        let Described {
            is_output,
            address,
            dtype,
            ref shape,
            ref strides,
            ..
        } = self.original;
        if !is_output {
            return Ok(());
        }
        let mut axes = Vec::from_iter(
            strides
                .iter()
                .map(|stride| stride * dtype.bytes())
                .zip(shape.iter().copied()),
        );
        axes.retain(|&(stride, extent)| stride > 0 && extent > 1);
        axes.sort_unstable_by(|first, second| second.cmp(first));
        let mut run = dtype.bytes();
        while let Some((_, extent)) = axes.pop_if(|(stride, _)| *stride == run) {
            run *= extent;
        }
        let bytes = self.copy.to_vec()?;
        for_each_offset(&axes, 0, &mut |offset| {
            let (source, target) = (&bytes[offset..offset + run], address as usize + offset);
            // SAFETY: these are elements of the original, which the caller gave us to write.
            unsafe {
                source
                    .as_ptr()
                    .copy_to_nonoverlapping(with_exposed_provenance_mut(target), run)
            };
        });
        Ok(())
    }
}

/// Each axis is a stride and an extent.
fn for_each_offset(axes: &[(usize, usize)], start: usize, visit: &mut impl FnMut(usize)) {
    match axes.split_first() {
        None => visit(start),
        Some((&(stride, extent), inner)) => {
            (0..extent)
                .for_each(|position| for_each_offset(inner, start + position * stride, visit));
        }
    }
}
