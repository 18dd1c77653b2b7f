//! The schedule's promises, over every small grid.

extern crate std;

use std::collections::{BTreeMap, BTreeSet};
use std::vec::Vec;

use tilewright_device::Bands;

use super::*;

/// Each block's work.
fn deal(grid: [usize; 4], division: Division, blocks: usize, cluster: usize) -> Vec<Vec<Work>> {
    let shares = Shares::<Bands<2>>::new(grid, division, blocks, cluster).unwrap();
    let blocks = blocks.min(shares.blocks()) as u32;
    let dealt = Vec::from_iter((0..blocks).map(|block| {
        let mut own = Vec::new();
        shares.for_block(block, blocks, cluster as u32, |work| own.push(work));
        own
    }));
    let mut slots = BTreeSet::new();
    for Work { part, .. } in dealt.iter().flatten().filter(|work| work.part.count > 1) {
        let slot = part.slot(part.index);
        assert!(slot < shares.slots() && slots.insert(slot), "{shares:?}");
    }
    dealt
}

fn grids() -> impl Iterator<Item = ([usize; 4], usize, usize)> {
    let shapes = [[2, 1, 1], [2, 3, 1], [4, 5, 1], [6, 1, 3], [10, 7, 1]];
    shapes.into_iter().flat_map(|[rows, columns, matrices]| {
        let machines = [(1, 1), (3, 1), (7, 1), (132, 1), (2, 2), (6, 2), (132, 2)];
        [0, 1, 2, 5, 16, 37].into_iter().flat_map(move |steps| {
            machines.map(|(blocks, cluster)| ([rows, columns, steps, matrices], blocks, cluster))
        })
    })
}

#[test]
fn the_parts_of_each_tile_cover_its_steps_in_order() {
    use Division::{Split, Stream};
    for (grid @ [rows, columns, steps, matrices], blocks, cluster) in grids() {
        for division in [Split(1), Split(2), Split(5), Split(100), Stream] {
            let mut tiles = BTreeMap::<_, Vec<Work>>::new();
            for work in deal(grid, division, blocks, cluster).concat() {
                assert!(work.row < rows && work.column < columns && work.plane == work.batch);
                tiles
                    .entry((work.row, work.column, work.batch))
                    .or_default()
                    .push(work);
            }
            assert_eq!(tiles.len(), rows * columns * matrices);
            for parts in tiles.values_mut() {
                parts.sort_by_key(|work| work.steps.start);
                for (index, Work { part, .. }) in parts.iter().enumerate() {
                    assert_eq!(*part, Part::new(index, parts.len(), parts[0].part.slot(0)));
                }
                assert!(
                    parts
                        .iter()
                        .flat_map(|work| work.steps.clone())
                        .eq(0..steps)
                );
            }
        }
    }
}

#[test]
fn the_blocks_of_a_cluster_share_their_columns_and_steps() {
    for (grid, blocks, _) in grids().filter(|&(.., cluster)| cluster == 2) {
        for pair in deal(grid, Division::Stream, blocks, 2).chunks(2) {
            let shared = |work: &Work| (work.row / 2, work.column, work.batch, work.steps.clone());
            assert!(pair[0].iter().map(shared).eq(pair[1].iter().map(shared)));
        }
    }
}

#[test]
fn stream_k_gives_no_block_more_than_its_even_share() {
    for (grid, blocks, cluster) in grids().filter(|(grid, ..)| grid[2] > 1) {
        let even = grid.iter().product::<usize>().div_ceil(blocks);
        for own in deal(grid, Division::Stream, blocks, cluster) {
            assert!(own.iter().map(|work| work.steps.len()).sum::<usize>() <= even);
        }
    }
}

#[test]
fn planes_of_one_matrix_lie_side_by_side() {
    let work = deal([1, 1, 10, 2], Division::Planes(3), 1, 1).concat();
    let found = work
        .iter()
        .map(|work| (work.batch, work.plane, work.steps.start, work.part.count));
    let expected = (0..6).map(|plane| (plane / 3, plane, plane % 3 * 4, 1));
    assert!(found.eq(expected));

    // Parts of two steps need only three planes.
    let shares = Shares::<()>::new([1, 1, 5, 2], Division::Planes(4), 1, 1);
    assert_eq!(shares.unwrap().planes(), 3);
}

#[test]
fn it_covers_its_own_counts_and_no_more() {
    for (grid, blocks, cluster) in grids() {
        for division in [Division::Split(3), Division::Planes(2), Division::Stream] {
            let shares = Shares::<Bands<2>>::new(grid, division, blocks, cluster).unwrap();
            assert!(shares.covers(grid) && shares.covers([0, 99, 99, 99]));
            for axis in 0..4 {
                let (mut more, mut fewer) = (grid, grid);
                (more[axis], fewer[axis]) = (grid[axis] + 1, grid[axis].saturating_sub(1));
                assert!(shares.covers(fewer) && !shares.covers(more), "{shares:?}");
            }
        }
    }
}
