//! Sequences as CUDA graphs.
//!
//! Nodes are added one by one. Stream capture would be shorter, but any thread that waited for the
//! device meanwhile would break it.

use std::ptr::null_mut;

use super::driver::{AddEdges, add_edges, call, check};
use super::types::{EdgeData, KernelNode, LaunchAttribute, Raw};
use super::{Gpu, list, pitched_copy, pointers, raw};
use crate::Result;
use crate::launch::Encoded;
use crate::memory::Transfer;
use crate::sequence::{Node, Step};

/// A node's copy is pitched, and a pitch is below 2 GiB, so longer lines are cut into these.
const LONGEST_LINE: usize = 1 << 30;

/// A graph under construction.
struct Graph(Raw);

impl Gpu {
    pub(super) fn instantiate(&self, nodes: &[Node]) -> Result<Raw> {
        let _current = self.enter()?;
        let mut graph = Graph(null_mut());
        // SAFETY: the result is written to a local.
        unsafe { call!(cuGraphCreate(&mut graph.0, 0)) }?;
        let (add_edges, mut added) = (add_edges()?, Vec::with_capacity(nodes.len()));
        for node in nodes {
            let after: Vec<_> = node.after.iter().map(|&earlier| added[earlier]).collect();
            added.push(match &node.step {
                Step::Copy(transfer) => graph.add_copy(self, after, transfer)?,
                Step::Launch(launch) => {
                    // Only a kernel can let the next one start early.
                    let follows_kernel = matches!(node.after[..], [earlier] if matches!(nodes[earlier].step, Step::Launch(_)));
                    match add_edges.filter(|_| launch.starts_early && follows_kernel) {
                        Some(add_edges) => graph.add_early_launch(add_edges, after[0], launch)?,
                        None => graph.add_launch(&after, launch)?,
                    }
                }
                Step::Barrier => graph.add_barrier(&after)?,
            });
        }
        let mut executable = null_mut();
        // SAFETY: the graph is alive, and the result does not depend on it.
        unsafe { call!(cuGraphInstantiateWithFlags(&mut executable, graph.0, 0)) }?;
        Ok(executable)
    }
}

impl Graph {
    fn add_barrier(&self, after: &[Raw]) -> Result<Raw> {
        let mut node = null_mut();
        // SAFETY: the dependencies are nodes of this graph.
        unsafe {
            call!(cuGraphAddEmptyNode(
                &mut node,
                self.0,
                list(after),
                after.len()
            ))
        }?;
        Ok(node)
    }

    fn add_copy(&self, gpu: &Gpu, mut after: Vec<Raw>, transfer: &Transfer) -> Result<Raw> {
        let mut node = null_mut();
        for start in (0..transfer.width).step_by(LONGEST_LINE) {
            let (source, target) = (transfer.source.plus(start), transfer.target.plus(start));
            let width = LONGEST_LINE.min(transfer.width - start);
            let copy = pitched_copy(&match transfer.pitch.extent {
                1 => Transfer::line(source, target, width),
                _ => Transfer {
                    source,
                    target,
                    width,
                    ..*transfer
                },
            });
            // SAFETY: the dependencies are nodes of this graph, and nothing is copied yet.
            unsafe {
                call!(cuGraphAddMemcpyNode(
                    &mut node,
                    self.0,
                    list(&after),
                    after.len(),
                    &copy,
                    raw(gpu.context)
                ))
            }?;
            after = vec![node];
        }
        Ok(node)
    }

    fn add_early_launch(&self, add_edges: AddEdges, after: Raw, launch: &Encoded) -> Result<Raw> {
        let node = self.add_launch(&[], launch)?;
        // SAFETY: both are kernel nodes of this graph.
        let code = unsafe { add_edges(self.0, &after, &node, &EdgeData::PROGRAMMATIC, 1) };
        check("cuGraphAddDependencies", code).map(|()| node)
    }

    fn add_launch(&self, after: &[Raw], launch: &Encoded) -> Result<Raw> {
        let (mut node, mut parameters) = (null_mut(), pointers(launch));
        let kernel = KernelNode {
            function: raw(launch.code.loaded.function),
            grid: launch.grid,
            block: launch.block,
            shared_bytes: launch.shared_bytes,
            parameters: parameters.as_mut_ptr(),
            extra: null_mut(),
        };
        // SAFETY: the dependencies are nodes of this graph, and the driver copies the parameters.
        unsafe {
            call!(cuGraphAddKernelNode(
                &mut node,
                self.0,
                list(after),
                after.len(),
                &kernel
            ))?;
            if let Some(cluster) = launch.cluster {
                let LaunchAttribute { id, value } = LaunchAttribute::cluster(cluster);
                call!(cuGraphKernelNodeSetAttribute(node, id, &value))?;
            }
        }
        Ok(node)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: it was created, and is not used again.
            let _ = unsafe { call!(cuGraphDestroy(self.0)) };
        }
    }
}
