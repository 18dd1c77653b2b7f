//! Happens-before among the threads of a cluster. A warp's lanes count time together.

use std::rc::Rc;

use super::{Actor, Clock, Layer};
use crate::lanes::{self, Mask};
use crate::program::ProxyFence;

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
    warps_per_block: usize,
    entries: u32,
}

struct WarpOrder {
    time: u32,
    /// When all the lanes last synchronised; keeping it here saves a new clock each time.
    converged: u32,
    /// Lanes share a clock until they synchronise separately.
    known: [Rc<Clock>; 32],
    /// The time of each lane's latest `fence.mbarrier_init`.
    initialized: [u32; 32],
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
    pub(super) fn has_seen(
        &self,
        layer: Layer,
        cluster: Option<u32>,
        entry: usize,
        time: u32,
    ) -> bool {
        let is_own_warp = layer == Layer::Visible && entry / 32 == usize::from(self.actor.warp);
        time <= match cluster {
            Some(cluster) => self.known.get_in(layer, cluster, entry),
            None if is_own_warp && entry == self.actor.entry() => self.time,
            None if is_own_warp => self.known.get(layer, entry).max(self.converged),
            None => self.known.get(layer, entry),
        }
    }
}

impl WarpOrder {
    fn tick(&mut self) -> u32 {
        self.time = self.time.saturating_add(1);
        self.time - 1
    }

    /// Adds to a layer what the lanes of `mask` did until `now`, and what all did before they met.
    fn stamp(&self, warp: usize, mask: Mask, now: u32, clock: &mut Clock, layer: Layer) {
        for (lane, entry) in clock.entries(layer, 32 * warp, 32).iter_mut().enumerate() {
            *entry = (*entry).max(if mask >> lane & 1 != 0 {
                now
            } else {
                self.converged
            });
        }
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
    pub(crate) fn new(blocks: usize, warps_per_block: usize) -> Self {
        let warps = blocks * warps_per_block;
        let start = Rc::new(Clock::default());
        let warp = |_| WarpOrder {
            time: 1,
            converged: 0,
            known: std::array::from_fn(|_| start.clone()),
            initialized: [0; 32],
        };
        Self {
            warps: (0..warps).map(warp).collect(),
            warps_per_block,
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

    /// Whether `actor` knows that `agent` has got as far as `time`, with or without its writes.
    pub(crate) fn has_outlasted(&self, actor: Actor, agent: u32, time: u32) -> bool {
        self.unfinished(actor.warp, 1, Stamp::Agent { agent, time }, actor) == 0
    }

    /// Whether anything that a thread of `block` did is in the past of `actor`.
    pub(crate) fn has_heard_from(&self, actor: Actor, block: usize) -> bool {
        let warps = block * self.warps_per_block..(block + 1) * self.warps_per_block;
        (warps.into_iter()).any(|warp| {
            self.unfinished(warp as u16, Mask::MAX, Stamp::Thread(1), actor) != Mask::MAX
        })
    }

    /// Whether the cluster has more than one block.
    pub(super) fn has_peers(&self) -> bool {
        self.warps.len() > self.warps_per_block
    }

    pub(super) fn block_of(&self, warp: u16) -> usize {
        usize::from(warp) / self.warps_per_block
    }

    /// Adds all that these lanes have done or seen to `clock`.
    pub(crate) fn release(&mut self, warp: usize, mask: Mask, clock: &mut Clock) {
        let order = &mut self.warps[warp];
        order
            .classes(mask)
            .for_each(|class| clock.join(&order.known[lanes::first(class)]));
        let now = order.tick();
        order.stamp(warp, mask, now, clock, Layer::Visible);
    }

    fn learn(&mut self, warp: usize, mask: Mask, change: impl Fn(&WarpOrder, &mut Clock)) {
        for class in self.warps[warp].classes(mask) {
            let order = &self.warps[warp];
            let mut clock = Clock::clone(&order.known[lanes::first(class)]);
            change(order, &mut clock);
            self.adopt(warp, class, &Rc::new(clock));
        }
    }

    pub(crate) fn acquire(&mut self, warp: usize, mask: Mask, clock: &Clock) {
        self.learn(warp, mask, |_, known| known.join(clock));
    }

    /// Acquires `near`, and what a scope of one block gives of `far`, which other blocks released.
    pub(crate) fn acquire_narrowly(&mut self, warp: usize, mask: Mask, near: &Clock, far: &Clock) {
        self.learn(warp, mask, |_, known| {
            known.join(near);
            known.join_narrowly(far);
        });
    }

    /// These lanes have waited for `agent` to get as far as `time`.
    pub(crate) fn observe(&mut self, warp: usize, mask: Mask, agent: u32, time: u32) {
        self.observe_in(Layer::Visible, warp, mask, agent, time);
    }

    pub(crate) fn observe_in(
        &mut self,
        layer: Layer,
        warp: usize,
        mask: Mask,
        agent: u32,
        time: u32,
    ) {
        self.learn(warp, mask, |_, known| known.raise(layer, agent, time));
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

    /// The fence covers all that is in these lanes' past, for whoever comes after it.
    pub(crate) fn proxy_fence(&mut self, warp: usize, mask: Mask, fence: ProxyFence) {
        let layers: &[Layer] = match fence {
            ProxyFence::Async => &[Layer::SharedFenced, Layer::GlobalFenced],
            ProxyFence::AsyncShared => &[Layer::SharedFenced],
            ProxyFence::AsyncGlobal => &[Layer::GlobalFenced],
            ProxyFence::ReleaseMaps => &[Layer::MapReleased],
            ProxyFence::AcquireMaps => {
                return self.learn(warp, mask, |_, known| {
                    known.promote(Layer::MapReleased, Layer::MapAcquired)
                });
            }
        };
        let now = self.warps[warp].tick();
        self.learn(warp, mask, |order, known| {
            for &layer in layers {
                known.promote(Layer::Visible, layer);
                if layer == Layer::SharedFenced {
                    known.promote(Layer::Performed, layer);
                }
                order.stamp(warp, mask, now, known, layer);
            }
        });
    }

    /// `fence.mbarrier_init`.
    pub(crate) fn fence_initializations(&mut self, warp: usize, mask: Mask) {
        let order = &mut self.warps[warp];
        let now = order.tick();
        lanes::each(mask).for_each(|lane| order.initialized[lane] = now);
    }

    /// Adds what these lanes' `fence.mbarrier_init` covered to `clock`.
    pub(crate) fn release_initializations(&self, warp: usize, mask: Mask, clock: &mut Clock) {
        let times = &self.warps[warp].initialized;
        for lane in lanes::each(mask).filter(|&lane| times[lane] > 0) {
            clock.raise(Layer::Initialized, (32 * warp + lane) as u32, times[lane]);
        }
    }

    /// The lanes of `mask` whose access is not in the past of `observer`.
    #[inline]
    pub(super) fn unseen(&self, warp: u16, mut mask: Mask, stamp: Stamp, observer: Actor) -> Mask {
        if let Stamp::Thread(time) = stamp
            && warp == observer.warp
        {
            mask &= if time <= self.warps[usize::from(warp)].converged {
                0
            } else {
                !(1 << observer.lane)
            };
        }
        self.missing_from(Layer::Visible, warp, mask, stamp, observer)
    }

    /// The lanes of `mask` whose access `observer` does not even know to be over.
    pub(super) fn unfinished(&self, warp: u16, mask: Mask, stamp: Stamp, observer: Actor) -> Mask {
        let unseen = self.unseen(warp, mask, stamp, observer);
        self.missing_from(Layer::Performed, warp, unseen, stamp, observer)
    }

    /// The lanes of `mask` whose access is not in this layer of the clock of `observer`.
    #[inline]
    pub(super) fn missing_from(
        &self,
        layer: Layer,
        warp: u16,
        mask: Mask,
        stamp: Stamp,
        observer: Actor,
    ) -> Mask {
        let known = &self.warps[usize::from(observer.warp)].known[usize::from(observer.lane)];
        match stamp {
            Stamp::Agent { agent, time } if known.get(layer, agent as usize) >= time => 0,
            Stamp::Agent { .. } | Stamp::InFlight { .. } => mask,
            Stamp::Thread(time) => lanes::each(mask)
                .filter(|lane| known.get(layer, 32 * usize::from(warp) + lane) < time)
                .fold(0, |missing, lane| missing | 1 << lane),
        }
    }
}
