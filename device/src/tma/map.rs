//! Tensor maps, derived from a tensor's strides and its shared tile's layout.

use core::any::TypeId;

use tilewright_layout::launch::{ArgumentError, Encoder, GlobalAddress, MapElement, TensorMap};
use tilewright_layout::{Element, Layout, Shape, Strides, bf16, f16};

use super::TmaStorage;
use super::form::{ALIGN, BoxForm, MAX_RANK, MapAxes};

/// Writes the map of the tensor with this address and layout, for the storage `S`.
pub(super) fn encode_map<S: TmaStorage, Extents: Shape, D: Strides<Extents>, E: Encoder>(
    address: GlobalAddress,
    layout: &Layout<Extents, D>,
    encoder: &mut E,
) -> Result<(), E::Error> {
    let (form, axes) = const { (BoxForm::of::<S>(), MapAxes::of::<S, Extents>()) };
    let element_bytes = size_of::<S::Element>();
    let (mut extents, mut strides) = ([1; MAX_RANK], [0; MAX_RANK]);
    for (axis, &mode) in axes.order[..axes.modes].iter().enumerate() {
        (extents[axis], strides[axis]) = (layout.shape().leaf(mode), layout.strides().leaf(mode));
        // A mode that repeats one tile is mapped as that tile.
        if axis >= form.rank && strides[axis] == 0 {
            extents[axis] = extents[axis].min(1);
        }
    }
    let line_bytes = (extents[0] * element_bytes) as u64;
    let mut pitches = [line_bytes.next_multiple_of(ALIGN as u64); MAX_RANK];
    for axis in 1..axes.rank {
        // The stride of an axis with one element is never used, whatever it says.
        pitches[axis] = match extents[axis] {
            1 => pitches[axis - 1],
            _ => strides[axis].saturating_mul(element_bytes) as u64,
        };
    }
    if !extents.contains(&0) {
        if extents[0] > 1 && strides[0] != 1 {
            let (mode, stride) = (axes.order[0], strides[0]);
            return Err(ArgumentError::NotContiguous { mode, stride }.into());
        }
        let check = |what, bytes| ArgumentError::check_alignment(what, bytes, ALIGN as u64);
        check("a matrix's address", address.address)?;
        check("a matrix's leading dimension", pitches[1])?;
        for &pitch in &pitches[2..] {
            check("a batch's stride", pitch)?;
        }
        if S::IS_MUTABLE {
            // TMA stores whole chunks of 16 bytes, and would write past the end of each line.
            check(
                "the contiguous extent of a tensor that TMA stores to",
                line_bytes,
            )?;
        }
    }
    encoder.tensor_map(
        &TensorMap::tiled(
            address,
            element_bytes,
            &extents.map(|extent| extent as u64)[..axes.rank],
            &pitches[1..axes.rank],
            &form.extents.map(|extent| extent as u32)[..axes.rank],
            form.swizzle_bytes as u32,
        )
        .of_type(map_element::<S::Element>()),
    )
}

fn map_element<T: Element>() -> MapElement {
    [
        (TypeId::of::<i32>(), MapElement::I32),
        (TypeId::of::<i64>(), MapElement::I64),
        (TypeId::of::<f16>(), MapElement::F16),
        (TypeId::of::<bf16>(), MapElement::Bf16),
        (TypeId::of::<f32>(), MapElement::F32),
        (TypeId::of::<f64>(), MapElement::F64),
    ]
    .into_iter()
    .find(|&(id, _)| id == TypeId::of::<T>())
    .map_or(MapElement::Unsigned, |(_, element)| element)
}
