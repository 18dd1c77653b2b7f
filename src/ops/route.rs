//! The ways that an operation comes down to products, and what is copied around them.

use std::fmt;

use tilewright_host::DType;

use super::conv::{Convolution, Lowering, Transfer};
use super::job::{Job, Target};
use super::options::Overrides;
use crate::Result;

/// Each part of the workspace starts on a cache line, if the workspace does.
const ALIGN: usize = 128;

/// An operation whose arguments have been checked. It holds addresses, but borrows nothing.
#[derive(Clone, Copy, Debug)]
#[allow(clippy::large_enum_variant, reason = "both are large")]
pub(super) enum Operation {
    Product(Job),
    Convolution(Convolution),
}

impl Operation {
    pub(super) fn lowerings(&self, overrides: &Overrides) -> Vec<Lowering> {
        match self {
            Self::Product(_) => vec![Lowering::default()],
            Self::Convolution(convolution) => convolution.lowerings(overrides),
        }
    }

    /// What a lowering gives with the workspace at this address, unless another gives the same.
    pub(super) fn route(&self, lowering: Lowering, workspace: u64) -> Result<Option<Route>> {
        match self {
            Self::Product(job) => Ok(Some(Route::of(*job, workspace))),
            Self::Convolution(convolution) => convolution.route(lowering, workspace),
        }
    }

    /// The route for an alpha of zero, whose products have a K of zero.
    pub(super) fn route_without_product(&self, workspace: u64) -> Result<Route> {
        match self {
            Self::Product(job) => Ok(Route::of(job.without_product(), workspace)),
            Self::Convolution(convolution) => convolution.route_without_product(workspace),
        }
    }

    /// Its factors and activation, and whether it has a C and a bias.
    pub(super) fn finish(&self) -> (&Target, [bool; 2]) {
        match self {
            Self::Product(Job { target, .. }) => {
                (target, [target.c, target.bias].map(|own| !own.is_absent()))
            }
            Self::Convolution(convolution) => convolution.finish(),
        }
    }

    /// Whether the operands and the result of both have the same types, shapes and strides.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        let tensors = |job: &Job| {
            [job.a.matrices, job.b.matrices, job.target.d]
                .map(|own| (own.dtype, own.extents, own.strides))
        };
        match (self, other) {
            (Self::Product(own), Self::Product(other)) => tensors(own) == tensors(other),
            (Self::Convolution(own), Self::Convolution(other)) => own.is_like(other),
            _ => false,
        }
    }
}

/// What a choice of kernel depends on, in words.
impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Product(job) => {
                let job = job.swapped_if(job.is_transposed);
                let (a, b, d) = (job.a, job.b.matrices.transposed(), job.target.d);
                write!(f, "A {}{}, B {b}{}, D {d}", a.matrices, a.view, job.b.view)?;
                let is_tf32 = job.allows_tf32 && a.matrices.dtype == DType::F32;
                f.write_str(if is_tf32 { ", in tf32" } else { "" })
            }
            Self::Convolution(convolution) => convolution.fmt(f),
        }
    }
}

/// Deals out the parts of a workspace, one after another.
#[derive(Clone, Copy, Debug)]
pub(super) struct Workspace {
    address: u64,
    /// What has been dealt out.
    pub(super) bytes: usize,
}

impl Workspace {
    /// The address of a new part.
    pub(super) const fn reserve(&mut self, bytes: usize) -> u64 {
        let start = self.bytes.saturating_add(ALIGN - 1) / ALIGN * ALIGN;
        self.bytes = start.saturating_add(bytes);
        self.address.wrapping_add(start as u64)
    }
}

/// What runs, in order.
#[derive(Debug)]
pub(super) struct Route {
    pub(super) stages: Vec<Stage>,
    /// With what lasts from one stage to another. Each product may use what follows that.
    pub(super) workspace: Workspace,
    /// What is done besides a product, each after a comma.
    pub(super) notes: String,
}

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "most are products")]
pub(super) enum Stage {
    Product(Job),
    Transfer(Transfer),
}

impl Route {
    pub(super) const fn at(address: u64) -> Self {
        Self {
            stages: Vec::new(),
            workspace: Workspace { address, bytes: 0 },
            notes: String::new(),
        }
    }

    fn of(job: Job, workspace: u64) -> Self {
        Self {
            stages: Vec::from_iter((!job.target.d.is_absent()).then_some(Stage::Product(job))),
            ..Self::at(workspace)
        }
    }

    pub(super) fn note(&mut self, words: impl fmt::Display) {
        let note = format!(", {words}");
        if !self.notes.contains(&note) {
            self.notes += &note;
        }
    }

    pub(super) fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.stages.iter().filter_map(|stage| match stage {
            Stage::Product(job) => Some(job),
            Stage::Transfer(_) => None,
        })
    }

    /// The estimate of its transfers, in microseconds.
    pub(super) fn overhead(&self) -> f64 {
        let estimate = |stage: &Stage| match stage {
            Stage::Product(_) => 0.0,
            Stage::Transfer(transfer) => transfer.estimate(),
        };
        self.stages.iter().map(estimate).sum()
    }
}
