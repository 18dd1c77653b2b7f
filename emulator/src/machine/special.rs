//! The values of special registers and of the other constants that a function starts with.

use super::Cluster;
use crate::grid::{SHARED_START, coordinates, link};
use crate::lanes::{self, Mask};
use crate::launch::volume;
use crate::program::{Constant, RANK_SHIFT, Space, Special};

impl Cluster<'_> {
    pub(super) fn constant(&self, warp: usize, constant: Constant) -> lanes::Lanes {
        let (grid, rank) = (self.grid, warp / self.warps_per_block);
        match constant {
            Constant::Special(special, axis) => {
                std::array::from_fn(|lane| self.special(warp, lane, special, axis).into())
            }
            Constant::Variable { index, .. }
                if grid.program.variables[index].space == Space::Shared =>
            {
                [link(constant, &grid.addresses).wrapping_add((rank as u64) << RANK_SHIFT); 32]
            }
            _ => [link(constant, &grid.addresses); 32],
        }
    }

    fn special(&self, warp: usize, lane: usize, special: Special, axis: usize) -> u32 {
        let (grid, rank, warp) = (
            self.grid,
            warp / self.warps_per_block,
            warp % self.warps_per_block,
        );
        let own: Mask = 1 << lane;
        match special {
            Special::Thread => coordinates((32 * warp + lane) as u64, grid.launch.block)[axis],
            Special::BlockSize => grid.launch.block[axis],
            Special::Block => grid.block_index(self.index, rank)[axis],
            Special::GridSize => grid.launch.grid[axis],
            Special::Cluster => coordinates(self.index, grid.clusters())[axis],
            Special::ClusterCount => grid.clusters()[axis],
            Special::BlockInCluster => coordinates(rank as u64, grid.cluster)[axis],
            Special::ClusterSize => grid.cluster[axis],
            Special::Rank => rank as u32,
            Special::RankCount => volume(grid.cluster) as u32,
            Special::Lane => lane as u32,
            Special::Warp => warp as u32,
            Special::LanesEqual => own,
            Special::LanesBelow => own - 1,
            Special::LanesUpTo => own | (own - 1),
            Special::LanesAbove => !(own | (own - 1)),
            Special::LanesFrom => !(own - 1),
            Special::Processor => {
                ((self.index * volume(grid.cluster) + rank as u64)
                    % u64::from(grid.gpu.multiprocessors())) as u32
            }
            Special::ProcessorCount => grid.gpu.multiprocessors(),
            Special::DynamicShared => grid.launch.shared_bytes,
            Special::TotalShared => grid.shared_end - SHARED_START,
        }
    }
}
