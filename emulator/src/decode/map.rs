//! The instructions that change tensor maps.

use super::decoder::{Decoded, Decoder, WORD, malformed};
use crate::program::{MapOp, Op, Space};
use crate::tensor_map::MapField;

pub(super) fn decode(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    if d.flag("cp_fenceproxy") {
        let (to, from) = (d.address(Space::Global)?, d.address(Space::Shared)?);
        return match d.immediate()? {
            128 => d
                .ignore_rest()
                .map(|_| Op::Map(MapOp::Publish { to, from })),
            size => malformed(format!("a tensor map has 128 bytes, not {size}")),
        };
    }
    d.ignore(&["replace", "tile", "b1024"]);
    let (field, space) = (d.modifier(MapField::parse), d.space());
    let (field, bits) = (d.required(field)?, 8 * d.scalar()?.bytes() as u32);
    let map = d.address(space)?;
    if field.count() == 1 {
        let first = d.constant(0);
        d.sources.push(first);
    }
    d.sources(2 - d.sources.len().min(1), WORD)?;
    Ok(Op::Map(MapOp::Replace { map, field, bits }))
}
