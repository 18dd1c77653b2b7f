//! Asynchronous copies: `cp.async`, the bulk copies of TMA, `st.async` and `red.async`.

use super::atomic::COMBINES;
use super::decoder::{Decoded, Decoder, WORD, expect_count, malformed, unsupported};
use super::memory::{cache_hints, strength, vector_length};
use super::names::Binding;
use super::sync::ORDERING;
use crate::numeric::Type;
use crate::parse::Operand;
use crate::program::{
    BulkOp, BulkRegion, CopyOp, MbarrierOp, Op, PeerSource, PeerWrite, Reduction, Space, Strength,
};

const SIGNALS: &str = "mbarrier::complete_tx::bytes";

pub(super) fn decode(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    d.ignore(&["async"]);
    if d.flag("bulk") {
        return bulk(d);
    }
    if d.flag("mbarrier") {
        d.ignore(&["arrive", "b64"]);
        let (space, counted) = (d.space(), d.flag("noinc"));
        return Ok(Op::Mbarrier(
            d.address(space)?,
            MbarrierOp::ArriveAfterCopies { counted },
            ORDERING,
        ));
    }
    Ok(Op::Copy(
        match d.one_of(&["commit_group", "wait_group", "wait_all"]) {
            Some("commit_group") => CopyOp::Commit,
            Some("wait_group") => CopyOp::Wait {
                commit: false,
                keep: d.immediate()? as usize,
            },
            Some(_) => CopyOp::Wait {
                commit: true,
                keep: 0,
            },
            None => start(d)?,
        },
    ))
}

fn start(d: &mut Decoder<'_, '_, '_>) -> Decoded<CopyOp> {
    let bypasses_l1 = d.flag("cg");
    let has_policy = cache_hints(d);
    let spaces = (d.space(), d.space());
    d.required((spaces == (Space::Shared, Space::Global)).then_some(()))?;
    let (target, source, size) = (
        d.address(Space::Shared)?,
        d.address(Space::Global)?,
        d.immediate()?,
    );
    if !matches!((size, bypasses_l1), (4 | 8, false) | (16, _)) {
        return malformed(format!("it cannot copy {size} bytes"));
    }
    let (mut read, mut ignore) = (d.constant(size), None);
    if d.remaining().len() > usize::from(has_policy) {
        // A count of bytes has 32 bits, so anything narrower is a predicate.
        let is_predicate = match d.remaining()[0] {
            Operand::Name { name, .. } => matches!(d.find(name)?, Binding::Register(_, 8)),
            ref other => matches!(other, Operand::Not(_)),
        };
        if is_predicate {
            ignore = Some(d.predicate()?);
        } else {
            read = d.value()?;
        }
    }
    d.sources = vec![read];
    if has_policy {
        d.value()?;
    }
    Ok(CopyOp::Start {
        target,
        source,
        size: size as usize,
        ignore,
    })
}

/// `st.async` and `red.async`.
pub(super) fn to_peer(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    let (space, signals) = (d.space(), d.flag(SIGNALS));
    strength(d, Strength::default());
    let (length, element) = (vector_length(d), d.data_type()?);
    let combine = d.choice(&COMBINES);
    let is_known =
        signals && length * element.bytes() <= 16 && combine.is_some() == (d.name() == "red");
    d.required(is_known.then_some(()))?;
    let target = d.address(space)?;
    d.vector_source(element.scalar)?;
    expect_count(d.sources.len(), length)?;
    Ok(Op::Peer(PeerWrite {
        target,
        source: PeerSource::Registers(element),
        barrier: d.address(space)?,
        reduction: combine.map(|combine| Reduction {
            combine,
            element: Some(element),
        }),
    }))
}

fn reduction(d: &mut Decoder<'_, '_, '_>) -> Option<Reduction> {
    d.flag("reduce").then(|| {
        Some(Reduction {
            combine: d.choice(&COMBINES)?,
            element: d.modifier(Type::parse),
        })
    })?
}

fn bulk(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    match d.one_of(&["commit_group", "wait_group", "prefetch"]) {
        Some("commit_group") => return Ok(Op::Bulk(BulkOp::Commit)),
        Some("wait_group") => {
            return Ok(Op::Bulk(BulkOp::Wait {
                only_reads: d.flag("read"),
                keep: d.immediate()? as usize,
            }));
        }
        Some(_) => return d.ignore_rest(),
        None => {}
    }
    if d.modifier(|word| word.starts_with("im2col::").then_some(()))
        .is_some()
    {
        return unsupported("TMA's wide im2col modes");
    }
    let mode = d.one_of(&["tile", "im2col", "im2col_no_offs"]);
    let is_im2col = mode.is_some_and(|mode| mode != "tile");
    d.ignore(&["tensor", "noftz"]);
    let rank = d.choice(&[("1d", 1), ("2d", 2), ("3d", 3), ("4d", 4), ("5d", 5)]);
    if is_im2col && rank < Some(3) {
        return malformed("the im2col mode needs a tensor of 3 to 5 dimensions");
    }
    let has_policy = cache_hints(d);
    let region = |d: &mut Decoder<'_, '_, '_>, space| match rank {
        Some(rank) if is_im2col => Ok(BulkRegion::Im2col(d.address(Space::Generic)?, rank)),
        Some(_) => d.address(Space::Generic).map(BulkRegion::Tensor),
        None => d.address(space).map(BulkRegion::Linear),
    };
    let size = |d: &mut Decoder<'_, '_, '_>| {
        d.sources(usize::from(rank.is_none()), WORD)?;
        expect_count(d.sources.len(), rank.unwrap_or(1))
    };
    let op = match (d.space(), d.space()) {
        (space @ (Space::Shared | Space::SharedCluster), Space::Global) if d.flag(SIGNALS) => {
            let (shared, from) = (d.address(space)?, region(d, Space::Global)?);
            size(d)?;
            let barrier = d.address(space)?;
            if mode == Some("im2col_no_offs") {
                return malformed("a load takes `.im2col`, not `.im2col_no_offs`");
            } else if let BulkRegion::Im2col(_, rank) = from {
                expect_count(d.vector_source(WORD)?, rank - 2)?;
            }
            let multicast = d
                .flag("multicast::cluster")
                .then(|| d.value())
                .transpose()?;
            BulkOp::Load {
                shared,
                from,
                barrier,
                multicast,
            }
        }
        (Space::Global, Space::Shared) if d.flag("bulk_group") => {
            if mode == Some("im2col") {
                return malformed("a store takes `.im2col_no_offs`, not `.im2col`");
            }
            let (to, shared) = (region(d, Space::Global)?, d.address(Space::Shared)?);
            size(d)?;
            let reduction = reduction(d);
            BulkOp::Store {
                shared,
                to,
                reduction,
            }
        }
        (Space::SharedCluster, Space::Shared) if rank.is_none() && d.flag(SIGNALS) => {
            let (target, source) = (d.address(Space::SharedCluster)?, d.address(Space::Shared)?);
            size(d)?;
            let reduction = reduction(d);
            d.required(reduction.map_or(Some(()), |reduction| reduction.element.map(drop)))?;
            return Ok(Op::Peer(PeerWrite {
                target,
                source: PeerSource::Shared(source),
                barrier: d.address(Space::SharedCluster)?,
                reduction,
            }));
        }
        _ => return d.required(None),
    };
    if has_policy {
        d.value()?;
    }
    Ok(Op::Bulk(op))
}
