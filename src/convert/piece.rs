//! Cuts a copy of any rank and size into pieces that one launch takes.

use tilewright_host::kind::DeviceAccessible;
use tilewright_host::{Access, DType, Device, DynTensor, Prepared, Result, Scalar};
use tilewright_layout::launch::GlobalAddress;

/// Kernels count positions in 32 bits.
const MOST_POSITIONS: usize = 1 << 30;
/// A grid has at most this many blocks along y and z.
const MOST_BLOCKS_ACROSS: usize = 65535;
/// With an axis shorter than this, most of a transposing tile would be empty.
const LEAST_TRANSPOSED: usize = 16;

/// The source or the target.
#[derive(Clone, Copy)]
pub(crate) struct Side {
    pub(crate) start: GlobalAddress,
    pub(crate) dtype: DType,
}

impl Side {
    pub(super) fn of<T: Scalar>(tensor: &DynTensor<T, impl DeviceAccessible, impl Access>) -> Self {
        let device = tensor
            .device()
            .expect("this kind of memory has a device")
            .id();
        Self {
            start: GlobalAddress {
                device,
                address: tensor.device_pointer(),
            },
            dtype: T::DTYPE,
        }
    }
}

/// An extent, with its stride in the source and in the target.
pub(super) type Axis = (usize, [usize; 2]);

/// Some elements of a source and a target, which must outlive its launches.
#[derive(Clone)]
pub(crate) struct Piece {
    pub(super) sides: [Side; 2],
    /// The first is the target's fastest.
    pub(super) axes: Vec<Axis>,
    /// Whether the second is the source's fastest.
    pub(super) transposes: bool,
}

impl Piece {
    /// All of two tensors, under the fewest axes that cover them.
    pub(crate) fn new(sides: [Side; 2], shape: &[usize], strides: [&[usize]; 2]) -> Self {
        let long = (0..shape.len()).filter(|&axis| shape[axis] > 1);
        let mut axes: Vec<Axis> = long
            .map(|axis| (shape[axis], strides.map(|side| side[axis])))
            .collect();
        axes.sort_by_key(|(_, [_, target])| *target);
        axes.dedup_by(|(extent, strides), (inner, steps)| {
            let continues = *strides == steps.map(|step| step * *inner);
            *inner *= if continues { *extent } else { 1 };
            continues
        });

        let is_long = |axis: usize| axes[axis].0 >= LEAST_TRANSPOSED;
        let fastest = (0..axes.len()).min_by_key(|&axis| axes[axis].1[0]);
        let across = fastest.filter(|&axis| axis > 0 && is_long(0) && is_long(axis));
        if let Some(axis) = across {
            axes.swap(1, axis);
        }
        Self {
            sides,
            axes,
            transposes: across.is_some(),
        }
    }

    /// Cuts it until a kernel takes each part: three axes, none too long.
    pub(crate) fn prepare(&self, device: &Device, launches: &mut Vec<Prepared<'_>>) -> Result<()> {
        let extent = |axis: usize| self.axes[axis].0;
        if self.axes.len() > 3 {
            let outer = 1 + usize::from(self.transposes)..self.axes.len();
            let shortest = outer
                .min_by_key(|&axis| extent(axis))
                .expect("it has four axes");
            return (0..extent(shortest)).try_for_each(|position| {
                let mut part = self.part(shortest, position, 1);
                part.axes.remove(shortest);
                part.prepare(device, launches)
            });
        }
        let limits = match self.transposes {
            // A whole number of tiles for every type, so that each part starts aligned.
            true => [
                MOST_BLOCKS_ACROSS / 16 * 128,
                MOST_POSITIONS,
                MOST_BLOCKS_ACROSS,
            ],
            false => [MOST_POSITIONS; 3],
        };
        match (0..self.axes.len()).find(|&axis| extent(axis) > limits[axis]) {
            Some(axis) => (0..extent(axis))
                .step_by(limits[axis])
                .try_for_each(|start| {
                    self.part(axis, start, limits[axis])
                        .prepare(device, launches)
                }),
            None => self.launch(device).map(|launch| launches.push(launch)),
        }
    }

    /// Up to `length` positions of an axis, from `start` on.
    fn part(&self, axis: usize, start: usize, length: usize) -> Self {
        let (mut part, (extent, strides)) = (self.clone(), self.axes[axis]);
        for (side, stride) in part.sides.iter_mut().zip(strides) {
            side.start.address += (start * stride * side.dtype.bytes()) as u64;
        }
        part.axes[axis].0 = length.min(extent - start);
        part
    }
}
