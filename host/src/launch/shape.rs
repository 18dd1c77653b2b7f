//! The shape of a launch, and the limits on it.

use std::marker::PhantomData;
use std::sync::Arc;

use tilewright_isa::{BLOCK_EXTENTS, BLOCK_THREADS, GRID_EXTENTS, cluster_blocks};

use super::{Code, Encoded, Parameters, Prepared};
use crate::{Device, Error, Result};

/// Extents along x, y and z, from a number or a tuple or array of two or three.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dim3([usize; 3]);

macro_rules! dim3_from {
    ($($pattern:tt: $type:ty => $extents:expr;)*) => {$(
        impl From<$type> for Dim3 {
            fn from($pattern: $type) -> Self {
                Self($extents)
            }
        }
    )*};
}

dim3_from! {
    x: usize => [x, 1, 1];
    (x, y): (usize, usize) => [x, y, 1];
    (x, y, z): (usize, usize, usize) => [x, y, z];
    [x, y]: [usize; 2] => [x, y, 1];
    all: [usize; 3] => all;
}

/// The grid, block, cluster and shared memory of a launch of a [`Function`](super::Function).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaunchShape {
    grid: [usize; 3],
    block: [usize; 3],
    cluster: Option<[usize; 3]>,
    shared_bytes: usize,
}

impl LaunchShape {
    /// `grid` blocks of `block` threads, with no dynamic shared memory.
    pub fn new(grid: impl Into<Dim3>, block: impl Into<Dim3>) -> Self {
        Self {
            grid: grid.into().0,
            block: block.into().0,
            cluster: None,
            shared_bytes: 0,
        }
    }

    /// Sets the blocks of a cluster, for a kernel that does not state them.
    #[must_use]
    pub fn cluster(self, cluster: impl Into<Dim3>) -> Self {
        Self {
            cluster: Some(cluster.into().0).filter(|&cluster| cluster != [1; 3]),
            ..self
        }
    }

    /// Sets the bytes of dynamic shared memory.
    #[must_use]
    pub fn shared_bytes(self, shared_bytes: usize) -> Self {
        Self {
            shared_bytes,
            ..self
        }
    }

    pub(super) fn prepare(
        self,
        code: Arc<Code>,
        parameters: Parameters<'_>,
    ) -> Result<Prepared<'_>> {
        let Parameters {
            device,
            values,
            buffers,
            ..
        } = parameters;
        if let Some(reason) = self.problem(&device, code.loaded.max_threads.min(BLOCK_THREADS)) {
            return Err(Error::launch(&code.entry, reason));
        }
        let narrow = |extents: [usize; 3]| extents.map(|extent| extent as u32);
        let encoded = Encoded {
            code,
            grid: narrow(self.grid),
            block: narrow(self.block),
            cluster: self.cluster.map(narrow),
            shared_bytes: self.shared_bytes as u32,
            starts_early: false,
            values,
            buffers,
        };
        Ok(Prepared {
            device,
            encoded,
            tensors: PhantomData,
        })
    }

    fn problem(&self, device: &Device, max_threads: usize) -> Option<String> {
        let Self {
            grid,
            block,
            shared_bytes,
            ..
        } = *self;
        let cluster = self.cluster.unwrap_or([1; 3]);
        let passes = |extents: [usize; 3], limits: [u32; 3]| {
            (0..3).any(|axis| extents[axis] > limits[axis] as usize)
        };
        let volume = |extents: [usize; 3]| extents.into_iter().fold(1, usize::saturating_mul);
        let max_cluster = cluster_blocks(device.compute_capability());
        let (name, max_shared) = (device.name(), device.max_shared_bytes());
        Some(if passes(grid, GRID_EXTENTS) {
            format!("the grid {grid:?} is past the limit of {GRID_EXTENTS:?}")
        } else if passes(block, BLOCK_EXTENTS) || !(1..=max_threads).contains(&volume(block)) {
            format!(
                "the block {block:?} must be within {BLOCK_EXTENTS:?} and have 1 to {max_threads} threads"
            )
        } else if !(1..=max_cluster).contains(&volume(cluster)) {
            format!("the cluster {cluster:?} must have 1 to {max_cluster} blocks on {name}")
        } else if (0..3).any(|axis| grid[axis] % cluster[axis] != 0) {
            format!("the grid {grid:?} is not a multiple of the cluster {cluster:?}")
        } else if shared_bytes > max_shared {
            format!(
                "it needs {shared_bytes} bytes of shared memory, and a block on {name} has {max_shared}"
            )
        } else {
            return None;
        })
    }
}
