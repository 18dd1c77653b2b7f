//! Vector clocks, which say what is in a thread's past.
//!
//! A clock has an entry for each thread of its cluster, and one for each asynchronous agent: an
//! mbarrier (its phases), a warpgroup's `wgmma`s or a thread's bulk stores. Of other clusters it
//! holds only the copies that reached it through global memory.

use super::tree::{Tree, join_entries};

/// A sense in which an access can be in the past. A clock has entries for each.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layer {
    /// It happens before, by the memory model.
    Visible,
    /// It is over, though what it wrote may not be visible: the signal from the other block had
    /// too narrow a scope.
    Performed,
    /// It was before a `fence.mbarrier_init`, which counts only if it was an `mbarrier.init`.
    Initialized,
    /// It was before a `fence.proxy.async` for shared memory.
    SharedFenced,
    /// It was before a `fence.proxy.async` for global memory.
    GlobalFenced,
    /// It was before a release to the proxy of tensor maps.
    MapReleased,
    /// That release was before an acquire in this cluster.
    MapAcquired,
}

const LAYERS: usize = Layer::MapAcquired as usize + 1;
/// The layers that say something of global memory to another cluster.
const EXPORTED: [Layer; 3] = [Layer::Visible, Layer::GlobalFenced, Layer::MapReleased];

/// For each thread and agent, the time up to which its accesses are in the past.
#[derive(Debug, Clone, Default)]
pub(crate) struct Clock([Times; LAYERS]);

#[derive(Debug, Clone, Default)]
struct Times {
    own: Vec<u32>,
    others: Tree,
}

/// A clock in the form that any cluster can import.
#[derive(Default)]
pub(super) struct GridClock([Tree; EXPORTED.len()]);

impl Times {
    #[inline]
    fn join(&mut self, other: &Self) {
        join_entries(&mut self.own, &other.own);
        self.others.join(&other.others);
    }
}

impl GridClock {
    pub(super) fn join(&mut self, other: &Self) {
        (self.0.iter_mut().zip(&other.0)).for_each(|(mine, theirs)| mine.join(theirs));
    }
}

impl Clock {
    #[inline]
    pub(super) fn get(&self, layer: Layer, entry: usize) -> u32 {
        self.0[layer as usize].own.get(entry).copied().unwrap_or(0)
    }

    /// An entry of another cluster.
    pub(super) fn get_in(&self, layer: Layer, cluster: u32, entry: usize) -> u32 {
        let entries = self.0[layer as usize].others.of(cluster);
        entries.get(entry).copied().unwrap_or(0)
    }

    /// Whether what this entry did at `time` is over, whether or not it is visible.
    pub(crate) fn has_outlasted(&self, entry: usize, time: u32) -> bool {
        [Layer::Visible, Layer::Performed]
            .iter()
            .any(|&layer| self.get(layer, entry) >= time)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0[Layer::Visible as usize].own.is_empty()
    }

    pub(super) fn entries(&mut self, layer: Layer, start: usize, count: usize) -> &mut [u32] {
        let own = &mut self.0[layer as usize].own;
        own.resize(own.len().max(start + count), 0);
        &mut own[start..][..count]
    }

    pub(crate) fn raise(&mut self, layer: Layer, entry: u32, time: u32) {
        let entry = &mut self.entries(layer, entry as usize, 1)[0];
        *entry = time.max(*entry);
    }

    pub(crate) fn join(&mut self, other: &Self) {
        (self.0.iter_mut().zip(&other.0)).for_each(|(mine, theirs)| mine.join(theirs));
    }

    /// Joins a clock of another block that was handed over at the scope of one block. Shared
    /// memory is in one place, so what that block did to its own is over all the same.
    pub(crate) fn join_narrowly(&mut self, other: &Self) {
        for (from, to) in [
            (Layer::Visible, Layer::Performed),
            (Layer::Performed, Layer::Performed),
            (Layer::SharedFenced, Layer::SharedFenced),
        ] {
            join_entries(&mut self.0[to as usize].own, &other.0[from as usize].own);
        }
    }

    /// Adds all that is in one layer to another.
    pub(super) fn promote(&mut self, from: Layer, to: Layer) {
        let from = self.0[from as usize].clone();
        self.0[to as usize].join(&from);
    }

    /// This clock is of `cluster`.
    pub(super) fn export(&self, cluster: u32) -> GridClock {
        GridClock(EXPORTED.map(|layer| {
            let times = &self.0[layer as usize];
            let mut all = Tree::leaf(cluster, &times.own);
            all.join(&times.others);
            all
        }))
    }

    /// An exported clock, as `cluster` sees it.
    pub(super) fn import(cluster: u32, all: &GridClock) -> Self {
        let mut clock = Self::default();
        for (layer, tree) in EXPORTED.into_iter().zip(&all.0) {
            clock.0[layer as usize] = Times {
                own: tree.of(cluster).to_vec(),
                others: tree.clone(),
            };
        }
        clock
    }
}
