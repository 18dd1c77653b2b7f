//! Vector clocks, which say what is in a thread's past.
//!
//! A clock has an entry for each thread of its cluster, and one for each asynchronous agent: an
//! mbarrier (its phases), a warpgroup's `wgmma`s or a thread's bulk stores. Of other clusters it
//! holds only the copies that reached it through global memory.

use std::sync::Arc;

use super::Actor;

/// For each thread and agent, the time up to which its accesses are in the past.
#[derive(Debug, Clone, Default)]
pub(crate) struct Clock {
    own: Vec<u32>,
    others: GridClock,
}

/// A cluster's index, and its entries.
type Part = (u32, Arc<[u32]>);

/// The entries of any clusters, sorted by cluster. They are shared, and replaced when they change.
#[derive(Debug, Clone, Default)]
pub(super) struct GridClock(Option<Arc<[Part]>>);

fn join_entries(mine: &mut Vec<u32>, theirs: &[u32]) {
    mine.resize(mine.len().max(theirs.len()), 0);
    mine.iter_mut()
        .zip(theirs)
        .for_each(|(mine, &theirs)| *mine = theirs.max(*mine));
}

/// Whether `later` has seen all that `earlier` has.
fn covers(later: &Arc<[u32]>, earlier: &Arc<[u32]>) -> bool {
    Arc::ptr_eq(later, earlier)
        || later.len() >= earlier.len() && later.iter().zip(&**earlier).all(|(a, b)| a >= b)
}

impl GridClock {
    fn of(&self, cluster: u32) -> &[u32] {
        let parts = self.0.as_deref().unwrap_or_default();
        let found = parts.binary_search_by_key(&cluster, |part| part.0);
        found.map_or(&[], |index| &parts[index].1)
    }

    pub(super) fn join(&mut self, other: &Self) {
        let Some(theirs) = &other.0 else { return };
        let Some(mine) = &self.0 else {
            return self.clone_from(other);
        };
        if Arc::ptr_eq(mine, theirs) {
            return;
        }
        // The sort merges the two runs in one pass.
        let mut parts: Vec<Part> = mine.iter().chain(&**theirs).cloned().collect();
        parts.sort_by_key(|part| part.0);
        parts.dedup_by(|(cluster, theirs), (kept, mine)| {
            if cluster != kept {
                return false;
            } else if covers(theirs, mine) {
                std::mem::swap(mine, theirs);
            } else if !covers(mine, theirs) {
                let mut both = mine.to_vec();
                join_entries(&mut both, theirs);
                *mine = both.into();
            }
            true
        });
        // Clocks that agree come to share one list, and later joins cost nothing.
        let equals = |list: &[Part]| {
            list.len() == parts.len()
                && list
                    .iter()
                    .zip(&parts)
                    .all(|(a, b)| Arc::ptr_eq(&a.1, &b.1))
        };
        if equals(theirs) {
            self.clone_from(other);
        } else if !equals(mine) {
            self.0 = Some(parts.into());
        }
    }
}

impl Clock {
    pub(super) fn get(&self, entry: usize) -> u32 {
        self.own.get(entry).copied().unwrap_or(0)
    }

    /// An entry of another cluster.
    pub(super) fn get_in(&self, cluster: u32, entry: usize) -> u32 {
        self.others.of(cluster).get(entry).copied().unwrap_or(0)
    }

    pub(super) fn entries(&mut self, start: usize, count: usize) -> &mut [u32] {
        self.own.resize(self.own.len().max(start + count), 0);
        &mut self.own[start..][..count]
    }

    pub(crate) fn raise(&mut self, entry: u32, time: u32) {
        let entry = &mut self.entries(entry as usize, 1)[0];
        *entry = time.max(*entry);
    }

    pub(super) fn join(&mut self, other: &Self) {
        join_entries(&mut self.own, &other.own);
        self.others.join(&other.others);
    }

    pub(crate) fn has_seen(&self, actor: Actor, time: u32) -> bool {
        self.get(32 * usize::from(actor.warp) + usize::from(actor.lane)) >= time
    }

    /// This clock of `cluster`, in the form that any cluster can import.
    pub(super) fn export(&self, cluster: u32) -> GridClock {
        let mut all = GridClock(Some(Arc::new([(cluster, self.own[..].into())])));
        all.join(&self.others);
        all
    }

    /// Joins an exported clock into this one, which is of `cluster`.
    pub(super) fn import(&mut self, cluster: u32, all: &GridClock) {
        join_entries(&mut self.own, all.of(cluster));
        self.others.join(all);
    }
}
