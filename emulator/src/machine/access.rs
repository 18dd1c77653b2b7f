//! Loads, stores and atomics.

use super::address::Place;
use super::profile::Request;
use super::{Cluster, Step};
use crate::FaultKind;
use crate::check::{Actor, Effect, Outcome, Proxy, SharedAccess, Stamp};
use crate::lanes;
use crate::memory::little_endian;
use crate::numeric::Scalar;
use crate::program::{Access, SHARED_WINDOW, Scope, Space, Update};

impl<'a> Cluster<'a> {
    pub(super) fn load(&mut self, step: Step<'_>, access: &Access) -> Outcome {
        let (targets, width) = (&step.instruction.targets, access.element.bytes());
        let (size, scope) = (targets.len() * width, access.strength.scope);
        let mut loaded = [0; 32];
        self.for_each_lane(
            step,
            access,
            targets.len(),
            Effect::Read,
            true,
            |this, actor, place| {
                loaded[usize::from(actor.lane)] = match place {
                    Place::Global(allocation, address) if access.is_read_only => {
                        this.read_global(actor, allocation, address, size, scope, Proxy::ReadOnly)?
                    }
                    _ => this.read(actor, place, size, scope)?,
                };
                Ok(())
            },
        )?;
        let element = if access.element.pair {
            Scalar::Unsigned(32)
        } else {
            access.element.scalar
        };
        for (index, &target) in targets.iter().enumerate() {
            let values = loaded.map(|all| element.extend((all >> (8 * width * index)) as u64));
            lanes::blend(&mut self.warps[step.warp][target], &values, step.lanes);
        }
        Ok(())
    }

    pub(super) fn store(&mut self, step: Step<'_>, access: &Access) -> Outcome {
        let (sources, width) = (&step.instruction.sources, access.element.bytes());
        self.for_each_lane(
            step,
            access,
            sources.len(),
            Effect::Write,
            false,
            |this, actor, place| {
                let mut bytes = [0; 24];
                for (index, &source) in sources.iter().enumerate() {
                    let value = this.warps[step.warp][source][usize::from(actor.lane)];
                    bytes[index * width..][..8].copy_from_slice(&value.to_le_bytes());
                }
                this.write(
                    actor,
                    place,
                    &bytes[..sources.len() * width],
                    access.strength.scope,
                )
            },
        )
    }

    pub(super) fn atomic(
        &mut self,
        step: Step<'_>,
        access: &Access,
        update: &Update,
        reads: bool,
    ) -> Outcome {
        let (targets, sources, width) = (
            &step.instruction.targets,
            &step.instruction.sources,
            access.element.bytes(),
        );
        self.for_each_lane(
            step,
            access,
            targets.len(),
            Effect::Update,
            reads,
            |this, actor, place| {
                for (index, &target) in targets.iter().enumerate() {
                    let (lane, skip) = (usize::from(actor.lane), index * width);
                    let [b, c] = [index, sources.len() - 1]
                        .map(|source| this.warps[step.warp][sources[source]][lane]);
                    let change = |old| update(old, b, c);
                    this.warps[step.warp][target][lane] = match place {
                        Place::Global(allocation, address) => this.update_global(
                            &this.global_access(
                                &this.order.viewpoint(actor),
                                Effect::Update,
                                access.strength.scope,
                            ),
                            allocation,
                            address + skip as u64,
                            width,
                            change,
                        )?,
                        Place::Shared(place) => {
                            let place = place.at(place.offset + skip as u32);
                            this.note_shared(
                                place,
                                width,
                                &SharedAccess {
                                    scope: access.strength.scope,
                                    ..this.now(actor, Effect::Update)
                                },
                            )?;
                            let bytes = this.shared(place, width);
                            let old = little_endian(bytes);
                            bytes.copy_from_slice(&change(old).to_le_bytes()[..width]);
                            old
                        }
                        _ => {
                            return Err(actor.problem(
                                FaultKind::InvalidOperand,
                                "an atomic needs global or shared memory",
                            ));
                        }
                    };
                }
                Ok(())
            },
        )
    }

    /// Finds each lane's place, and does the ordering and counting that all accesses share.
    fn for_each_lane(
        &mut self,
        step: Step<'_>,
        access: &Access,
        length: usize,
        effect: Effect,
        reads: bool,
        mut transfer: impl FnMut(&mut Self, Actor, Place<'a>) -> Outcome,
    ) -> Outcome {
        let (size, addresses) = (
            length * access.element.bytes(),
            self.warps[step.warp].addresses(access.address),
        );
        let (mut request, mut is_in_vain) = (Request::new(size), false);
        for lane in lanes::each(step.lanes) {
            let actor = step.actor(lane);
            let place = self.locate(actor, access.address.space, addresses[lane], size, size)?;
            request.add(lane, place);
            match place {
                Place::Shared(place) => self.visit(actor, place.block, None)?,
                Place::Global(..) if access.address.space != Space::Constant => {
                    self.require_predecessor(actor)?
                }
                _ => {}
            }
            let mut strength = access.strength;
            let shared_sequences;
            let mut variable = match (strength.scope, place) {
                (Some(_), Place::Global(allocation, address)) => {
                    is_in_vain |= reads && self.polls.note(actor, allocation, address, size);
                    self.grid.sequences.lock(address)
                }
                (Some(scope), Place::Shared(place)) => {
                    strength.scope = Some(scope.min(Scope::Cluster));
                    shared_sequences = self.shared_sequences.clone();
                    shared_sequences.lock(SHARED_WINDOW + u64::from(place.address()))
                }
                _ => {
                    transfer(self, actor, place)?;
                    continue;
                }
            };
            if reads {
                self.handovers
                    .read(&mut self.order, actor, strength, &variable);
            }
            transfer(self, actor, place)?;
            if effect != Effect::Read {
                self.handovers
                    .write(&mut self.order, actor, strength, effect, &mut variable);
            }
        }
        if is_in_vain {
            self.polls.repeat();
            self.watchdog.is_watching = true;
        }
        self.warps[step.warp].polls += u32::from(access.strength.scope.is_some());
        self.effects += u64::from(effect != Effect::Read && request.is_visible());
        request.count(effect, &mut self.counters[step.pc as usize].traffic);
        Ok(())
    }

    /// An ordinary access by `actor` at this moment.
    pub(super) fn now(&self, actor: Actor, effect: Effect) -> SharedAccess {
        SharedAccess::new(
            actor,
            Stamp::Thread(self.order.time(actor.warp.into())),
            effect,
        )
    }

    /// Reads within 16 aligned bytes. The bits above the first `size` bytes are unspecified.
    #[inline(always)]
    pub(super) fn read(
        &mut self,
        actor: Actor,
        place: Place<'_>,
        size: usize,
        scope: Option<Scope>,
    ) -> Outcome<u128> {
        Ok(match place {
            Place::Global(allocation, address) => {
                self.read_global(actor, allocation, address, size, scope, Proxy::Generic)?
            }
            Place::Shared(place) => {
                self.note_shared(
                    place,
                    size,
                    &SharedAccess {
                        scope,
                        ..self.now(actor, Effect::Read)
                    },
                )?;
                leading_bytes(&self.blocks[place.block].shared[place.offset as usize..])
            }
            Place::Local(address) => leading_bytes(self.stack(actor).bytes(address, 16)),
            Place::Parameter(offset) => leading_bytes(&self.grid.launch.parameters[offset..]),
        })
    }

    /// Reads a value that is aligned to its size, at a generic address.
    pub(super) fn read_value(&mut self, actor: Actor, address: u64, size: usize) -> Outcome<u64> {
        let place = self.locate(actor, Space::Generic, address, size, size)?;
        Ok(self.read(actor, place, size, None)? as u64 & Scalar::Unsigned(8 * size as u32).mask())
    }

    /// Writes within 16 aligned bytes.
    pub(super) fn write(
        &mut self,
        actor: Actor,
        place: Place<'_>,
        bytes: &[u8],
        scope: Option<Scope>,
    ) -> Outcome {
        let size = bytes.len();
        match place {
            Place::Global(allocation, address) => {
                let viewpoint = self.order.viewpoint(actor);
                let access = self.global_access(&viewpoint, Effect::Write, scope);
                self.write_global(&access, allocation, address, bytes)?;
            }
            Place::Shared(place) => {
                let unchanged = self.shared(place, size) == bytes;
                self.note_shared(
                    place,
                    size,
                    &SharedAccess {
                        scope,
                        unchanged,
                        ..self.now(actor, Effect::Write)
                    },
                )?;
                self.shared(place, size).copy_from_slice(bytes);
            }
            Place::Local(address) => self
                .stack(actor)
                .bytes(address, size)
                .copy_from_slice(bytes),
            Place::Parameter(_) => {
                return Err(actor.problem(
                    FaultKind::InvalidOperand,
                    "a kernel's parameters are read-only",
                ));
            }
        }
        Ok(())
    }
}

/// The value of the first 16 bytes, or of as many as there are.
fn leading_bytes(bytes: &[u8]) -> u128 {
    match bytes.first_chunk() {
        Some(&chunk) => u128::from_le_bytes(chunk),
        None => bytes
            .iter()
            .rev()
            .fold(0, |value, &byte| value << 8 | u128::from(byte)),
    }
}
