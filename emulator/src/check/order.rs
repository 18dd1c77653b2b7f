//! Happens-before among the threads of a cluster. A warp's lanes count time together.

use std::rc::Rc;

use super::{Actor, Clock};
use crate::lanes::{self, Mask};

/// When an access is over.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stamp {
    /// At this time of the threads that made it.
    Thread(u32),
    Agent {
        agent: u32,
        time: u32,
    },
    /// A copy that has not landed. Copies from the same `origin` write the same values.
    InFlight {
        origin: Option<u32>,
    },
}

pub(crate) struct Order {
    warps: Vec<WarpOrder>,
    entries: u32,
}

struct WarpOrder {
    time: u32,
    /// When all the lanes last synchronised; keeping it here saves a new clock each time.
    converged: u32,
    /// Lanes share a clock until they synchronise separately.
    known: [Rc<Clock>; 32],
    /// The time and lanes of each `fence.proxy.async`.
    fences: Vec<(u32, Mask)>,
}

/// What a thread knew at one moment. A bulk copy keeps its thread's from when it started.
#[derive(Clone)]
pub(crate) struct Viewpoint {
    pub(crate) actor: Actor,
    known: Rc<Clock>,
    time: u32,
    converged: u32,
}

impl Viewpoint {
    /// Whether this entry's `time` is in its past. `cluster` is none for its own.
    pub(super) fn has_seen(&self, cluster: Option<u32>, entry: usize, time: u32) -> bool {
        let (warp, lane) = (usize::from(self.actor.warp), usize::from(self.actor.lane));
        time <= match cluster {
            Some(cluster) => self.known.get_in(cluster, entry),
            None if entry == 32 * warp + lane => self.time,
            None if entry / 32 == warp => self.known.get(entry).max(self.converged),
            None => self.known.get(entry),
        }
    }
}

impl WarpOrder {
    fn tick(&mut self) -> u32 {
        self.time = self.time.saturating_add(1);
        self.time - 1
    }

    /// Splits `mask` into the sets of lanes that share a clock.
    fn classes(&self, mask: Mask) -> impl Iterator<Item = Mask> + use<> {
        lanes::groups(
            mask,
            self.known.each_ref().map(|clock| Rc::as_ptr(clock) as u64),
        )
        .map(|(_, class)| class)
    }
}

impl Order {
    pub(crate) fn new(warps: usize) -> Self {
        let start = Rc::new(Clock::default());
        let warp = |_| WarpOrder {
            time: 1,
            converged: 0,
            known: std::array::from_fn(|_| start.clone()),
            fences: Vec::new(),
        };
        Self {
            warps: (0..warps).map(warp).collect(),
            entries: 32 * warps as u32,
        }
    }

    pub(crate) fn new_agent(&mut self) -> u32 {
        self.entries += 1;
        self.entries - 1
    }

    pub(crate) fn time(&self, warp: usize) -> u32 {
        self.warps[warp].time
    }

    pub(crate) fn viewpoint(&self, actor: Actor) -> Viewpoint {
        let order = &self.warps[usize::from(actor.warp)];
        Viewpoint {
            actor,
            known: order.known[usize::from(actor.lane)].clone(),
            time: order.time,
            converged: order.converged,
        }
    }

    /// The viewpoint of work that `actor` starts now, which does not see what the thread does next.
    pub(crate) fn fork(&mut self, actor: Actor) -> Viewpoint {
        let viewpoint = self.viewpoint(actor);
        self.warps[usize::from(actor.warp)].tick();
        viewpoint
    }

    /// Whether `actor` has seen `agent` get as far as `time`.
    pub(crate) fn has_observed(&self, actor: Actor, agent: u32, time: u32) -> bool {
        self.unseen(actor.warp, 1, Stamp::Agent { agent, time }, actor) == 0
    }

    /// Adds all that these lanes have done or seen to `clock`.
    pub(crate) fn release(&mut self, warp: usize, mask: Mask, clock: &mut Clock) {
        let order = &mut self.warps[warp];
        order
            .classes(mask)
            .for_each(|class| clock.join(&order.known[lanes::first(class)]));
        let now = order.tick();
        for (lane, entry) in clock.entries(32 * warp, 32).iter_mut().enumerate() {
            *entry = (*entry).max(if mask >> lane & 1 != 0 {
                now
            } else {
                order.converged
            });
        }
    }

    fn learn(&mut self, warp: usize, mask: Mask, change: impl Fn(&mut Clock)) {
        for class in self.warps[warp].classes(mask) {
            let mut clock = Clock::clone(&self.warps[warp].known[lanes::first(class)]);
            change(&mut clock);
            self.adopt(warp, class, &Rc::new(clock));
        }
    }

    pub(crate) fn acquire(&mut self, warp: usize, mask: Mask, clock: &Clock) {
        self.learn(warp, mask, |known| known.join(clock));
    }

    /// These lanes have waited for `agent` to get as far as `time`.
    pub(crate) fn observe(&mut self, warp: usize, mask: Mask, agent: u32, time: u32) {
        self.learn(warp, mask, |known| known.raise(agent, time));
    }

    /// Acquires a clock that these lanes have just released into.
    pub(crate) fn adopt(&mut self, warp: usize, mask: Mask, clock: &Rc<Clock>) {
        lanes::each(mask).for_each(|lane| self.warps[warp].known[lane] = clock.clone());
    }

    pub(crate) fn synchronize(&mut self, warp: usize, mask: Mask) {
        let order = &mut self.warps[warp];
        if order
            .known
            .iter()
            .all(|clock| Rc::ptr_eq(clock, &order.known[0]))
            && mask == Mask::MAX
        {
            order.converged = order.tick();
        } else {
            let mut clock = Clock::default();
            self.release(warp, mask, &mut clock);
            self.adopt(warp, mask, &Rc::new(clock));
        }
    }

    pub(crate) fn proxy_fence(&mut self, warp: usize, mask: Mask) {
        let order = &mut self.warps[warp];
        let now = order.tick();
        order.fences.push((now, mask));
    }

    /// The lanes of `mask` whose access is not in the past of `observer`.
    #[inline]
    pub(super) fn unseen(&self, warp: u16, mut mask: Mask, stamp: Stamp, observer: Actor) -> Mask {
        let order = &self.warps[usize::from(observer.warp)];
        let known = &order.known[usize::from(observer.lane)];
        match stamp {
            Stamp::InFlight { .. } => mask,
            Stamp::Agent { agent, time } if known.get(agent as usize) >= time => 0,
            Stamp::Agent { .. } => mask,
            Stamp::Thread(time) => {
                if warp == observer.warp {
                    mask &= if time <= order.converged {
                        0
                    } else {
                        !(1 << observer.lane)
                    };
                }
                let late = lanes::each(mask)
                    .filter(|lane| known.get(32 * usize::from(warp) + lane) < time);
                late.fold(0, |unseen, lane| unseen | 1 << lane)
            }
        }
    }

    /// Whether a lane of `mask` made a proxy fence after `time` that `observer` has seen.
    pub(super) fn is_fenced(&self, warp: u16, mask: Mask, time: u32, observer: Actor) -> bool {
        let fences = &self.warps[usize::from(warp)].fences;
        let later = &fences[fences.partition_point(|&(fence, _)| fence < time)..];
        later.iter().any(|&(fence, fenced)| {
            self.unseen(warp, fenced & mask, Stamp::Thread(fence), observer) != fenced & mask
        })
    }
}
