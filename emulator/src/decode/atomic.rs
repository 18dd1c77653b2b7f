//! Atomics and reductions.

use super::decoder::{Decoded, Decoder, expect_count};
use super::float::extreme;
use super::memory::{cache_hints, strength, vector_length};
use crate::numeric::{Format, Scalar, Type};
use crate::program::{Access, Combine, Op, SINK, Scope, Space, Strength, Update};

pub(super) const COMBINES: [(&str, Combine); 10] = [
    ("add", Combine::Add),
    ("min", Combine::Min),
    ("max", Combine::Max),
    ("and", Combine::And),
    ("or", Combine::Or),
    ("xor", Combine::Xor),
    ("inc", Combine::Increment),
    ("dec", Combine::Decrement),
    ("exch", Combine::Exchange),
    ("cas", Combine::CompareAndSwap),
];

pub(super) fn decode(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    let (space, has_policy) = (d.space(), cache_hints(d));
    let relaxed = Strength {
        scope: Some(Scope::Gpu),
        ..Strength::default()
    };
    let (strength, reads) = (strength(d, relaxed), d.name() == "atom");
    let (length, element, operation) = (vector_length(d), d.data_type()?, d.choice(&COMBINES));
    let operation = d.required(operation)?;
    d.ignore(&["noftz"]);
    if length * element.bytes() > 16 {
        return d.required(None);
    }
    if reads {
        expect_count(d.vector_target()?, length)?;
    } else {
        d.targets = vec![SINK; length];
    }
    let address = d.address(space)?;
    d.vector_source(element.scalar)?;
    expect_count(d.sources.len(), length)?;
    if operation == Combine::CompareAndSwap {
        d.sources(1, element.scalar)?;
    }
    if has_policy {
        d.value()?;
    }
    let flush = !matches!(space, Space::Shared | Space::SharedCluster);
    Ok(Op::Atomic {
        access: Access {
            address,
            element,
            strength,
            is_read_only: false,
        },
        update: combine(operation, element, flush),
        reads,
    })
}

/// The update that an atomic makes. In global memory an f32 sum has `flush`ed subnormals.
pub(crate) fn combine(operation: Combine, element: Type, flush: bool) -> Update {
    let t = element.scalar;
    let one = move |[old, b, c]: [u64; 3]| match (operation, t) {
        (Combine::Add, Scalar::Float(format)) => {
            let clean = |x| {
                if flush && format == Format::F32 {
                    format.flush(x)
                } else {
                    x
                }
            };
            clean(format.nearest(format.value(clean(old)) + format.value(clean(b))))
        }
        (Combine::Min | Combine::Max, Scalar::Float(format)) => {
            extreme(format, operation == Combine::Max, false, old, b)
        }
        (Combine::Add, _) => old.wrapping_add(b),
        (Combine::Min, _) => t.integer(old).min(t.integer(b)) as u64,
        (Combine::Max, _) => t.integer(old).max(t.integer(b)) as u64,
        (Combine::And, _) => old & b,
        (Combine::Or, _) => old | b,
        (Combine::Xor, _) => old ^ b,
        (Combine::Increment, _) if t.extend(old) >= t.extend(b) => 0,
        (Combine::Increment, _) => old.wrapping_add(1),
        (Combine::Decrement, _) if (1..=t.extend(b)).contains(&t.extend(old)) => old - 1,
        (Combine::Decrement | Combine::Exchange, _) => b,
        (Combine::CompareAndSwap, _) if t.extend(old) == t.extend(b) => c,
        (Combine::CompareAndSwap, _) => old,
    };
    Box::new(move |old, b, c| element.map([old, b, c], one))
}
