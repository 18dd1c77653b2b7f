//! The clock entries of any number of clusters, in a tree whose copies share their nodes.
//!
//! A join skips the nodes that both sides share, so passing a clock along a chain of clusters
//! costs what each one adds, and not what all the earlier ones did.

use std::sync::Arc;

/// The bits of a cluster's index that choose among a node's children, lowest first.
const DIGIT: u32 = 3;
const CHILDREN: usize = 1 << DIGIT;

#[derive(Debug, Clone, Default)]
pub(super) struct Tree(Option<Arc<Node>>);

#[derive(Debug)]
enum Node {
    Leaf { cluster: u32, entries: Box<[u32]> },
    Branch([Tree; CHILDREN]),
}

pub(super) fn join_entries(mine: &mut Vec<u32>, theirs: &[u32]) {
    mine.resize(mine.len().max(theirs.len()), 0);
    mine.iter_mut()
        .zip(theirs)
        .for_each(|(mine, &theirs)| *mine = theirs.max(*mine));
}

/// Whether `later` has seen all that `earlier` has.
fn covers(later: &[u32], earlier: &[u32]) -> bool {
    later.len() >= earlier.len() && later.iter().zip(earlier).all(|(a, b)| a >= b)
}

fn digit(cluster: u32, depth: u32) -> usize {
    (cluster >> (DIGIT * depth)) as usize % CHILDREN
}

impl Tree {
    pub(super) fn leaf(cluster: u32, entries: &[u32]) -> Self {
        Self((!entries.is_empty()).then(|| {
            let entries = entries.into();
            Arc::new(Node::Leaf { cluster, entries })
        }))
    }

    pub(super) fn of(&self, wanted: u32) -> &[u32] {
        let (mut tree, mut depth) = (self, 0);
        loop {
            match tree.0.as_deref() {
                Some(Node::Branch(children)) => tree = &children[digit(wanted, depth)],
                Some(Node::Leaf { cluster, entries }) if *cluster == wanted => return entries,
                _ => return &[],
            }
            depth += 1;
        }
    }

    #[inline]
    pub(super) fn join(&mut self, other: &Self) {
        if other.0.is_some() {
            *self = self.joined(other, 0);
        }
    }

    fn is_same(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    /// Its children, or those that a leaf would have if it moved one level down.
    fn children(&self, depth: u32) -> [&Self; CHILDREN] {
        std::array::from_fn(|index| match self.0.as_deref() {
            Some(Node::Branch(children)) => &children[index],
            Some(Node::Leaf { cluster, .. }) if digit(*cluster, depth) == index => self,
            _ => &Self(None),
        })
    }

    /// Reuses a side that has it all, so that trees which agree come to share their nodes.
    fn joined(&self, other: &Self, depth: u32) -> Self {
        let (Some(mine), Some(theirs)) = (&self.0, &other.0) else {
            return Self(self.0.clone().or_else(|| other.0.clone()));
        };
        if self.is_same(other) {
            return self.clone();
        }
        if let Node::Leaf { cluster, entries } = &**mine
            && let Node::Leaf { cluster: same, .. } = **theirs
            && *cluster == same
        {
            return if covers(other.of(same), entries) {
                other.clone()
            } else if covers(entries, other.of(same)) {
                self.clone()
            } else {
                let mut both = entries.to_vec();
                join_entries(&mut both, other.of(same));
                Self::leaf(same, &both)
            };
        }
        let (mine, theirs) = (self.children(depth), other.children(depth));
        let both: [Self; CHILDREN] =
            std::array::from_fn(|index| mine[index].joined(theirs[index], depth + 1));
        let has_all = |side: [&Self; CHILDREN]| both.iter().zip(side).all(|(a, b)| a.is_same(b));
        if has_all(theirs) {
            other.clone()
        } else if has_all(mine) {
            self.clone()
        } else {
            Self(Some(Arc::new(Node::Branch(both))))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_join_has_the_later_time_of_each_entry_of_each_cluster() {
        let clusters = || (0..200).chain([1 << 30, 3 << 30, u32::MAX]);
        let (mut forward, mut backward) = (Tree::default(), Tree::default());
        clusters().for_each(|cluster| forward.join(&Tree::leaf(cluster, &[cluster, 1])));
        for cluster in clusters().rev().filter(|cluster| cluster % 3 == 0) {
            backward.join(&Tree::leaf(cluster, &[7, 2, 5]));
        }
        backward.join(&forward);
        for cluster in clusters() {
            let expected = match cluster % 3 {
                0 => vec![cluster.max(7), 2, 5],
                _ => vec![cluster, 1],
            };
            assert_eq!(backward.of(cluster), expected);
        }
        assert_eq!(backward.of(200), []);
        forward.join(&backward);
        assert!(forward.is_same(&backward));
    }
}
