//! Barriers, mbarriers, fences and exchanges within a warp.

use super::atomic::{COMBINES, combine};
use super::decoder::{Decoded, Decoder, WORD, formula};
use super::memory::strength;
use crate::program::{
    Barrier, Collective, MbarrierOp, Op, ProxyFence, Scope, Shuffle, Space, Strength, Vote,
};

/// What an arrival at a barrier and a wait for it have, unless they say otherwise.
pub(super) const ORDERING: Strength = Strength {
    scope: Some(Scope::Block),
    acquires: true,
    releases: true,
};

pub(super) fn barrier(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    if d.flag("warp") && d.flag("sync") {
        return d.sources(1, WORD).map(|()| Op::WarpBarrier);
    }
    let aligned = d.flag("aligned") || d.name() == "bar";
    if d.flag("cluster") {
        let releases = strength(d, ORDERING).releases;
        return match d.one_of(&["arrive", "wait"]) {
            Some("arrive") => Ok(Op::ClusterArrive { releases }),
            other => d.required(other).map(|_| Op::ClusterWait),
        };
    }
    d.ignore(&["cta"]);
    let kind = d.one_of(&["sync", "arrive", "red"]);
    let kind = d.required(kind)?;
    let mut vote = None;
    if kind == "red" {
        let found = d.choice(&[("popc", Vote::Count), ("and", Vote::All), ("or", Vote::Any)]);
        vote = Some(d.required(found)?);
        d.data_type()?;
        d.target()?;
    }
    let counted = kind == "arrive" || d.remaining().len() > 1 + usize::from(vote.is_some());
    d.sources(1 + usize::from(counted), WORD)?;
    let reduction = vote
        .map(|vote| d.predicate().map(|predicate| (vote, predicate)))
        .transpose()?;
    Ok(Op::Barrier(Barrier {
        waits: kind != "arrive",
        aligned,
        reduction,
    }))
}

pub(super) fn mbarrier(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    let space = d.space();
    let mut strength = strength(d, ORDERING);
    d.ignore(&["b64", "noComplete"]);
    let kind = d.modifier(Some);
    let op = match d.required(kind)? {
        "init" => MbarrierOp::Init,
        "inval" => MbarrierOp::Invalidate,
        "expect_tx" => MbarrierOp::ExpectBytes,
        "complete_tx" => MbarrierOp::CompleteBytes,
        kind @ ("arrive" | "arrive_drop") => MbarrierOp::Arrive {
            expects_bytes: d.flag("expect_tx"),
            drops: kind == "arrive_drop",
        },
        "test_wait" | "try_wait" => MbarrierOp::Wait {
            parity: d.flag("parity"),
        },
        // An arrival's token has the pending count in its upper half.
        "pending_count" => return d.compute(1, WORD, formula(|[token, ..]| token >> 32)),
        _ => return d.required(None),
    };
    if matches!(op, MbarrierOp::Arrive { .. } | MbarrierOp::Wait { .. }) {
        d.target()?;
    }
    strength.releases &= matches!(op, MbarrierOp::Arrive { .. });
    let address = d.address(space)?;
    match op {
        MbarrierOp::Invalidate => {}
        MbarrierOp::Arrive {
            expects_bytes: false,
            ..
        } if d.remaining().is_empty() => {
            let once = d.constant(1);
            d.sources.push(once);
        }
        // The operand after the phase is a time limit.
        MbarrierOp::Wait { .. } => d.sources(d.remaining().len().clamp(1, 2), WORD)?,
        _ => d.sources(1, WORD)?,
    }
    Ok(Op::Mbarrier(address, op, strength))
}

pub(super) fn fence(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    let op = if d.flag("proxy") {
        match d.one_of(&["async", "async::generic", "tensormap::generic"]) {
            Some("async") => Op::ProxyFence(match d.space() {
                Space::Generic => ProxyFence::Async,
                Space::Global => ProxyFence::AsyncGlobal,
                _ => ProxyFence::AsyncShared,
            }),
            Some("async::generic") => Op::ProxyFence(ProxyFence::AsyncShared),
            Some(_) if d.flag("release") => Op::ProxyFence(ProxyFence::ReleaseMaps),
            Some(_) => Op::ProxyFence(ProxyFence::AcquireMaps),
            // No memory here has two addresses.
            None => Op::Nothing,
        }
    } else if d.flag("mbarrier_init") {
        Op::InitializationFence
    } else {
        // What `membar.gl`, `fence.sc` and a fence with no semantics have.
        let full = Strength {
            scope: Some(Scope::Gpu),
            acquires: true,
            releases: true,
        };
        Op::Fence(strength(d, full))
    };
    d.ignore_rest().map(|_| op)
}

pub(super) fn collective(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    if d.name() == "activemask" {
        d.data_type()?;
        return d.target().map(|()| Op::ActiveMask);
    }
    let synchronises = d.one_of(&["sync"]);
    d.required(synchronises)?;
    d.two_targets()?;
    let collective = match d.name() {
        "elect" => Collective::Elect,
        "shfl" => {
            let mode = d.choice(&[
                ("up", Shuffle::Up),
                ("down", Shuffle::Down),
                ("bfly", Shuffle::Butterfly),
                ("idx", Shuffle::Index),
            ]);
            d.data_type()?;
            d.sources(3, WORD)?;
            Collective::Shuffle(d.required(mode)?)
        }
        "vote" => {
            let mode = d.choice(&[
                ("all", Vote::All),
                ("any", Vote::Any),
                ("uni", Vote::Uniform),
                ("ballot", Vote::Ballot),
            ]);
            d.data_type()?;
            Collective::Vote(d.required(mode)?, d.predicate()?)
        }
        "match" => {
            let (mode, element) = (d.one_of(&["any", "all"]), d.scalar()?);
            d.sources(1, element)?;
            Collective::Match {
                all: d.required(mode)? == "all",
                element,
            }
        }
        _ => {
            let (operation, element) = (d.choice(&COMBINES), d.data_type()?);
            d.sources(1, element.scalar)?;
            Collective::Reduce(combine(d.required(operation)?, element, false))
        }
    };
    d.sources(1, WORD)?;
    Ok(Op::Collective(collective))
}
