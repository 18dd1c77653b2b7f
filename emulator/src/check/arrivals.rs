//! Who arrived in one phase of a barrier, to tell whether a thread can know that it is over.

use super::{Actor, Order, Stamp};
use crate::lanes::{self, Mask};

/// The latest arrival of each warp.
#[derive(Default)]
pub(crate) struct Arrivals(Vec<Arrival>);

struct Arrival {
    actor: Actor,
    lanes: Mask,
    time: u32,
}

impl Arrivals {
    /// `lanes` of the warp of `actor` arrive now.
    pub(crate) fn add(&mut self, order: &Order, actor: Actor, lanes: Mask) {
        let time = order.time(actor.warp.into());
        let arrival = Arrival { actor, lanes, time };
        match self.0.iter_mut().find(|old| old.actor.warp == actor.warp) {
            Some(old) => *old = arrival,
            None => self.0.push(arrival),
        }
    }

    pub(crate) fn of_warp(&self, warp: u16) -> Option<Actor> {
        let mut actors = self.0.iter().map(|arrival| arrival.actor);
        actors.find(|actor| actor.warp == warp)
    }

    /// Another warp's arrival that none of `observers`, in the warp of `actor`, has in its past.
    pub(crate) fn unknown(&self, order: &Order, actor: Actor, observers: Mask) -> Option<Actor> {
        let is_known = |arrival: &Arrival| {
            let (warp, stamp) = (arrival.actor.warp, Stamp::Thread(arrival.time));
            warp == actor.warp
                || lanes::each(observers).any(|lane| {
                    let observer = Actor {
                        lane: lane as u8,
                        ..actor
                    };
                    order.unfinished(warp, arrival.lanes, stamp, observer) != arrival.lanes
                })
        };
        let unknown = self.0.iter().find(|arrival| !is_known(arrival));
        unknown.map(|arrival| arrival.actor)
    }
}
