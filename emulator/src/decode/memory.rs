//! Loads, stores, and conversions between address spaces.

use super::decoder::{Decoded, Decoder, WORD, expect_count, formula};
use crate::program::{Access, Constant, Scope, Space, Special, Strength};
use crate::program::{LOCAL_WINDOW, Op, PARAMETER_WINDOW, RANK_SHIFT, SHARED_WINDOW};

const SCOPES: [(&str, Scope); 4] = [
    ("cta", Scope::Block),
    ("cluster", Scope::Cluster),
    ("gpu", Scope::Gpu),
    ("sys", Scope::Gpu),
];

/// Drops cache hints, and returns whether one of them adds a policy operand.
pub(super) fn cache_hints(d: &mut Decoder<'_, '_, '_>) -> bool {
    let has_policy = d.flag("L2::cache_hint");
    d.ignore(&["ca", "cg", "cs", "lu", "cv", "wb", "wt"]);
    while d
        .modifier(|word| (word.starts_with("L1::") || word.starts_with("L2::")).then_some(()))
        .is_some()
    {}
    has_policy
}

/// The scope and the semantics that the instruction states, or else those of `default`.
pub(super) fn strength(d: &mut Decoder<'_, '_, '_>, default: Strength) -> Strength {
    let scope = d.choice(&SCOPES);
    d.ignore(&["mmio", "weak"]);
    let stated = d.choice(&[
        ("volatile", (false, false)),
        ("relaxed", (false, false)),
        ("acquire", (true, false)),
        ("release", (false, true)),
        ("acq_rel", (true, true)),
    ]);
    let (acquires, releases) = stated.unwrap_or((default.acquires, default.releases));
    Strength {
        scope: scope.or(stated.map(|_| Scope::Gpu)).or(default.scope),
        acquires,
        releases,
    }
}

pub(super) fn vector_length(d: &mut Decoder<'_, '_, '_>) -> usize {
    d.choice(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1)
}

fn window(space: Space) -> u64 {
    match space {
        Space::Shared | Space::SharedCluster => SHARED_WINDOW,
        Space::Local => LOCAL_WINDOW,
        Space::Parameter => PARAMETER_WINDOW,
        Space::Generic | Space::Global | Space::Constant => 0,
    }
}

pub(super) fn decode(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    const RANK: u64 = 0xff << RANK_SHIFT;
    let space = d.space();
    let start = window(space);
    match d.name() {
        "ld" | "ldu" | "st" => access(d, space),
        "cvta" => {
            let t = d.scalar()?;
            let offset = if d.flag("to") {
                start.wrapping_neg()
            } else {
                start
            };
            d.compute(
                1,
                t,
                formula(move |[a, ..]| t.extend(a).wrapping_add(offset)),
            )
        }
        "isspacep" => {
            let rank = d.names.constant(Constant::Special(Special::Rank, 0));
            d.sources.push(rank);
            let inside = move |[rank, a, ..]: [u64; 4]| match space {
                Space::Shared => a >> RANK_SHIFT == (start >> RANK_SHIFT) + rank,
                Space::Global | Space::Constant => {
                    ![SHARED_WINDOW, LOCAL_WINDOW].contains(&(a >> 32 << 32))
                }
                _ => a >> 32 == start >> 32,
            };
            d.compute(1, WORD, formula(move |operands| inside(operands).into()))
        }
        "mapa" => {
            let t = d.scalar()?;
            d.compute(
                2,
                t,
                formula(|[a, rank, ..]| a & !RANK | WORD.extend(rank).min(0xff) << RANK_SHIFT),
            )
        }
        "getctarank" => {
            let t = d.scalar()?;
            d.compute(1, t, formula(|[a, ..]| (a & RANK) >> RANK_SHIFT))
        }
        _ => d.ignore_rest(),
    }
}

fn access(d: &mut Decoder<'_, '_, '_>, space: Space) -> Decoded {
    let (is_read_only, has_policy) = (d.flag("nc"), cache_hints(d));
    let strength = strength(d, Strength::default());
    let (length, element) = (vector_length(d), d.data_type()?);
    if length * element.bytes() > 16 {
        return d.required(None);
    }
    let op = if d.name() == "st" {
        let address = d.address(space)?;
        d.vector_source(element.scalar)?;
        expect_count(d.sources.len(), length)?;
        Op::Store(Access {
            address,
            element,
            strength,
            is_read_only,
        })
    } else {
        expect_count(d.vector_target()?, length)?;
        Op::Load(Access {
            address: d.address(space)?,
            element,
            strength,
            is_read_only,
        })
    };
    if has_policy {
        d.value()?;
    }
    Ok(op)
}
