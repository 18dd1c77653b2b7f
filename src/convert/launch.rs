//! Chooses and prepares the kernel for one piece.

use tilewright_device::{GlobalTensor, GlobalTensorMut};
use tilewright_host::{DType, Device, Prepared, Result};
use tilewright_kernels::elementwise::{self as stock, AnySourceHost, AnyTargetHost, NumberType};
use tilewright_layout::launch::{DeviceSlice, DeviceSliceMut, GlobalAddress, Kernel};
use tilewright_layout::{Element, Layout, StridedBatch, Tensor};

use super::piece::{Axis, Piece, Side};
use crate::KERNELS;

/// The threads of more blocks than this each take several runs.
const MOST_BLOCKS: usize = 1 << 20;

impl Piece {
    pub(super) fn launch(&self, device: &Device) -> Result<Prepared<'static>> {
        macro_rules! either {
            ($straight:ident, $transposing:ident) => {
                self.launch_runs::<stock::$straight, stock::$transposing, _, _>(device)
            };
        }
        match self.sides.map(|side| side.dtype) {
            [from, to] if from == to => match from.bytes() {
                1 => either!(copy_1_byte, transpose_1_byte),
                2 => either!(copy_2_bytes, transpose_2_bytes),
                4 => either!(copy_4_bytes, transpose_4_bytes),
                8 => either!(copy_8_bytes, transpose_8_bytes),
                16 if self.sides.iter().all(|side| side.start.address % 16 == 0) => {
                    either!(copy_16_bytes, transpose_16_bytes)
                }
                _ => self.launch_any(device),
            },
            [DType::F32, DType::F16] => either!(convert_f32_to_f16, transpose_f32_to_f16),
            [DType::F32, DType::Bf16] => either!(convert_f32_to_bf16, transpose_f32_to_bf16),
            [DType::F16, DType::F32] => either!(convert_f16_to_f32, transpose_f16_to_f32),
            [DType::Bf16, DType::F32] => either!(convert_bf16_to_f32, transpose_bf16_to_f32),
            _ => self.launch_any(device),
        }
    }

    fn launch_runs<Straight, Transposing, T: Element, U: Element>(
        &self,
        device: &Device,
    ) -> Result<Prepared<'static>>
    where
        Straight: Kernel<
            Arguments = (
                GlobalTensor<T, StridedBatch>,
                GlobalTensorMut<U, StridedBatch>,
            ),
        >,
        Transposing: Kernel<Arguments = Straight::Arguments>,
    {
        let modes @ [rows, columns, matrices] = self.modes();
        if self.transposes {
            let width = stock::TILE_ROW_BYTES / size_of::<U>();
            let grid = (
                rows.0.div_ceil(stock::TILE_ROWS),
                columns.0.div_ceil(width),
                matrices.0,
            );
            let arguments = (self.source([columns, rows, matrices])?, self.target(modes)?);
            // SAFETY: each element of the target has one thread, and the source is other memory.
            unsafe { device.prepare::<Transposing>(KERNELS, grid, arguments) }
        } else {
            let runs = columns.0.div_ceil(stock::run_length::<T, U>());
            let blocks = self.blocks::<Straight>(stock::threads_per_row(runs));
            // SAFETY: as above.
            unsafe {
                device.prepare::<Straight>(
                    KERNELS,
                    blocks,
                    (self.source(modes)?, self.target(modes)?),
                )
            }
        }
    }

    fn launch_any(&self, device: &Device) -> Result<Prepared<'static>> {
        let modes = self.modes();
        macro_rules! any_width {
            ($host:ident, $side:literal, $lend:ident) => {
                $host {
                    number_type: number_type(self.sides[$side].dtype),
                    one: self.$lend(modes)?,
                    two: self.$lend(modes)?,
                    four: self.$lend(modes)?,
                    eight: self.$lend(modes)?,
                    sixteen: self.$lend(modes)?,
                }
            };
        }
        let arguments = (
            any_width!(AnySourceHost, 0, source),
            any_width!(AnyTargetHost, 1, target),
            modes.map(|(extent, _)| extent).into(),
        );
        // SAFETY: as in `launch_runs`.
        unsafe {
            device.prepare::<stock::convert_any>(
                KERNELS,
                self.blocks::<stock::convert_any>(modes[1].0),
                arguments,
            )
        }
    }

    /// The axes as a kernel's rows, columns and matrices.
    fn modes(&self) -> [Axis; 3] {
        [1, 0, 2].map(|axis| self.axes.get(axis).copied().unwrap_or((1, [0; 2])))
    }

    /// The blocks that give each row this many threads.
    fn blocks<K: Kernel>(&self, threads_per_row: usize) -> usize {
        let [(rows, _), _, (matrices, _)] = self.modes();
        (rows * threads_per_row * matrices)
            .div_ceil(K::THREADS as usize)
            .min(MOST_BLOCKS)
    }

    /// One side as elements of `E`, or nothing if its own are of another size.
    fn place<E>(&self, side: usize, modes: [Axis; 3]) -> Result<(GlobalAddress, StridedBatch)> {
        let Side { start, dtype } = self.sides[side];
        if dtype.bytes() != size_of::<E>() {
            return Ok((
                GlobalAddress {
                    address: 0,
                    ..start
                },
                Layout::new((0, 0, 0), (0, 0, 0)),
            ));
        }
        Ok((
            start,
            Layout::try_new(
                modes.map(|(extent, _)| extent).into(),
                modes.map(|(_, strides)| strides[side]).into(),
            )?,
        ))
    }

    fn source<E: Element>(
        &self,
        modes: [Axis; 3],
    ) -> Result<Tensor<DeviceSlice<'static, E>, StridedBatch>> {
        let (start, layout) = self.place::<E>(0, modes)?;
        // SAFETY: these are elements of the source, and no `E` is more aligned than they are.
        Ok(Tensor::new(
            unsafe { DeviceSlice::from_raw_parts(start, layout.cosize()) },
            layout,
        )?)
    }

    fn target<E: Element>(
        &self,
        modes: [Axis; 3],
    ) -> Result<Tensor<DeviceSliceMut<'static, E>, StridedBatch>> {
        let (start, layout) = self.place::<E>(1, modes)?;
        // SAFETY: as in `source`. The kernels write only valid values of the target's own type.
        Ok(Tensor::new(
            unsafe { DeviceSliceMut::from_raw_parts(start, layout.cosize()) },
            layout,
        )?)
    }
}

fn number_type(dtype: DType) -> NumberType {
    let bytes = dtype.bytes() as u8;
    match dtype {
        DType::Bool => NumberType::BOOL,
        DType::I8 | DType::I16 | DType::I32 | DType::I64 => NumberType::signed(bytes),
        DType::U8 | DType::U16 | DType::U32 | DType::U64 => NumberType::unsigned(bytes),
        DType::E4m3 => NumberType::E4M3,
        DType::E5m2 => NumberType::E5M2,
        DType::Bf16 => NumberType::BF16,
        DType::F16 | DType::F32 | DType::F64 => NumberType::float(bytes),
        DType::C32 | DType::C64 => NumberType::complex(bytes),
        other => unreachable!("{other} has no conversion"),
    }
}
