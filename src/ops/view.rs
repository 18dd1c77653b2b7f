//! Device tensors with their types erased, so that one body of code plans for all of them.

use std::fmt;

use tilewright_host::kind::DeviceAccessible;
use tilewright_host::{Access, DType, Device, DynTensor, Scalar};
use tilewright_layout::launch::GlobalAddress;

use crate::footprint::Footprint;
use crate::{Error, Result};

/// A tensor as the caller gave it.
#[derive(Clone, Debug)]
pub(super) struct View {
    pub(super) name: &'static str,
    pub(super) device: Device,
    pub(super) address: u64,
    pub(super) dtype: DType,
    pub(super) shape: Vec<usize>,
    pub(super) strides: Vec<usize>,
}

impl View {
    pub(super) fn new<T: Scalar>(
        name: &'static str,
        tensor: &DynTensor<T, impl DeviceAccessible, impl Access>,
    ) -> Self {
        Self {
            name,
            device: tensor
                .device()
                .expect("this kind of memory has a device")
                .clone(),
            address: tensor.device_pointer(),
            dtype: T::DTYPE,
            shape: tensor.shape().to_vec(),
            strides: tensor.strides().to_vec(),
        }
    }

    /// A tensor with no memory. Those of different `number`s do not overlap.
    pub(super) fn imagined<T: Scalar>(
        name: &'static str,
        device: &Device,
        number: u64,
        (shape, strides): (&[usize], &[usize]),
    ) -> Result<Self> {
        const ROOM: u64 = 1 << 60;
        let view = Self {
            name,
            device: device.clone(),
            address: number * ROOM,
            dtype: T::DTYPE,
            shape: shape.to_vec(),
            strides: strides.to_vec(),
        };
        let axes = shape.iter().zip(strides);
        let reach: f64 = axes
            .map(|(&extent, &stride)| extent as f64 * stride as f64)
            .sum();
        if shape.len() != strides.len() || reach * size_of::<T>() as f64 >= ROOM as f64 {
            return Err(view.wrong_strides(
                "there must be one for each axis, and they must reach less than 2⁶⁰ bytes",
            ));
        }
        Ok(view)
    }

    /// Repeats it to the shape of a result, by NumPy's rules.
    pub(super) fn broadcast(&self, result: &[usize]) -> Result<Self> {
        let missing = result
            .len()
            .checked_sub(self.shape.len())
            .ok_or_else(|| self.wrong_shape(result))?;
        let mut strides = vec![0; result.len()];
        for (axis, (&extent, &stride)) in self.shape.iter().zip(&self.strides).enumerate() {
            match extent {
                _ if extent == result[missing + axis] => strides[missing + axis] = stride,
                1 => {}
                _ => return Err(self.wrong_shape(result)),
            }
        }
        Ok(Self {
            shape: result.to_vec(),
            strides,
            ..self.clone()
        })
    }

    pub(super) fn wrong_shape(&self, result: &[usize]) -> Error {
        Error::Shape {
            tensor: self.name,
            shape: self.shape.clone(),
            result: result.to_vec(),
        }
    }

    pub(super) fn wrong_rank(&self, expected: &'static str) -> Error {
        Error::Rank {
            tensor: self.name,
            shape: self.shape.clone(),
            expected,
        }
    }

    pub(super) fn wrong_strides(&self, expected: &'static str) -> Error {
        Error::Strides {
            tensor: self.name,
            shape: self.shape.clone(),
            strides: self.strides.clone(),
            expected,
        }
    }

    /// The same memory as (rows, columns, matrices).
    pub(super) fn matrices(&self, extents: [usize; 3], strides: [usize; 3]) -> Matrices {
        // An axis with one position has no use for a stride, and zero is as aligned as can be.
        let strides =
            std::array::from_fn(|mode| if extents[mode] == 1 { 0 } else { strides[mode] });
        Matrices {
            address: GlobalAddress {
                device: self.device.id(),
                address: self.address,
            },
            dtype: self.dtype,
            extents,
            strides,
        }
    }

    /// Refuses a result that shares an element with this input, or lives on another device.
    pub(super) fn check_apart_from(&self, result: &Self) -> Result<()> {
        result.device.check_owner(self.name, self.device.id())?;
        if self.may_overlap(result) {
            return Err(Error::Overlap {
                tensor: self.name,
                address: self.address,
                result: result.address,
            });
        }
        Ok(())
    }

    /// Refuses, as a workspace, to share an element with `tensor` or to live on another device.
    pub(super) fn check_apart_as_workspace(&self, tensor: &Self) -> Result<()> {
        tensor.device.check_owner(self.name, self.device.id())?;
        if self.may_overlap(tensor) {
            return Err(Error::WorkspaceOverlap {
                tensor: tensor.name,
                address: tensor.address,
                workspace: self.address,
            });
        }
        Ok(())
    }

    /// Whether it names the same elements in the same order.
    pub(super) fn is(&self, other: &Self) -> bool {
        (self.device.id(), self.address, &self.shape)
            == (other.device.id(), other.address, &other.shape)
            && self.footprint().axes().eq(other.footprint().axes())
    }

    fn footprint(&self) -> Footprint<'_> {
        Footprint {
            address: self.address,
            element_bytes: self.dtype.bytes(),
            shape: &self.shape,
            strides: &self.strides,
        }
    }

    fn may_overlap(&self, other: &Self) -> bool {
        self.footprint().may_overlap(&other.footprint())
    }
}

/// A batch as the kernels see it: (rows, columns, matrices).
#[derive(Clone, Copy, Debug)]
pub(super) struct Matrices {
    pub(super) address: GlobalAddress,
    pub(super) dtype: DType,
    pub(super) extents: [usize; 3],
    pub(super) strides: [usize; 3],
}

impl Matrices {
    pub(super) fn transposed(mut self) -> Self {
        self.extents.swap(0, 1);
        self.strides.swap(0, 1);
        self
    }

    /// No elements, on the same device: what a kernel gets for a tensor that it must not touch.
    pub(super) const fn absent(self) -> Self {
        Self {
            address: GlobalAddress {
                address: 0,
                ..self.address
            },
            extents: [0; 3],
            strides: [0; 3],
            ..self
        }
    }

    pub(super) fn is_absent(&self) -> bool {
        self.extents.contains(&0)
    }

    /// Whether every row is the same, or every column.
    pub(super) const fn is_vector(&self) -> bool {
        self.strides[0] == 0 || self.strides[1] == 0
    }

    /// Its extents, with a matrix that serves the whole batch counted once.
    pub(super) fn distinct(&self) -> [usize; 3] {
        let [rows, columns, matrices] = self.extents;
        [
            rows,
            columns,
            if self.strides[2] == 0 { 1 } else { matrices },
        ]
    }

    /// The bytes of all its elements, however often they repeat.
    pub(super) fn bytes(&self) -> f64 {
        let elements: f64 = self.extents.iter().map(|&extent| extent as f64).product();
        elements * self.dtype.bytes() as f64
    }

    /// The bytes that its layout takes, with the padding after its last line.
    pub(super) fn span(&self) -> usize {
        let reach = |mode: usize| self.extents[mode].saturating_mul(self.strides[mode]);
        reach(0)
            .max(reach(1))
            .max(reach(2))
            .saturating_mul(self.dtype.bytes())
    }

    /// A layout for the same elements with [aligned lines](Self::has_aligned_lines) along `mode`.
    pub(super) fn packed(self, mode: usize) -> Self {
        // Long lines start on cache lines, which spares TMA a sector at each end of a box.
        let bytes = self.dtype.bytes();
        let align = if self.extents[mode] * bytes > 1024 {
            128
        } else {
            16
        };
        let pitch = self.extents[mode].next_multiple_of(align / bytes);
        let repeats = self.distinct()[2] == 1;
        let mut strides = [
            pitch,
            pitch,
            if repeats {
                0
            } else {
                pitch * self.extents[1 - mode]
            },
        ];
        strides[mode] = 1;
        Self {
            address: self.absent().address,
            strides,
            ..self
        }
    }

    /// Whether `mode` is contiguous, and every line along it starts at a multiple of 16 bytes.
    pub(super) fn has_aligned_lines(&self, mode: usize) -> bool {
        let is_aligned =
            |other: usize| (self.strides[other] * self.dtype.bytes()).is_multiple_of(16);
        let is_repeated = self.extents[1 - mode] > 1 && self.strides[1 - mode] == 0;
        !self.is_absent()
            && self.address.address.is_multiple_of(16)
            && (self.extents[mode] == 1 || self.strides[mode] == 1)
            && is_aligned(1 - mode)
            && is_aligned(2)
            && !is_repeated
    }

    /// Whether, besides, those lines are whole vectors of 16 bytes.
    pub(super) fn has_vectors(&self, mode: usize) -> bool {
        self.has_aligned_lines(mode) && (self.extents[mode] * self.dtype.bytes()).is_multiple_of(16)
    }
}

impl fmt::Display for Matrices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rank = if self.extents[2] == 1 { 2 } else { 3 };
        let (extents, strides) = (&self.extents[..rank], &self.strides[..rank]);
        write!(f, "{extents:?} of {} with strides {strides:?}", self.dtype)?;
        match self.address.address % 16 {
            0 => Ok(()),
            past => write!(f, " at {past} bytes past a multiple of 16"),
        }
    }
}
