//! Works out which bytes of global memory a bulk copy moves.

use super::Cluster;
use super::address::{SharedPlace, require_alignment};
use crate::check::{Actor, Outcome, Viewpoint};
use crate::memory::Allocation;
use crate::program::{BulkRegion, Register};
use crate::{FaultKind, Swizzle, TensorMap, TensorType};

/// A box in shared memory, and the parts of it that have a counterpart in global memory.
#[derive(Clone)]
pub(super) struct Transfer<'a> {
    /// What its thread knew when it started.
    pub(super) start: Viewpoint,
    pub(super) size: usize,
    pub(super) alignment: usize,
    swizzle: Swizzle,
    /// A row that is narrower than its swizzle still takes the swizzle's whole span.
    narrow_row: Option<u32>,
    pub(super) element: Option<TensorType>,
    pub(super) fill: [u8; 16],
    pub(super) runs: Vec<Run<'a>>,
}

#[derive(Clone, Copy)]
pub(super) struct Run<'a> {
    pub(super) allocation: &'a Allocation,
    pub(super) address: u64,
    /// Its offset in the box.
    pub(super) start: usize,
    pub(super) size: usize,
}

impl Transfer<'_> {
    /// Where each 16 bytes of the box are kept.
    pub(super) fn chunks(&self, start: SharedPlace) -> impl Iterator<Item = SharedPlace> + use<> {
        (0..self.size).step_by(16).map(self.places(start))
    }

    /// Where the byte at each offset in the box is kept.
    pub(super) fn places(&self, start: SharedPlace) -> impl Fn(usize) -> SharedPlace + use<> {
        let (swizzle, narrow_row) = (self.swizzle, self.narrow_row);
        move |offset| {
            let offset = offset as u32;
            let spread = |row| offset / row * swizzle.width() + offset % row;
            start.at(swizzle.apply(start.offset + narrow_row.map_or(offset, spread)))
        }
    }

    /// The shared memory that it spans. A swizzle moves bytes anywhere within a row's span.
    pub(super) fn shared_bytes(&self) -> usize {
        let width = self.swizzle.width() as usize;
        self.size / self.narrow_row.map_or(width, |row| row as usize) * width
    }

    pub(super) fn global_bytes(&self) -> u64 {
        self.runs.iter().map(|run| run.size as u64).sum()
    }

    /// The memory that it takes while in flight, in that of a `cp.async`.
    pub(super) fn backlog(&self) -> usize {
        4 + self.runs.len()
    }
}

/// The count of bytes of a copy that has no tensor map.
pub(super) fn linear_size(actor: Actor, size: u32) -> Outcome<usize> {
    if size.is_multiple_of(16) {
        return Ok(size as usize);
    }
    let message = format!("the size {size} is not a multiple of 16");
    Err(actor.problem(FaultKind::Misaligned, message))
}

impl<'a> Cluster<'a> {
    pub(super) fn transfer(
        &mut self,
        actor: Actor,
        region: BulkRegion,
        sources: &[Register],
        stores: bool,
    ) -> Outcome<Transfer<'a>> {
        self.require_predecessor(actor)?;
        let (warp, lane) = (
            &self.warps[usize::from(actor.warp)],
            usize::from(actor.lane),
        );
        let operands: Vec<u32> = sources
            .iter()
            .map(|&source| warp.word(source, lane))
            .collect();
        let (BulkRegion::Tensor(address)
        | BulkRegion::Im2col(address, _)
        | BulkRegion::Linear(address)) = region;
        let (space, address) = (address.space, warp.addresses(address)[lane]);
        if !matches!(region, BulkRegion::Linear(_)) {
            let map = self.tensor_map(actor, space, address)?;
            let (origin, offsets) = match (region, &map.window) {
                (BulkRegion::Tensor(_), None) => Ok((&operands[..], &[][..])),
                (BulkRegion::Im2col(_, rank), Some(_)) => Ok(operands.split_at(rank)),
                (_, None) => Err("the copy is in im2col mode, but its tensor map is tiled"),
                (_, Some(_)) => Err("the copy is in tiled mode, but its tensor map is for im2col"),
            }
            .map_err(|why| actor.problem(FaultKind::InvalidOperand, why))?;
            let origin: Vec<i64> = origin.iter().map(|&at| (at as i32).into()).collect();
            let offsets: Vec<i64> = offsets.iter().map(|&by| (by as u16).into()).collect();
            return self.tensor_box(actor, &map, &origin, &offsets, stores);
        }
        let size = linear_size(actor, operands[0])?;
        require_alignment(actor, address, 16)?;
        let runs = vec![self.global_run(actor, address, 0, size)?];
        Ok(Transfer {
            start: self.order.fork(actor),
            size,
            alignment: 16,
            swizzle: Swizzle::None,
            narrow_row: None,
            element: None,
            fill: [0; 16],
            runs,
        })
    }

    fn global_run(
        &self,
        actor: Actor,
        address: u64,
        start: usize,
        size: usize,
    ) -> Outcome<Run<'a>> {
        let allocation = self
            .grid
            .memory
            .find(address, size)
            .map_err(|why| actor.problem(FaultKind::OutOfBounds, why))?;
        Ok(Run {
            allocation,
            address,
            start,
            size,
        })
    }

    fn tensor_box(
        &mut self,
        actor: Actor,
        map: &TensorMap,
        origin: &[i64],
        offsets: &[i64],
        stores: bool,
    ) -> Outcome<Transfer<'a>> {
        let invalid = |message| Err(actor.problem(FaultKind::InvalidOperand, message));
        let (scalar, rank) = (map.element.scalar(), map.extents.len());
        let width = scalar.bytes() as i64;
        let (rows, row_bytes) = (
            map.row_count(),
            map.box_extents[0] as usize * scalar.bytes(),
        );
        if origin.len() != rank {
            return invalid(format!(
                "it gives {} coordinates for a tensor map of rank {rank}",
                origin.len()
            ));
        } else if stores && origin.iter().any(|&coordinate| coordinate < 0) {
            return invalid(format!(
                "a store cannot start at the negative coordinates {origin:?}"
            ));
        } else if origin[0] * width % 16 != 0 {
            let message = format!(
                "the box starts {} bytes into its row, which is not a multiple of 16",
                origin[0] * width
            );
            return Err(actor.problem(FaultKind::Misaligned, message));
        } else if rows * row_bytes > self.grid.shared_end as usize {
            let message = format!(
                "a box of {} bytes is larger than the block's shared memory",
                rows * row_bytes
            );
            return Err(actor.problem(FaultKind::OutOfBounds, message));
        } else if let Some(window) = &map.window
            && let Err(why) = window.admit(map, &origin[1..], offsets, stores)
        {
            return invalid(why);
        }

        // A store writes whole 16-byte chunks, even where a row ends inside one.
        let columns = map.extents[0].next_multiple_of(if stores { 16 / width as u64 } else { 1 });
        let (first, end) = (
            origin[0].max(0),
            (origin[0] + i64::from(map.box_extents[0])).min(columns as i64),
        );
        let places = map.rows(&origin[1..], offsets).into_iter().enumerate();
        let runs = places.filter(|_| first < end).filter_map(|(row, offset)| {
            let address = map
                .address
                .wrapping_add(offset?)
                .wrapping_add((first * width) as u64);
            let start = row * row_bytes + ((first - origin[0]) * width) as usize;
            Some(self.global_run(actor, address, start, ((end - first) * width) as usize))
        });
        let runs = runs.collect::<Outcome<_>>()?;
        // A GPU repeats these 16 bits, which is a NaN of every type.
        let fill = if map.nan_fill { 0x7ff7_u16 } else { 0 }.to_le_bytes();
        Ok(Transfer {
            start: self.order.fork(actor),
            size: rows * row_bytes,
            alignment: 128,
            swizzle: map.swizzle,
            narrow_row: Some(row_bytes as u32).filter(|&row| row < map.swizzle.width()),
            element: Some(map.element),
            fill: std::array::from_fn(|index| fill[index % 2]),
            runs,
        })
    }
}
