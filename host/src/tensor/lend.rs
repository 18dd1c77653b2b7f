//! Lending memory to kernels, under a layout in types, and borrowing other people's.

use tilewright_layout::launch::{DeviceSlice, DeviceSliceMut, GlobalAddress};
use tilewright_layout::{Element, Root, Tensor};

use super::{Access, DynTensor, FromLeaves, TensorView, TensorViewMut, Writable};
use crate::kind::{self, DeviceAccessible, Host};
use crate::memory::Region;
use crate::{Device, Plain, Result};

impl<T: Plain, K: DeviceAccessible, A: Access> DynTensor<T, K, A> {
    /// The device's pointer to its first element, for other libraries. An empty tensor's may be null.
    pub fn device_pointer(&self) -> u64 {
        self.region.device_address()
    }

    fn address(&self) -> GlobalAddress {
        let device = self
            .device()
            .expect("this kind of memory has a device")
            .id();
        GlobalAddress {
            device,
            address: self.device_pointer(),
        }
    }
}

impl<T: Plain + Element, K: DeviceAccessible, A: Access> DynTensor<T, K, A> {
    /// Lends it to a kernel or an operation, with its shape and strides as the layout `L`.
    ///
    /// ```
    /// use tilewright_host::{Device, DeviceTensor, Order};
    /// use tilewright_layout::{ColumnMajor, Multiple, RowMajor};
    ///
    /// let matrix = DeviceTensor::<f32>::zeros_pitched(&Device::from_env()?, [3, 5], Order::RowMajor)?;
    /// let lent = matrix.lend::<RowMajor<usize, usize, Multiple<4>>>()?;
    /// assert_eq!(lent.descriptor().to_string(), "(3,5):(32,1)");
    /// assert!(matrix.lend::<ColumnMajor>().is_err());
    /// # Ok::<(), tilewright_host::Error>(())
    /// ```
    ///
    /// # Errors
    /// If its rank, an extent or a stride is not what `L` states.
    pub fn lend<L: FromLeaves + Root>(&self) -> Result<Tensor<DeviceSlice<'_, T>, L>> {
        Ok(Tensor::new(self.device_slice(), self.region.to_layout()?)?)
    }

    /// As [`lend`](Self::lend), for writing.
    ///
    /// # Errors
    /// As `lend`.
    pub fn lend_mut<L: FromLeaves + Root>(&mut self) -> Result<Tensor<DeviceSliceMut<'_, T>, L>>
    where
        A: Writable,
    {
        let layout = self.region.to_layout()?;
        Ok(Tensor::new(self.device_slice_mut(), layout)?)
    }

    /// Its memory from the first element to the last, over which [`Tensor::new`] lays any descriptor.
    pub fn device_slice(&self) -> DeviceSlice<'_, T> {
        // SAFETY: the span is inside the buffer, which this borrow covers.
        unsafe { DeviceSlice::from_raw_parts(self.address(), self.region.geometry.span()) }
    }

    /// As [`device_slice`](Self::device_slice), for writing.
    pub fn device_slice_mut(&mut self) -> DeviceSliceMut<'_, T>
    where
        A: Writable,
    {
        // SAFETY: the span is inside the buffer, which this borrow covers.
        unsafe { DeviceSliceMut::from_raw_parts(self.address(), self.region.geometry.span()) }
    }
}

impl<T: Plain + Element, A: Access> DynTensor<T, Host, A> {
    /// Sees it as a tensor of the layout `L`, with all the views that kernels have.
    ///
    /// # Errors
    /// If its rank, an extent or a stride is not what `L` states.
    pub fn typed<L: FromLeaves + Root>(&self) -> Result<Tensor<&[T], L>> {
        Ok(Tensor::new(self.span(), self.region.to_layout()?)?)
    }

    /// As [`typed`](Self::typed), for writing.
    ///
    /// # Errors
    /// As `typed`.
    pub fn typed_mut<L: FromLeaves + Root>(&mut self) -> Result<Tensor<&mut [T], L>>
    where
        A: Writable,
    {
        let layout = self.region.to_layout()?;
        Ok(Tensor::new(self.span_mut(), layout)?)
    }
}

impl<T: Plain> TensorViewMut<'_, T, kind::Device> {
    /// Borrows device memory that someone else owns, such as a PyTorch tensor's.
    ///
    /// ```
    /// use tilewright_host::{Device, DeviceTensor, TensorViewMut};
    ///
    /// let device = Device::from_env()?;
    /// let owner = DeviceTensor::<f32>::zeros(&device, &[4])?;
    /// // SAFETY: the owner outlives the view, and is left alone meanwhile.
    /// unsafe { TensorViewMut::from_raw_parts(&device, owner.device_pointer(), &[2], &[3]) }?.fill(1.0_f32)?;
    /// assert_eq!(owner.to_vec()?, [1.0, 0.0, 0.0, 1.0]);
    /// # Ok::<(), tilewright_host::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the pointer is misaligned, or two indices may share an element.
    ///
    /// # Safety
    /// From the first element to the last, the memory must hold valid `T`s on `device`. It must stay
    /// allocated while the view lives, and while any work or sequence that was given it can run.
    pub unsafe fn from_raw_parts(
        device: &Device,
        pointer: u64,
        shape: &[usize],
        strides: &[usize],
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        let region =
            unsafe { TensorView::<T, _>::of_raw_parts(device, pointer, shape, strides) }?.region;
        region.geometry.check_distinct()?;
        // SAFETY: as above, and no two indices share an element.
        Ok(unsafe { Self::from_region(region) })
    }
}

impl<T: Plain> TensorView<'_, T, kind::Device> {
    /// As [`TensorViewMut::from_raw_parts`], for reading. The strides may repeat elements.
    ///
    /// # Errors
    /// If the pointer is misaligned.
    ///
    /// # Safety
    /// As `from_raw_parts`.
    pub unsafe fn of_raw_parts(
        device: &Device,
        pointer: u64,
        shape: &[usize],
        strides: &[usize],
    ) -> Result<Self> {
        Region::element_bytes::<T>();
        let region = Region::foreign(
            device,
            pointer,
            std::alloc::Layout::new::<T>(),
            shape,
            strides,
        )?;
        // SAFETY: the caller's promise.
        Ok(unsafe { Self::from_region(region) })
    }
}
