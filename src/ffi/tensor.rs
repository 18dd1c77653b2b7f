//! The caller's tensors, as views of device memory.

use std::marker::PhantomData;

use smallvec::SmallVec;
use tilewright_host::{
    Borrowed, BorrowedMut, DType, Device, Scalar, TensorView, TensorViewMut, kind,
};

use super::abi::{DlTensor, DlType, Value};
use super::argument::Given;
use super::mirror::Mirror;
use super::{Argument, Error, Result};
use crate::footprint::Footprint;

/// A tensor of `T` that an exported function reads. Its strides may repeat elements.
pub type Input<'a, T> = TensorView<'a, T, kind::Device>;
/// A tensor of `T` that an exported function writes, and may read. It overlaps no other argument.
pub type Output<'a, T> = TensorViewMut<'a, T, kind::Device>;
/// An [`Input`] of any element type.
pub type AnyInput<'a> = AnyTensor<'a, Borrowed<'a>>;
/// An [`Output`] of any element type.
pub type AnyOutput<'a> = AnyTensor<'a, BorrowedMut<'a>>;

/// A tensor argument whose element type the function looks at before it chooses a kernel.
#[derive(Debug)]
pub struct AnyTensor<'a, A> {
    device: &'a Device,
    described: Described,
    access: PhantomData<A>,
}

/// A checked `DLTensor`.
#[derive(Clone, Debug)]
pub(super) struct Described {
    pub(super) name: &'static str,
    pub(super) is_output: bool,
    pub(super) address: u64,
    pub(super) dtype: DType,
    pub(super) shape: SmallVec<[usize; 6]>,
    pub(super) strides: SmallVec<[usize; 6]>,
    /// From the start of its first element to the end of its last.
    pub(super) bytes: usize,
}

impl Described {
    fn new(name: &'static str, tensor: &DlTensor, is_output: bool) -> Result<Self> {
        let dtype = element_type(tensor.dtype).ok_or_else(|| {
            let DlType { code, bits, lanes } = tensor.dtype;
            Error::wrong_type(format!(
                "`{name}` has elements of a type that tilewright lacks: DLPack's code {code}, of {bits} bits and {lanes} lanes"
            ))
        })?;
        let refuse = |problem: &str| {
            let (shape, strides) = (tensor.shape(), tensor.strides().unwrap_or_default());
            Error::wrong_value(format!(
                "`{name}` has shape {shape:?} and strides {strides:?}, but {problem}"
            ))
        };
        let extents = tensor.shape().iter().map(|&extent| usize::try_from(extent));
        let shape: SmallVec<[usize; 6]> =
            (extents.collect::<Result<_, _>>()).map_err(|_| refuse("no extent may be negative"))?;
        let is_empty = shape.contains(&0);

        // Where a stride is never used, producers put anything. One choice for it gives one plan.
        let (mut strides, mut packed, mut span) = (shape.clone(), 1_usize, usize::from(!is_empty));
        for (axis, &extent) in shape.iter().enumerate().rev() {
            strides[axis] = match tensor.strides().filter(|_| extent > 1 && !is_empty) {
                Some(given) => {
                    usize::try_from(given[axis]).map_err(|_| refuse("no stride may be negative"))?
                }
                None => packed,
            };
            packed = strides[axis].saturating_mul(extent).max(1);
            if !is_empty {
                span = span.saturating_add(strides[axis].saturating_mul(extent - 1));
            }
        }
        let (address, bytes) = (
            if is_empty { 0 } else { tensor.address() },
            span.saturating_mul(dtype.bytes()),
        );
        if bytes > isize::MAX as usize {
            return Err(refuse("they reach past the end of memory"));
        }
        if address == 0 && !is_empty {
            return Err(refuse("it has no memory"));
        }
        Ok(Self {
            name,
            is_output,
            address,
            dtype,
            shape,
            strides,
            bytes,
        })
    }

    fn footprint(&self) -> Footprint<'_> {
        Footprint {
            address: self.address,
            element_bytes: self.dtype.bytes(),
            shape: &self.shape,
            strides: &self.strides,
        }
    }
}

/// By the codes of `DLDataTypeCode`.
const fn element_type(DlType { code, bits, lanes }: DlType) -> Option<DType> {
    Some(match (code, bits, lanes) {
        (0, 8, 1) => DType::I8,
        (0, 16, 1) => DType::I16,
        (0, 32, 1) => DType::I32,
        (0, 64, 1) => DType::I64,
        (1, 8, 1) => DType::U8,
        (1, 16, 1) => DType::U16,
        (1, 32, 1) => DType::U32,
        (1, 64, 1) => DType::U64,
        (2, 16, 1) => DType::F16,
        (2, 32, 1) => DType::F32,
        (2, 64, 1) => DType::F64,
        (4, 16, 1) => DType::Bf16,
        (5, 64, 1) => DType::C32,
        (5, 128, 1) => DType::C64,
        (6, 8, 1) => DType::Bool,
        (10, 8, 1) => DType::E4m3,
        (12, 8, 1) => DType::E5m2,
        _ => return None,
    })
}

impl<'a, A> AnyTensor<'a, A> {
    /// The type of its elements.
    pub const fn dtype(&self) -> DType {
        self.described.dtype
    }

    fn take(given: Given<'a>, is_output: bool) -> Result<Self> {
        let Given { call, name, value } = given;
        let Value::Tensor(tensor) = value else {
            return Err(given.is_not("a tensor"));
        };
        let mut described = Described::new(name, tensor, is_output)?;
        let mut earlier = call.tensors.borrow_mut();
        let clashes = |other: &&Described| {
            (is_output || other.is_output) && other.footprint().may_overlap(&described.footprint())
        };
        if let Some(other) = earlier.iter().find(clashes) {
            return Err(Error::wrong_value(format!(
                "`{name}` overlaps `{}`, and one of them is written",
                other.name
            )));
        }
        earlier.push(described.clone());

        let device = call.stream().device();
        if device.is_emulator() && described.bytes > 0 {
            // SAFETY: a call runs on the emulator only if its tensors are on the CPU, and it owns the mirror.
            let mirror = unsafe { Mirror::new(device, described.clone()) }?;
            described.address = mirror.address();
            call.mirrors.borrow_mut().push(mirror);
        }
        Ok(Self {
            device,
            described,
            access: PhantomData,
        })
    }

    /// Checks the element type, and names what `view` makes.
    fn view<T: Scalar, B: tilewright_host::Access>(
        &self,
        view: impl FnOnce(
            u64,
            &[usize],
            &[usize],
        )
            -> tilewright_host::Result<crate::host::DynTensor<T, kind::Device, B>>,
    ) -> Result<crate::host::DynTensor<T, kind::Device, B>> {
        let Described {
            name,
            dtype,
            address,
            ref shape,
            ref strides,
            ..
        } = self.described;
        if dtype != T::DTYPE {
            return Err(Error::wrong_type(format!(
                "`{name}` must be a tensor of {}, not of {dtype}",
                T::DTYPE
            )));
        }
        let mut tensor = view(address, shape, strides)
            .map_err(|error| Error::wrong_value(format!("`{name}`: {error}")))?;
        tensor.set_name(name);
        Ok(tensor)
    }
}

impl<'a> AnyInput<'a> {
    /// Sees it as a tensor of `T`.
    ///
    /// # Errors
    /// If its elements are of another type, or are not aligned.
    pub fn typed<T: Scalar>(self) -> Result<Input<'a, T>> {
        // SAFETY: the memory is the caller's or a mirror's, and both outlive the call's work.
        self.view(|address, shape, strides| unsafe {
            Input::of_raw_parts(self.device, address, shape, strides)
        })
    }
}

impl<'a> AnyOutput<'a> {
    /// Sees it as a tensor of `T`.
    ///
    /// # Errors
    /// If its elements are of another type or are not aligned, or two indices may share one.
    pub fn typed<T: Scalar>(self) -> Result<Output<'a, T>> {
        // SAFETY: as for an input.
        self.view(|address, shape, strides| unsafe {
            Output::from_raw_parts(self.device, address, shape, strides)
        })
    }
}

impl<'a> Argument<'a> for AnyInput<'a> {
    fn take(given: Given<'a>) -> Result<Self> {
        Self::take(given, false)
    }
}

impl<'a> Argument<'a> for AnyOutput<'a> {
    fn take(given: Given<'a>) -> Result<Self> {
        Self::take(given, true)
    }
}

impl<'a, T: Scalar> Argument<'a> for Input<'a, T> {
    fn take(given: Given<'a>) -> Result<Self> {
        AnyInput::take(given, false)?.typed()
    }
}

impl<'a, T: Scalar> Argument<'a> for Output<'a, T> {
    fn take(given: Given<'a>) -> Result<Self> {
        AnyOutput::take(given, true)?.typed()
    }
}
