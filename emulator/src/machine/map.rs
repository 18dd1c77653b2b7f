//! Reads tensor maps, and changes them on the device.

use super::address::{Place, require_alignment};
use super::{Cluster, Step};
use crate::check::{Actor, Outcome, Proxy};
use crate::lanes;
use crate::program::{Address, MapOp, ProxyFence, Space};
use crate::{FaultKind, TensorMap};

impl<'a> Cluster<'a> {
    /// Where each 16 bytes of a map are.
    fn locate_map(
        &self,
        actor: Actor,
        space: Space,
        address: u64,
        alignment: usize,
    ) -> Outcome<Vec<Place<'a>>> {
        require_alignment(actor, address, alignment)?;
        let chunk =
            |index: u64| self.locate(actor, space, address.wrapping_add(16 * index), 16, 16);
        (0..8).map(chunk).collect()
    }

    fn read_map(&mut self, actor: Actor, places: &[Place<'_>], proxy: Proxy) -> Outcome<[u8; 128]> {
        let mut bytes = [0; 128];
        for (chunk, &place) in bytes.chunks_mut(16).zip(places) {
            let value = match place {
                Place::Global(allocation, address) => {
                    self.require_predecessor(actor)?;
                    self.read_global(actor, allocation, address, 16, None, proxy)?
                }
                _ => self.read(actor, place, 16, None)?,
            };
            chunk.copy_from_slice(&value.to_le_bytes());
        }
        Ok(bytes)
    }

    fn write_map(&mut self, actor: Actor, places: &[Place<'_>], bytes: &[u8; 128]) -> Outcome {
        if let Place::Global(..) = places[0] {
            self.require_predecessor(actor)?;
        }
        (places.iter().zip(bytes.chunks(16)))
            .try_for_each(|(&place, chunk)| self.write(actor, place, chunk, None))
    }

    /// The map that a bulk copy names.
    pub(super) fn tensor_map(
        &mut self,
        actor: Actor,
        space: Space,
        address: u64,
    ) -> Outcome<TensorMap> {
        let invalid = |message| actor.problem(FaultKind::InvalidOperand, message);
        let places = self.locate_map(actor, space, address, 64)?;
        if let Place::Local(_) | Place::Shared(_) = places[0] {
            return Err(invalid(
                "a tensor map must be in the kernel's parameters, or in constant or global memory"
                    .into(),
            ));
        }
        TensorMap::decode(&self.read_map(actor, &places, Proxy::TensorMap)?)
            .map_err(|why| invalid(format!("there is no tensor map at {address:#x}: {why}")))
    }

    pub(super) fn change_map(&mut self, step: Step<'_>, op: &MapOp) -> Outcome {
        let locate = |this: &Self, lane: usize, address: Address| {
            let at = this.warps[step.warp].addresses(address)[lane];
            this.locate_map(step.actor(lane), address.space, at, 64)
        };
        match *op {
            MapOp::Replace { map, field, bits } => {
                for lane in lanes::each(step.lanes) {
                    let (actor, places) = (step.actor(lane), locate(self, lane, map)?);
                    let [ordinal, value] = [0, 1]
                        .map(|index| self.warps[step.warp][step.instruction.sources[index]][lane]);
                    let mut bytes = self.read_map(actor, &places, Proxy::Generic)?;
                    TensorMap::replace(
                        &mut bytes,
                        field,
                        ordinal as u32 as usize,
                        value & u64::MAX >> (64 - bits),
                    )
                    .map_err(|why| actor.problem(FaultKind::InvalidOperand, why))?;
                    self.write_map(actor, &places, &bytes)?;
                }
            }
            MapOp::Publish { to, from } => {
                let (actor, lane) = (step.leader(), lanes::first(step.lanes));
                let (to, from) = (locate(self, lane, to)?, locate(self, lane, from)?);
                // The warp makes the copy as one, so it is ordered with what each lane does around it.
                self.order.synchronize(step.warp, step.lanes);
                let bytes = self.read_map(actor, &from, Proxy::Generic)?;
                self.write_map(actor, &to, &bytes)?;
                self.order.synchronize(step.warp, step.lanes);
                self.order
                    .proxy_fence(step.warp, step.lanes, ProxyFence::ReleaseMaps);
            }
        }
        self.effects += 1;
        Ok(())
    }
}
